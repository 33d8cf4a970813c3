"""Takes erased applications' values out of the files that lender_ops itself wrote in a workspace."""

import csv
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lender_ops.intake.problems import SET_ASIDE_HEADINGS, inert
from lender_ops.ledger import copies
from lender_ops.workflows.workspace import BACKUPS_FOLDER, LEDGER_FILE, Workspace, audit_page

_OUR_TABLES = re.compile(rb'"application_id",("bad","weight"|"pd","reason_1"|[^\n]*,"protected"\r?\n)')
_SET_ASIDE = re.compile(rb"(\xef\xbb\xbf)?" + re.escape(",".join(SET_ASIDE_HEADINGS).encode()))
_OUR_EXPORTS = ("personal.parquet", "protected.parquet")


def scrub(workspace: Workspace, application_ids: set[str]) -> Iterator[str]:
    """Yields each file that held any of them."""
    folder = workspace.folder
    for path in (*folder.glob(f"{BACKUPS_FOLDER}/*.db"), *folder.glob(f"{LEDGER_FILE}.format-*.backup")):
        if copies.erase_in_file(path, application_ids):
            yield str(path)
    for path in sorted(folder.rglob("*")):
        is_export = path.name in _OUR_EXPORTS and path.with_name("seals.parquet").is_file()
        if (
            _from_parquet(path, application_ids)
            if is_export
            else path.suffix.lower() == ".csv" and _from_csv(path, application_ids)
        ):
            yield str(path)
    for page in filter(Path.is_file, (workspace.report(audit_page(name)) for name in application_ids)):
        page.unlink()
        yield str(page)
    workspace.ledger.compact()


def _from_parquet(path: Path, application_ids: set[str]) -> bool:
    names, draft = pa.array(list(application_ids)), _draft_of(path)
    with pq.ParquetFile(path) as file:
        if not pc.any(pc.is_in(file.read(["application_id"])["application_id"], names)).as_py():
            draft.unlink()
            return False
        with pq.ParquetWriter(draft, file.schema_arrow) as kept:
            for rows in file.iter_batches(20_000):
                kept.write_batch(rows.filter(pc.invert(pc.is_in(rows["application_id"], names))))
    draft.replace(path)
    return True


def _from_csv(path: Path, application_ids: set[str]) -> bool:
    """In rows that were set aside, the id may be in any column."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(100_000)
    if not (_OUR_TABLES.match(head) or _SET_ASIDE.match(head)):
        return False
    names, where, dropped = (
        {*application_ids, *map(inert, application_ids)},
        slice(3, None) if _SET_ASIDE.match(head) else slice(1),
        False,
    )
    with (
        path.open(newline="", encoding="utf-8") as file,
        (draft := _draft_of(path)).open("w", newline="", encoding="utf-8") as kept,
    ):
        lines = list[str]()
        for row in csv.reader(lines.append(line) or line for line in file):  # type: ignore[func-returns-value]
            if is_theirs := not names.isdisjoint(cell.strip() for cell in row[where]):
                dropped = True
            kept.writelines(() if is_theirs else lines)
            lines.clear()
    draft.replace(path) if dropped else draft.unlink()
    return dropped


def _draft_of(path: Path) -> Path:
    (draft := path.with_name(f".{path.name}.draft")).touch(mode=0o600)
    return draft


def holding(workspace: Workspace, applicant_id: str) -> tuple[str, ...]:
    """The files that still hold this id as a word of plain text, other than the ledger and its backups."""
    word, found = re.compile(rb"(?<![\w-])" + re.escape(applicant_id.encode()) + rb"(?![\w-])"), []
    for path in sorted(workspace.folder.rglob("*")):
        is_a_ledger = path.name.startswith(LEDGER_FILE) or path.parent == workspace.folder / BACKUPS_FOLDER
        if path.is_file() and path.stat().st_size and not is_a_ledger:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(applicant_id.encode()) >= 0 and word.search(content):
                    found.append(str(path))
    return tuple(found)
