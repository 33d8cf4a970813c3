"""Which loans were bad at one age, and which may be counted in a bad rate."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.history import MOST_UNDATED
from lender_ops.book.lives import Lives
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats, Mask
from lender_ops.stats.incidence import cumulative_incidence
from lender_ops.stats.shares import Share

MOST_UNTRACKED = 0.2
_LEAST_LABELLED = 0.9
_TELLING_SHARE = 0.5
_MOST_WITH_GAPS = 0.01


@dataclass(frozen=True)
class Outcomes:
    lives: Lives
    age: int
    bad: Mask
    matured: Mask
    """Old enough, and known to be good or bad."""
    censored: Mask
    """Old enough, but sold or not yet reported on at this age."""
    untracked: Mask
    """Old enough, but the records stop for no stated reason."""
    closed_young: Mask
    """Known early. Counting these would fill a young vintage with only its early defaults and payoffs."""

    @classmethod
    def at(cls, lives: Lives, age: int) -> Outcomes:
        if age not in lives.outcomes_by_age:
            lives.outcomes_by_age[age] = cls._judged(lives, age)
        found: Outcomes = lives.outcomes_by_age[age]
        return found

    @classmethod
    def _judged(cls, lives: Lives, age: int) -> Outcomes:
        bad = lives.bad_from <= age
        known = ~np.isnan(lives.bad_from) | ~np.isnan(lives.paid_at) | (lives.seen_to >= age)
        vintage = np.nan_to_num(lives.vintage - np.fmin.reduce(lives.vintage, initial=np.inf) + 1).astype(int)
        share_known = (np.bincount(vintage, weights=known) / np.maximum(np.bincount(vintage), 1))[vintage]
        vintage_is_done = share_known >= np.where(lives.labelled, _LEAST_LABELLED, 1)
        due = (lives.age >= age) | vintage_is_done | np.isnan(lives.age)
        unknown = due & ~known
        return cls(lives, age, bad, due & known, unknown & lives.censored, unknown & ~lives.censored, known & ~due)

    def bads(self, among: Mask) -> Share | Unknown:
        """Bads among matured loans, at the rate that allows for those censored on the way."""
        counted = Share.of(self.bad, self.matured & among)
        untracked = np.count_nonzero(self.untracked & among)
        if untracked > MOST_UNTRACKED * (counted.trials + untracked):
            old_enough = counted.trials + untracked
            return Unknown(f"{untracked:,} of the {old_enough:,} loans that are old enough have no outcome on record")
        if not counted.trials:
            return Unknown(f"no loan has matured to {self.lives.horizon.describe(self.age)}")
        if not (self.censored & among).any():
            return counted
        curve = incidence(self.lives, (self.matured | self.censored) & among, self.age)
        if len(curve) <= self.age:
            return Unknown("every loan that was still open was sold or lost from sight before the horizon")
        return Share(float(curve[-1]) * counted.trials, counted.trials)

    def bad_rate(self, among: Mask) -> Estimate | Unknown:
        """The interval holds whatever became of untracked and sold loans, and whenever undated bads came."""
        bads = self.bads(among)
        if isinstance(bads, Unknown):
            return bads
        seen = Share.of(self.bad, self.matured & among)
        sure = Share(seen.events - self.undated_bads(among), seen.trials)
        usual, covered = bads.estimate(), seen.trials / (seen.trials + self._out_of_sight(among))
        low, high = widened(sure.estimate(), covered).low, widened(seen.estimate(), covered).high
        return Estimate(bads.rate, min(low, usual.low), max(high, usual.high))

    def may_be_understated(self, among: Mask) -> bool:
        """Whether gaps, or loans that left our sight, could hide enough bads to matter."""
        bads = int(np.count_nonzero(self.bad & self.matured & among))
        return self.is_lower_bound(among) or self._out_of_sight(among) > _TELLING_SHARE * max(bads, 1)

    def share_too_late(self, among: Mask) -> float:
        """The share of the counted bads that came after this age, if undated ones came evenly over their span."""
        bad = self.bad & self.matured & among
        earliest, latest = self.lives.bad_from[bad], self.lives.bad_by[bad]
        return float((np.maximum(latest - self.age, 0) / (latest - earliest + 1)).sum() / (bad.sum() or 1))

    def _out_of_sight(self, among: Mask) -> int:
        return int(np.count_nonzero(among & (self.untracked | (self.censored & self.lives.sold))))

    def is_lower_bound(self, among: Mask) -> bool:
        """Whether gaps in the history could hide loans that were late enough to be bad, and then caught up."""
        goods = self.matured & among & ~self.bad
        return bool((self.lives.watched_to[goods] < self.age).sum() > _MOST_WITH_GAPS * goods.sum())

    def undated_bads(self, among: Mask) -> int:
        """Bads that are counted at this age though they may have come later."""
        return int(np.count_nonzero(self.matured & among & self.bad & (self.lives.bad_by > self.age)))


def widened(estimate: Estimate, covered: float) -> Estimate:
    """Worst-case bounds for a whole group, when the estimate speaks for only this share of it."""
    return Estimate(estimate.value, estimate.low * covered, estimate.high * covered + 1 - covered)


def timing_is_known(lives: Lives) -> bool:
    """Whether enough bads have a date for rates at ages short of the horizon to mean anything."""
    bad = lives.bad_from <= lives.horizon.length
    return bool((lives.bad_by[bad] > lives.bad_from[bad]).sum() <= MOST_UNDATED * bad.sum())


def incidence(lives: Lives, among: Mask, ages: int) -> Floats:
    """The cumulative bad rate at each age, with payoff competing and the rest censored when last seen."""
    bad_at, paid_at = lives.bad_from[among], lives.paid_at[among]
    ends = np.where(np.isnan(bad_at), paid_at, bad_at)
    happened = ends <= ages
    last_age = np.fmin(np.where(np.isnan(ends), lives.seen_to[among], ends), ages)
    bad = happened & ~np.isnan(bad_at)
    return cumulative_incidence(np.maximum(last_age, 0).astype(np.int64), bad, happened & ~bad, ages)
