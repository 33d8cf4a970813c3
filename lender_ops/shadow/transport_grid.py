"""Models trained under one servicing policy and judged under another, against an oracle that knows every chance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from pydantic import TypeAdapter

from lender_ops.inference.learners import Model, uncalibrated
from lender_ops.inference.observed import Observed
from lender_ops.results import Estimate
from lender_ops.servicing.findings import Grid
from lender_ops.shadow.arrears import BY_SEGMENT, REFERENCE, STRAINED, STRESS, UNIFORM, Collections, Serviced
from lender_ops.shadow.label import Label
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep, mean_over_seeds
from lender_ops.stats import Floats
from lender_ops.stats.ranking import expected_auc

RUN = "servicing grid"
_MODELS: tuple[Model, ...] = ("logistic", "trees")
_POLICIES = (REFERENCE, UNIFORM, BY_SEGMENT)
_CASES = {
    "The segment has no risk of its own": (Collections(), _POLICIES),
    "The segment also carries real risk": (Collections(segment_risk=0.5), _POLICIES),
    "Trained on a stressed vintage": (Collections(stress=STRESS), (REFERENCE, UNIFORM, STRAINED)),
}
_TEST_ROWS, _ANOTHER_COHORT = 20_000, 2**41


@dataclass(frozen=True)
class Gap:
    """The AUC that a model loses under the reference policy for having been trained under another."""

    case: str
    trained_under: str
    logistic: Estimate
    trees: Estimate
    trees_lose_more: Estimate


@dataclass(frozen=True)
class Grids:
    world: Label
    loans: int
    seeds: int
    seed: int
    grids: dict[str, tuple[Grid, ...]]
    """For each case, one for each kind of model."""
    gaps: tuple[Gap, ...]
    report: str = ""


STORED = TypeAdapter(Grids)


def grids(scenario: Scenario, label: Label, loans: int, sweep: Sweep) -> Grids:
    found, gaps = {}, list[Gap]()
    for case, (terms, policies) in _CASES.items():
        runs = np.array(sweep.run(case, _one, [(scenario, terms, policies, loans, seed) for seed in sweep.each_seed]))
        mean = runs.mean(axis=0).tolist()
        found[case] = tuple(
            Grid(name, policies, policies, tuple(map(tuple, mean[place])), tuple(np.diag(mean[-1]).tolist()))
            for place, name in enumerate(_MODELS)
        )
        gaps += _gaps(case, policies, runs[:, :, 0, 0, None] - runs[:, :, :, 0])
    return Grids(label, loans, sweep.seeds, sweep.seed, found, tuple(gaps))


def _gaps(case: str, policies: tuple[str, ...], lost: Floats) -> Iterator[Gap]:
    for place, policy in enumerate(policies[1:], 1):
        logistic, trees = lost[:, 0, place], lost[:, 1, place]
        yield Gap(case, policy, mean_over_seeds(logistic), mean_over_seeds(trees), mean_over_seeds(trees - logistic))


def _one(scenario: Scenario, terms: Collections, policies: tuple[str, ...], loans: int, seed: int) -> Floats:
    """By model (the oracle last), training policy and judging policy. All are judged in ordinary times."""
    train, test = (
        Serviced(scenario, terms, loans, seed),
        Serviced(scenario, replace(terms, stress=0), _TEST_ROWS, seed + _ANOTHER_COHORT),
    )
    seen, truths = Observed(train.features, train.behind, np.empty(0)), [test.risk(policy) for policy in policies]
    later = seen.matrix(test.features)
    scores = [
        [uncalibrated(model, seen.x, train.bad(policy).astype(float))(later) for policy in policies]
        for model in _MODELS
    ]
    return np.array(
        [[[expected_auc(score, truth) for truth in truths] for score in each] for each in (*scores, truths)]
    )
