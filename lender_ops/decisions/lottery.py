"""One approved lottery: who may be drawn, with what chance, and what a win reserves. No SQL and no clock."""

import math
from typing import NamedTuple

from lender_ops.decisions import pacing
from lender_ops.decisions.budget import Budget, Entry, Offer
from lender_ops.decisions.plans import LotteryFile, Plan, band_of
from lender_ops.decisions.policy import Policy, passed_checks
from lender_ops.decisions.requests import Request
from lender_ops.documents import name_key
from lender_ops.moments import DAY

_SECOND = 1_000_000


class Entrant(NamedTuple):
    application_id: str
    safety: float
    amount: int
    pd: float | None
    draw: float


class Lottery:
    def __init__(self, plan: Plan) -> None:
        terms = plan.terms
        assert isinstance(terms.file, LotteryFile) and terms.rates
        self.plan, self.file, self.rates = plan, terms.file, terms.rates
        self.floor, self.top = band_of(self.file, terms.score)
        minor = terms.settings.in_minor_units
        self.cap, self.largest = minor(self.file.max_principal), minor(self.file.max_amount)
        self.loss_cap, self.stop_loss = (
            math.inf if limit is None else minor(limit) for limit in (self.file.max_expected_loss, self.file.stop_loss)
        )
        held_days = self.file.offer_days + self.file.booking_report_days
        days = (terms.ends_at - plan.begins_at) / DAY
        self.schedule = pacing.Schedule(days, held_days, self.largest, self.rates.flow, self.rates.take_up)
        self.budget = Budget()
        self.flow: tuple[float, int] | None = None
        """The running sum that pacing reads, and when it was last added to."""
        self._required = set(map(name_key, terms.score.required_checks))

    def covers(self, safety: float, policy: Policy) -> bool:
        return self.floor <= safety < self.top and self.plan.terms.score.has_the_scale_of(policy.score)

    def may_cover(self, score: float | str | None) -> bool:
        try:
            return score is not None and self.floor <= self.plan.terms.score.safety(score) < self.top
        except ValueError:
            return False

    def exclusion(self, request: Request, amount: int, policy: Policy) -> str | None:
        """Why an applicant in the band, declined on score alone, may not be drawn."""
        if (request.score_version or policy.model or self.plan.terms.score_version) != self.plan.terms.score_version:
            return "other_score_version"
        if not self._required <= passed_checks(request):
            return "missing_check"
        if amount > self.largest:
            return "over_max_amount"
        if self.file.max_pd is not None and (request.pd is None or request.pd > self.file.max_pd):
            return "no_pd" if request.pd is None else "over_max_pd"
        return None if request.applicant_id else "no_applicant_id"

    def fits(self, amount: int, pd: float | None) -> bool:
        return self.has_room(amount, self.loss_rate(pd))

    def has_room(self, amount: int, loss_rate: float) -> bool:
        loss = math.ceil(amount * loss_rate)
        return self.budget.committed + amount <= self.cap and self.budget.expected_loss + loss <= self.loss_cap

    @property
    def is_open(self) -> bool:
        """Open for all or for none. Passing over a winner whose loan is too large would select on size."""
        return self.fits(self.largest, self.file.max_pd)

    def enter(self, entrant: Entrant, now: int, *, observing: bool = False) -> float:
        """The chance that this entrant had. They have won if their draw is below it, and their offer is reserved."""
        rate = next(r for r, floor in zip(self.rates.rates, self.rates.floors, strict=True) if entrant.safety >= floor)
        flow = self.flow_at(now)
        self.flow = (flow + rate * entrant.amount, now)
        if not self.is_open:
            return 0.0
        if self.file.probability is None and not observing:
            elapsed = max(now - self.plan.begins_at, 0) / DAY
            pace = pacing.pace(self.schedule, self.spendable, self.budget, flow, elapsed)
            rate = min(rate * pace, pacing.HIGHEST_PROBABILITY)
        if entrant.draw < rate and not observing:
            self.reserve(entrant, now, now - now % _SECOND + int(self.schedule.held_days) * DAY)
        return rate

    def reserve(self, entrant: Entrant, now: int, held_until: int) -> None:
        loss_rate = self.loss_rate(entrant.pd)
        self.budget.enter(
            Entry("reserved", entrant.application_id, entrant.amount, now, entrant.draw, loss_rate, held_until)
        )

    def expiry(self, offer: Offer) -> int:
        return offer.held_until - self.file.booking_report_days * DAY

    def flow_at(self, now: int) -> float:
        return pacing.faded(self.flow[0], (now - self.flow[1]) / DAY) if self.flow else 0.0

    def loss_rate(self, pd: float | None) -> float:
        """Counted only under a cap on expected loss, where every entrant has a PD."""
        return 0.0 if self.file.max_expected_loss is None else self.rates.loss_at(pd)

    def even_line(self, elapsed_days: float) -> float:
        """What even spending would have reserved and booked by then."""
        take_up, schedule = pacing.take_up_so_far(self.schedule, self.budget), self.schedule
        return (
            self.spendable
            * schedule.days_of_offers(elapsed_days, take_up)
            / schedule.days_of_offers(schedule.days, take_up)
        )

    @property
    def spendable(self) -> float:
        """The principal that the tighter of the two caps allows."""
        if self.file.max_expected_loss is None:
            return self.cap
        prior = 3 * self.largest
        expected = self.rates.loss_rate or self.loss_rate(self.file.max_pd)
        loss_rate = (self.budget.expected_loss + expected * prior) / (self.budget.committed + prior)
        return min(self.cap, self.loss_cap / max(loss_rate, 1e-9))
