"""One quarter's pack, as the ledger stores it and its pages read it."""

import datetime
from dataclasses import dataclass

from pydantic import TypeAdapter

from lender_ops.decisions.status import Status as Standing
from lender_ops.fairness.findings import Review
from lender_ops.governance.activity import Change, Headline, Load, Overrides, Spending
from lender_ops.governance.quarter import Quarter
from lender_ops.reporting.night import Night
from lender_ops.results import Status
from lender_ops.scoring.card import Card
from lender_ops.shadow.drilled import Drilled
from lender_ops.shadow.fit import Fit
from lender_ops.shadow.outputs import WhatIf
from lender_ops.shadow.transport_grid import Grids


@dataclass(frozen=True)
class Restated:
    figure: str
    then: float
    now: float


@dataclass(frozen=True)
class Since:
    """The pack before this one, and what the ledger now says of its quarter."""

    quarter: str
    position: int
    head: str
    figures: tuple[Restated, ...]
    causes: tuple[str, ...]
    statuses: tuple[str, ...]


@dataclass(frozen=True)
class Pack:
    quarter: Quarter
    date: datetime.date
    """Its last day, or for a draft the last full day so far."""
    position: int
    head: str
    status: Status
    verdict: str
    decisions_needed: tuple[str, ...]
    headline: Headline
    headline_before: Headline
    since: Since | None
    spending: tuple[Spending, ...]
    standing: Standing
    models: tuple[Card, ...]
    change_log: tuple[Change, ...]
    imports: tuple[Load, ...]
    last_import: int
    overrides: tuple[Overrides, ...]
    erasures: dict[str, int]
    night: Night
    """Every check at `date`, less what belongs in the annex."""
    fair_lending: Status | None
    fit: Fit | None
    grids: Grids | None
    drills: Drilled | None
    what_ifs: WhatIf | None
    """These two come from files that their commands leave in `out/`, since they do not write to the ledger."""


@dataclass(frozen=True)
class Annex:
    review: Review
    gates: dict[str, tuple[str, ...]]
    """What the gate found of each plan."""


@dataclass(frozen=True)
class Sealed:
    pack: Pack
    annex: Annex | None


STORED = TypeAdapter(Sealed)
