"""The results of a fairness review."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field

from lender_ops.results import Check, Estimate, Status, Unknown

MONITOR = "fairness"
KINDS = ("approval", "same risk", "widening", "proxies", "later stages")
APPROVAL, SAME_RISK, WIDENING, PROXIES, LATER_STAGES = KINDS
UNKNOWN = "unknown"
_MOST_BLOCKING_FIRST: tuple[Status, ...] = ("fail", "insufficient", "watch", "pass")


def most_blocking(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_MOST_BLOCKING_FIRST.index, default="insufficient")


def agreed(statuses: Iterable[Status]) -> Status:
    """Estimators settle a question only together."""
    found = set(statuses)
    return "insufficient" if "fail" in found and len(found) > 1 else most_blocking(found)


def check(attribute: str, what: str, status: Status, message: str) -> Check:
    return Check(MONITOR, f"{attribute}: {what}", status, message)


@dataclass(frozen=True)
class Gap:
    """One group against the reference at one stage. For an estimated group, each interval spans every estimator's."""

    stage: str
    attribute: str
    group: str
    cases: int
    mean: float | None
    ratio: Estimate | None
    smd: Estimate | None
    marginal_effect: Estimate | None
    """The difference of the means."""
    at_same_score: Estimate | None
    status: Status
    is_reference: bool
    is_judged: bool
    """Whether it is a known group, and large enough to set the overall status."""
    estimators: dict[str, float] = field(default_factory=dict)
    """Each one's ratio."""


@dataclass(frozen=True)
class GroupRate:
    attribute: str
    group: str
    applications: int
    decided: int
    approval_rate: float | None
    air: float | None
    low: float | None
    high: float | None
    status: Status
    is_reference: bool
    is_judged: bool
    smd: Estimate | None
    marginal_effect: Estimate | None
    estimators: dict[str, float]

    @classmethod
    def of(cls, gap: Gap, applications: int) -> GroupRate:
        air, low, high = (gap.ratio.value, gap.ratio.low, gap.ratio.high) if gap.ratio else (None, None, None)
        return cls(
            gap.attribute, gap.group, applications, gap.cases, gap.mean, air, low, high, gap.status, gap.is_reference,
            gap.is_judged, gap.smd, gap.marginal_effect, gap.estimators,
        )  # fmt: skip


@dataclass(frozen=True)
class Penalty:
    attribute: str
    group: str
    among: str
    loans: int
    bad_rate: float | None
    reference_bad_rate: float | None
    penalty: Estimate | None
    """The log-odds by which the group goes bad less than the reference does at the same score."""
    status: Status
    estimators: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Proxy:
    feature: str
    attribute: str
    group: str
    """The one that it tells best from the reference. A group that is scored worse comes first."""
    auc: float
    drives: float | None
    """Its share of that group's gap in score, or in approval where there is no score. None if there is no gap."""
    adds_auc: float | None
    """What a model of bad loans loses without it."""
    penalty: Estimate | None
    """The log-odds of that group's gap that come from it and that outcomes do not bear out."""
    ruling: str | None
    status: Status


@dataclass(frozen=True)
class Together:
    """How well all the features tell a group from the reference."""

    attribute: str
    group: str
    auc: float


@dataclass(frozen=True)
class Match:
    """The share of applications whose surname, ZIP code, or either one is in the tables."""

    surname: float
    zip: float
    either: float
    confident: float
    """Those with a chance of at least 80% of being in one group."""
    agreement: float | None
    """Of those, the share whose stated group is that one, where both are known."""


@dataclass(frozen=True)
class Coverage:
    attribute: str
    known: float
    reference: str | None
    note: str
    match: Match | None = None


@dataclass(frozen=True)
class Candidate:
    name: str
    without: tuple[str, ...]
    auc: float
    auc_change: Estimate
    """Against the model with every allowed feature, on the same held-out loans."""
    air: float
    air_change: Estimate
    """Of the group that the full model treats worst."""
    least_air: float
    on_frontier: bool = False
    is_alternative: bool = False


@dataclass(frozen=True)
class Search:
    attribute: str
    group: str
    tolerance: float
    approval_rate: float
    test_loans: int
    candidates: tuple[Candidate, ...]
    message: str


@dataclass(frozen=True)
class Review:
    status: Status
    checks: tuple[Check, ...]
    applications: int
    first: datetime.date | None
    last: datetime.date | None
    attributes: tuple[Coverage, ...] = ()
    groups: tuple[GroupRate, ...] = ()
    stages: tuple[Gap, ...] = ()
    same_risk: tuple[Penalty, ...] = ()
    proxies: tuple[Proxy, ...] = ()
    together: tuple[Together, ...] = ()
    alternatives: Search | Unknown | None = None
    model: str | None = None
    """The challenger whose decisions were judged, if not the lender's own."""
    suppressed: dict[str, int] = field(default_factory=dict)
    """In a report, how many of each attribute's groups are too small to show."""
    rounded: tuple[str, ...] = ()
    """In a report, the attributes whose counts are rounded."""
    date: datetime.date | None = None
    position: int = 0
    report: str = ""
    rows: str | None = None
