"""Reads a group's draws as an experiment: who was in it, whom it speaks for, and what it found."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_of
from lender_ops.book.columns import last_day
from lender_ops.book.outcomes import MOST_UNTRACKED, Outcomes
from lender_ops.experiments.groups import Trial
from lender_ops.experiments.recalibration import Recalibration
from lender_ops.experiments.risk_model import RiskModel
from lender_ops.moments import date_of
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.draws import MOST_VETOED
from lender_ops.stats.shares import Share
from lender_ops.stats.weighting import Entrants

LEAST_OVERLAP, FEWEST_FOR_A_MODEL = 0.95, 20
_FAR_BELOW = 0.5
_MOST_DEVIATIONS, _SPARE_ENTRANTS, _SPARE_VETOES = 4, 6, 2


@dataclass(frozen=True)
class Sample:
    """Masks are of all applications."""

    entered: Mask
    """The entrants whose loans would be old enough."""
    counted: Mask
    out_of_sight: int
    entrants: Entrants
    bad: Mask

    def bads(self, asked: Floats | None = None, lent: Floats | None = None) -> Share:
        """By count, unless the entrants' weights are given."""
        ones = np.ones(len(self.bad))
        return self.entrants.bads(self.bad, ones if asked is None else asked, ones if lent is None else lent)


class Trials:
    def __init__(self, book: Book, outcomes: Outcomes, model: RiskModel) -> None:
        self._book, self._model, applications = book, model, book.applications
        drawn = applications.randomized & book.loans
        self.bad, self.bought = book.spread(outcomes.bad), drawn & book.spread(outcomes.matured)
        self._lost = drawn & book.spread(outcomes.censored | outcomes.untracked)

    @cached_property
    def _predicted(self) -> tuple[Floats, Ints]:
        day = self._book.applications.day
        entered = self._book.applications.in_a_draw & ~(day > last_day(day[self.bought | self._lost]))
        recalibration = Recalibration(self._model, entered, self.bought, self.bad)
        return recalibration.cross_fitted()[0], recalibration.fold

    def of(self, among: Mask) -> tuple[Trial | None, Sample | None]:
        applications = self._book.applications
        if not (entered := among & applications.in_a_draw).any():
            return None, None
        offered, counted = entered & applications.won & ~applications.override, among & self.bought
        chances = applications.probability[entered]
        trial = Trial(
            entrants=len(chances),
            assigned=int((entered & applications.won).sum()),
            offered=int(offered.sum()),
            booked=int((offered & applications.is_loan).sum()),
            matured=int(counted.sum()),
            lowest_probability=float(chances.min()),
            highest_probability=float(chances.max()),
        )
        if not counted.any():
            return trial, None
        entered &= ~(applications.day > last_day(applications.day[counted | (among & self._lost)]))
        covered = reached(self._book, entered, counted)
        modelled = counted.sum() >= FEWEST_FOR_A_MODEL and self._holds_the_losers(covered)
        predicted, fold = self._predicted if modelled else (np.zeros(len(among)), np.zeros(len(among), np.int64))
        chance, won = applications.probability[covered], applications.won[covered]
        entrants = Entrants(chance, won, counted[covered], predicted[covered], fold[covered])
        lost = int((among & self._lost).sum())
        sample = Sample(covered, counted, lost, entrants, self.bad[covered])
        bads, then = sample.bads(), among & in_the_dates_of(self._book, entered)
        first, last = -last_day(-applications.day[entered]), last_day(applications.day[entered])
        largest = last_day(applications.amount[entered])
        declined = among & self._book.sides[1] & ~applications.knocked_out
        admitted = entered | (then & declined & ~self._book.passed_over & ~(applications.amount > largest))
        # Pacing sets a live chance by the date alone, so a spell of tiny ones is like a closed draw.
        paced = np.zeros(len(among), bool)
        paced[applications.draws.application] = True
        admitted &= covered | ~paced | (applications.safety < applications.safety[counted].min())
        overlap = min(covered.sum() / admitted.sum(), self._spanned(entered, declined))
        return replace(
            trial,
            effective_loans=bads.trials,
            overlap=float(overlap),
            covered=float(covered.sum() / then.sum()),
            first=None if np.isnan(first) else date_of(first),
            last=None if np.isnan(last) else date_of(last),
            largest_amount=None if np.isnan(largest) else largest / self._book.settings.minor_units,
            bad_rate=None if lost > MOST_UNTRACKED * (trial.matured + lost) else bads.estimate(),
            method="doubly robust" if modelled else "inverse probability",
        ), sample

    def _spanned(self, entered: Mask, everyone: Mask) -> float:
        """A plan's own band is spanned, whoever happened to apply."""
        draws, safety = self._book.applications.draws, self._book.applications.safety.copy()
        for name in draws.plan.filter(entered[draws.application]).unique().to_pylist():
            if lottery := self._book.standing.lotteries.get(name):
                worst = lottery.rates.floors[lottery.ladder.band if lottery.ladder else -1]
                safety[(safety >= worst) & (safety < lottery.top) & ~entered] = np.nan
        return share_spanned(safety, entered, everyone)

    def _holds_the_losers(self, entered: Mask) -> bool:
        """An export of funded loans alone leaves nobody to compare the winners with."""
        chance, won = self._book.applications.probability[entered], self._book.applications.won[entered]
        return bool(won.sum() - chance.sum() <= _MOST_DEVIATIONS * np.sqrt(chance @ (1 - chance)))


def reached(book: Book, entered: Mask, counted: Mask) -> Mask:
    """The loans that we got say nothing of applicants whose chance was far below all of theirs."""
    probability = book.applications.probability
    return entered & (probability >= _FAR_BELOW * float(probability[counted].min()))


def in_the_dates_of(book: Book, entered: Mask) -> Mask:
    """From its first day to its last, less any whole month without a draw."""
    day = book.applications.day
    days = day[entered]
    if np.isnan(days).any():
        return np.ones(len(day), bool)
    within = (day >= days.min()) & (day <= days.max())
    within[within] = np.isin(month_of(day[within]), np.unique(month_of(days)))
    return np.asarray(within)


def share_spanned(values: Floats, entered: Mask, everyone: Mask, weights: Floats | None = None) -> float:
    """The share of `everyone`, on any date, within the entrants' range. A fair sample leaves a few outside it."""
    if np.isnan(values[entered]).any() or not everyone.any():
        return 1.0
    outside = ((values < values[entered].min()) | (values > values[entered].max()))[everyone]
    share = np.average(outside, weights=None if weights is None else weights[everyone])
    return float(1 - max(share - _SPARE_ENTRANTS / entered.sum(), 0))


def hand_picking(book: Book, entered: Mask) -> str | None:
    """Why these entrants' loans are no longer a random sample, if they are not."""
    applications = book.applications
    chance, won = applications.probability[entered], applications.won[entered]
    vetoed = int((won & applications.override[entered]).sum())
    if vetoed > max(MOST_VETOED * won.sum(), _SPARE_VETOES):
        return f"{vetoed:,} of the {won.sum():,} winners were then declined"
    may_have_won = int((won | ~(applications.declined | applications.approved)[entered]).sum())
    if chance.sum() - may_have_won > _MOST_DEVIATIONS * np.sqrt(chance @ (1 - chance)):
        return f"{won.sum():,} were approved, where their logged chances give {chance.sum():,.0f}"
    return None
