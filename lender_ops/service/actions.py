"""What people do to plans and alerts, over HTTP or in the console. Who acts is who is signed in, and no field."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from lender_ops.decisions.alerts import Action, Alert
from lender_ops.decisions.status import PlanStatus
from lender_ops.decisions.tokens import SignedIn
from lender_ops.decisions.waivers import Waiver
from lender_ops.documents import Document
from lender_ops.errors import Refused
from lender_ops.service.context import Context
from lender_ops.workflows.alerts import Alerts
from lender_ops.workflows.plans import Plans

PLAN_MOVES = {"approve": "approve", "advance": "advance", "resume": "resume", "rollback": "stop", "stop": "stop"}
"""Each with what a role must be allowed."""


class OnAPlan(Document):
    reason: str | None = None
    legal_reference: str | None = None
    step: int | None = None


class OnAnAlert(Document):
    note: str | None = None
    reason: str | None = None
    """A waiver's note, as the command and Python name it."""
    owner: str | None = None
    until: date | None = None


class OfAWaiver(Document):
    check_name: str = Field(alias="check")
    until: date
    reason: str
    plan: str | None = None


async def move_plan(context: Context, who: SignedIn, name: str, move: str, given: Mapping[str, Any]) -> PlanStatus:
    """A stop never waits for a worker."""
    asked, plans = OnAPlan.check(given, "The request"), context.plans
    if move == "approve":
        return await context.of_plans(Plans.approve, name, None, who, asked.legal_reference)
    if move == "advance":
        return await context.of_plans(Plans.advance, name, None, who, asked.step)
    if move == "stop":
        return await run_in_threadpool(plans.stop, name, None, who, asked.reason)
    step_move = plans.roll_back if move == "rollback" else plans.resume
    return await run_in_threadpool(step_move, name, None, who, asked.reason, asked.step)


async def move_alert(context: Context, who: SignedIn, number: int, move: Action, given: Mapping[str, Any]) -> Alert:
    asked, act = OnAnAlert.check(given, "The request"), Alerts(context.workspace).act
    if asked.note and asked.reason:
        raise Refused("Give a note or a reason, and not both.")
    note = asked.note or asked.reason
    return (await run_in_threadpool(act, number, move, None, who, note, owner=asked.owner, until=asked.until))[0]


async def waive(context: Context, who: SignedIn, given: Mapping[str, Any]) -> Waiver:
    asked = OfAWaiver.check(given, "The waiver")
    return await run_in_threadpool(
        context.plans.waive, asked.check_name, asked.until, asked.reason, asked.plan, None, who
    )
