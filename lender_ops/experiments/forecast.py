"""A lottery's rates, and what they are expected to buy and cost."""

from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy import optimize

from lender_ops.decisions import pacing
from lender_ops.experiments.brief import Cost
from lender_ops.experiments.economics import LifeEconomics
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats
from lender_ops.stats.calibration import likely_range
from lender_ops.stats.shares import Share

STRESSED_ODDS = 2
"""Models fitted above a cutoff understate risk below it: on Lending Club, by up to 1.5 times in odds."""
_LEAST_SWING, _SWING_LOANS = 1.1, 12


def best_rates(offered_a_day: float, principal_a_day: Floats, bad_rate: Floats, cost: Floats) -> Floats:
    """Neyman's allocation with costs: each step's rate is proportional to its standard deviation over √cost."""
    shape = np.sqrt(bad_rate * (1 - bad_rate) / cost)

    def rates(scale: float) -> Floats:
        return np.asarray(np.minimum(scale * shape / shape.min(), pacing.HIGHEST_PROBABILITY))

    if rates(1) @ principal_a_day <= offered_a_day:
        return rates(1)
    return rates(optimize.brentq(lambda s: rates(s) @ principal_a_day - offered_a_day, 0, 1, xtol=1e-15))


def swing(largest_loans: float) -> float:
    """Pacing varies the probability, which costs precision. This fits the design effects in `benchmarks/pacing.py`."""
    return _LEAST_SWING + _SWING_LOANS / max(largest_loans, _SWING_LOANS)


def expected_interval(weights: Floats, bad_rate: Floats, loans: Floats) -> Estimate:
    """For the steps together, each weighted by its applicants."""
    used = weights > 0
    share, rate = weights[used] / weights.sum(), bad_rate[used]
    mean = float(share @ rate)
    trials = mean * (1 - mean) / float((share**2 * rate * (1 - rate) / loans[used]).sum())
    return Share(mean * trials, trials).estimate()


@dataclass(frozen=True)
class Purchase:
    principal: Floats
    bad_rate: Floats
    effective_loans: float
    """As many equal loans as would spread the risk as well as these."""

    def costs(self, economics: LifeEconomics, correlation: float) -> tuple[Cost, Cost] | Unknown:
        """As assumed, and then with doubled odds of default and luck as bad as one time in forty."""
        if isinstance(margin := economics.margin, Unknown):
            return margin
        expected = economics.bad_over_life(self.bad_rate)
        worse = special.logit(expected) + np.log(STRESSED_ODDS)
        mean = float(np.average(special.expit(worse), weights=self.principal))
        unlucky = min(likely_range(mean, self.effective_loans, correlation)[1], 1 - 1e-9)
        stressed = special.expit(worse + special.logit(unlucky) - special.logit(mean))

        def cost(bad: Floats) -> Cost:
            losses = float(self.principal @ (bad * economics.loss_given_default))
            earned = float(self.principal @ ((1 - bad) * margin))
            return Cost(float(np.average(bad, weights=self.principal)), losses, earned, losses - earned)

        return cost(expected), cost(stressed)
