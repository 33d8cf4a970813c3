"""A model card: what a challenger learnt from, how well it did, and where it has no support."""

import datetime
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from lender_ops.results import Estimate, Unknown


@dataclass(frozen=True)
class Performance:
    name: str
    auc: Estimate | Unknown
    brier: float | None
    ece: float | None
    weight: float | None = None
    """A member's, in the blend."""


@dataclass(frozen=True)
class Use:
    feature: str
    reason: str
    ruling: str
    direction: str | None
    effect: Literal["higher is riskier", "higher is safer", "mixed", "category"]
    importance: float
    """Its share of all absolute contributions."""
    first_reason: float
    """How often it weighs most against the riskiest fifth of applicants."""


@dataclass(frozen=True)
class Reach:
    band: str
    applications: int
    loans: int
    bought: int
    unsupported: float
    """The share of its applicants whose PD has no support."""


@dataclass(frozen=True)
class Card:
    name: str
    lender: str
    date: datetime.date
    position: int
    bad_means: str
    loans: int
    bads: int
    bought: int
    hand_picked: int
    fitted_on: int
    first: datetime.date | None
    last: datetime.date | None
    out_of_time: bool
    test_loans: int
    test_from: datetime.date | None
    performance: tuple[Performance, ...]
    """The blend first. All are on the test loans, before the final fit saw them."""
    inputs: tuple[Use, ...]
    histories: dict[str, tuple[str, ...]]
    left_out: dict[str, str]
    support: tuple[Reach, ...]
    scale: str
    warnings: tuple[str, ...]
    servicing: dict[str, float] = field(default_factory=dict)
    """Each policy's share of its training loans that have one."""
    digest: str = ""
    report: str = ""


STORED = TypeAdapter(Card)
