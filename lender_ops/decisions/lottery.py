"""The draw of an approved lottery or expansion: who may be drawn, with what chance, and what a win reserves."""

import math
from typing import NamedTuple

from lender_ops.decisions import pacing
from lender_ops.decisions.budget import Budget, Entry, Offer
from lender_ops.decisions.ladder import Ladder
from lender_ops.decisions.plan_files import ExpansionFile, LendingFile, band_of
from lender_ops.decisions.plans import Plan
from lender_ops.decisions.policy import Policy, passed_checks
from lender_ops.decisions.requests import Request
from lender_ops.moments import DAY
from lender_ops.names import name_key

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
        assert isinstance(terms.file, LendingFile) and terms.rates
        self.plan, self.file, self.rates = plan, terms.file, terms.rates
        self.floor, self.top = band_of(self.file, terms.score)
        minor = terms.settings.in_minor_units
        self.cap, self.largest = minor(self.file.max_principal), minor(self.file.max_amount)
        self.loss_cap, self._stop_loss = (
            math.inf if limit is None else minor(limit) for limit in (self.file.max_expected_loss, self.file.stop_loss)
        )
        self.ladder, self.band_caps = None, {}
        if isinstance(self.file, ExpansionFile):
            self.ladder, self.band_caps = Ladder(self.file), dict(enumerate(map(minor, self.file.band_caps)))
        held_days = self.file.offer_days + self.file.booking_report_days
        days = (terms.ends_at - plan.begins_at) / DAY
        self.schedule = pacing.Schedule(days, held_days, self.largest, self.rates.flow, self.rates.take_up)
        self.budget = Budget()
        self.flow: tuple[float, int] | None = None
        """The running sum that pacing reads, and when it was last added to."""
        self._required = set(map(name_key, terms.score.required_checks))

    @property
    def stop_loss(self) -> float:
        """An expansion that was resumed past its stop-loss may lose as much again."""
        return self._stop_loss + (self.ladder.lost_at_resume if self.ladder else 0)

    def band(self, safety: float) -> int:
        return next(place for place, floor in enumerate(self.rates.floors) if safety >= floor)

    def draws_from(self, safety: float) -> bool:
        return (self.rates.floors[self.ladder.band] if self.ladder else self.floor) <= safety < self.top

    def covers(self, safety: float, policy: Policy) -> bool:
        return self.draws_from(safety) and self.runs_under(policy)

    def runs_under(self, policy: Policy) -> bool:
        """An expansion lends nothing while the policy declines scores that are better than its own."""
        score = policy.score
        if not self.plan.terms.score.has_the_scale_of(score):
            return False
        return not self.ladder or score.cutoff is None or score.safety(score.cutoff) <= self.top

    def is_paused_at(self, safety: float) -> bool:
        return self.ladder is not None and self.ladder.is_paused(self.band(safety))

    def takes_all_at(self, safety: float) -> bool:
        """Then a second entry cannot raise anyone's chance."""
        return self.ladder is not None and self.ladder.share(self.band(safety)) == 1

    def may_cover(self, score: float | str | None) -> bool:
        try:
            return score is not None and self.draws_from(self.plan.terms.score.safety(score))
        except ValueError:
            return False

    def exclusion(self, request: Request, amount: int, policy: Policy) -> str | None:
        """Why an applicant in the band, declined on score alone, may not be drawn."""
        terms = self.plan.terms
        if (policy.version_of(request) or (None if terms.challenger else terms.score_version)) != terms.score_version:
            return "other_score_version"
        if not self._required <= passed_checks(request):
            return "missing_check"
        return self.over_a_ceiling(amount, request.pd) or (None if request.applicant_id else "no_applicant_id")

    def over_a_ceiling(self, amount: int, pd: float | None) -> str | None:
        if amount > self.largest:
            return "over_max_amount"
        if self.file.max_pd is not None and (pd is None or pd > self.file.max_pd):
            return "no_pd" if pd is None else "over_max_pd"
        return None

    def fits(self, amount: int, pd: float | None, band: int | None) -> bool:
        return self.has_room(amount, self.loss_rate(pd), band)

    def has_room(self, amount: int, loss_rate: float, band: int | None) -> bool:
        budget = self.budget
        if band in self.band_caps and budget.committed_in[band] + amount > self.band_caps[band]:
            return False
        loss = math.ceil(amount * loss_rate)
        return budget.committed + amount <= self.cap and budget.expected_loss + loss <= self.loss_cap

    def is_open_in(self, band: int | None) -> bool:
        """Open for all or for none. Passing over a winner whose loan is too large would select on size."""
        return self.fits(self.largest, self.file.max_pd, band)

    @property
    def is_open(self) -> bool:
        """For an expansion, in its marginal band."""
        if self.ladder:
            return self.is_open_in(self.ladder.band) and not self.ladder.is_paused(self.ladder.band)
        return self.is_open_in(None)

    def enter(self, entrant: Entrant, now: int, *, observing: bool = False) -> float:
        """The chance that this entrant had. They have won if their draw is below it, and their offer is reserved."""
        band = self.band(entrant.safety)
        rate = self.ladder.share(band) if self.ladder else self.rates.rates[band]
        flow = self.flow_at(now)
        self.flow = (flow + rate * entrant.amount, now)
        if not self.is_open_in(band):
            return 0.0
        if self.file.probability is None and not observing:
            elapsed = max(now - self.plan.begins_at, 0) / DAY
            pace = pacing.pace(self.schedule, self.spendable, self.budget, flow, elapsed)
            rate = min(rate * pace, pacing.HIGHEST_PROBABILITY)
        if entrant.draw < rate and not observing:
            self.reserve(entrant, now, now - now % _SECOND + int(self.schedule.held_days) * DAY)
        return rate

    def reserve(self, entrant: Entrant, now: int, held_until: int) -> None:
        loss_rate, band = self.loss_rate(entrant.pd), self.band(entrant.safety) if self.ladder else None
        self.budget.enter(
            Entry("reserved", entrant.application_id, entrant.amount, now, entrant.draw, loss_rate, held_until, band)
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
