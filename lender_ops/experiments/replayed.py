"""A replay's grades."""

from dataclasses import dataclass
from datetime import date

from lender_ops.experiments.groups import Group
from lender_ops.experiments.progress import Progress


@dataclass(frozen=True)
class Graded:
    """`truth` is the hidden bad rate of everyone who had a chance in the draw."""

    estimate: Group
    truth: float | None

    @property
    def error(self) -> float | None:
        return None if self.truth is None or self.estimate.bad_rate is None else self.estimate.bad_rate - self.truth

    @property
    def covers(self) -> bool:
        return self.truth is not None and self.estimate.low <= self.truth <= self.estimate.high


@dataclass(frozen=True)
class Shortcut:
    name: str
    bad_rate: float
    error: float


@dataclass(frozen=True)
class Known:
    """What the lender would have seen at a month's end."""

    date: date
    loans: int
    matured: int
    bads_over_booked: float | None
    bad_rate: float | None
    low: float
    high: float


@dataclass(frozen=True)
class Sweep:
    """Over many seeds. A seed that leaves the band unidentified counts as a miss in `coverage`."""

    seeds: int
    loans: float
    identified: float
    coverage: float
    bias: float | None
    rmse: float | None
    advanced: float | None
    wrongly_advanced: float | None
    paused: float | None


@dataclass(frozen=True)
class Replayed:
    name: str
    kind: str
    lender: str
    currency: str
    rehearsal: bool
    position: int
    seed: int
    cutoff: str
    starts: date
    ends: date
    horizon: str
    hidden: int
    loans: int
    principal: float
    stop_reason: str | None
    whole: Graded
    bands: tuple[Graded, ...]
    without_the_plan: Group
    shortcuts: tuple[Shortcut, ...]
    timeline: tuple[Known, ...]
    expansion: Progress | None
    true_bad_rates_by_money: tuple[float | None, ...]
    """For each band of an expansion, to set against its break-even."""
    sweep: Sweep | None
    warnings: tuple[str, ...]
    report: str = ""
