"""Intervals and tests for a share, such as a bad rate."""

from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy import stats

from lender_ops.results import Estimate
from lender_ops.stats import Floats, Mask


@dataclass(frozen=True)
class Share:
    """`events` of `trials`. Weighting or censoring makes these effective counts, which need not be whole."""

    events: float
    trials: float

    @classmethod
    def of(cls, events: Mask, among: Mask) -> Share:
        return cls(int(np.count_nonzero(events & among)), int(np.count_nonzero(among)))

    @classmethod
    def weighted(cls, events: Mask, weights: Floats) -> Share:
        """The Hájek mean, at Kish's effective sample size."""
        trials = weights.sum() ** 2 / (weights**2).sum()
        return cls(float(np.average(events, weights=weights) * trials), float(trials))

    @property
    def rate(self) -> float:
        return self.events / self.trials

    def estimate(self) -> Estimate:
        """The Jeffreys interval, which never collapses to a point for a small group."""
        low, high = special.betaincinv(self.events + 0.5, self.trials - self.events + 0.5, [0.025, 0.975])
        return Estimate(self.rate, min(float(low), self.rate), max(float(high), self.rate))


def chance_of_rise(now: Share, before: Share) -> float:
    """Fisher's one-sided p-value that `now` is the higher rate."""
    events, trials = round(now.events), round(now.trials)
    return float(stats.hypergeom.sf(events - 1, trials + round(before.trials), events + round(before.events), trials))


def chance_of_change(now: Share, before: Share) -> float:
    return min(1.0, 2 * min(chance_of_rise(now, before), chance_of_rise(before, now)))


def standardized(events: Floats, trials: Floats, mix: Floats) -> Share:
    """The strata's rates at another mix of strata, with as many trials as give the same variance."""
    weights = mix / mix.sum()
    effective = 1 / (weights**2 / trials).sum()
    return Share(float(weights @ (events / trials) * effective), float(effective))
