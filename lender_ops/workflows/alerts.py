"""What people, the night and the scheduler do to alerts."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from uuid import uuid4

from lender_ops.decisions import alerts, tokens
from lender_ops.decisions.alerts import Action, Alert
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.tokens import Credential
from lender_ops.errors import Refused
from lender_ops.fairness.withholding import findings_in, without
from lender_ops.ledger import log, records, tables
from lender_ops.moments import given_date
from lender_ops.results import Check
from lender_ops.workflows.plans import checked_note
from lender_ops.workflows.workspace import Workspace
lazy from lender_ops.workflows.schedule import channels
lazy from lender_ops.workflows.sending import deliver

Numbers = int | Sequence[int]


class Alerts:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def listed(self, *, resolved: bool = False) -> list[Alert]:
        """The newest first."""
        with self._workspace.ledger.read() as view:
            latest = {each.number: each for _, each in alerts.replayed(log.events_after(view, tables.alerts, 0))}
        return [each for each in reversed(latest.values()) if resolved or each.state != "resolved"]

    def acknowledge(
        self, numbers: Numbers, by: str | None = None, *, note: str | None = None, token: Credential = None
    ) -> list[Alert]:
        return self.act(numbers, "acknowledge", by, token, note)

    def assign(self, numbers: Numbers, owner: str, by: str | None = None, *, token: Credential = None) -> list[Alert]:
        return self.act(numbers, "assign", by, token, owner=owner)

    def waive(
        self, numbers: Numbers, until: date | str, reason: str, by: str | None = None, *, token: Credential = None
    ) -> list[Alert]:
        """It opens again after that day, unless it has been resolved. It clears no gate."""
        return self.act(numbers, "waive", by, token, reason, until=given_date(until))

    def act(
        self, numbers: Numbers, action: Action, by: str | None, token: Credential, note: str | None = None, *,
        owner: str | None = None, until: date | None = None,
    ) -> list[Alert]:  # fmt: skip
        """All of them or none."""
        self._workspace.logged_settings()
        with self._workspace.turn("alert") as (_, standing, now):
            who, note = tokens.actor(standing, by, token, alerts.NEEDS[action]), checked_note(note)
            listed = dict.fromkeys([numbers] if isinstance(numbers, int) else numbers)
            return [alerts.act(standing, each, action, who, note, now, owner=owner, until=until) for each in listed]

    def test(self) -> list[str]:
        """Sends one message to each channel now, and returns the channels."""
        if not (configured := channels(settings := self._workspace.settings())):
            raise Refused("Alerts go nowhere. Add [alerts.email] or [alerts.webhook] to lender-ops.toml.")
        for channel in configured:
            deliver(settings, channel, "This is a test. Alerts will come here.", [], uuid4().hex)
        return configured

    def follow_night(self, checks: Sequence[Check], night: object) -> None:
        """These alerts change no result, so they do not count as an input of the next night."""
        restricted = findings_in(night)
        shown = [replace(check, message=without(check.message, restricted)) for check in checks]
        with self._workspace.turn(records.RUN_BATCH) as (_, standing, now):
            alerts.follow_checks(standing, shown, now)

    def follow_jobs(self, failing: dict[str, str]) -> None:
        standing = Standing()
        with self._workspace.ledger.read() as view:
            standing.read(tables.alerts, log.events_after(view, tables.alerts, 0))
        if failing.keys() != {each["subject"] for each in standing.alerts.values() if each["kind"] == alerts.JOB}:
            with self._workspace.turn(records.RUN_BATCH) as (_, standing, now):
                alerts.follow_jobs(standing, failing, now)
