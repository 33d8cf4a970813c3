"""Grades three ways of answering "what if this feature were different?" against surgery in the world."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.errors import Refused
from lender_ops.inference.gcomputation import GComputation
from lender_ops.results import Estimate
from lender_ops.shadow.applicants import Do, noise
from lender_ops.shadow.grading import observed
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep, mean_over_seeds
from lender_ops.shadow.world import cohort
from lender_ops.stats import Floats

METHODS = ("g-computation", "overwriting", "no effect")
PROPAGATES = 0.2
"""The least share of a feature's true effect that must pass through other features."""
_MOST_FEATURES = 40


@dataclass(frozen=True)
class Error:
    """The mean absolute error in an applicant's change of PD."""

    method: str
    error: Estimate
    excess: Estimate
    """Over g-computation's, paired by seed."""


@dataclass(frozen=True)
class Question:
    feature: str
    value: str | None
    """None where each applicant was given another applicant's value."""
    through_others: float
    propagates: bool
    true_effect: Estimate
    mean_effects: dict[str, float]
    errors: tuple[Error, ...]


@dataclass(frozen=True)
class Answers:
    overall: tuple[Error, ...]
    propagating: tuple[Error, ...]
    """The answer key picks these questions, so no lender could."""
    questions: tuple[Question, ...]


def what_if(scenario: Scenario, asked: Do, applicants: int, sweep: Sweep) -> Answers:
    """With nothing `asked`, it asks about each feature."""
    questions = asked or dict.fromkeys(_worth_asking(scenario))
    found = np.array(
        sweep.run("Asking", _one_cohort, [(scenario, questions, applicants, seed) for seed in sweep.each_seed])
    )
    errors, effects, indirect = found[:, :, :3], found[:, :, 3:6], found[:, :, 6]
    through = np.minimum(indirect.mean(axis=0) / np.maximum(errors[:, :, 2].mean(axis=0), 1e-12), 1)
    propagates = through >= PROPAGATES
    return Answers(
        overall=errors_of(errors.mean(axis=1)),
        propagating=errors_of(errors[:, propagates].mean(axis=1)) if propagates.any() else (),
        questions=tuple(
            Question(
                feature=name,
                value=None if value is None else value if isinstance(value, str) else f"{value:.10g}",
                through_others=float(through[place]),
                propagates=bool(propagates[place]),
                true_effect=mean_over_seeds(effects[:, place, 2]),
                mean_effects=dict(zip(METHODS, effects[:, place, :2].mean(axis=0).tolist(), strict=False)),
                errors=errors_of(errors[:, place]),
            )
            for place, (name, value) in enumerate(questions.items())
        ),
    )


def _worth_asking(scenario: Scenario) -> list[str]:
    """Those that are on record, in their order. A wide world is slow, so there only those that move risk most."""
    recorded = cohort(scenario, 2_000, 0).recorded
    names = [name for name in scenario.features if recorded[name].notna().mean() > 0.02]
    if not names:
        raise Refused("The world has no features to ask about. Declare some under [features].")
    weight = {
        name: sum(abs(scenario.risk.causes.get(each, 0)) for each in scenario.causes_from(name)) for name in names
    }
    most = max(_MOST_FEATURES**2 // len(scenario.features), 5)
    return sorted(sorted(names, key=lambda name: -weight[name])[:most], key=names.index)


def errors_of(by_seed: Floats, methods: Sequence[str] = METHODS) -> tuple[Error, ...]:
    return tuple(
        Error(name, mean_over_seeds(each), mean_over_seeds(each - by_seed[:, 0]))
        for name, each in zip(methods, by_seed.T, strict=True)
    )


def _one_cohort(scenario: Scenario, questions: Do, applicants: int, seed: int) -> list[list[float]]:
    """For each question: three errors, two mean effects and the true one, and the part of it that is indirect."""
    world = cohort(scenario, applicants, seed)
    estimator = GComputation(observed(world, "logistic"), scenario.graph)
    before, found = special.logit(world.key.risk), []
    for name, value in questions.items():
        to = _others(world.recorded[name], seed) if value is None else pd.Series([value] * applicants)
        changed = cohort(scenario, applicants, seed, {name: to.to_numpy()}).key
        whole, direct = changed.risk - world.key.risk, before.copy()
        for cause in scenario.causes_from(name):
            direct += scenario.risk.causes.get(cause, 0) * (changed.causes[cause] - world.key.causes[cause])
        overwritten, computed = estimator.effects(name, np.arange(applicants), to)
        errors = [np.abs(each - whole).mean() for each in (computed, overwritten, 0)]
        indirect = np.abs(changed.risk - special.expit(direct)).mean()
        found.append([*errors, computed.mean(), overwritten.mean(), whole.mean(), indirect])
    return found


def _others(column: pd.Series[Any], seed: int) -> pd.Series[Any]:
    return column.dropna().sample(len(column), replace=True, random_state=noise(seed, "what if")).reset_index(drop=True)
