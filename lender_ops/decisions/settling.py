"""Brings each test offer's budget entry into line with what the lender has since reported."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa

from lender_ops.decisions import moves
from lender_ops.decisions.budget import Entry, Offer
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.standing import Standing
from lender_ops.ledger import log
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.kinds import BOOKING, DECISION, PERFORMANCE
from lender_ops.ledger.view import View

_ALERTS_TOLD = 20


@dataclass
class Reported:
    turned_away: bool = False
    never_arrived: bool = False
    stands_approved: bool = False
    counteroffer: int | None = None
    is_loan: bool = False
    principal: int | None = None
    charged_off: bool = False
    balance: int | None = None
    received: int | None = None

    def lost_of(self, lent: int) -> int:
        owed = (self.balance or lent) if self.received is None else lent - self.received
        return min(max(owed, 0), lent) * self.charged_off


def settle_import(batch: Batch, clock: Callable[[], int], *, undoing: bool = False) -> tuple[str, ...]:
    """The last step of an import, or of undoing one, so that its bookings and their entries commit together."""
    standing = Standing.of(View(batch.connection))
    batch.lock_head()
    standing.catch_up(view := View(batch.connection))
    offered = [application_id for each in standing.lotteries.values() for application_id in each.budget.offers]
    touched = offered if undoing or not offered else log.stated_in(view, batch.number, offered)
    if not touched:
        return ()
    alerts = settle(standing, view, touched, clock(), correcting=undoing)
    by_table = defaultdict(list)
    for table, event in standing.to_write():
        by_table[table].append(event)
    for table, events in by_table.items():
        batch.record_all(table, events)
    return alerts


def settle(
    standing: Standing, view: View, application_ids: Collection[str], now: int, *, correcting: bool
) -> tuple[str, ...]:
    """Returns the alerts that it opened. A correction can take back a release. An export may be stale, and cannot."""
    standing.expire(now)
    reports, known = _reported(view, application_ids), set(standing.alerts)
    before = [(each, each.budget.committed_in.copy(), each.budget.lost) for each in standing.lotteries.values()]
    for application_id, report in sorted(reports.items()):
        lottery = standing.lottery_of(application_id)
        assert lottery
        offer = lottery.budget.offers[application_id]
        if correcting and offer.state == "released" and report.stands_approved and now < lottery.expiry(offer):
            _restore(standing, lottery, offer, now)
        for kind, message in _follow(lottery, offer, report, now):
            standing.alert(kind, lottery.plan.name, application_id, message, now)
    for lottery, committed, lost in before:
        stop_past_a_limit(standing, lottery, committed, lost, now)
    opened = [alert["message"] for number, alert in standing.alerts.items() if number not in known]
    earlier = [f"{len(opened):,} alerts were opened, and `lender-ops status` lists them. The last are:"]
    return (*earlier * (len(opened) > _ALERTS_TOLD), *opened[-_ALERTS_TOLD:])


def _restore(standing: Standing, lottery: Lottery, offer: Offer, now: int) -> None:
    if lottery.has_room(offer.amount, offer.loss_rate, offer.band):
        lottery.budget.enter(Entry("restored", offer.application_id, offer.amount, now))
    else:
        message = f"{offer.application_id} is approved again, and its money has gone to others. Withdraw the offer."
        standing.alert("unreserved_offer", lottery.plan.name, offer.application_id, message, now)


def _follow(lottery: Lottery, offer: Offer, report: Reported, now: int) -> Iterator[tuple[str, str]]:
    """Makes the entries that the report calls for, and yields any alerts."""
    budget, name, money = lottery.budget, offer.application_id, lottery.plan.terms.settings.money
    if offer.state == "reserved" and 0 < (report.counteroffer or 0) < offer.amount:
        budget.enter(Entry("reduced", name, report.counteroffer or 0, now))
    if offer.state == "reserved" and (report.counteroffer or 0) > offer.amount and not report.is_loan:
        yield "larger_counteroffer", f"{name} has a counteroffer above its test offer, which cannot be raised."
    if not report.is_loan and offer.state != "booked":
        if (report.turned_away or report.never_arrived) and offer.state == "reserved":
            budget.enter(Entry("released", name, offer.amount, now))
        return
    # A correction takes back only what was booked over the offer, so no later file can free money that was lent.
    counted = max(report.principal or 0, min(offer.booked, offer.amount)) or offer.amount
    if offer.state in ("expired", "released"):
        message = f"A booking of {money(counted)} for {name} came after its reservation had "
        advice = "expired. If your feed is slow, give the next plan more booking_report_days."
        yield "late_booking", message + (advice if offer.state == "expired" else "been released.")
    if counted > max(offer.amount, offer.booked):
        yield "larger_booking", f"{name} was booked for {money(counted)}, and its offer was {money(offer.amount)}."
    if counted != offer.booked:
        budget.enter(Entry("booked", name, counted, now))
    if (lost := report.lost_of(counted)) != offer.lost:
        budget.enter(Entry("lost", name, lost, now))


def stop_past_a_limit(
    standing: Standing, lottery: Lottery, committed_before: Counter[int | None], lost_before: int, now: int
) -> None:
    budget, money = lottery.budget, lottery.plan.terms.settings.money
    found = {}
    for band, cap in lottery.band_caps.items():
        if budget.committed_in[band] > max(cap, committed_before[band]):
            found["cap_breached"] = f"Bookings took a band to {money(budget.committed_in[band])}, over its cap."
    if budget.committed > committed_before.total():
        if budget.committed > lottery.cap:
            found["cap_breached"] = (
                f"Bookings took the plan to {money(budget.committed)}, over its cap of {money(lottery.cap)}."
            )
        elif budget.expected_loss > lottery.loss_cap:
            found["cap_breached"] = f"Bookings took the expected loss to {money(budget.expected_loss)}, over its cap."
    if budget.lost >= lottery.stop_loss > lost_before:
        reason = f"Charge-offs of {money(budget.lost)} have reached the stop-loss."
        if lottery.ladder and not lottery.plan.completed_at:
            standing.alert("stop_loss", lottery.plan.name, None, f"{reason} That paused the plan.", now)
            moves.pause(standing, lottery, 0, reason, now)
        elif not lottery.ladder:
            found["stop_loss"] = reason
    stops = not lottery.plan.completed_at  # the policy that an expansion became has no cap
    for kind, reason in found.items():
        standing.alert(kind, lottery.plan.name, None, reason + " The plan is stopped." * stops, now)
        if stops:
            standing.stop(lottery.plan, None, reason, now)


def lost_by(view: View, charged_off: Collection[Offer], day: int) -> int:
    """As the records of that day had it, or else the first record that tells of the charge-off."""
    reports = _reported(view, [offer.application_id for offer in charged_off], day) if charged_off else {}
    return sum(reports[offer.application_id].lost_of(offer.booked) for offer in charged_off)


def _reported(view: View, application_ids: Collection[str], losses_by: float = math.inf) -> dict[str, Reported]:
    """An application is a loan by the same rule as in the book: a booking date, or money lent and not turned away."""
    ids = pa.chunked_array([list(application_ids)], pa.string())
    reports = {application_id: Reported() for application_id in application_ids}
    for row in view.facts(DECISION, ["decision", "counteroffer_amount", "decided_by_fallback"], ids).to_pylist():
        report = reports[row["application_id"]]
        report.turned_away = row["decision"] in ("declined", "withdrawn")
        report.never_arrived = bool(row["decided_by_fallback"]) and row["decision"] != "approved"
        report.stands_approved = row["decision"] == "approved" and not row["decided_by_fallback"]
        report.counteroffer = row["counteroffer_amount"]
    for row in view.facts(BOOKING, ["booked_on", "principal"], ids).to_pylist():
        report = reports[row["application_id"]]
        report.principal = row["principal"]
        report.is_loan = row["booked_on"] is not None or (bool(report.principal) and not report.turned_away)
    history = view.facts(PERFORMANCE, ["status", "balance", "received"], ids)
    for row in sorted(history.to_pylist(), key=lambda row: row["as_of"] or 0):
        report = reports[row["application_id"]]
        if report.charged_off and (row["as_of"] or 0) > losses_by:
            continue
        report.is_loan |= not report.turned_away
        report.charged_off |= row["status"] == "charged_off"  # selling the debt later does not undo the loss
        report.balance = row["balance"] or report.balance  # a charge-off often sets the balance to 0
        report.received = report.received if row["received"] is None else row["received"]
    return reports
