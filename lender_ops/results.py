"""The shapes that every analysis answers in."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Protocol

Status = Literal["pass", "watch", "fail", "insufficient"]
GRAVEST_FIRST: tuple[Status, ...] = ("fail", "watch", "insufficient", "pass")


@dataclass(frozen=True)
class Unknown:
    """Stands where a figure cannot be estimated."""

    reason: str


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Check:
    monitor: str
    subject: str
    status: Status
    message: str
    value: float | None = None
    low: float | None = None
    high: float | None = None

    def showing(self, estimate: Estimate) -> Check:
        return replace(self, value=estimate.value, low=estimate.low, high=estimate.high)


class HasStatus(Protocol):
    @property
    def status(self) -> Status: ...


def by_gravity(result: HasStatus) -> int:
    """A sort key that puts the gravest first."""
    return GRAVEST_FIRST.index(result.status)


def gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=GRAVEST_FIRST.index, default="insufficient")


def verdict(significant: bool, material: bool) -> Status:
    """`fail` needs a change that is both beyond chance and large enough to matter."""
    if not significant:
        return "pass"
    return "fail" if material else "watch"
