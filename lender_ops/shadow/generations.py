"""Retrains on its own loans, cohort after cohort, to show the funded population narrowing."""

from dataclasses import dataclass

import numpy as np

from lender_ops.inference.learners import calibrated
from lender_ops.results import Estimate
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.grading import Grader, observed
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep, mean_over_seeds
from lender_ops.shadow.world import cohort
from lender_ops.stats import Floats
from lender_ops.stats.boosting import Predict

GENERATIONS, LOTTERY_SHARE = 8, 0.05
_STRIDE = 2**42


@dataclass(frozen=True)
class Generation:
    """Of the policy's own approvals."""

    number: int
    has_lottery: bool
    approval_rate: Estimate
    shut_out: Estimate
    """The share of creditworthy applicants who are declined."""
    bad_rate: float


def generations(scenario: Scenario, grader: Grader, sweep: Sweep) -> tuple[Generation, ...]:
    jobs = [(scenario, grader, share, seed) for share in (0, LOTTERY_SHARE) for seed in sweep.each_seed]
    found = np.reshape(sweep.run("Retraining", _line, jobs), (2, sweep.seeds, GENERATIONS, 3))
    return tuple(
        Generation(
            number=number + 1,
            has_lottery=bool(place),
            approval_rate=mean_over_seeds(each[:, number, 0]),
            shut_out=mean_over_seeds(each[:, number, 1]),
            bad_rate=float(each[:, number, 2].mean()),
        )
        for place, each in enumerate(found)
        for number in range(GENERATIONS)
    )


def _line(scenario: Scenario, grader: Grader, lottery_share: float, seed: int) -> Floats:
    """Any model may decline. With no loans from among those whom it declined, no later one may overrule it."""
    world = cohort(scenario.turned(cutoff_depth=1), grader.applicants, seed)
    first, approved = observed(world, grader.model), world.decisions.approved
    appetite = float(np.quantile(world.key.risk, approved.mean()))
    x, models, found = first.x, list[Predict](), []
    for number in range(GENERATIONS):
        risk = world.key.risk
        found.append(
            (approved.mean(), 1 - approved[risk <= appetite].mean(), risk[approved].sum() / (approved.sum() or 1))
        )
        funded = approved | (noise(world.seed, "lottery").random(len(x)) < lottery_share)
        if funded.any():
            models = [
                *models * (not lottery_share),
                calibrated(grader.model, x[funded], world.key.bad[funded].astype(float)),
            ]
        world = cohort(scenario.turned(cutoff_depth=1), grader.applicants, seed + (number + 1) * _STRIDE)
        x = first.matrix(world.recorded[scenario.features])
        approved = world.decisions.approved | bool(lottery_share)
        for model in models:
            approved &= model(x) <= appetite
    return np.array(found)
