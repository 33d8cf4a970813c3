"""`servicing`, `assign` and the harm stop."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from lender_ops.book.book import Book
from lender_ops.decisions.assigning import Assignment, Behind
from lender_ops.decisions.desk import A_GROUP
from lender_ops.decisions.requests import plain
from lender_ops.errors import Refused
from lender_ops.intake.applicants import accounts_in
from lender_ops.ledger import log
from lender_ops.ledger.database import WAIT_FOR_WRITER_SECONDS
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


def assign(workspace: Workspace, data: Any, mapping: Any, options: dict[str, str | None]) -> list[Assignment]:
    """Every row is checked before any is assigned. Forbearance in one row holds for all of that account's."""
    settings, given = workspace.settings(), [data] if isinstance(data, Mapping) else data
    rows: Iterable[tuple[str, Any]]
    if isinstance(given, Sequence) and not isinstance(given, str):
        rows = ((f"Account {number}", plain(each)) for number, each in enumerate(given, 1))
    else:
        rows = accounts_in(Path(given) if isinstance(given, str | os.PathLike) else given, mapping, options, settings)
    if not (accounts := [Behind.check(row, where) for where, row in rows]):
        raise Refused("There is no account to assign. The export may have failed.")
    owed = {each.application_id for each in accounts if each.forbearance_owed}
    accounts = [each.model_copy(update={"forbearance_owed": each.application_id in owed}) for each in accounts]
    with workspace.ledger.read() as view:
        for group in _groups(accounts, 40 * A_GROUP):
            log.refuse_unless_loans(view, [each.application_id for each in group])
    with closing(workspace.desk(WAIT_FOR_WRITER_SECONDS)) as desk:
        return [answer for group in _groups(accounts, A_GROUP) for answer in desk.assign(group, None)]


def _groups(accounts: list[Behind], size: int) -> Iterator[list[Behind]]:
    return (accounts[start : start + size] for start in range(0, len(accounts), size))


def stop_where_harmful(workspace: Workspace, splits: Iterable[Split]) -> None:
    for split in (each for each in splits if each.harm):
        with workspace.turn("plan") as (_, standing, now):
            if (plan := standing.plans[split.name]).stopped_at is None:
                advice = "The split is stopped. Decide what its open accounts should get."
                standing.alert("harm", plan.name, None, f"{split.harm} {advice}", now)
                standing.stop(plan, None, split.harm, now)
