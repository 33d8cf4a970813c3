"""Takes erased applications' values out of the files that lender_ops itself wrote in a workspace."""

import csv
import json
import mmap
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, compress
from pathlib import Path
from typing import Literal, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lender_ops.files import replacing
from lender_ops.intake.problems import SET_ASIDE_HEADINGS, inert
from lender_ops.intake.source import MOST_ROW_CHARACTERS
from lender_ops.ledger import copies, log, tables
from lender_ops.ledger.view import View
from lender_ops.names import applicant_key, label, name_key
from lender_ops.workflows.workspace import BACKUPS_FOLDER, LEDGER_FILE, Workspace, audit_page

_OUR_TABLES = re.compile(rb'"application_id",("bad","weight"|"pd","reason_1"|[^\n]*,"protected"\r?\n)')
_SET_ASIDE = re.compile(rb"(\xef\xbb\xbf)?" + re.escape(",".join(SET_ASIDE_HEADINGS).encode()))
_OUR_EXPORTS = ("personal.parquet", "protected.parquet")


def scrub(workspace: Workspace, application_ids: set[str]) -> Iterator[str]:
    """Yields each file that held any of them."""
    folder = workspace.folder
    for path in _backups(folder):
        if copies.erase_in_file(path, application_ids):
            yield str(path)
    for path in sorted(folder.rglob("*")):
        is_export = path.name in _OUR_EXPORTS and path.with_name("seals.parquet").is_file()
        if (
            _from_parquet(path, application_ids)
            if is_export
            else _from_csv(path, _OUR_TABLES, {name_key("application_id")}, application_ids)
        ):
            yield str(path)
    with workspace.ledger.read() as view:
        yield from from_set_aside(workspace, view, "application_id", application_ids)
    for page in filter(Path.is_file, (workspace.report(audit_page(name)) for name in application_ids)):
        page.unlink()
        yield str(page)
    workspace.ledger.compact()


def _backups(folder: Path) -> list[Path]:
    return [*folder.glob(f"{BACKUPS_FOLDER}/*.db"), *folder.glob(f"{LEDGER_FILE}.format-*.backup")]


def _from_parquet(path: Path, application_ids: set[str]) -> bool:
    names = pa.array(list(application_ids))
    with pq.ParquetFile(path) as file:
        if not pc.any(pc.is_in(file.read(["application_id"])["application_id"], names)).as_py():
            return False
    with (
        replacing(path, resuming=True) as draft,
        pq.ParquetFile(path) as file,
        pq.ParquetWriter(draft, file.schema_arrow) as kept,
    ):
        for rows in file.iter_batches(20_000):
            kept.write_batch(rows.filter(pc.invert(pc.is_in(rows["application_id"], names))))
    return True


def from_set_aside(workspace: Workspace, view: View, field: str, ids: Collection[str]) -> Iterator[str]:
    """Rows that were set aside keep their source's headings, which the logged maps explain."""
    maps = (json.loads(row["mapping"])["columns"] for row in log.with_positions(view, tables.imports, "mapping"))
    headings = {name_key(field), *(name_key(columns[field]) for columns in maps if columns.get(field))}
    for path in sorted(workspace.folder.rglob("*")) if ids else ():
        if _from_csv(path, _SET_ASIDE, headings, ids, applicant_key if field == "applicant_id" else label):
            yield str(path)


def _from_csv(
    path: Path, start: re.Pattern[bytes], headings: set[str], ids: Collection[str], fold: Callable[[str], str] = label
) -> bool:
    """Only for a file that starts as ours do. The rows that stay are copied as they are."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        if not start.match(file.read(100_000)):
            return False
    names = {fold(name) for name in (*ids, *map(inert, ids))}

    def is_theirs(cells: list[str]) -> bool:
        return not names.isdisjoint(map(fold, cells))

    if not any(is_theirs(cells) for _, cells in _rows(path, headings)):
        return False
    with replacing(path, resuming=True) as draft, _as_text(draft, "w") as kept:
        kept.writelines(text for text, cells in _rows(path, headings) if not is_theirs(cells))
    return True


def _rows(path: Path, headings: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Each row as it is written, with its cells under these headings. The header comes with none."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
    lines: list[str] = []
    with _as_text(path, "r") as file:
        rows = csv.reader(lines.append(line) or line for line in file)  # type: ignore[func-returns-value]
        is_wanted = [name_key(heading) in headings for heading in next(rows)]
        for row in chain([[]], rows):
            yield "".join(lines), list(compress(row, is_wanted))
            lines.clear()


def _as_text(path: Path, mode: Literal["r", "w"]) -> TextIO:
    """Someone who corrects set-aside rows may save them in another encoding. Their bytes are kept."""
    return path.open(mode, newline="", encoding="utf-8", errors="surrogateescape")


def holding(workspace: Workspace, applicant_id: str) -> tuple[str, ...]:
    """The files that still hold this id as a word of plain text, other than the ledger and its backups."""
    folder, text, found = workspace.folder, applicant_id.encode(), []
    word = re.compile(rb"(?<![\w-])" + re.escape(text) + rb"(?![\w-])")
    # These must not even be opened: closing a file drops the locks that SQLite holds on it in this process.
    ours = {f"{path}{part}" for path in (folder / LEDGER_FILE, *_backups(folder)) for part in ("", "-wal", "-shm")}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.stat().st_size and str(path) not in ours:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                is_a_database = content[: len(copies.SQLITE_HEADER)] == copies.SQLITE_HEADER  # its values run together
                if content.find(text) >= 0 and (is_a_database or word.search(content)):
                    found.append(str(path))
    return tuple(found)
