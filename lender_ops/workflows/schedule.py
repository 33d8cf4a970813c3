"""Which job comes next. It is a pure function of the settings, the claims so far and the time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from lender_ops.governance.quarter import Quarter
from lender_ops.ledger.jobs import Claim
from lender_ops.moments import date_at, date_of, day_of, microseconds
from lender_ops.settings import Settings

NIGHT, PACK, SHADOW, PULL, EXPIRE, SEND = "night", "pack", "shadow", "pull", "expire", "send"
DATED = (NIGHT, PACK, SHADOW)
"""These are claimed for a business date, and each claim is kept. Of other jobs, only the latest is."""
Lane = Literal["book", "alerts"]
LANES: tuple[Lane, ...] = ("book", "alerts")
"""A lane runs one job at a time across all replicas, so an alert never waits for a night."""
TRIES = 3
SECOND = 1_000_000
_FOLDER_MINUTES, _EXPIRE_MINUTES = 15, 60
_LONGEST_WAIT_SECONDS = {SEND: 300, EXPIRE: 300, PULL: 900}
_ORDER = (PULL, NIGHT, PACK, SHADOW, EXPIRE, SEND)


def kind_of(name: str) -> str:
    return name.partition(" ")[0]


def has_failed(claim: Claim) -> bool:
    """It has an alert, and no longer holds up the jobs behind it. It is still tried."""
    return claim.finished_at is None and claim.failures >= TRIES


def wait_after(claim: Claim, failures: int, settings: Settings) -> int:
    longest = _LONGEST_WAIT_SECONDS.get(kind_of(claim.name), 6 * 3_600)
    return round(SECOND * min(settings.schedule.retry_seconds * 4 ** min(failures - 1, 20), longest))


def channels(settings: Settings) -> list[str]:
    """Each has its own place in the alerts, so one that is down delays no other."""
    email = settings.alerts.email
    addresses = dict.fromkeys((*email.to, *email.owners.values())) if email else ()
    return [*addresses, *["webhook"] * bool(settings.alerts.webhook)]


def names(settings: Settings) -> list[str]:
    pulls, sends = (f"{PULL} {name}" for name in settings.sources), (f"{SEND} {to}" for to in channels(settings))
    return [*pulls, NIGHT, PACK, *[SHADOW] * bool(settings.schedule.shadow_every_days), EXPIRE, *sends]


@dataclass(frozen=True)
class Schedule:
    settings: Settings
    claims: Sequence[Claim]
    last_alert: int
    """The number of the newest event among the alerts."""
    now: int
    database_time: int

    def next_in(self, lane: Lane) -> Claim | None:
        """The job that fell due first, unless the lane is busy or that job is waiting to be tried again."""
        due = sorted(self._due(lane), key=lambda pair: (pair[0], _ORDER.index(kind_of(pair[1].name))))
        if any((claim.held_until or 0) > self.database_time for _, claim in due):
            return None
        lacks_facts = any(kind_of(claim.name) == PULL and has_failed(claim) for _, claim in due)
        for _, claim in due:
            if claim.name == PACK and lacks_facts:  # it would be frozen without them
                continue
            if (claim.retry_at or 0) <= self.now:
                return claim
            if lane == "book" and not has_failed(claim):
                break
        return None

    def night_of(self, day: int) -> int:
        """When a business date's night is due. A time that the clocks skip or repeat still gives one moment."""
        local = datetime.combine(date_of(day + 1), self.settings.schedule.night_at, ZoneInfo(self.settings.timezone))
        return microseconds(local)

    def latest_day(self, at: int) -> int:
        yesterday = day_of(date_at(at, self.settings.timezone)) - 1
        return yesterday - (self.night_of(yesterday) > at)

    def _due(self, lane: Lane) -> Iterator[tuple[int, Claim]]:
        for name in names(self.settings):
            if (kind_of(name) in (EXPIRE, SEND)) == (lane == "alerts"):
                own = {claim.key: claim for claim in self.claims if claim.name == name}
                unfinished = [key for key, claim in own.items() if claim.finished_at is None]
                for key in (*unfinished, *self._new_keys(name, own, bool(unfinished))):
                    yield self.night_of(key) if name in DATED else key, own.get(key, Claim(name, key))

    def _new_keys(self, name: str, own: dict[int, Claim], is_under_way: bool) -> list[int]:
        schedule, latest = self.settings.schedule, self.latest_day(self.now)
        if name in (NIGHT, PACK):
            first = min((claim.key for claim in self.claims if claim.name == NIGHT), default=latest)
            days = [day for day in range(first, latest + 1) if day not in own]
            return days if name == NIGHT else [day for day in days if _ends_a_quarter(day - schedule.pack_after_days)]
        if is_under_way:
            return []
        if name == SHADOW:
            return [latest] * (not own or max(own) + schedule.shadow_every_days <= latest)
        if kind_of(name) == SEND:
            return [self.last_alert] * (self.last_alert > max(own, default=0))
        slot = self._slot_after(own[max(own)], name) if own else 0
        return [slot] * (slot <= self.now)

    def _slot_after(self, last: Claim, name: str) -> int:
        """Slots count from the night's time, so a source is pulled just before each night. Missed ones are one."""
        minutes: int | None = _EXPIRE_MINUTES
        if source := self.settings.sources.get(name.partition(" ")[2]):
            minutes = source.every_minutes or (_FOLDER_MINUTES if source.folder else None)
        since = max(last.key, last.started_at or 0)
        day = self.latest_day(since)
        begun, following = self.night_of(day), self.night_of(day + 1)
        period = minutes * 60 * SECOND if minutes else following - begun
        return min(begun + ((since - begun) // period + 1) * period, following)


def _ends_a_quarter(day: int) -> bool:
    return Quarter.holding(date_of(day)).last == date_of(day)
