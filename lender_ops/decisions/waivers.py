"""A waiver sets a finding aside until a date, on one person's stated grounds."""

import re
from dataclasses import dataclass
from datetime import date

from lender_ops.names import name_key
from lender_ops.results import Check

LONGEST_DAYS = 366


@dataclass(frozen=True)
class Waiver:
    check: str
    """A monitor, and as much of a subject as is wanted: `fairness`, `fairness:sex` or `fairness:sex:approval`."""
    plan: str | None
    by: str
    reason: str
    until: date

    def covers(self, name: str) -> bool:
        wanted = _parts_of(self.check)
        return wanted == _parts_of(name)[: len(wanted)]

    @property
    def sentence(self) -> str:
        return f"{self.by} waived {self.check} until {self.until}: {self.reason.rstrip('.')}."


def was_waived(check: Check) -> bool:
    """A night stores a waived failure as a watch that ends in the waiver's sentence."""
    return check.status == "watch" and bool(re.search(r" waived .+ until \d{4}-\d\d-\d\d: ", check.message))


def name_of(check: Check) -> str:
    return ":".join([check.monitor, *check.subject.split(": ")])


def _parts_of(name: str) -> list[str]:
    return [name_key(part) for part in re.split("[:/]", name)]
