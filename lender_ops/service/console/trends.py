"""The latest nights, as the first page shows them. They are read as plain JSON, which every release has stored."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any

from lender_ops.fairness.withholding import findings_in, without
from lender_ops.ledger import records
from lender_ops.results import Check
from lender_ops.workflows.workspace import Workspace

_NIGHTS, _MONTHS = 60, 24


@dataclass(frozen=True)
class Summary:
    date: date
    status: str
    counts: Counter[str]


@dataclass(frozen=True)
class Latest:
    checks: tuple[Check, ...]
    checks_for_all: tuple[Check, ...]
    """Less their figures about protected groups."""
    months: list[dict[str, Any]]
    applications: int
    loans: int


class Trends:
    """A stored night never changes, so each is read once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._summaries: dict[int, Summary] = {}
        self._latest: dict[int, Latest] = {}

    def read(self) -> tuple[list[Summary], Latest | None]:
        with self._workspace.ledger.read() as view:
            ids = list(records.latest_days(view, "nightly", _NIGHTS).values())
            self._summaries = summaries = {
                each: self._summaries.get(each) or _summary(json.loads(records.run_with(view, each))) for each in ids
            }
            self._latest = latest = {
                each: self._latest.get(each) or _latest(json.loads(records.run_with(view, each))) for each in ids[-1:]
            }
        return list(summaries.values()), next(iter(latest.values()), None)


def _summary(night: dict[str, Any]) -> Summary:
    return Summary(date.fromisoformat(night["date"]), night["status"], Counter(c["status"] for c in night["checks"]))


def _latest(night: dict[str, Any]) -> Latest:
    both = night["checks"], without(night["checks"], findings_in(night))
    checks, for_all = (tuple(Check(**check) for check in each) for each in both)
    return Latest(checks, for_all, night["rates"]["months"][-_MONTHS:], night["applications"], night["loans"])
