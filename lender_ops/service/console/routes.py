"""The routes for signing in, today, alerts, look-ups, the archive, jobs and tokens."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from lender_ops.decisions.alerts import NEEDS, Action
from lender_ops.errors import Refused
from lender_ops.reporting import night
from lender_ops.results import by_gravity
from lender_ops.service import actions, reading
from lender_ops.service.console import archive, budget, plans
from lender_ops.service.console.pages import CONSOLE, SIGN_IN, go_to, page, report
from lender_ops.service.console.trends import Trends
from lender_ops.service.console.visits import Visits
from lender_ops.service.context import PROTECTED, SEE, Context
from lender_ops.workflows.alerts import Alerts
from lender_ops.workflows.jobs import Jobs


def add_routes(app: FastAPI, context: Context) -> None:
    router, visits = APIRouter(prefix=CONSOLE, include_in_schema=False), Visits(context)
    workspace, trends = context.workspace, Trends(context.workspace)

    @app.get("/", include_in_schema=False)
    async def home(http: Request) -> Response:
        await visits.of(http, SEE)
        return go_to(http, CONSOLE)

    @router.get("/sign-in")
    async def sign_in_page(http: Request) -> Response:
        await visits.of_anyone(http)
        return page(http, "sign_in", error=None)

    @router.post("/sign-in")
    async def sign_in(http: Request) -> Response:
        visit = await visits.of_anyone(http)
        await run_in_threadpool(visits.sign_in, visit, visit.form.get("token", ""))
        return go_to(http, CONSOLE)

    @router.post("/sign-out")
    async def sign_out(http: Request) -> Response:
        await run_in_threadpool(visits.sign_out, await visits.of(http, SEE))
        return go_to(http, SIGN_IN)

    @router.get("")
    async def today(http: Request) -> Response:
        visit = await visits.of(http, SEE)
        (nights, latest), status = await run_in_threadpool(trends.read), await run_in_threadpool(context.status)
        checks = (latest.checks if visit.who.may(PROTECTED) else latest.checks_for_all) if latest else ()
        is_stale = bool(nights) and night.is_stale(nights[-1].date, workspace.today(visit.settings))
        shown = {"nights": nights, "latest": latest, "checks": sorted(checks, key=by_gravity), "is_stale": is_stale}
        return page(http, "today", 200, status=status, **shown)

    @router.get("/alerts")
    async def alerts(http: Request) -> Response:
        await visits.of(http, SEE)
        return page(http, "alerts", alerts=await run_in_threadpool(Alerts(workspace).listed, resolved=True))

    def add_alert_move(move: Action) -> None:
        @router.post(f"/alerts/{{number:int}}/{move}")
        async def endpoint(http: Request, number: int) -> Response:
            visit = await visits.of(http, NEEDS[move])
            await actions.move_alert(context, visit.who, number, move, visit.form)
            return go_to(http, "/console/alerts")

    @router.get("/decisions")
    async def ask_for_a_decision(http: Request) -> Response:
        await visits.of(http, "look up a decision")
        return page(http, "decision", asked="", found=None, error=None)

    @router.post("/decisions")
    async def look_up(http: Request) -> Response:
        """By POST, so that the id stays out of a proxy's log and the browser's history."""
        visit = await visits.of(http, "look up a decision")
        asked = visit.form.get("application_id", "")
        try:
            found = await context.in_a_worker(reading.audit, asked, visit.who)
        except Refused as error:
            return page(http, "decision", 422, asked=asked, found=None, error=str(error))
        return page(http, "decision", asked=asked, found=found, error=None)

    @router.get("/reports")
    async def reports(http: Request) -> Response:
        visit = await visits.of(http, SEE)
        return page(http, "reports", kinds=await run_in_threadpool(archive.listed, workspace, visit.who))

    @router.get("/reports/{name}")
    async def one_report(http: Request, name: str) -> Response:
        visit = await visits.of(http, SEE)
        return report(http, await run_in_threadpool(archive.read, workspace, visit.settings, visit.who, name))

    @router.get("/jobs")
    async def jobs(http: Request) -> Response:
        await visits.of(http, SEE)
        return page(http, "jobs", jobs=await run_in_threadpool(Jobs(workspace).listed))

    @router.post("/jobs/retry")
    async def retry(http: Request) -> Response:
        await visits.of(http, "retry a job")
        await run_in_threadpool(Jobs(workspace).retry)
        return go_to(http, "/console/jobs")

    @router.get("/tokens")
    async def tokens(http: Request) -> Response:
        await visits.of(http, "manage tokens")
        return page(http, "tokens", tokens=list((await run_in_threadpool(context.tokens.by_digest)).values()))

    @router.post("/tokens/revoke")
    async def revoke(http: Request) -> Response:
        visit = await visits.of(http, "manage tokens")
        await run_in_threadpool(context.tokens.revoke, visit.form.get("name", ""), visit.who)
        return go_to(http, "/console/tokens")

    for each in NEEDS:
        add_alert_move(each)
    budget.add_routes(router, context, visits)
    plans.add_routes(router, context, visits)
    app.include_router(router)
