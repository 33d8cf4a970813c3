"""What the fairness gate found of a change, and whether waivers let it go live."""

from dataclasses import dataclass
from typing import Literal

from lender_ops.decisions.plans import Clearance, Plan
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.tokens import person
from lender_ops.decisions.waivers import Waiver, name_of
from lender_ops.errors import Blocked
from lender_ops.moments import date_at
from lender_ops.results import Check, Status

BLOCKING = ("fail", "insufficient")


@dataclass(frozen=True)
class Move:
    """A group's adverse impact ratio among recent applicants, without the change and with it."""

    attribute: str
    group: str
    before: float | None
    after: float


@dataclass(frozen=True)
class Gate:
    status: Status | Literal["not assessed", "exempt"]
    message: str
    checks: tuple[Check, ...] = ()
    moves: tuple[Move, ...] = ()
    inherited: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    """Findings that it shares with these plans, which went live under a waiver."""


NOT_ASSESSED = Gate("not assessed", "Fairness was not assessed, because the settings declare no protected attribute.")


def blockers(gate: Gate, standing: Standing, plan: Plan, now: int) -> list[str]:
    today = date_at(max(now, plan.terms.starts_at), standing.settings.timezone)
    return [
        f"{name_of(check)} is {check.status}. {check.message}"
        for check in gate.checks
        if check.status in BLOCKING
        and not ((found := waiver_for(name_of(check), standing, plan)) and found.until >= today)
    ]


def cleared(gate: Gate, standing: Standing, plan: Plan, now: int) -> Clearance:
    if blocked := blockers(gate, standing, plan, now):
        advice = (
            f"Someone other than {plan.proposed_by} can set a finding aside with: lender-ops waive CHECK --plan "
            f'"{plan.name}" --until DATE --reason TEXT --by NAME'
        )
        message = "\n".join([f"The fairness gate blocks {plan.name}.", *blocked, advice])
        raise Blocked(message, [check.message for check in gate.checks])
    found = tuple(check.message for check in gate.checks if check.status != "pass")
    own = tuple(name_of(check) for check in gate.checks if check.status in BLOCKING)
    if waived := (*own, *(name for name in gate.inherited if name not in own)):
        grounds = [*dict.fromkeys(each.sentence for name in own if (each := waiver_for(name, standing, plan)))]
        grounds += [f"It stays under the waiver of {name}." for name in gate.rests_on[-1:]]
        return Clearance(status="waived", findings=(*found, *grounds), waived=waived, rests_on=gate.rests_on)
    if gate.status == "not assessed" or gate.status == "exempt":
        return Clearance(status=gate.status, findings=(gate.message,))
    return Clearance(status="watch" if found else "pass", findings=found)


def waiver_for(check: str, standing: Standing, plan: Plan) -> Waiver | None:
    """The one that lasts longest, whether or not it has run out. A proposer's own never counts."""
    plans = (None, plan.name, *(plan.clearance.rests_on if plan.clearance else ()))
    fitting = (
        each
        for each in standing.waivers
        if each.covers(check) and each.plan in plans and person(each.by) != person(plan.proposed_by)
    )
    return max(fitting, key=lambda each: each.until, default=None)
