"""The routes for approvals, spending, the ladder and the stop button."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from lender_ops.decisions import approvals
from lender_ops.decisions.effects import effects
from lender_ops.decisions.status import plan_status
from lender_ops.decisions.tokens import SignedIn
from lender_ops.errors import Refused
from lender_ops.fairness.withholding import findings_in, without
from lender_ops.reporting.marks import marked, of_terms, without_marked_parts
from lender_ops.reporting.pages import render
from lender_ops.service import actions
from lender_ops.service.console.pages import go_to, page
from lender_ops.service.console.visits import Visits
from lender_ops.service.context import PROTECTED, SEE, Context
from lender_ops.workflows.plans import Plans
from lender_ops.workflows.workspace import Workspace
lazy from lender_ops.reporting import charts


def add_routes(router: APIRouter, context: Context, visits: Visits) -> None:
    def about(name: str, who: SignedIn) -> dict[str, Any]:
        now, obstacle = context.workspace.at(), None
        with context.standing() as standing:
            standing.expire(now)
            plan = standing.plan_named(name)
            found = plan_status(standing, plan, now)
            try:
                approvals.approvable(standing, name, who.name, now)
            except Refused as error:
                obstacle = str(error)
            changes = effects(standing, plan, now) if found.state == "proposed" else []
            waivers = [each for each in standing.waivers_in_force(now) if each.plan == plan.name]
        brief, dry_run = (context.workspace.report(f"{each}-{plan.name}.html") for each in ("proposal", "dry-run"))
        is_rehearsed = dry_run.is_file() and dry_run.read_text("utf-8").endswith(of_terms(plan.terms.file))
        findings = list(found.fairness.findings if found.fairness else ())
        return {
            "plan": found,
            "effects": changes,
            "obstacle": obstacle,
            "waivers": waivers,
            "findings": findings if who.may(PROTECTED) else dict.fromkeys(without(findings, findings_in(found))),
            "reports": [brief.name] * brief.is_file() + [dry_run.name] * is_rehearsed,
        }

    @router.get("/plans")
    async def spending(http: Request) -> Response:
        await visits.of(http, SEE)
        return page(http, "plans", status=await run_in_threadpool(context.status))

    @router.get("/approvals")
    async def waiting(http: Request) -> Response:
        visit = await visits.of(http, SEE)
        proposed = [each for each in (await run_in_threadpool(context.status)).plans if each.state == "proposed"]
        return page(http, "approvals", proposals=[await run_in_threadpool(about, p.name, visit.who) for p in proposed])

    @router.get("/plans/{name}")
    async def one(http: Request, name: str) -> Response:
        visit = await visits.of(http, SEE)
        return page(http, "plan", about=await run_in_threadpool(about, name, visit.who))

    @router.get("/ladder")
    async def ladder(http: Request) -> Response:
        visit = await visits.of(http, SEE)
        is_expanding = (await run_in_threadpool(context.status)).is_expanding
        return page(http, "ladder", ladders=await context.in_a_worker(_ladders, visit.who) if is_expanding else [])

    @router.post("/waivers")
    async def waive(http: Request) -> Response:
        visit = await visits.of(http, "waive")
        waiver = await actions.waive(context, visit.who, visit.form)
        return go_to(http, "/console/plans/", waiver.plan) if waiver.plan else go_to(http, "/console")

    def add_move(move: str) -> None:
        @router.post(f"/plans/{{name}}/{move}")
        async def endpoint(http: Request, name: str) -> Response:
            visit = await visits.of(http, actions.PLAN_MOVES[move])
            found = await actions.move_plan(context, visit.who, name, move, visit.form)
            return go_to(http, "/console/plans/", found.name)

    for each in actions.PLAN_MOVES:
        add_move(each)


def _ladders(workspace: Workspace, who: SignedIn) -> list[dict[str, Any]]:
    """In a worker, since it judges each step on today's book and draws its chart."""
    found, currency = [], workspace.logged_settings().currency
    for each in Plans(workspace).status().expansions:
        html = marked(render("console/evidence.html", progress=each, currency=currency, charts=charts), each)
        evidence = html if who.may(PROTECTED) else without_marked_parts(html)
        found.append({"plan": each.plan, "ready": each.ready, "next_step": each.next_step, "evidence": evidence})
    return found
