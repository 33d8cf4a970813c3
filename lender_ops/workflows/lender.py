"""What the commands do, for Python."""

import os
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lender_ops.errors import Refused
from lender_ops.ledger import imports
from lender_ops.ledger.imports import ImportRecord
from lender_ops.ledger.verify import Verification, verify
from lender_ops.workflows.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from lender_ops.experiments.evidence import Evidence
    from lender_ops.intake.loading import ImportResult
    from lender_ops.reporting.night import Night
    from lender_ops.workflows.starting import Started

PathLike = str | os.PathLike[str]
MapLike = PathLike | Mapping[str, Any] | None
Progress = Callable[[str], None]


class Lender:
    """One workspace. Bad input raises `Refused`, and then nothing has been written."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @classmethod
    def open(cls, path: PathLike = ".", *, now: datetime | None = None, database_url: str | None = None) -> Self:
        """`now` stops the clock in a rehearsal. `database_url` defaults to `LENDER_OPS_DATABASE_URL`."""
        url = os.environ.get("LENDER_OPS_DATABASE_URL") if database_url is None else database_url
        return cls(Workspace.open(Path(path), now, url))

    @staticmethod
    def init(
        path: PathLike, sample: PathLike | None = None, *, encoding: str | None = None, sheet: str | None = None
    ) -> "Started":
        """Writes a new workspace's settings. With a sample file, drafts them and a map from it."""
        from lender_ops.intake.maps import FileOptions
        from lender_ops.workflows.starting import start

        options = FileOptions(encoding=encoding or FileOptions().encoding, sheet=sheet)
        return start(Path(path), Path(sample) if sample else None, options)

    def import_data(
        self,
        data: "PathLike | pd.DataFrame",
        map: MapLike = None,
        *,
        as_of: date | str | None = None,
        set_aside: PathLike | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        again: bool = False,
        progress: Progress | None = None,
    ) -> "ImportResult":
        """Imports a file or a DataFrame, all or nothing. `map` is a TOML file, or the same content as a dict."""
        from lender_ops.workflows.importing import Importing

        importing = Importing(self._workspace, map, set_aside, _date(as_of), progress)
        return importing.from_data(data, {"encoding": encoding, "sheet": sheet}, again)

    def import_query(
        self,
        url: str,
        sql: str,
        map: MapLike = None,
        *,
        as_of: date | str | None = None,
        set_aside: PathLike | None = None,
        again: bool = False,
        progress: Progress | None = None,
    ) -> "ImportResult":
        """Imports the result of a query against the lender's own database."""
        from lender_ops.workflows.importing import Importing

        return Importing(self._workspace, map, set_aside, _date(as_of), progress).from_query(url, sql, again)

    def imports(self) -> list[ImportRecord]:
        with self._workspace.ledger.read() as view:
            return imports.listed(view)

    def undo_import(self, number: int) -> ImportRecord:
        """Withdraws an import by a new fact. Values that later imports also stated stay."""
        with self._workspace.ledger.write("undo-import", self._workspace.now()) as batch:
            imports.withdraw(batch, number)
        return self.imports()[number - 1]

    def nightly(self, date: date | str | None = None, *, position: int | None = None) -> "Night":
        """Runs every monitor for a business date, by default the last full day, and writes the report."""
        from lender_ops.workflows.night import run_night

        return run_night(self._workspace, _date(date), position)

    def evidence(self, date: date | str | None = None, *, position: int | None = None) -> "Evidence":
        """What is known about each score band."""
        from lender_ops.book.book import Book
        from lender_ops.book.calendar import day_of
        from lender_ops.experiments.evidence import evidence_map

        settings = self._workspace.settings(position)
        day = day_of(self._workspace.business_date(settings, _date(date)))
        with self._workspace.ledger.read(position) as view:
            return evidence_map(Book(view, settings, day), view.position)

    def verify(self) -> Verification:
        with self._workspace.ledger.read() as view:
            return verify(view)

    @property
    def is_rehearsal(self) -> bool:
        return self._workspace.is_rehearsal

    def close(self) -> None:
        self._workspace.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _date(given: date | str | None) -> date | None:
    if isinstance(given, str):
        try:
            return date.fromisoformat(given)
        except ValueError as error:
            raise Refused(f"{given!r} is not a date. Write it as YYYY-MM-DD.") from error
    return given.date() if isinstance(given, datetime) else given
