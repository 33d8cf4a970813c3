"""What the planner tells a finance chief about a plan. Amounts are in currency units."""

from dataclasses import dataclass
from datetime import date

from lender_ops.decisions.gate import Gate
from lender_ops.decisions.plan_files import PlanFile
from lender_ops.experiments.progress import Band
from lender_ops.results import Estimate, Unknown


@dataclass(frozen=True)
class Step:
    band: str
    applicants: float
    """Eligible ones, while the draw is open."""
    mean_amount: float
    assumed_bad_rate: float | None
    probability: float
    loans: float
    principal: float
    interval: Estimate
    """The 95% interval that these loans would give, if the assumed bad rate came true."""


@dataclass(frozen=True)
class Cost:
    """Over the loans' whole life. A negative `net` is a profit."""

    bad_rate: float
    losses: float
    margin: float
    net: float


@dataclass(frozen=True)
class Budget:
    """What would settle a band with a stated chance, if its assumed bad rate is the true one."""

    chance: float
    loans: float
    principal: float
    days: float
    """The fewest in which its applicants could supply them."""


@dataclass(frozen=True)
class Prospect:
    """What the loans may tell about one band. Chances allow for the assumed bad rate being wrong."""

    band: str
    loans: float
    assumed_bad_rate: float
    break_even: float
    stress_margin: float
    verdict_on: date | None
    """If the assumed bad rate is right and these loans are enough."""
    matured_on: date
    chance_right: float
    chance_wrong: float
    teaches_nothing: bool
    gain_a_year: float
    """From opening the band only if it is shown to pay, against keeping it closed."""
    certain_gain_a_year: float
    """The same, if its bad rate were known for certain."""
    to_settle: Budget | Unknown
    months_needed: int | None = None
    """The vintages that a verdict needs, if it lends in fewer."""


@dataclass(frozen=True)
class Rung:
    """One band of an expansion, at its first share."""

    so_far: Band
    """By the loans that earlier draws bought."""
    loans_a_month: float | None
    prospect: Prospect | Unknown
    verdict_on: date | None


@dataclass(frozen=True)
class Forecast:
    steps: tuple[Step, ...]
    applicants: float
    offers: float
    loans: float
    principal: float
    take_up: float
    closes_on: date | None
    """When a flat rate is expected to fill the cap, if that is before the plan ends."""
    interval: Estimate
    assumed_bad_rate: float | None
    expected_cost: Cost | Unknown
    stressed_cost: Cost | Unknown


@dataclass(frozen=True)
class Swap:
    """What a new cutoff would have done to recent applicants."""

    applicants: int
    days: int
    approval_rate_before: float | None
    approval_rate_after: float
    newly_approved: int
    newly_declined: int


@dataclass(frozen=True)
class SplitForecast:
    accounts: float
    bad_rate: float
    """Of matured loans that fell behind."""
    smallest_shift: float
    """In that rate, that these accounts would show four times in five."""
    accounts_needed: float


@dataclass(frozen=True)
class Brief:
    name: str
    kind: str
    plan: PlanFile
    lender: str
    currency: str
    band: str
    cutoff: str | None
    """The one in force without this plan."""
    score_version: str | None
    horizon: str | None
    forecast: Forecast | Swap | SplitForecast | tuple[Rung, ...] | Unknown
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    priced_on: date
    position: int
    rehearsal: bool
    verdict: Prospect | Unknown | None = None
    """For the band next to the cutoff."""
    fairness: Gate | None = None
    """As it stands today. It runs again at approval."""
    digest: str | None = None
    proposed_by: str | None = None
    report: str = ""
