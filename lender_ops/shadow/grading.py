"""Hides a cohort's answer key from each correction, and grades what it says about the declined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lender_ops.errors import Refused
from lender_ops.inference import plugins
from lender_ops.inference.corrections import USUAL, Correction, lottery
from lender_ops.inference.learners import Model
from lender_ops.inference.observed import Observed
from lender_ops.inference.overlap import Overlap, hidden_gap, overlap_of
from lender_ops.shadow.applicants import Do, noise
from lender_ops.shadow.scenario import Economics, Scenario
from lender_ops.shadow.world import World, cohort
from lender_ops.stats import Floats, Mask
from lender_ops.stats.calibration import expected_calibration_error
from lender_ops.stats.ranking import expected_maximum_profit, plain_auc

TRUTH = "truth (a reference, not an estimator)"
METRICS = ("ece", "bias", "auc", "profit", "expected_maximum_profit")
_ANOTHER_COHORT, _FEWEST_OF_EACH = 2**41, 10


@dataclass(frozen=True)
class Grades:
    metrics: dict[str, Floats]
    """For each correction, in the order of `METRICS`."""
    overlap: Overlap
    hidden_gap: float


def observed(world: World, model: Model) -> Observed:
    approved, bad = world.decisions.approved, world.key.bad
    if min((approved & bad).sum(), (approved & ~bad).sum()) < _FEWEST_OF_EACH:
        raise Refused(f"A cohort had under {_FEWEST_OF_EACH} good or bad approved loans. Ask for more --applicants.")
    return Observed(world.recorded[world.scenario.features], approved, np.where(approved, bad, np.nan), model)


def lottery_of(loans: int) -> str:
    return f"lottery of {loans:,} loans"


@dataclass(frozen=True)
class Grader:
    corrections: Mapping[str, Correction]
    budgets: Sequence[int]
    model: Model
    applicants: int

    def within_the_declines(self, scenario: Scenario) -> Grader:
        """Without the budgets that would buy more loans than a cohort has declines."""
        declines = (~cohort(scenario.turned(cutoff_depth=0), self.applicants, 0).decisions.approved).sum()
        return replace(self, budgets=[loans for loans in self.budgets if loans <= 0.9 * declines])

    def __call__(self, scenario: Scenario, seed: int, do: Do | None = None) -> Grades:
        world = cohort(scenario, self.applicants, seed, do)
        seen = observed(world, self.model)
        if USUAL["retraining"] in self.corrections.values():
            seen = replace(
                seen, later=observed(cohort(scenario, self.applicants, seed + _ANOTHER_COHORT, do), self.model)
            )
        return self.graded(seen, world.key.risk, world.key.bad, seed, scenario.economics)

    def graded(self, seen: Observed, risk: Floats, bad: Mask, seed: int, economics: Economics | None) -> Grades:
        """For any cohort whose true PDs and outcomes are known."""
        declined, turn = ~seen.approved, np.full(len(bad), np.inf)
        pds = {name: plugins.applied(name, each, seen) for name, each in self.corrections.items()}
        turn[declined] = noise(seed, "lottery").permutation(declined.sum())
        pds |= {lottery_of(loans): lottery(seen, turn < loans, bad & (turn < loans)) for loans in self.budgets}
        metrics = {
            name: _metrics(pd[declined], risk[declined], bad[declined], economics)
            for name, pd in (pds | {TRUTH: risk}).items()
        }
        return Grades(metrics, overlap_of(seen), hidden_gap(seen, declined, risk).value)


def _metrics(pd: Floats, risk: Floats, bad: Mask, economics: Economics | None) -> Floats:
    """Money is for each unit that the declined asked for, lending wherever the PD says that it pays."""
    money = [np.nan, np.nan]
    if economics:
        margin, loss = economics.margin, economics.loss_given_default
        believed, real = (np.minimum(each / economics.share_of_bads_by_horizon, 1) for each in (pd, risk))
        lent = believed < margin / (margin + loss)
        money = [float(np.mean(lent * (margin - (margin + loss) * real))), expected_maximum_profit(pd, bad, margin)]
    return np.array([expected_calibration_error(pd, risk), np.mean(pd - risk), plain_auc(pd, bad), *money])
