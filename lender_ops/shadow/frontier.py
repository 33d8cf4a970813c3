"""Where each correction stops working: along a rising severity, over a map of two causes, and with each cause off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lender_ops.inference.corrections import USUAL
from lender_ops.inference.overlap import Overlap
from lender_ops.results import Estimate
from lender_ops.shadow.applicants import Do
from lender_ops.shadow.atlas import Cell
from lender_ops.shadow.grading import TRUTH, Grader, Grades
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep, mean_over_seeds
from lender_ops.stats import Floats

SEVERITIES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
DEPTHS, CONFOUNDINGS = (0.0, 0.5, 0.8, 0.95, 1.0), (0.0, 0.25, 0.5, 1.0)
WALL_OF = "IPW"
_DEEPEST = 0.97


@dataclass(frozen=True)
class Step:
    """Means over the seeds, on the declined pool."""

    severity: float
    ece: Estimate
    bias: float
    auc: float
    profit: float | None
    expected_maximum_profit: float | None


@dataclass(frozen=True)
class Curve:
    correction: str
    is_truth_reference: bool
    steps: tuple[Step, ...]
    frontiers: tuple[float | None, ...]
    """For each seed, the last severity before its first failure. None if it fails from the start."""

    @property
    def median(self) -> float | None:
        return sorted(self.frontiers, key=lambda each: -1 if each is None else each)[(len(self.frontiers) - 1) // 2]


@dataclass(frozen=True)
class Cause:
    change: str
    ece: float
    gain: Estimate
    """How far the ECE fell, paired by seed."""


@dataclass(frozen=True)
class Wall:
    correction: str
    severity: float
    is_reached: bool
    ece: float
    causes: tuple[Cause, ...]
    """The largest first."""


def at_severity(scenario: Scenario, severity: float) -> Scenario:
    """The decision is a blend of the record and noise, and officers' judgement is ever less noise."""
    depth = _DEEPEST * severity / float(np.hypot(severity, 1 - severity))
    return scenario.turned(cutoff_depth=depth, private_information=severity)


def curves(
    scenario: Scenario, grader: Grader, target: float, sweep: Sweep, severities: Sequence[float] = SEVERITIES
) -> tuple[Curve, ...]:
    jobs = [(at_severity(scenario, severity), seed) for severity in severities for seed in sweep.each_seed]
    return curves_of(sweep.run("Raising the severity", grader, jobs), target, severities)


def curves_of(grades: Sequence[Grades], target: float, severities: Sequence[float]) -> tuple[Curve, ...]:
    """`grades` holds every seed of the first severity, then of the second, and so on."""
    found = []
    for name in grades[0].metrics:
        metrics = np.array([each.metrics[name] for each in grades]).reshape(
            len(severities), -1, len(grades[0].metrics[name])
        )
        held = (metrics[:, :, 0] <= target).cumprod(axis=0).sum(axis=0)
        steps = (_step(severity, each) for severity, each in zip(severities, metrics, strict=True))
        found.append(Curve(name, name == TRUTH, tuple(steps), tuple((None, *severities)[each] for each in held)))
    return tuple(found)


def _step(severity: float, by_seed: Floats) -> Step:
    _, bias, auc, *money = by_seed.mean(axis=0).tolist()
    return Step(
        severity, mean_over_seeds(by_seed[:, 0]), bias, auc, *(None if np.isnan(each) else each for each in money)
    )


def the_map(scenario: Scenario, grader: Grader, target: float, sweep: Sweep) -> tuple[Cell, ...]:
    places = [(depth, confounding) for depth in DEPTHS for confounding in CONFOUNDINGS]
    worlds = (scenario.turned(cutoff_depth=d, hidden_confounding=c, private_information=1) for d, c in places)
    grades = sweep.run("Drawing the map", grader, [(world, seed) for world in worlds for seed in sweep.each_seed])
    cells = []
    for number, place in enumerate(places):
        here = grades[number * sweep.seeds :][: sweep.seeds]
        eces = {name: np.array([each.metrics[name][0] for each in here]) for name in here[0].metrics if name != TRUTH}
        overlap = Overlap(*np.mean([list(vars(each.overlap).values()) for each in here], axis=0).tolist())
        means = {name: float(each.mean()) for name, each in eces.items()}
        holds = {name: float(np.mean(each <= target)) for name, each in eces.items()}
        cells.append(Cell(*place, overlap, float(np.mean([each.hidden_gap for each in here])), means, holds))
    return tuple(cells)


def wall(scenario: Scenario, grader: Grader, found: Sequence[Curve], target: float, sweep: Sweep) -> Wall:
    steps = next(each for each in found if each.correction == WALL_OF).steps
    step = next((each for each in steps if each.ece.value > target), steps[-1])
    changes = dict(
        _changes(
            at_severity(scenario, step.severity), replace(grader, corrections={WALL_OF: USUAL[WALL_OF]}, budgets=())
        )
    )
    jobs = [(*change, seed) for change in changes.values() for seed in sweep.each_seed]
    as_it_is, *others = np.reshape(sweep.run("Switching each cause off", _ece, jobs), (len(changes), -1))
    causes = (
        Cause(name, float(ece.mean()), mean_over_seeds(as_it_is - ece))
        for name, ece in zip([*changes][1:], others, strict=True)
    )
    largest_first = tuple(sorted(causes, key=lambda each: -each.gain.value))
    return Wall(WALL_OF, step.severity, step.ece.value > target, float(as_it_is.mean()), largest_first)


def _ece(grader: Grader, scenario: Scenario, do: Do, seed: int) -> float:
    return float(grader(scenario, seed, do).metrics[WALL_OF][0])


def _changes(scenario: Scenario, grader: Grader) -> Iterator[tuple[str, tuple[Grader, Scenario, Do]]]:
    yield "", (grader, scenario, {})
    yield "No hidden confounding", (grader, scenario.turned(hidden_confounding=0), {})
    yield "Full overlap", (grader, scenario.turned(cutoff_depth=0), {})
    if scenario.dials.risk_below_cutoff:
        yield "No extra risk below the cutoff", (grader, scenario.turned(risk_below_cutoff=0), {})
    if needed := dict(
        each.needs.split("=", 1) for each in scenario.variables.values() if each.needs and "=" in each.needs
    ):
        yield f"Everyone has {' and '.join(map('='.join, needed.items()))}", (grader, scenario, needed)
    if grader.model == "trees":
        yield "A logistic model in place of trees", (replace(grader, model="logistic"), scenario, {})
