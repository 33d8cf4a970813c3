"""Who may move an expansion, and when. Whether the evidence allows it is decided before these are called."""

import json

from lender_ops.decisions.ladder import Ladder, Move
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plans import Clearance
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.tokens import person
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import tables


def running(standing: Standing, name: str, now: int, step: int | None = None) -> tuple[Lottery, Ladder]:
    """`step` is the one, counted from 1, at which the person who asks last saw it."""
    plan = standing.plan_named(name)
    if plan.terms.file.kind != "expansion":
        raise Refused(f"{plan.name} is a {plan.terms.file.kind}. Only an expansion has steps.")
    if (state := plan.state(now)) != "active":
        advice = {
            "ended": " Its loans will count in a new expansion.",
            "complete": " Stopping it returns to the policy before it.",
        }
        raise Conflict(f"{plan.name} is {state}, and not running.{advice.get(state, '')}")
    lottery = standing.lotteries[plan.name]
    assert lottery.ladder
    if step not in (None, lottery.ladder.step + 1):
        raise Conflict(f"{plan.name} has moved to step {lottery.ladder.step + 1} since you looked. Look again.")
    return lottery, lottery.ladder


def refuse_the_proposer(lottery: Lottery, by: str) -> None:
    if person(by) == person(lottery.plan.proposed_by):
        raise Refused(f"{by} proposed {lottery.plan.name}, so someone else must advance it.")


def advance(
    standing: Standing, name: str, by: str, grounds: str, ceiling: float, clearance: Clearance, now: int
) -> None:
    lottery, ladder = running(standing, name, now)
    refuse_the_proposer(lottery, by)
    move: Move = "completed" if ladder.is_at_the_top else "advanced"
    _note(standing, lottery, move, by, grounds, now, ceiling=ceiling, fairness=clearance.model_dump(mode="json"))


def roll_back(standing: Standing, name: str, by: str, reason: str | None, now: int) -> None:
    lottery, ladder = running(standing, name, now)
    if not ladder.step:
        raise Conflict(f"{lottery.plan.name} is at its first step. To make no more offers, stop it.")
    _note(standing, lottery, "rolled back", by, reason, now)


def pause(standing: Standing, lottery: Lottery, band: int, reason: str, now: int, *, loses: bool = False) -> None:
    assert lottery.ladder
    if lottery.plan.state(now) == "active" and not lottery.ladder.is_paused(band):
        _note(standing, lottery, "paused", None, reason, now, band=band, loses=loses)


def resume(standing: Standing, name: str, by: str, reason: str | None, now: int) -> None:
    """The first person asks, and a second one resumes."""
    lottery, ladder = running(standing, name, now)
    if ladder.paused_from is None:
        raise Conflict(f"{lottery.plan.name} is not paused.")
    if ladder.asked_to_resume_by is None:
        _note(standing, lottery, "asked to resume", by, reason, now)
    elif person(by) == person(ladder.asked_to_resume_by):
        raise Refused(f"{by} has already asked to resume {lottery.plan.name}. Someone else must do so too.")
    else:
        lost = lottery.budget.lost * (lottery.budget.lost >= lottery.stop_loss)
        _note(standing, lottery, "resumed", by, reason, now, lost=lost)


def _note(
    standing: Standing, lottery: Lottery, move: Move, by: str | None, note: str | None, now: int, **detail: object
) -> None:
    terms = json.dumps(detail)
    standing.note(tables.plan_events, event=move, plan=lottery.plan.name, by=by, at=now, note=note, terms=terms)
