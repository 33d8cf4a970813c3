"""A folder that holds one credit product: its settings, its ledger and its reports."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from uuid import uuid4
from zoneinfo import ZoneInfo

from lender_ops.errors import Refused
from lender_ops.ledger import imports, records
from lender_ops.ledger.database import Ledger
from lender_ops.ledger.view import View
from lender_ops.settings import Settings

SETTINGS_FILE, LEDGER_FILE, REPORTS_FOLDER = "lender-ops.toml", "ledger.db", "out"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    ledger: Ledger
    fixed_now: datetime | None
    is_rehearsal: bool

    @classmethod
    def open(cls, folder: Path, now: datetime | None, database_url: str | None) -> "Workspace":
        if not (folder / SETTINGS_FILE).is_file():
            raise Refused(
                f"{folder.resolve()} is not a workspace: it has no {SETTINGS_FILE}. "
                "Name one with -w, or make one with `lender-ops init DIR`."
            )
        settings = Settings.read(folder / SETTINGS_FILE)
        if now and not settings.rehearsal:
            raise Refused("--now is only for a workspace with rehearsal = true. For a past date, use --date.")
        if now and not now.tzinfo:
            now = now.replace(tzinfo=ZoneInfo(settings.timezone))
        ledger = Ledger.on_server(database_url) if database_url else Ledger.in_file(folder / LEDGER_FILE)
        return cls(folder.resolve(), ledger, now, settings.rehearsal)

    def now(self) -> datetime:
        return self.fixed_now or datetime.now(UTC)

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

    def publish(self, name: str, html: str) -> Path:
        """Readers see the old report or the new one, never half of one."""
        path = self.folder / REPORTS_FOLDER / name
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{name}.{uuid4().hex}")
        draft.write_text(html, encoding="utf-8")
        return draft.replace(path)


def _logged(view: View) -> Settings | None:
    content = records.settings_in_force(view)
    return Settings.model_validate_json(content) if content else None


def _refuse_unsafe_change(view: View, before: Settings, now: Settings) -> None:
    if before.rehearsal != now.rehearsal:
        raise Refused(
            f"This ledger was made with rehearsal = {str(before.rehearsal).lower()}, and that is fixed. "
            f"Change it back in {SETTINGS_FILE}, or start a new workspace."
        )
    if before.minor_units != now.minor_units and any(not record.undone for record in imports.listed(view)):
        raise Refused(
            f"Amounts are stored in the minor units of {before.currency}, which {now.currency} does not share. "
            "Change the currency back and undo the imports first, or start a new workspace."
        )
