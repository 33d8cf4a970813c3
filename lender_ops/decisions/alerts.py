"""An alert's life. One lasting problem is one alert, from when it is opened until it is resolved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from lender_ops.decisions.standing import Standing
from lender_ops.decisions.waivers import LONGEST_DAYS, name_of
from lender_ops.errors import Refused
from lender_ops.ledger import tables
from lender_ops.ledger.drivers import Row
from lender_ops.moments import date_at, date_of, day_of, moment
from lender_ops.results import Check

CHECK, JOB, IMPORT, FAIRNESS = "check", "job", "import", "fairness"
Action = Literal["acknowledge", "assign", "waive", "resolve"]
NEEDS: dict[Action, str] = {
    "acknowledge": "take up an alert",
    "assign": "take up an alert",
    "waive": "waive",
    "resolve": "resolve an alert",
}
_OF_A_PLAN = {
    "late_booking": "a test loan was booked after its reservation had ended",
    "larger_booking": "a test loan was booked for more than its offer",
    "larger_counteroffer": "a counteroffer is above its test offer",
    "unreserved_offer": "an offer stands with no money reserved",
    "cap_breached": "bookings have breached a cap",
    "stop_loss": "charge-offs have reached the stop-loss",
    "key_missing": "its secret is missing, so nobody is drawn",
    "harm": "one collections policy does harm",
}


@dataclass(frozen=True)
class Alert:
    number: int
    opened_at: datetime
    kind: str
    plan: str | None
    application_id: str | None
    message: str
    subject: str | None = None
    """The name of the check, the job or the source."""
    owner: str = "approver"
    state: Literal["open", "acknowledged", "waived", "resolved"] = "open"
    by: str | None = None
    note: str | None = None
    """Who put it in its state, and why."""
    until: date | None = None

    @classmethod
    def of(cls, held: Row) -> Alert:
        return cls(
            held["number"], moment(held["at"]), held["kind"], held.get("plan"), held.get("application_id"),
            held["message"], held.get("subject"), held.get("owner") or cls.owner, held.get("state", "open"),
            held.get("by"), held.get("note"), date_of(held["until"]) if held.get("until") else None,
        )  # fmt: skip

    @property
    def title(self) -> str:
        """It names no person, application or group, so it may leave the service."""
        if self.kind == CHECK:
            monitor, _, subject = (self.subject or "").partition(":")
            named = f"The {monitor.replace('_', ' ')} check fails: {subject.replace(':', ', ')}"
            return "A fair-lending check fails" if monitor == FAIRNESS else named
        if self.kind == JOB:
            return "An email cannot be sent" if "@" in (self.subject or "") else f"The job {self.subject} fails"
        if self.kind == IMPORT:
            return f"An import from {(self.subject or '').partition(':')[0]} gave a warning"
        return f"{self.plan}: {_OF_A_PLAN.get(self.kind, self.kind)}"


def act(
    standing: Standing, number: int, action: Action, by: str, note: str | None, now: int, *,
    owner: str | None = None, until: date | None = None,
) -> Alert:  # fmt: skip
    if (held := standing.alerts.get(number)) is None:
        raise Refused(f"Alert {number} is not open. `lender-ops alerts list` shows those that are.")
    detail: Row = {"alert": number, "by": by, "message": note, "at": now}
    today = date_at(now, standing.settings.timezone)
    match action:
        case "acknowledge":
            standing.note(tables.alerts, event="acknowledged", **detail)
        case "assign":
            if not (owner := (owner or "").strip()) or len(owner) > 100 or not owner.isprintable():
                raise Refused("An owner is a name or a role, of at most 100 printable characters.")
            standing.note(tables.alerts, event="assigned", owner=owner, **detail)
        case "waive":
            if not until or not today <= until <= today + timedelta(days=LONGEST_DAYS):
                raise Refused(f"A waiver's last day must be from today, {today}, to {LONGEST_DAYS} days from now.")
            if not (note or "").strip():
                raise Refused("A waiver needs a reason.")
            standing.note(tables.alerts, event="waived", until=day_of(until), **detail)
        case "resolve":
            standing.note(tables.alerts, event="resolved", **detail)
    return Alert.of(held)


def follow_checks(standing: Standing, checks: Sequence[Check], now: int) -> None:
    """Only a pass resolves, so a check that hovers between `watch` and `fail` keeps its one alert."""
    by_name = {name_of(check): check for check in checks if check.monitor != "alert"}
    waivers = [each for each in standing.waivers_in_force(now) if each.plan is None]
    for number, held in _about(standing, CHECK):
        if (check := by_name.get(held["subject"])) is None or check.status == "pass":
            _resolve(standing, number, "The check now passes." if check else "The check is no longer run.", now)
        elif covering := [each for each in waivers if each.covers(held["subject"])]:
            waiver = max(covering, key=lambda each: each.until)
            if (held.get("until") or 0) < day_of(waiver.until):
                act(standing, number, "waive", waiver.by, waiver.reason, now, until=waiver.until)
    told = _told_by_plans(standing)
    for name, check in by_name.items():
        if check.status == "fail" and name not in told:
            standing.alert(CHECK, None, None, check.message, now, subject=name, topic=check.monitor)


def follow_jobs(standing: Standing, failing: dict[str, str], now: int) -> None:
    """`failing` gives the cause for each job's name."""
    for number, held in _about(standing, JOB):
        if held["subject"] not in failing:
            _resolve(standing, number, "The job no longer fails.", now)
    for name, cause in failing.items():
        standing.alert(JOB, None, None, cause, now, subject=name, topic=JOB)


def end_waivers(standing: Standing, now: int) -> None:
    today = day_of(date_at(now, standing.settings.timezone))
    for number, held in standing.alerts.items():
        if held.get("state") == "waived" and held["until"] < today:
            standing.note(tables.alerts, event="reopened", alert=number, message="Its waiver ran out.", at=now)


def replayed(events: Iterable[Row]) -> list[tuple[Row, Alert]]:
    """Each event of the journal, with its alert as that event left it."""
    standing, found = Standing(), []
    for event in events:
        before = standing.alerts.get(event["alert"])
        standing.read(tables.alerts, [event])
        if held := before or standing.alerts.get(event["number"]):
            found.append((event, Alert.of(held)))
    return found


def _told_by_plans(standing: Standing) -> set[str]:
    """The checks that would only repeat what stopped or paused a plan, which has had its own alert."""
    stopped = [plan.name for plan in standing.plans.values() if plan.stopped_at and not plan.stopped_by]
    paused = [held["plan"] for _, held in _about(standing, "stop_loss")]
    found = {check for name in stopped for check in (f"servicing:{name}:harm", f"lottery:{name}:spend")}
    return found | {f"expansion:{name}" for name in paused}


def _about(standing: Standing, kind: str) -> list[tuple[int, Row]]:
    return [(number, held) for number, held in standing.alerts.items() if held["kind"] == kind]


def _resolve(standing: Standing, number: int, why: str, now: int) -> None:
    standing.note(tables.alerts, event="resolved", alert=number, message=why, at=now)
