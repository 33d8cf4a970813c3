"""A folder that holds one credit product: its settings, its ledger and its reports."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from lender_ops.decisions.audit import Auditor
from lender_ops.decisions.desk import Desk
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.files import SHARED, replacing
from lender_ops.ledger import imports, log, records
from lender_ops.ledger.database import WAIT_FOR_WRITER_SECONDS, Ledger
from lender_ops.ledger.view import View
from lender_ops.moments import day_of, microseconds
from lender_ops.settings import Settings
from lender_ops.workflows.version import code_version
lazy from lender_ops.book.book import Book
lazy from lender_ops.scoring.challenger import Scorer

SETTINGS_FILE, LEDGER_FILE, REPORTS_FOLDER = "lender-ops.toml", "ledger.db", "out"
SECRET_FILE, BACKUPS_FOLDER = "secrets/lottery.key", "backups"
Now = datetime | Callable[[], datetime] | None


@dataclass(frozen=True)
class Workspace:
    folder: Path
    ledger: Ledger
    now: Callable[[], datetime]
    is_rehearsal: bool
    again: Callable[[], Workspace]
    """Opens it in another process."""

    @classmethod
    def open(cls, folder: Path, now: Now, database_url: str | None) -> Workspace:
        if not (folder / SETTINGS_FILE).is_file():
            raise Refused(
                f"{folder.resolve()} is not a workspace: it has no {SETTINGS_FILE}. "
                "Name one with -w, or make one with `lender-ops init DIR`."
            )
        settings = Settings.read(folder / SETTINGS_FILE)
        if now and not settings.rehearsal:
            raise Refused("--now is only for a workspace with rehearsal = true. For a past date, use --date.")
        if now and not (callable(now) or isinstance(now, datetime)):
            raise Refused("now must be a datetime, or a function that gives one.")
        zone = ZoneInfo(settings.timezone)

        def clock() -> datetime:
            when = now() if callable(now) else now or datetime.now(UTC)
            return when if when.tzinfo else when.replace(tzinfo=zone)

        ledger = Ledger.on_server(database_url) if database_url else Ledger.in_file(folder / LEDGER_FILE)
        return cls(
            folder.resolve(), ledger, clock, settings.rehearsal, partial(cls.open, folder.resolve(), now, database_url)
        )

    def at(self) -> int:
        return microseconds(self.now())

    def desk(self, wait_seconds: float) -> Desk:
        """Gives up with `Busy` when the ledger stays locked for this long."""
        return Desk(self.ledger, wait_seconds, Keys(self.folder / SECRET_FILE), self.at, _scorer)

    @contextmanager
    def turn(self, kind: str) -> Iterator[tuple[Desk, Standing, int]]:
        """One change to the plans, alerts or tokens, with the time at which it is made."""
        with closing(self.desk(WAIT_FOR_WRITER_SECONDS)) as desk, desk.turn(kind) as (turn, standing):
            yield desk, standing, turn.now

    @contextmanager
    def auditor(self) -> Iterator[Auditor]:
        with self.ledger.read() as view:
            yield Auditor(view, Keys(self.folder / SECRET_FILE), _scorer, self.at())

    def today(self, settings: Settings) -> date:
        return self.now().astimezone(ZoneInfo(settings.timezone)).date()

    def business_date(self, settings: Settings, asked: date | None) -> date:
        today = self.today(settings)
        if asked and not date(1900, 1, 1) <= asked <= today:
            raise Refused(f"{asked} is not a business date we can read: it must be from 1900 up to today, {today}.")
        return asked or today - timedelta(days=1)

    def settings(self, position: int | None = None) -> Settings:
        """The settings file, logged first if it has changed. With a position, the settings in force there."""
        with self.ledger.read(position) as view:
            logged = _logged(view)
        if position is not None:
            if logged is None:
                raise Refused(f"The ledger held no settings at position {position}.")
            return logged
        settings = Settings.read(self.folder / SETTINGS_FILE)
        if logged != settings:
            with self.ledger.write("settings", self.now()) as batch:
                view = View(batch.connection)
                if (logged := _logged(view)) != settings:
                    _refuse_unsafe_change(view, logged or settings, settings)
                    records.log_settings(batch, settings.model_dump_json())
        return settings

    def logged_settings(self) -> Settings:
        """The service runs on these, so a slip in the file cannot stop it."""
        with self.ledger.read() as view:
            logged = _logged(view)
        return logged or self.settings()

    @contextmanager
    def book(self, asked: date | None, position: int | None = None) -> Iterator[Book]:
        settings = self.settings(position)
        with self.ledger.read(position) as view:
            yield Book(view, settings, day_of(self.business_date(settings, asked)), self.folder)

    @contextmanager
    def untouched_book(self, asked: date | None) -> Iterator[Book]:
        """By default today's, under the settings file as it is now. Not even a change of settings is logged."""
        settings = Settings.read(self.folder / SETTINGS_FILE)
        with self.ledger.read() as view:
            _refuse_unsafe_change(view, _logged(view) or settings, settings)
            yield Book(view, settings, day_of(self.business_date(settings, asked or self.today(settings))), self.folder)

    def store(self, kind: str, when: date, position: int, seed: int, result: bytes) -> None:
        """For a result that changes what a night says, so that its batch counts as an input."""
        with self.ledger.write(kind, self.now()) as batch:
            records.store_run(
                batch, records.RunKey(kind, day_of(when), position, seed, code_version()), position, result.decode()
            )

    def report(self, name: str) -> Path:
        return self.folder / REPORTS_FOLDER / name

    def publish(self, name: str, html: str, mode: int = SHARED) -> Path:
        (path := self.report(name)).parent.mkdir(exist_ok=True)
        with replacing(path, mode) as draft:
            draft.write_text(html, encoding="utf-8")
        return path


class SettingsWatch:
    """For a process that stays up. It looks at the file's time, which is cheap enough for every decision."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._file = workspace, workspace.folder / SETTINGS_FILE
        self._logged_edit: int | None = None

    def log_any_edit(self) -> None:
        if (edited := self._file.stat().st_mtime_ns) != self._logged_edit:
            self._workspace.settings()
            self._logged_edit = edited


def audit_page(application_id: str) -> str:
    """An id may hold anything, so the name has only its plain part, and a digest to tell ids apart."""
    return f"audit-{re.sub(r'[^A-Za-z0-9-]', '_', application_id)[:60]}-{zlib.crc32(application_id.encode()):08x}.html"


def _scorer(stored: str) -> Scorer:
    return Scorer.of(stored).ready()


def _logged(view: View) -> Settings | None:
    content = records.settings_in_force(view)
    return Settings.model_validate_json(content) if content else None


def _refuse_unsafe_change(view: View, before: Settings, now: Settings) -> None:
    if before.rehearsal != now.rehearsal:
        raise Refused(
            f"This ledger was made with rehearsal = {str(before.rehearsal).lower()}, and that is fixed. "
            f"Change it back in {SETTINGS_FILE}, or start a new workspace."
        )
    for name, policy in before.servicing.policies.items():
        kept = now.servicing.policies.get(name)
        if (kept is None or kept.model_copy(update={"approved": policy.approved}) != policy) and log.has_serviced(
            view, name
        ):
            raise Refused(
                f"Loans have been serviced under {name}, so what it says is fixed. Put it back in {SETTINGS_FILE}, "
                "and give the new version a name of its own."
            )
    if before.currency != now.currency and log.holds_money(view):
        raise Refused(
            f"This ledger holds decisions or plans in {before.currency}. "
            f"Change the currency back in {SETTINGS_FILE}, or start a new workspace."
        )
    if before.minor_units != now.minor_units and any(not record.undone for record in imports.listed(view)):
        raise Refused(
            f"Amounts are stored in the minor units of {before.currency}, which {now.currency} does not share. "
            "Change the currency back and undo the imports first, or start a new workspace."
        )
