"""The endpoints for plans, alerts, jobs and look-ups."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from lender_ops.decisions.alerts import NEEDS, Action, Alert
from lender_ops.decisions.plan_files import read_plan
from lender_ops.decisions.status import PlanStatus
from lender_ops.errors import Refused
from lender_ops.service import actions, reading
from lender_ops.service.api import parsed, takes
from lender_ops.service.context import SEE, Context, body_of
from lender_ops.workflows.alerts import Alerts
from lender_ops.workflows.jobs import Jobs
from lender_ops.workflows.plans import FullStatus, Plans

_MOST_BYTES, _A_PLAN = 1 << 16, {"type": "object", "description": "The keys of a plan file."}


class _Listed(BaseModel):
    alerts: list[Alert]


def add_routes(app: FastAPI, context: Context) -> None:
    @app.get("/v1/status", responses={200: {"model": FullStatus}}, openapi_extra=takes())
    async def status(http: Request) -> Response:
        """The policy, the plans with their budgets, and the open alerts."""
        who = await context.admitted(http, SEE)
        found = FullStatus(**vars(await run_in_threadpool(context.status)))
        return context.answer(who, await context.of_plans(Plans.status) if found.is_expanding else found)

    @app.get("/v1/audit", openapi_extra=takes())
    async def audit(http: Request, application_id: str = "") -> Response:
        """One decision from its inputs to its outcome."""
        who = await context.admitted(http, "look up a decision")
        return context.answer(who, await context.in_a_worker(reading.audit, application_id, who))

    @app.post("/v1/prices", openapi_extra=takes(_A_PLAN))
    async def price(http: Request) -> Response:
        """Prices a plan, and changes nothing."""
        who = await context.admitted(http, "propose")
        return context.answer(who, await context.of_plans(Plans.preview, read_plan(await _given(http))))

    @app.post("/v1/plans", responses={200: {"model": PlanStatus}}, openapi_extra=takes(_A_PLAN))
    async def propose(http: Request) -> Response:
        """Proposes a plan in the name of the token's holder."""
        who = await context.admitted(http, "propose")
        file = read_plan(await _given(http))
        return context.answer(who, await context.of_plans(Plans.propose, file, None, who))

    @app.post("/v1/waivers", openapi_extra=takes(actions.OfAWaiver.model_json_schema()))
    async def waive(http: Request) -> Response:
        """Sets a check's finding aside until a date."""
        who = await context.admitted(http, "waive")
        return context.answer(who, await actions.waive(context, who, await _given(http)))

    @app.get("/v1/alerts", responses={200: {"model": _Listed}}, openapi_extra=takes())
    async def alerts(http: Request, resolved: str = "false") -> Response:
        """The alerts that are not resolved, or with `resolved=true` all of them, newest first."""
        who = await context.admitted(http, SEE)
        if resolved.lower() not in ("true", "false"):
            raise Refused("resolved must be true or false.")
        with_resolved = resolved.lower() == "true"
        return context.answer(
            who, {"alerts": await run_in_threadpool(Alerts(context.workspace).listed, resolved=with_resolved)}
        )

    @app.get("/v1/jobs", openapi_extra=takes())
    async def jobs(http: Request) -> Response:
        """The scheduled jobs, newest first."""
        who = await context.admitted(http, SEE)
        return context.answer(who, {"jobs": await run_in_threadpool(Jobs(context.workspace).listed)})

    for move in actions.PLAN_MOVES:
        _add_plan_move(app, context, move)
    for action in NEEDS:
        _add_alert_move(app, context, action)


def _add_plan_move(app: FastAPI, context: Context, move: str) -> None:
    about = takes(actions.OnAPlan.model_json_schema())
    about["requestBody"]["required"] = False

    @app.post(f"/v1/plans/{{name}}/{move}", name=move, responses={200: {"model": PlanStatus}}, openapi_extra=about)
    async def endpoint(http: Request, name: str) -> Response:
        """In the name of the token's holder. The keys may also come in the query."""
        who = await context.admitted(http, actions.PLAN_MOVES[move])
        return context.answer(who, await actions.move_plan(context, who, name, move, await _given(http)))


def _add_alert_move(app: FastAPI, context: Context, move: Action) -> None:
    about = takes(actions.OnAnAlert.model_json_schema())

    @app.post(f"/v1/alerts/{{number:int}}/{move}", name=move, responses={200: {"model": Alert}}, openapi_extra=about)
    async def endpoint(http: Request, number: int) -> Response:
        """In the name of the token's holder."""
        who = await context.admitted(http, NEEDS[move])
        return context.answer(who, await actions.move_alert(context, who, number, move, await _given(http)))


async def _given(http: Request) -> dict[str, Any]:
    if not isinstance(given := parsed(await body_of(http, _MOST_BYTES) or b"{}", "The body is"), dict):
        raise Refused("The body must be an object, with a name for each value.")
    return dict(http.query_params) | given
