"""Estimates for everyone in a draw, from the loans of those who won."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.results import Estimate
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.shares import Share

_MOST_GAIN = 1.3
"""A model can make loans worth more than their number, but a small sample can also fake that."""


@dataclass(frozen=True)
class Entrants:
    probability: Floats
    won: Mask
    counted: Mask
    """Winners who took the loan, and whose outcome is known."""
    predicted: Floats
    """Each one's risk, by a model that has not seen the outcomes of their fold."""
    fold: Ints

    def bads(self, bad: Mask, asked: Floats, lent: Floats) -> Share:
        """The bad rate of those who would take the loan, weighted by `lent`, and the equal loans that it is worth.

        It is doubly robust: the inverse-probability mean, less the luck of the draw in predicted risk. That luck
        averages nothing under the logged chances, whatever the model. `asked` is a weight known before the draw.
        """
        weights, drawn = self.counted * lent / self.probability, self.won * asked / self.probability
        plain = Share.weighted(bad[self.counted], weights[self.counted])
        fold_mean = np.bincount(self.fold, asked * self.predicted) / np.maximum(np.bincount(self.fold, asked), 1e-300)
        excess = self.predicted - fold_mean[self.fold]
        luck = drawn @ excess / drawn.sum()
        rate = float(np.clip(plain.rate - luck, 0, 1)) if 0 < plain.rate < 1 else plain.rate
        influence = weights / weights.sum() * (bad - plain.rate) - drawn / drawn.sum() * (excess - luck)
        variance = float(np.sum((influence + asked / asked.sum() * excess) ** 2))
        # A sample that lacks its share of heavy bads looks both safer and surer, so allow for one more.
        share = weights / weights.sum()
        variance += float((np.sum(share**3) / np.sum(share**2)) ** 2 - self.counted.sum() ** -2.0)
        # Heavy weights that happen not to have been drawn still belong in the interval.
        by_design = self.counted.sum() / (self.probability.mean() * (1 / self.probability).mean())
        trials = min(plain.trials, float(by_design))
        if variance > 0 and 0 < rate < 1:
            gain = _MOST_GAIN if np.ptp(excess) > 1e-9 else 1
            trials = min(rate * (1 - rate) / variance, gain * trials)
        return Share(rate * trials, trials)


def weighted_bads(bad: Mask, weights: Floats) -> Share:
    """Where everyone was funded."""
    everyone, fold = np.ones(len(bad), bool), np.zeros(len(bad), np.int64)
    return Entrants(everyone * 1.0, everyone, everyone, np.zeros(len(bad)), fold).bads(bad, weights, weights)


def weighted_mean(values: Floats, weights: Floats) -> Estimate:
    """With Student's interval at Kish's effective size."""
    share = weights / weights.sum()
    mean, freedom = float(share @ values), max(1 / float(share @ share) - 1, 1)
    half = float(special.stdtrit(freedom, 0.975) * np.linalg.norm(share * (values - mean)) * np.sqrt(1 + 1 / freedom))
    return Estimate(mean, mean - half, mean + half)
