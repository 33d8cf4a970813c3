"""Records the facts that a lender posts after a decision."""

from collections.abc import Iterator
from dataclasses import dataclass

from lender_ops.decisions.inputs import Fact, by_kind
from lender_ops.decisions.settling import settle
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import log
from lender_ops.ledger.pen import Turn
from lender_ops.moments import DAY, date_at, day_of


@dataclass(frozen=True)
class Posted:
    facts: int
    alerts: tuple[str, ...]
    """The alerts that these facts opened."""
    warnings: tuple[str, ...]


def refuse_strays(turn: Turn, standing: Standing, facts: list[Fact]) -> None:
    """A mistyped id would lose a booking, and a raised offer would get around the cap."""
    new = {fact.application_id for fact in facts if fact.introduces_the_application}
    for fact in facts:
        name = fact.application_id
        if name not in new and not log.is_known(turn, name):
            raise Refused(
                f"The ledger holds no application {name}. Check the id, or send applied_at or decision with it."
            )
        if lottery := standing.lottery_of(name):
            offered = lottery.budget.offers[name].amount
            if fact.values.get("counteroffer_amount", 0) > offered:
                raise Conflict(f"The test offer on {name} is {standing.settings.money(offered)}, and cannot be raised.")


def post(turn: Turn, standing: Standing, facts: list[Fact], caller: str | None) -> Posted:
    warnings: list[str] = []
    erased = log.erased(turn, [fact.application_id for fact in facts])
    for fact in facts:
        name, values = fact.application_id, fact.values
        if (
            values.get("decided_by_fallback")
            and values.get("decision") != "approved"
            and "booked" in log.history_of(turn, name, standing.withdrawn)
        ):
            warnings.append(f"{name} is already a loan, so the fallback's decision was not recorded.")
            continue
        if values.get("override"):
            values.setdefault("override_by", caller)
        warnings += _doubts(fact, standing, turn.now)
        for kind, (public, private) in by_kind(fact).items():
            if name not in erased or len(public) > 1:
                turn.state(kind, public, None if name in erased else private)
    offered = {fact.application_id for fact in facts if standing.lottery_of(fact.application_id)}
    alerts = settle(standing, turn.view(), offered, turn.now, correcting=True) if offered else ()
    return Posted(len(facts), alerts, tuple(warnings))


def _doubts(fact: Fact, standing: Standing, now: int) -> Iterator[str]:
    """These facts are recorded all the same, since refusing them could hide money that was lent."""
    name, values, zone = fact.application_id, fact.values, standing.settings.timezone
    if values.get("override") and (lacking := [n for n in ("override_by", "override_reason") if not values.get(n)]):
        yield f"The override of {name} has no {' or '.join(lacking)}. Post that too."
    if any(values.get(each, 0) > day_of(date_at(now, zone)) + 1 for each in ("applied_on", "booked_on", "as_of")):
        yield f"{name} has a date in the future. Post it again if that is a slip."
    if (lottery := standing.lottery_of(name)) is None:
        return
    offer, decision = lottery.budget.offers[name], values.get("decision")
    offered_on = day_of(date_at(lottery.expiry(offer) - lottery.file.offer_days * DAY, zone))
    if values.get("booked_on", offered_on) < offered_on - 1:
        yield f"{name} is booked before it was offered. Post it again if that is a slip."
    if offer.state == "booked" and decision in ("declined", "withdrawn"):
        yield f"{name} is already a loan, and still counts against the cap."
    if decision == "approved" and offer.state != "booked" and lottery.expiry(offer) <= now:
        yield f"The test offer on {name} has expired. Booking it could breach the cap."
