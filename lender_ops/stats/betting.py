"""Bounds on the share of money that goes bad, which hold however often they are looked at.

A gambler bets against "these loans, weighted by size, have a true bad rate of p or more". For a stake t = λ × size,
a loan multiplies the wealth by exp(t(p − q)) × (1 + t(q − bad)). For any q that keeps this positive, its mean is at
most exp(t(p − the loan's own risk)), so no loan is too large, and risk may vary with size or over time. The wealth then
ever reaches 1/α with a chance of at most α (Ville's inequality). The bound is the least p at which it has.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.stats import Floats, Ints, Mask

_STAKES = np.array([0.05, 0.11, 0.22, 0.6, 1.2])
_FAITH = np.log([0.02, 0.04, 0.88, 0.04, 0.02])
"""Most of the wealth is on the stake that suits a rate a fifth from the one tested, where most verdicts come."""
_EXPECTED_GAP = 0.4
ON_EARLIER = 0.5
"""The share of the wealth that starts with loans from before the test."""
_RISES = np.array([1.3, 1.7, 2, 2.5])


@dataclass(frozen=True)
class Bets:
    """`near` and `loan_size` tune the stakes. They are fixed before the outcomes, and only affect speed."""

    near: float
    loan_size: float
    error_rate: float

    def upper(self, size: Floats, bad: Mask, look: Ints, earlier: Mask, credit: float) -> Floats:
        """The bound at each look, on the loans up to it. Looks count from 0.

        `earlier` loans were seen before this test was chosen, and `credit` is its share of all that might have been.
        """
        return self._bounds(size, bad, look, earlier, credit, self._guess(below=True))

    def lower(self, size: Floats, bad: Mask, look: Ints, earlier: Mask, credit: float) -> Floats:
        return 1 - self._bounds(size, ~bad, look, earlier, credit, self._guess(below=False))

    def loans_to_tell(self, sizes: Floats, seen: Floats, limit: Floats) -> Floats:
        """How many loans of such sizes, going bad at each `seen` rate, put the bound at its `limit`, if any."""
        stake, below = self._stakes(sizes), (seen < limit)[:, None]
        gains = []
        for side, rate, at in ((True, seen, limit), (False, 1 - seen, 1 - limit)):
            good, bad = (_logs(stake, outcome, self._guess(side)).mean(axis=0) for outcome in (0.0, 1.0))
            gains.append(np.outer(1 - rate, good) + np.outer(rate, bad) + np.outer(at, stake.mean(axis=0)))
        gain, low, high = np.where(below, *gains), np.zeros(len(seen)), np.full(len(seen), 18.0)
        for _ in range(20):
            middle = (low + high) / 2
            enough = special.logsumexp(_FAITH + gain * np.exp(middle)[:, None], axis=1) >= -np.log(self.error_rate)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.asarray(np.where(high < 18, np.exp(high), np.inf))

    def _guess(self, below: bool) -> float:
        return self.near * (1 - _EXPECTED_GAP) if below else max(1 - self.near * (1 + _EXPECTED_GAP), 0.01)

    def _stakes(self, size: Floats) -> Floats:
        return np.outer(size / self.loan_size, _STAKES / max(1 - self.near, 0.2))

    def _bounds(self, size: Floats, bad: Mask, look: Ints, earlier: Mask, credit: float, guess: float) -> Floats:
        stake, looks = self._stakes(size), int(look.max()) + 1
        logs = _logs(stake, bad[:, None], guess)

        def summed(values: Floats, rows: Mask) -> Floats:
            return np.column_stack([np.bincount(look, each * rows, looks) for each in values.T]).cumsum(axis=0)

        slope, level = summed(stake, ~earlier), summed(logs, ~earlier) + _FAITH
        if earlier.any():
            slope = np.hstack([slope, slope + summed(stake, earlier)])
            with_earlier = level + summed(logs, earlier) + np.log(ON_EARLIER * credit)
            level = np.hstack([level + np.log(1 - ON_EARLIER), with_earlier])
        level += np.log(self.error_rate)
        # The log of the wealth is convex in p, so Newton's steps from above never pass the bound.
        bound = np.minimum((-level / np.maximum(slope, 1e-300)).min(axis=1), 1e6)
        for _ in range(6):
            wealth = np.exp(level + slope * bound[:, None])
            total = wealth.sum(axis=1)
            bound -= np.maximum(np.log(total), 0) * total / np.maximum((wealth * slope).sum(axis=1), 1e-300)
        return np.asarray(np.clip(bound, 0, 1))


def _logs(stake: Floats, bad: Floats | Mask | float, guess: float) -> Floats:
    """The log of each multiplier at p = 0, for the q that gains most if the rate is `guess`."""
    root = np.sqrt((stake - 1) ** 2 + 4 * guess * stake)
    if_good = (1 + stake + root) / 2
    return np.asarray(np.log(if_good - stake * bad) - (if_good - 1))


def evidence_of_excess(bads: Floats, allowed: Floats) -> Floats:
    """An e-value against "no more bads are expected by now than `allowed`": Poisson likelihood ratios, mixed."""
    logs = np.multiply.outer(bads, np.log(_RISES)) - np.multiply.outer(allowed, _RISES - 1)
    return np.asarray(np.exp(np.minimum(logs, 700)).mean(axis=-1))
