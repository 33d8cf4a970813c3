"""One night's results, as the ledger stores them and the report reads them."""

import datetime
from dataclasses import dataclass

from pydantic import TypeAdapter

from lender_ops.decisions.status import PolicyStatus
from lender_ops.experiments.evidence import Evidence
from lender_ops.experiments.progress import Progress
from lender_ops.fairness.findings import Review
from lender_ops.monitors.calibration import Calibration
from lender_ops.monitors.discrimination import Discrimination
from lender_ops.monitors.drift import Drift
from lender_ops.monitors.lottery import Health
from lender_ops.monitors.outlook import Outlook
from lender_ops.monitors.periods import Reference
from lender_ops.monitors.rates import Rates
from lender_ops.monitors.reasons import Mix
from lender_ops.monitors.rolls import Rolls
from lender_ops.monitors.vintages import Vintages
from lender_ops.results import Check, Status, Unknown
from lender_ops.scoring.beside import Beside
from lender_ops.servicing.findings import Transport
from lender_ops.servicing.health import Split
from lender_ops.settings import Settings
from lender_ops.shadow.fit import Tonight


@dataclass(frozen=True)
class Change:
    monitor: str
    subject: str
    before: Status
    now: Status

    @property
    def statuses(self) -> tuple[Status, Status]:
        return self.before, self.now


@dataclass(frozen=True)
class Night:
    status: Status
    date: datetime.date
    checks: tuple[Check, ...]
    previous_date: datetime.date | None
    changes: tuple[Change, ...]
    """The checks whose status is not what it was on the previous night."""
    applications: int
    loans: int
    reference: Reference | Unknown
    drift: Drift
    rates: Rates
    vintages: Vintages
    rolls: Rolls
    discrimination: Discrimination
    calibration: Calibration
    outlook: Outlook | Unknown
    evidence: Evidence
    settings: Settings
    rehearsal: bool
    position: int
    head: str
    code_version: str
    policy: PolicyStatus | None = None
    lotteries: tuple[Health, ...] = ()
    expansions: tuple[Progress, ...] = ()
    shadow: Tonight | None = None
    fairness: Review | None = None
    challenger: Beside | None = None
    reasons: Mix | None = None
    splits: tuple[Split, ...] = ()
    servicing: Transport | None = None
    """The latest test. It is not run nightly, since repeated looks would raise its error rate."""
    report: str = ""
    """Where the HTML was written. It is not stored, since a workspace can move."""


STORED = TypeAdapter(Night)


def is_stale(night: datetime.date, today: datetime.date) -> bool:
    return (today - night).days > 2
