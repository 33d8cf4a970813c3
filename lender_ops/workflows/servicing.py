"""`servicing`, and the harm stop."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from lender_ops.book.book import Book
from lender_ops.reporting.pages import servicing_report
from lender_ops.servicing import findings
from lender_ops.servicing.findings import Transport
from lender_ops.servicing.health import Split
from lender_ops.servicing.transport import transport
from lender_ops.shadow import transport_grid
from lender_ops.shadow.sweeps import on_one_thread
from lender_ops.shadow.transport_grid import Grids
from lender_ops.workflows.workspace import Workspace


def run_servicing(workspace: Workspace, asked: date | None, position: int | None, reference: str | None) -> Transport:
    """With a position, it recomputes a past result and stores nothing."""
    with workspace.book(asked, position) as book:
        found, grids = on_one_thread(transport, book, reference), stored_grids(book)
    if position is None:
        workspace.store(findings.RUN, found.date, found.position, 0, findings.STORED.dump_json(found))
    name = f"servicing-{found.date}{'' if position is None else f'-at-{position}'}.html"
    return replace(found, report=str(workspace.publish(name, servicing_report(found, grids, book.settings))))


def stored_test(book: Book) -> Transport | None:
    return findings.STORED.validate_json(found) if (found := book.latest_run(findings.RUN)) else None


def stored_grids(book: Book) -> Grids | None:
    return transport_grid.STORED.validate_json(found) if (found := book.latest_run(transport_grid.RUN)) else None


def stop_where_harmful(workspace: Workspace, splits: Iterable[Split]) -> None:
    for split in (each for each in splits if each.harm):
        with workspace.turn("plan") as (_, standing, now):
            if (plan := standing.plans[split.name]).stopped_at is None:
                advice = "The split is stopped. Decide what its open accounts should get."
                standing.alert("harm", plan.name, None, f"{split.harm} {advice}", now)
                standing.stop(plan, None, split.harm, now)
