"""Claims each due job in the database, runs it, and records how it ended."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal
from uuid import uuid4

from lender_ops.errors import Busy, Refused, Unreachable
from lender_ops.ledger import jobs, log, tables
from lender_ops.ledger.jobs import Claim
from lender_ops.ledger.view import View
from lender_ops.moments import date_of, moment
from lender_ops.settings import Settings
from lender_ops.workflows import job_work, schedule
from lender_ops.workflows.alerts import Alerts
from lender_ops.workflows.schedule import DATED, LANES, SECOND, Lane, Schedule, has_failed
from lender_ops.workflows.workspace import Workspace

_MOST_INTERRUPTIONS = 10
_log = logging.getLogger("lender_ops.jobs")
_log.addHandler(logging.NullHandler())  # or Python would print each failure whole, with whatever values it quotes


class Stopping(Exception):
    """The service is shutting down, so the job is given back for another replica."""


@dataclass(frozen=True)
class Job:
    name: str
    date: date | None
    state: Literal["running", "waiting", "failing", "done"]
    started_at: datetime | None
    finished_at: datetime | None
    failures: int
    retry_at: datetime | None
    note: str | None
    """What it did, or why it failed."""

    @classmethod
    def of(cls, claim: Claim, database_time: int) -> Job:
        started, finished, retry = (
            moment(at) if at else None for at in (claim.started_at, claim.finished_at, claim.retry_at)
        )
        is_held, day = (claim.held_until or 0) > database_time, date_of(claim.key) if claim.name in DATED else None
        found = cls(claim.name, day, "done", started, finished, claim.failures, retry, claim.note)
        if finished:
            return found
        return replace(found, state="failing" if has_failed(claim) else "running" if is_held else "waiting")


class Jobs:
    def __init__(self, workspace: Workspace, perform: Callable[[Claim], str] | None = None) -> None:
        """`perform` does a job's work, by default in this process."""
        self._workspace, self._perform = workspace, perform or (lambda claim: job_work.perform(workspace, claim))

    def listed(self) -> list[Job]:
        """The newest first."""
        with self._workspace.ledger.read() as view:
            found = self._schedule(view, self._workspace.logged_settings())
        current = (claim for claim in found.claims if claim.name in schedule.names(found.settings))
        newest_first = sorted(current, key=lambda claim: (claim.started_at or 0, claim.key), reverse=True)
        return [Job.of(claim, found.database_time) for claim in newest_first]

    def run(self, progress: Callable[[str], None] | None = None, *, in_full: bool = False) -> list[Job]:
        """All that is due, each at most once. With `in_full`, a failure's note may quote the rows at fault."""
        self._workspace.settings()
        tried: dict[tuple[str, int], Job] = {}
        for lane in LANES:
            while claim := self._claim(lane, but=lambda claim: (claim.name, claim.key) in tried):
                if progress:
                    progress(f"Running {_title(claim)}")
                tried[claim.name, claim.key] = self._attempt(claim, in_full=in_full)
        return list(tried.values())

    def run_next(self, lane: Lane) -> Job | None:
        return self._attempt(claim) if (claim := self._claim(lane)) else None

    def retry(self) -> None:
        """Ends the wait of every job that has failed."""
        with self._workspace.ledger.unsealed() as connection:
            for claim in jobs.claims(connection):
                if claim.retry_at:
                    jobs.update(connection, claim, retry_at=None)

    def _schedule(self, view: View, settings: Settings) -> Schedule:
        connection = view.connection
        last_alert, now = log.last_number(connection, tables.alerts), self._workspace.at()
        return Schedule(settings, jobs.claims(connection), last_alert, now, jobs.database_time(connection))

    def _claim(self, lane: Lane, but: Callable[[Claim], bool] = lambda _: False) -> Claim | None:
        settings = self._workspace.logged_settings()
        with self._workspace.ledger.read() as view:
            found = self._schedule(view, settings)
        if lane == "alerts":  # from the claims, so that a crash after a last failure cannot lose its alert
            failing = (each for each in found.claims if has_failed(each) and each.name in schedule.names(settings))
            Alerts(self._workspace).follow_jobs({each.name: f"{_title(each)}: {each.note}" for each in failing})
            with self._workspace.ledger.read() as view:
                found = self._schedule(view, settings)
        if found.next_in(lane) is None:
            return None
        with self._workspace.ledger.unsealed() as connection:
            jobs.lock(connection)
            found = self._schedule(view := View(connection), settings)
            if (claim := found.next_in(lane)) is None or but(claim):
                return None
            claim = replace(
                claim,
                position=claim.position or view.position,
                started_at=found.now,
                interruptions=claim.interruptions + bool(claim.holder),
                retry_at=None,
                held_until=found.database_time + round(settings.schedule.lease_seconds * SECOND),
                holder=uuid4().hex,
            )
            jobs.put(connection, claim)
        return claim

    def _attempt(self, claim: Claim, *, in_full: bool = False) -> Job:
        settings, about = self._workspace.logged_settings(), {"job": _title(claim, for_a_log=True)}
        released = replace(claim, holder=None, held_until=None)
        try:
            if claim.interruptions >= _MOST_INTERRUPTIONS:
                raise Refused(f"Its process was lost {claim.interruptions} times. It may have run out of memory.")
            with self._holding(claim, settings.schedule.lease_seconds):
                note = self._perform(claim)
            ended = replace(released, finished_at=self._workspace.at(), note=note)
            _log.info("job done", extra={"fields": about})
        except Stopping, Unreachable, KeyboardInterrupt:
            with suppress(Busy):
                self._record(claim, released)
            raise
        except Exception as error:
            failures, note = claim.failures + 1, f"{error}" or type(error).__name__
            retry_at = self._workspace.at() + schedule.wait_after(claim, failures, settings)
            ended = replace(released, failures=failures, interruptions=0, retry_at=retry_at, note=job_work.cause(error))
            _log.warning("job failed", extra={"fields": about | {"failures": failures}}, exc_info=error)
        self._record(claim, ended)
        return Job.of(replace(ended, note=note) if in_full else ended, 0)

    def _record(self, held: Claim, ended: Claim) -> None:
        with self._workspace.ledger.unsealed() as connection:
            jobs.lock(connection)
            if jobs.update(connection, held, **vars(ended)) and ended.finished_at and held.name not in DATED:
                jobs.forget_before(connection, held)

    @contextmanager
    def _holding(self, claim: Claim, lease_seconds: float) -> Iterator[None]:
        """Renews the claim. If this process dies, the claim runs out and another replica takes the job."""

        def renew() -> None:
            while not is_over.wait(lease_seconds / 4):
                with suppress(Busy), self._workspace.ledger.unsealed(lease_seconds / 4) as connection:
                    jobs.update(
                        connection, claim, held_until=jobs.database_time(connection) + round(lease_seconds * SECOND)
                    )

        is_over, renewing = threading.Event(), threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            is_over.set()
            renewing.join()


def _title(claim: Claim, *, for_a_log: bool = False) -> str:
    name = "send email" if for_a_log and "@" in claim.name else claim.name
    return f"{name} {date_of(claim.key)}" if claim.name in DATED else name
