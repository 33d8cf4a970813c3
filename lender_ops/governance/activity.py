"""What happened in one quarter: its headline figures, overrides, spending, and the changes that people made."""

import datetime
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.book.columns import is_one_of
from lender_ops.governance.quarter import Quarter
from lender_ops.ledger import imports, log, merging, tables
from lender_ops.ledger.kinds import DECISION
from lender_ops.moments import date_at, date_of, day_of, start_of
from lender_ops.results import Unknown
from lender_ops.stats import Mask

_FEWEST, _MOST_LISTED = 10, 15


def _applied_in(quarter: Quarter, book: Book) -> Mask:
    return book.applications.between(day_of(quarter.first), day_of(quarter.last))


def _matured_and_bad(book: Book, loans: Mask) -> tuple[int, int]:
    if isinstance(outcomes := book.outcomes(), Unknown):
        return 0, 0
    return int((loans & outcomes.matured).sum()), int((loans & outcomes.matured & outcomes.bad).sum())


@dataclass(frozen=True)
class Headline:
    """The first five are of the quarter. The rest are of the whole book at its end. Money is in currency units."""

    applications: int
    approved: int
    declined: int
    loans: int
    principal: float
    matured: int
    bads: int

    @classmethod
    def of(cls, book: Book, quarter: Quarter) -> Headline:
        applications, within = book.applications, _applied_in(quarter, book)
        booked = (book.start >= day_of(quarter.first)) & (book.start <= day_of(quarter.last))
        matured, bads = _matured_and_bad(book, np.ones(len(booked), bool))
        return cls(
            applications=int(within.sum()),
            approved=int((within & applications.approved).sum()),
            declined=int((within & applications.declined).sum()),
            loans=int(booked.sum()),
            principal=float(np.nansum(applications.principal[book.loans][booked])) / book.settings.minor_units,
            matured=matured,
            bads=bads,
        )


@dataclass(frozen=True)
class Spending:
    """On one plan's loans. All but the first figure are for its whole life so far."""

    plan: str
    kind: str
    lent_in_quarter: float
    lent: float
    cap: float
    charged_off: float
    loans: int
    matured: int
    bads: int


def spending(book: Book, quarter: Quarter) -> Iterator[Spending]:
    applications, draws, units = book.applications, book.applications.draws, book.settings.minor_units
    for name, lottery in book.standing.lotteries.items():
        bought = np.zeros(len(applications), bool)
        bought[draws.application[is_one_of(draws.plan, name) & draws.won]] = True
        ours = bought[book.loans]
        lately = np.nansum(applications.principal[book.loans][ours & (book.start >= day_of(quarter.first))])
        (matured, bads), (lent, lost) = _matured_and_bad(book, ours), book.lent_and_lost(name)
        yield Spending(
            plan=name,
            kind=lottery.file.kind,
            lent_in_quarter=float(lately) / units,
            lent=lent / units,
            cap=lottery.cap / units,
            charged_off=lost / units,
            loans=int(ours.sum()),
            matured=matured,
            bads=bads,
        )


@dataclass(frozen=True)
class Overrides:
    by: str
    reason: str
    approvals: int
    declines: int


def overrides(book: Book, quarter: Quarter) -> Iterator[Overrides]:
    """A reason that few share may be free text about one person, so it is not quoted."""
    applications = book.applications
    rows = _applied_in(quarter, book) & (applications.override | applications.hand_picked)
    ids = pa.table({"application_id": applications.ids.filter(rows)})
    stated = merging.aligned(
        book.view.facts(DECISION, ["override_by", "override_reason"], ids["application_id"]), ids, DECISION.key
    )
    people, reasons = (
        stated[name].fill_null("not recorded").to_pylist() for name in ("override_by", "override_reason")
    )
    common = {text for text, count in Counter(reasons).items() if count >= _FEWEST} | {"not recorded"}
    keys = [(who, why if why in common else "other reasons") for who, why in zip(people, reasons, strict=True)]
    largest = {key for key, _ in Counter(keys).most_common(_MOST_LISTED)}
    keys = [key if key in largest else ("others", "other reasons") for key in keys]
    approvals = Counter(key for key, approved in zip(keys, applications.approved[rows], strict=True) if approved)
    for key, count in Counter(keys).most_common():
        yield Overrides(*key, approvals[key], count - approvals[key])


@dataclass(frozen=True)
class Change:
    date: datetime.date
    what: str
    by: str | None
    note: str | None


def change_log(book: Book, quarter: Quarter) -> list[Change]:
    view, zone, changes = book.view, book.settings.timezone, []
    for event in log.events_after(view, tables.plan_events, 0, book.ends_at):
        if event["event"] != "first policy":
            changes.append(
                (event["at"], f"{event['plan'] or 'Lottery secret'}: {event['event']}", event["by"], event["note"])
            )
    for event in log.events_after(view, tables.waivers, 0, book.ends_at):
        changes.append(
            (event["at"], f"{event['finding']}: waived until {date_of(event['until'])}", event["by"], event["reason"])
        )
    for event in log.events_after(view, tables.tokens, 0, book.ends_at):
        changes.append((event["at"], f"Token of {event['name']}: {event['event']}", None, event["role"]))
    for event in log.events_after(view, tables.alerts, 0, book.ends_at):
        if event["event"] in ("resolved", "waived") and event["by"]:
            done = f"waived until {date_of(event['until'])}" if event["until"] else "resolved"
            changes.append((event["at"], f"Alert {event['alert']}: {done}", event["by"], event["message"]))
    for row in log.with_positions(view, tables.models, "name"):
        changes.append((row["recorded_at"], f"Model {row['name']}: trained", None, None))
    earlier = None
    for row in log.with_positions(view, tables.settings):
        content = type(book.settings).model_validate(json.loads(row["content"]))
        if earlier and (edited := [name for name, value in content if value != getattr(earlier, name)]):
            changes.append((row["recorded_at"], "Settings: edited", None, ", ".join(edited)))
        earlier = content
    within = (each for each in changes if start_of(quarter.first, zone) <= each[0] < book.ends_at)
    return [Change(date_at(at, zone), *rest) for at, *rest in sorted(within, key=lambda each: each[0])]


@dataclass(frozen=True)
class Load:
    number: int
    date: datetime.date
    source: str
    rows: int
    added: int
    restated: int
    set_aside: int
    undone: bool


def loads(book: Book) -> list[Load]:
    summaries = [json.loads(row["summary"]) for row in log.with_positions(book.view, tables.imports, "summary")]
    return [
        Load(
            each.number,
            each.imported_at.date(),
            each.source,
            each.rows,
            each.added,
            summary.get("restated", 0),
            summary.get("set_aside", 0),
            each.undone,
        )
        for each, summary in zip(imports.listed(book.view), summaries, strict=True)
    ]
