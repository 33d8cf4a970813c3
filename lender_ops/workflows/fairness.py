"""`fairness`, on demand and in the night."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from lender_ops.book.book import Book
from lender_ops.decisions import tokens
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.fairness.alternatives import search
from lender_ops.fairness.changes import Changes
from lender_ops.fairness.findings import Review
from lender_ops.fairness.people import People
from lender_ops.fairness.review import NO_ATTRIBUTE, Reviewing
from lender_ops.fairness.suppression import for_reports
from lender_ops.files import PRIVATE
from lender_ops.ledger import records, tables
from lender_ops.monitors.periods import Reference, nightly_error_rate, reference_for
from lender_ops.reporting.pages import fairness_report
from lender_ops.results import Unknown
from lender_ops.shadow.sweeps import on_one_thread
from lender_ops.workflows.csv_files import check_destination, write_csv
from lender_ops.workflows.models import named
from lender_ops.workflows.workspace import Workspace


@dataclass(frozen=True)
class FairnessOptions:
    days: int | None
    model: str | None
    alternatives: bool
    rows: Path | None
    by: str | None
    token: str | None
    progress: Callable[[str], None] | None

    def __post_init__(self) -> None:
        if self.days is not None and self.days < 1:
            raise Refused("--days must be at least 1.")
        if self.rows:
            check_destination(self.rows, rb'"application_id","[^"]*"(,"[^"]*")*,"protected"\r?\n')


def run_fairness(workspace: Workspace, asked: FairnessOptions, when: date | None, position: int | None) -> Review:
    workspace.settings()
    with workspace.ledger.read() as view:
        reader = asked.rows and tokens.actor(Standing.of(view), asked.by, asked.token, "see protected data")
    with workspace.book(when, position) as book:
        people = People(book)
        found = on_one_thread(_review, people, asked)
    if asked.rows and reader:
        rows = people.rows()
        with workspace.ledger.write("disclosure", workspace.now()) as batch:
            batch.record(tables.disclosures, at=workspace.at(), applications=len(rows), by=reader)
        found = replace(found, rows=write_csv(rows.append_column("protected", [["yes"] * len(rows)]), asked.rows))
    page = fairness_report(for_reports(found, people.settings), book.settings)
    name = f"fairness-{'' if found.model is None else f'{found.model}-'}{found.date}.html"
    return replace(found, report=str(workspace.publish(name, page, PRIVATE)))


def _review(people: People, asked: FairnessOptions) -> Review:
    book, window = people.book, people.window(asked.days)
    changes = Changes(book, window)
    if asked.model is None:
        policy = changes.as_it_ran()
    else:
        policy, window = changes.by_challenger(named(book.view, asked.model)), changes.window
    found = Reviewing(people, policy, window, people.settings.error_rate).review(
        reference_for(book, records.frozen_reference(book.view))
    )
    if not book.settings.protected:
        return replace(found, checks=(NO_ATTRIBUTE,))
    return (
        replace(found, alternatives=search(people, window, asked.progress or (lambda _: None)))
        if asked.alternatives
        else found
    )


def tonight(book: Book, people: People, reference: Reference | Unknown) -> Review:
    """At the night's error rate, and with only the later stages that stand out."""
    found = _on_the_window(people, reference, nightly_error_rate(book))
    return replace(
        found, stages=tuple(gap for gap in found.stages if gap.is_judged and gap.status in ("fail", "watch"))
    )


def in_full(book: Book, reference: Reference | Unknown) -> Review:
    return _on_the_window(People(book), reference, book.settings.fairness.error_rate)


def _on_the_window(people: People, reference: Reference | Unknown, error_rate: float) -> Review:
    """It is stored, so it holds no small cell."""
    window = people.window(people.settings.window_days)
    reviewing = Reviewing(people, Changes(people.book, window).as_it_ran(), window, error_rate)
    return for_reports(on_one_thread(reviewing.review, reference), people.settings)
