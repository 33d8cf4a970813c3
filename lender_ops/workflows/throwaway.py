"""A workspace that lasts for one simulation, and a plan driven through it as a lender's systems would."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from lender_ops.decisions import approvals
from lender_ops.decisions.plans import Clearance, Terms
from lender_ops.decisions.requests import Answer
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Conflict
from lender_ops.experiments.programme import month_ends, noon
from lender_ops.moments import date_of, end_of, moment
from lender_ops.settings import Settings
from lender_ops.shadow import exports
from lender_ops.shadow.rehearsal import Rehearsal, Trace
from lender_ops.shadow.world import World
from lender_ops.workflows.lender import Lender
from lender_ops.workflows.workspace import SECRET_FILE, SETTINGS_FILE


@dataclass
class Clock:
    now: datetime

    def __call__(self) -> datetime:
        return self.now


@contextmanager
def throwaway(settings: Settings, clock: Clock, secret: str = "") -> Iterator[Lender]:
    """Always a rehearsal on its own SQLite file, whatever database the environment names."""
    with tempfile.TemporaryDirectory() as folder:
        content = settings.model_dump(exclude_defaults=True) | {"rehearsal": True}
        Path(folder, SETTINGS_FILE).write_text(tomli_w.dumps(content), encoding="utf-8")
        set_secret(Path(folder), secret)
        with Lender.open(folder, now=clock, database_url="") as lender:
            yield lender


def set_secret(folder: Path, secret: str) -> None:
    (folder / SECRET_FILE).parent.mkdir(mode=0o700, exist_ok=True)
    (folder / SECRET_FILE).touch(mode=0o600)
    (folder / SECRET_FILE).write_text(secret)


class Driven:
    """A future's applicants come to a real ledger, a day at a time."""

    def __init__(self, lender: Lender, clock: Clock, terms: Terms, world: World) -> None:
        self.lender, self._clock, self._terms, self._world = lender, clock, terms, world
        self._later: dict[int, list[dict[str, Any]]] = {}
        self.instead: dict[int, dict[str, Any]] = {}
        """What some winners' bookings say in place of their principal, for a drill."""
        table = exports.originations(world, terms.score)[["application_id", "applicant_id", "amount", "score"]]
        fixed = {"checks": dict.fromkeys(terms.score.required_checks, True), "score_version": terms.score_version}
        self.requests: list[dict[Any, Any]] = [row | fixed for row in table.assign(pd=world.pd).to_dict("records")]
        lender.workspace.settings()
        with closing(lender.workspace.desk(10)) as desk, desk.turn("plan") as (turn, standing):
            approvals.propose(standing, terms, "the analyst", turn.now)
            approvals.approve(
                standing, desk.keys, terms.file.name, "the committee", None, Clearance(status="exempt"), turn.now
            )

    def live(self, days: range) -> None:
        """Each day's bookings come before its applicants."""
        for day in days:
            self._post(day)
            places = range(*np.searchsorted(self._world.day, [day, day + 1]))
            # With offers of a single day, a loan is booked before the next applicant comes.
            at_once = len(places) if self._world.key.books_after_days[places].all() else 1
            for first in places[:: at_once or 1]:
                for place, answer in enumerate(self.lender.decide_all(self.requests[first : first + at_once]), first):
                    assert isinstance(answer, Answer)
                    if "won" in answer.rules and np.isfinite(waits := self._world.key.books_after_days[place]):
                        fact = self.instead.get(place, {"principal": answer.amount})
                        self._later.setdefault(day + int(waits), []).append(
                            {"application_id": answer.application_id} | fact
                        )
                self._post(day)

    def finish(self) -> None:
        for day in sorted(self._later):
            self._post(day)

    def _post(self, day: int) -> None:
        self._clock.now = moment(noon(day, self._terms.settings.timezone))
        if facts := self._later.pop(day, None):
            self.lender.post([each | {"booked_at": date_of(day)} if "principal" in each else each for each in facts])

    def end_of(self, day: int) -> None:
        self._clock.now = moment(end_of(date_of(day), self._terms.settings.timezone) - 1)

    def trace(self) -> Trace:
        with self.lender.workspace.ledger.read() as view:
            return Trace.of(Standing.of(view).lotteries[self._terms.file.name])


def through_a_ledger(rehearsal: Rehearsal) -> Trace:
    """The same applicants and key as the rehearsal had, through `decide`, `post`, `import` and `advance`."""
    stage, world, clock = rehearsal.stage, rehearsal.world, Clock(moment(rehearsal.stage.approved_at))
    records = exports.performance(world.funding(rehearsal.won))
    with throwaway(stage.terms.settings, clock, str(world.seed)) as lender:
        driven, first = Driven(lender, clock, stage.terms, world), stage.days[0]
        for day in month_ends(first, stage.last_day):
            driven.live(range(first, day + 1))
            driven.end_of(day)
            if len(month := records[records["as_of"] == pd.Timestamp(date_of(day))]):
                lender.import_data(month)
            if stage.terms.file.kind == "expansion":
                with suppress(Conflict):
                    lender.advance(stage.terms.file.name, "the committee")
            first = day + 1
            if {"completed", "stopped"} & set(dict(driven.trace().moves)):
                break
        driven.finish()
        return driven.trace()
