"""What is known about one group of applicants."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from lender_ops.results import Estimate, Unknown

Support = Literal["observed", "randomized", "selected", "unidentified"]
OBSERVED = "Speaks for those whom the policy approved and who took the loan, in the vintages that have matured."


@dataclass(frozen=True)
class Trial:
    """The group's draws. Counts cover all of them; the estimate covers those old enough, from `first` to `last`."""

    entrants: int
    assigned: int
    offered: int
    """Assigned, and not vetoed afterwards."""
    booked: int
    matured: int
    lowest_probability: float
    highest_probability: float
    effective_loans: float = 0.0
    overlap: float = 0.0
    """The share of those whom the terms admit that had a chance, and one not far below that of every loan bought."""
    covered: float = 0.0
    """The entrants' share of all the group's applicants in those dates."""
    first: date | None = None
    last: date | None = None
    largest_amount: float | None = None
    bad_rate: Estimate | None = None
    method: Literal["doubly robust", "inverse probability"] | None = None


@dataclass(frozen=True)
class Money:
    """For each unit of principal, over the loans' life."""

    basis: Literal["economics", "cash"]
    loss: Estimate
    profit: Estimate
    bad_rate: Estimate | None = None
    """The share of principal that went bad within the horizon, to set against `break_even`."""
    break_even: float | None = None
    cash_profit: Estimate | None = None
    """Cash received less principal, before any costs, where the loans have finished."""


@dataclass(frozen=True)
class Sensitivity:
    """A model of approved loans, stretched to people whom it has not seen. It is not evidence."""

    hidden_odds: float
    modelled: float
    low: float
    high: float
    """The bad rate's range, if anyone's true odds may be `hidden_odds` times, or that fraction of, the model's."""
    break_even: float | None = None
    odds_to_lose: float | None = None
    """The multiple of the modelled odds at which the group loses money. Under 1, it does so as modelled."""
    loss: tuple[float, float] | None = None
    profit: tuple[float, float] | None = None


@dataclass(frozen=True)
class Elsewhere:
    """Outcomes of those whom another lender chose to fund, on its own terms. They enter no other figure."""

    outcomes: int
    bads: int
    bad_rate: Estimate


@dataclass(frozen=True)
class Group:
    """Without `observed` or `randomized` support, `low` and `high` are worst-case bounds."""

    band: str
    support: Support
    applications: int
    loans: int
    matured: int = 0
    bads: int = 0
    bad_rate: float | None = None
    low: float = 0.0
    high: float = 1.0
    closed_young: int = 0
    """Loans whose outcome came early, and which wait for the rest of their vintage."""
    lower_bound: bool = False
    """Gaps in the history could hide loans that were late enough to be bad, and then caught up."""
    undated_bads: int = 0
    below_cutoff: bool = False
    note: str = ""
    money: Money | Unknown | None = None
    trial: Trial | None = None
    sensitivity: Sensitivity | None = None
    elsewhere: Elsewhere | None = None
    stale: tuple[str, ...] = ()
    """What has changed since these loans were made."""
    servicing: dict[str, float] = field(default_factory=dict)
    """Each policy's share of the matured loans that have one."""

    @property
    def is_identified(self) -> bool:
        return self.support in ("observed", "randomized")
