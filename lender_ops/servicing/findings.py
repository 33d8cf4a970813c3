"""The results of the servicing test, as the ledger stores them."""

import datetime
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from lender_ops.results import Estimate, Unknown

Verdict = Literal["none", "level_shift", "ranking_change", "unidentified"]
RUN = "servicing"


@dataclass(frozen=True)
class Labels:
    """The matured loans under one policy."""

    policy: str
    loans: int
    bads: int
    randomized: int
    reaged: int


@dataclass(frozen=True)
class Targeting:
    """Stage 1: whether who gets the policy depends on what was known at origination."""

    is_predictable: bool
    features: tuple[str, ...]
    overlap: float
    """The share of accounts whose like got both policies."""


@dataclass(frozen=True)
class Slice:
    """Accounts in which the effect differs."""

    feature: str
    which: str
    share: float
    effect: Estimate
    effect_elsewhere: Estimate


@dataclass(frozen=True)
class Effect:
    """Stage 2. Effects are changes in the bad rate of the accounts that get a policy."""

    reference_bad_rate: float
    level: Estimate
    varies: bool
    slices: tuple[Slice, ...]
    smallest_level: float
    smallest_spread: float
    """What it would have seen four times in five: a shift, and a standard deviation of the effect between accounts."""
    smallest_gini_loss: float
    gini_loss: Estimate
    """The share of its Gini that a model of this policy's outcomes loses under the reference."""
    e_value: float | None
    """For an observational estimate."""


@dataclass(frozen=True)
class Contrast:
    policy: str
    design: Literal["randomized", "observational"]
    accounts: int
    verdict: Verdict
    reason: str
    targeting: Targeting | None = None
    effect: Effect | None = None


@dataclass(frozen=True)
class Standardized:
    """Stage 3: the bad rate of all matured loans."""

    as_serviced: float
    under_reference: Estimate


@dataclass(frozen=True)
class Grade:
    """Stage 4: one model under the reference policy."""

    model: str
    auc: float
    mean_pd: float | None
    calibration_error: float | None
    expected_loss: float | None
    """What it would provide for, as a share of principal."""
    swapped: float
    regret: float
    """Against the reference's own model: the share decided otherwise, and extra bads for each 1,000 loans."""


@dataclass(frozen=True)
class Grid:
    title: str
    trained_under: tuple[str, ...]
    judged_under: tuple[str, ...]
    auc: tuple[tuple[float, ...], ...]
    """A row for each of `trained_under`."""
    ceiling: tuple[float, ...]


@dataclass(frozen=True)
class Transport:
    verdict: Verdict
    message: str
    advice: str
    date: datetime.date
    position: int
    reference: str | None = None
    loans: int = 0
    labels: tuple[Labels, ...] = ()
    answers: dict[str, str] = field(default_factory=dict)
    """To the three questions."""
    contrasts: tuple[Contrast, ...] = ()
    standardized: Standardized | Unknown | None = None
    grades: tuple[Grade, ...] = ()
    grid: Grid | None = None
    warnings: tuple[str, ...] = ()
    report: str = ""


STORED = TypeAdapter(Transport)
