"""A plan's runs, summed up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from lender_ops.shadow.futures import Weather
from lender_ops.shadow.label import Label
from lender_ops.shadow.rehearsal import Run, Trace

_POINTS = (0.05, 0.5, 0.95)


@dataclass(frozen=True)
class Spread:
    """The 5th, 50th and 95th percentiles over the runs."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class Outlook:
    world: str
    bad_rate: float
    principal: Spread
    most_principal: float
    loans: Spread
    losses: Spread
    profit: Spread
    verdicts: dict[str, float]
    verdict_by: tuple[date | None, ...]
    """When 5%, half and 95% of the runs have a verdict, if so many ever do."""
    completed: float
    stopped: float
    verdict_dates: tuple[date, ...]


@dataclass(frozen=True)
class Planned:
    principal: float | None
    verdict_on: date | None


@dataclass(frozen=True)
class DryRun:
    name: str
    kind: str
    world: Label
    currency: str
    starts: date
    ends: date
    band: str
    break_even: float
    cap: float
    seeds: int
    seed: int
    planned: Planned
    outlooks: tuple[Outlook, ...]
    on_arrays: Trace
    in_the_ledger: Trace
    matches: bool
    warnings: tuple[str, ...]
    report: str = ""


def outlook_of(weather: Weather, runs: Sequence[Run], minor_units: int) -> Outlook:
    def spread(values: Sequence[float]) -> Spread:
        return Spread(*np.quantile(values, _POINTS).tolist())

    def share_that(move: str) -> float:
        return float(np.mean([move in dict(run.trace.moves) for run in runs]))

    principal, dates = (
        [run.trace.booked / minor_units for run in runs],
        sorted(r.verdict_on for r in runs if r.verdict_on),
    )
    ranks = (int(np.ceil(point * len(runs))) for point in _POINTS)
    return Outlook(
        world=weather.name,
        bad_rate=weather.bad_rate,
        principal=spread(principal),
        most_principal=max(principal),
        loans=spread([run.trace.loans for run in runs]),
        losses=spread([run.losses for run in runs]),
        profit=spread([run.margin - run.losses for run in runs]),
        verdicts={each: float(np.mean([run.verdict == each for run in runs])) for each in ("pays", "loses", "none")},
        verdict_by=tuple(dates[rank - 1] if rank <= len(dates) else None for rank in ranks),
        completed=share_that("completed"),
        stopped=share_that("stopped"),
        verdict_dates=tuple(dates),
    )
