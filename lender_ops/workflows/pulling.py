"""Imports what is new in a drop folder, or a query's result. The lender's files are only read."""

import time
from calendar import monthrange
from datetime import date, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from lender_ops.decisions.alerts import IMPORT
from lender_ops.errors import Refused, RefusedRows
from lender_ops.intake.loading import ImportResult
from lender_ops.intake.maps import Map
from lender_ops.ledger import jobs, records
from lender_ops.service_settings import Source, secret_in
from lender_ops.workflows.importing import Importing
from lender_ops.workflows.workspace import Workspace

_NOT_YET_WHOLE = (".*", "~$*", "*.tmp", "*.part", "*.partial", "*.filepart", "*.crdownload", "thumbs.db", "desktop.ini")


def pull(workspace: Workspace, name: str) -> str:
    source = workspace.settings().sources[name]
    mapping = workspace.folder / source.map if source.map else None
    if "as_of" in Map.given(mapping).constants and not source.as_of_in_name:
        raise Refused(
            f"The map of {name} has a constant as_of, so each export would overwrite the one before. "
            "Give the date in a column, or set as_of_in_name."
        )
    results = []

    def keep(result: ImportResult) -> None:
        """Nobody watches a scheduled import, so its warnings become an alert."""
        results.append(result)
        if result.warnings:
            with workspace.turn(records.RUN_BATCH) as (_, standing, now):
                message = f"Import {result.number}, of {result.source}: {' '.join(result.warnings)}"
                standing.alert(IMPORT, None, None, message, now, subject=name, topic=IMPORT)

    if source.query:
        importing, url = Importing(workspace, mapping, None, None, None), secret_in(source.url_from)
        try:
            keep(importing.from_query(url, source.query, again=False))
        except Refused as error:
            raise RefusedRows(str(error), "The query, or its result,") from error
    for path, mark in _new_files(workspace, name, source):
        importing = Importing(workspace, mapping, None, _date_in(path, source), None)
        try:
            keep(importing.from_data(path, {}, again=False))
        except Refused as error:
            raise RefusedRows(str(error), path.name) from error
        with workspace.ledger.unsealed() as connection:
            jobs.note_pulled(connection, name, mark)
    return _told([each for each in results if not each.already_imported])


def _new_files(workspace: Workspace, name: str, source: Source) -> list[tuple[Path, str]]:
    """Oldest first, as a later file restates an earlier one. A file is new again if it is written again."""
    if source.folder is None:
        return []
    try:
        listed = [path for path in (workspace.folder / source.folder).iterdir() if path.is_file()]
    except OSError as error:
        raise Refused(f"The folder {source.folder} cannot be read: {error.strerror}.") from error
    with workspace.ledger.read() as view:
        seen = jobs.pulled(view.connection, name)
    found = []
    for path in listed:
        if _fits(path, source.pattern) and not any(_fits(path, each) for each in _NOT_YET_WHOLE):
            about = path.stat()
            mark = f"{about.st_size} {about.st_mtime:.0f} {path.name.encode(errors='replace').decode()}"
            if mark not in seen and not 0 <= time.time() - about.st_mtime < source.settle_seconds:
                found.append((about.st_mtime, path, mark))
    return [(path, mark) for _, path, mark in sorted(found)]


def _fits(path: Path, pattern: str) -> bool:
    return fnmatchcase(path.name.lower(), pattern.lower())


def _date_in(path: Path, source: Source) -> date | None:
    if not source.as_of_in_name:
        return None
    try:
        named = datetime.strptime(path.name, source.as_of_in_name).date()  # noqa: DTZ007  (a date has no zone)
    except ValueError as error:
        raise Refused(f"{path.name} does not fit as_of_in_name, which is {source.as_of_in_name!r}.") from error
    names_a_day = "%d" in source.as_of_in_name or "%j" in source.as_of_in_name
    return named if names_a_day else named.replace(day=monthrange(named.year, named.month)[1])


def _told(results: list[ImportResult]) -> str:
    imported = (
        f"Import {each.number} added {each.added:,} of {each.rows:,} rows from {each.source}." for each in results[-5:]
    )
    return " ".join(imported) or "There was nothing new."
