"""`backup`, `restore`, `move-to-postgres` and `export`."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lender_ops.decisions import tokens
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import copies, records, tables
from lender_ops.ledger.database import Ledger
from lender_ops.ledger.erasures import Erasures
from lender_ops.ledger.verify import verify
from lender_ops.ledger.view import View
from lender_ops.settings import Settings
from lender_ops.workflows.erasing import LIST_FILE, Erasing
from lender_ops.workflows.workspace import BACKUPS_FOLDER, SETTINGS_FILE, Workspace


@dataclass(frozen=True)
class Backup:
    file: str
    position: int
    head: str


@dataclass(frozen=True)
class Restored:
    position: int
    head: str
    """Of the backup, before erasures were applied again."""
    erased: int
    replaced: str | None
    """A backup of the ledger that was there."""


@dataclass(frozen=True)
class Exported:
    folder: str
    position: int
    head: str
    rows: dict[str, int]


def back_up(workspace: Workspace) -> Backup:
    """One SQLite file, whichever database holds the ledger. It appears whole or not at all."""
    (folder := workspace.folder / BACKUPS_FOLDER).mkdir(mode=0o700, exist_ok=True)
    with workspace.ledger.read() as view, tempfile.TemporaryDirectory(dir=folder) as drafts:
        path, draft = folder / f"ledger-{view.position}-{view.hash[:8]}.db", Path(drafts, "ledger.db")
        with closing(Ledger.in_file(draft)) as copy:
            copy.replace_with(view)
        draft.replace(path)
        found = Backup(str(path), view.position, view.hash)
    with workspace.ledger.read() as view:  # an erasure that ran meanwhile could not see this file
        latest = Erasures.of(view).erased
    with workspace.ledger.read(found.position) as view:
        if missed := latest.keys() - Erasures.of(view).erased.keys():
            copies.erase_in_file(path, missed)
    return found


def restore(workspace: Workspace, file: Path, *, replace: bool) -> Restored:
    with workspace.ledger.read() as view:
        position, known, origin = view.position, Erasures.of(view).events, records.first_seal(view)
    if (listed := workspace.folder / LIST_FILE).is_file():
        known = max(known, list(map(json.loads, listed.read_text(encoding="utf-8").splitlines())), key=len)
    with _opened(file) as backup, backup.read() as source:
        if not (checked := verify(source)).ok:
            raise Refused(f"{file} does not verify, so nothing was restored. {checked.problems[0]}")
        stored = records.settings_in_force(source)
        if (
            stored
            and Settings.model_validate_json(stored).rehearsal
            != Settings.read(workspace.folder / SETTINGS_FILE).rehearsal
        ):
            raise Refused(f"{file} and this workspace differ in whether they are a rehearsal.")
        if position > 1 and records.first_seal(source) != origin:
            raise Refused(f"{file} is a backup of another ledger. Restore it into a new workspace.")
        if position > 1 and not replace:  # the first position holds only settings
            raise Conflict(
                f"The ledger is at position {position}, and the backup at {checked.position}. "
                f"Later decisions and their "
                "spending would no longer count. Stop the service, and add --replace. The ledger is backed up first."
            )
        replaced = back_up(workspace).file if position > 1 else None
        workspace.ledger.replace_with(source)
    erased = Erasing(workspace).apply_again(known)
    return Restored(checked.position, checked.head, erased, replaced)


def move_to_postgres(workspace: Workspace, url: str) -> Restored:
    """SQLite is emptied only once the copy verifies. Two live copies could each spend the whole of a cap."""
    if workspace.ledger.is_on_a_server:
        raise Refused("The ledger is already on PostgreSQL. To move ledger.db, unset LENDER_OPS_DATABASE_URL.")
    moved: list[Restored] = []

    def copy(source: View) -> None:
        with target.read() as view:  # an earlier move that was cut off has left a part of this same chain
            if view.position > 1 and not records.has_seal(source, view.hash):
                raise Conflict("That database holds another ledger, or has gone on from this one. Name an empty one.")
        backup = back_up(workspace)
        target.replace_with(source)
        with target.read() as view:
            checked = verify(view)
        if not checked.ok or checked.head != source.hash:
            raise Refused(f"The copy does not verify, so the ledger stays in SQLite. {' '.join(checked.problems[:1])}")
        moved.append(Restored(checked.position, checked.head, 0, backup.file))

    with closing(Ledger.on_server(url)) as target:
        workspace.ledger.hand_over(copy)
    return moved[0]


@contextmanager
def _opened(file: Path) -> Iterator[Ledger]:
    """A copy, since opening an older format upgrades it."""
    if not file.is_file():
        raise Refused(f"There is no file {file}.")
    with file.open("rb") as content:
        if content.read(len(copies.SQLITE_HEADER)) != copies.SQLITE_HEADER:
            raise Refused(f"{file} is not a backup of a ledger.")
    with tempfile.TemporaryDirectory() as folder, closing(Ledger.in_backup(Path(shutil.copy(file, folder)))) as ledger:
        yield ledger


def export(
    workspace: Workspace, folder: Path | None, by: str | None, token: str | None, *, protected: bool
) -> Exported:
    with workspace.ledger.read() as view:
        reader = tokens.actor(Standing.of(view), by, token, "see protected data") if protected else None
        folder = folder or workspace.folder / "exports" / f"ledger-{view.position}"
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise Refused(f"{folder} is not empty. Name a new folder, or delete that one.")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"{folder} cannot be made: {error.strerror}.") from error
        found = Exported(
            str(folder.resolve()), view.position, view.hash, copies.to_parquet(view, folder, with_protected=protected)
        )
    if reader:
        with workspace.ledger.write("disclosure", workspace.now()) as batch:
            batch.record(tables.disclosures, at=workspace.at(), applications=found.rows["protected"], by=reader)
    return found
