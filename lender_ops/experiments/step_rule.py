"""The rules that ready and pause a step, on plain arrays. The night and the long simulations both call these."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.decisions.plans import Hurdle
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.betting import Bets, evidence_of_excess

_AT_THE_LAST = 1.12
"""The stress margin over the economy's own part of it. The rest pays for a long plan's later looks."""
_PAUSE_ERROR_RATE, _SPARE_BADS = 0.05, 2.5
"""The spare bads keep a sound band whose defaults come early from being paused on its first few."""


@dataclass(frozen=True)
class Matured:
    """One band's loans that are old enough to count."""

    size: Floats
    bad: Mask
    unknown: Mask
    """Sold, or lost from sight. The upper bound takes them as bad, and the lower as good."""
    look: Ints
    earlier: Mask
    credit: float = 1.0


@dataclass(frozen=True)
class Rule:
    hurdle: Hurdle
    error_rate: float

    @property
    def bets(self) -> Bets:
        return Bets(self.hurdle.break_even, self.hurdle.loan_size, self.error_rate)

    def high(self, loans: Matured) -> Floats:
        """The stressed bound at each look. The luck of the draw and of the economy add as squares."""
        worst = loans.bad | loans.unknown
        rate = running_rate(loans.size, worst, loans.look)
        bound = self.bets.upper(loans.size, worst, loans.look, loans.earlier, loans.credit)
        margin = self.hurdle.stress_margin
        return np.asarray(
            np.minimum(rate + np.maximum(np.hypot(np.maximum(bound - rate, 0), margin / _AT_THE_LAST), margin), 1)
        )

    def low(self, loans: Matured) -> Floats:
        bound = self.bets.lower(loans.size, loans.bad, loans.look, loans.earlier, loans.credit)
        return np.minimum(bound, running_rate(loans.size, loans.bad, loans.look))

    def profit(self, bad_rate: Floats) -> Floats:
        """For each unit of principal, over the loans' life."""
        break_even, share = self.hurdle.break_even, self.hurdle.share_by_horizon
        return (break_even - np.minimum(bad_rate, share)) * self.hurdle.loss_given_default / (share - break_even)

    def loans_for_a_verdict(self, sizes: Floats, rate: Floats) -> Floats:
        """If loans go bad at each of these rates. Within the stress margin below break-even, no number is enough."""
        gap, margin = self.hurdle.break_even - rate, self.hurdle.stress_margin
        room = np.sqrt(np.maximum(gap**2 - (margin / _AT_THE_LAST) ** 2, 0))
        needed = self.bets.loans_to_tell(sizes, rate, np.where(gap > 0, rate + room, self.hurdle.break_even))
        return np.where((gap >= 0) & (gap <= margin), np.inf, needed)


def running_rate(size: Floats, bad: Mask, look: Ints) -> Floats:
    return np.asarray(np.bincount(look, size * bad).cumsum() / np.maximum(np.bincount(look, size).cumsum(), 1e-300))


def stress_margin(break_even: float, correlation: float, error_rate: float, evenness: float = 1.0) -> float:
    """How far below its long-run rate a lasting kind economy can put a break-even band, in Vasicek's model.

    The economy gets half of the error rate. It gets less where the bound leaves less to spare: for even loan sizes
    (`evenness` is their squared mean over their mean square) and a high break-even. See `benchmarks/expansion.py`.
    """
    share = max(0.5 - 0.25 * max(evenness - 0.53, 0) - 0.75 * max(break_even - 0.15, 0), 0.25)
    kind = special.ndtri(break_even) + special.ndtri(share * error_rate) * np.sqrt(correlation)
    return _AT_THE_LAST * max(float(break_even - special.ndtr(kind / np.sqrt(1 - correlation))), 0)


def allowed_by(age: Floats, break_even: float, timing: tuple[float, ...]) -> Floats:
    """A break-even loan's chance of being bad by each age, which is a share of the horizon."""
    return break_even * np.interp(age, np.linspace(0, 1, len(timing)), timing)


def is_alarming(bads: Floats, allowed: Floats | float) -> Mask:
    return evidence_of_excess(bads, np.asarray(allowed + _SPARE_BADS)) >= 1 / _PAUSE_ERROR_RATE
