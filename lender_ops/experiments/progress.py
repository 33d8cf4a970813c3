"""How far an expansion has come, as `status`, the night and the committee's memo show it."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from lender_ops.decisions.gate import Gate
from lender_ops.decisions.status import PlanStatus
from lender_ops.results import Check, Estimate, Unknown

Verdict = Literal["pays", "loses", "undecided"]
_BEYOND_THE_LARGEST = 2


@dataclass(frozen=True)
class Look:
    """The evidence once a month's loans had matured. Rates are shares of principal, and `high` includes the stress."""

    date: date
    loans: int
    bad_rate: float
    low: float
    high: float


@dataclass(frozen=True)
class Band:
    band: str
    share: float = 0.0
    """Of its eligible applicants, now. It is 0 until the band opens."""
    paused: bool = False
    cap: float = 0.0
    committed: float = 0.0
    loans: int = 0
    earlier_loans: int = 0
    """Among `loans`, those that an earlier draw bought."""
    matured: int = 0
    bads: int = 0
    vintages: int = 0
    largest_loan: float | None = None
    """Of those that have matured."""
    break_even: float | None = None
    stress_margin: float | None = None
    bad_rate: Estimate | None = None
    profit: Estimate | None = None
    """For each unit of principal, over the loans' life."""
    verdict: Verdict = "undecided"
    verdict_expected: date | Unknown | None = None
    looks: tuple[Look, ...] = ()
    early_bads: int = 0
    early_bads_allowed: float = 0.0
    """The bads so far among the plan's own loans, and how many a break-even band would have had."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Moved:
    date: date
    move: str
    by: str | None
    to: str
    note: str | None


@dataclass(frozen=True)
class Pause:
    band: int
    reason: str
    loses: bool = False
    """Its matured loans lose money."""


@dataclass(frozen=True)
class Progress:
    plan: PlanStatus
    date: date
    position: int
    horizon: str | None
    error_rate: float
    min_vintages: int
    bands: tuple[Band, ...]
    marginal: int
    """The place in `bands` of the one that the next step depends on."""
    step: str
    next_step: str
    ready: bool
    blockers: tuple[str, ...]
    stale: tuple[str, ...]
    pause: Pause | None
    """One that the loans call for, and that was not yet in the ledger."""
    history: tuple[Moved, ...]
    check: Check | None = None
    """For a plan that is running."""
    fairness: Gate | None = None
    """Of the next step."""
    memo: str = ""
    warning: str | None = None
    """What the latest night found wrong with the whole book. It does not block the step."""

    @property
    def band(self) -> Band:
        return self.bands[self.marginal]

    @property
    def grounds(self) -> str:
        """What the ledger keeps with an advance."""
        band = self.band
        assert band.bad_rate
        return (
            f"Of {band.matured:,} matured loans at ledger position {self.position}, {band.bad_rate.value:.1%} of the "
            f"money went bad, and at most {band.bad_rate.high:.1%}, against a break-even of {band.break_even:.1%}."
        )

    @property
    def ceiling(self) -> float:
        """The largest loan that the policy which it becomes may make in the scores that it opened."""
        tested = min((band.largest_loan for band in self.bands if band.largest_loan), default=float("inf"))
        return float(min(self.plan.terms["max_amount"], _BEYOND_THE_LARGEST * tested))
