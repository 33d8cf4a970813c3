"""Imports what is new in a drop folder, or a query's result. The lender's files are only read."""

import re
import time
import zlib
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from lender_ops.decisions.alerts import IMPORT
from lender_ops.errors import NoRows, Refused, RefusedRows
from lender_ops.intake.loading import ImportResult
from lender_ops.intake.maps import Map
from lender_ops.ledger import imports, jobs, records
from lender_ops.service_settings import secret_in
from lender_ops.workflows.importing import Importing
from lender_ops.workflows.workspace import Workspace

_NOT_YET_WHOLE = ".*, ~$*, *.tmp, *.part, *.partial, *.filepart, *.crdownload, thumbs.db, desktop.ini"
_REFUSED = "refused "
"""Starts the mark of a file that keeps its place in the queue, since mending it makes it the newest."""


class Pull:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name, self._source = workspace, name, workspace.settings().sources[name]
        self._map = workspace.folder / self._source.map if self._source.map else None
        self._told: list[str] = []

    def run(self) -> str:
        """Returns what it did."""
        if "as_of" in Map.given(self._map).constants and not self._source.as_of_in_name:
            raise Refused(
                f"The map of {self._name} has a constant as_of, so each export would overwrite the one before. "
                "Give the date in a column, or set as_of_in_name."
            )
        if self._source.query:
            self._from_the_query(self._source.query)
        for path, mark in self._new_files(self._source.folder) if self._source.folder else ():
            self._from_a_file(path, mark)
        return " ".join(self._told[-5:]) or "There was nothing new."

    def _from_the_query(self, sql: str) -> None:
        importing, url = Importing(self._workspace, self._map, None, None, None), secret_in(self._source.url_from)
        try:
            with suppress(NoRows):
                self._tell(importing.from_query(url, sql, again=False))
        except Refused as error:
            raise RefusedRows(str(error), "The query, or its result,") from error

    def _from_a_file(self, path: Path, mark: str) -> None:
        importing = Importing(self._workspace, self._map, None, self._date_in(path), None)
        try:
            self._tell(importing.from_data(path, {}, again=False))
        except NoRows as error:
            self._alert("empty", str(error))
        except Refused as error:
            self._note(_REFUSED + _name_of(path))
            raise RefusedRows(str(error), _name_of(path)) from error
        self._note(mark, _REFUSED + _name_of(path))

    def _new_files(self, folder: str) -> Iterator[tuple[Path, str]]:
        """Oldest first, as a later file restates an earlier one. A file is new again if it is written again."""
        try:
            listed = [path for path in (self._workspace.folder / folder).iterdir() if path.is_file()]
        except OSError as error:
            raise Refused(f"The folder {folder} cannot be read: {error.strerror}.") from error
        with self._workspace.ledger.read() as view:
            seen = jobs.pulled(view.connection, self._name)
        if gone := {each for each in seen if each.startswith(_REFUSED)} - {_REFUSED + _name_of(p) for p in listed}:
            self._note(None, *gone)
        wanted = [path for path in listed if _fits(path, self._source.pattern) and not _fits(path, _NOT_YET_WHOLE)]
        for _, written, path in sorted((_REFUSED + _name_of(p) not in seen, p.stat().st_mtime, p) for p in wanted):
            if (mark := f"{path.stat().st_size} {written:.0f} {_name_of(path)}") not in seen:
                if 0 <= time.time() - path.stat().st_mtime < self._source.settle_seconds:
                    return
                yield path, mark

    def _date_in(self, path: Path) -> date | None:
        if not (spelling := self._source.as_of_in_name):
            return None
        with suppress(ValueError):
            named = datetime.strptime(path.name, spelling).date()  # noqa: DTZ007  (a date has no zone)
            if named.strftime(spelling).lower() == path.name.lower():  # or 202611 would be the first of January
                has_a_day = "%d" in spelling or "%j" in spelling
                return named if has_a_day else named.replace(day=monthrange(named.year, named.month)[1])
        raise Refused(f"{_name_of(path)} does not fit as_of_in_name, which is {spelling!r}.")

    def _tell(self, result: ImportResult) -> None:
        """Nobody watches a scheduled import, so what they would have noticed becomes an alert."""
        with self._workspace.ledger.read() as view:
            others = [each for each in imports.listed(view) if each.number != result.number]
        if result.already_imported:
            if any(each.number > result.number and not each.undone for each in others):
                advice = "If it corrects a later file, import it by hand with --again."
                self._alert(
                    result.source, f"{result.source} repeats import {result.number}, and was not applied. {advice}"
                )
            return
        self._told.append(
            f"Import {result.number} added {result.added:,} of {result.rows:,} rows from {result.source}."
        )
        known, about = (
            {name for each in others for name in each.ignored_columns},
            f"Import {result.number}, of {result.source}:",
        )
        for warning in result.warnings:
            self._alert(re.sub(r"[\d,.]+", "", warning), f"{about} {warning}")
        if new := ", ".join([name for name in result.ignored_columns if name not in known][:40]):
            self._alert(new, f"{about} These columns were ignored: {new}. If one was renamed, mend the map.")

    def _alert(self, problem: str, message: str) -> None:
        subject = f"{self._name}:{zlib.crc32(problem.encode(errors='replace')):08x}"
        with self._workspace.turn(records.RUN_BATCH) as (_, standing, now):
            standing.alert(IMPORT, None, None, message, now, subject=subject, topic=IMPORT)

    def _note(self, add: str | None, *remove: str) -> None:
        with self._workspace.ledger.unsealed() as connection:
            jobs.note_pulled(connection, self._name, add, remove)


def _name_of(path: Path) -> str:
    return path.name.encode(errors="replace").decode()


def _fits(path: Path, patterns: str) -> bool:
    return any(fnmatchcase(path.name.lower(), each.strip().lower()) for each in re.split("[,;]", patterns))
