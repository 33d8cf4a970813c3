"""Runs a plan month by month in memory, with the production draw and budget."""

import heapq
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from lender_ops.book.calendar import month_of
from lender_ops.decisions import draw, moves
from lender_ops.decisions.budget import Entry
from lender_ops.decisions.lottery import Entrant
from lender_ops.decisions.plans import Clearance, Terms
from lender_ops.decisions.settling import stop_past_a_limit
from lender_ops.decisions.standing import Standing
from lender_ops.experiments.hiding import Drawn
from lender_ops.experiments.progress import Pause
from lender_ops.ledger import tables
from lender_ops.moments import DAY, date_at, date_of, day_of, end_of, start_of

Arrival = tuple[int, str, int, float, float, float, float, float, float, float]
"""An applicant's place, id, time, safety, amount and PD; and if funded, when and how much they book and lose."""


class Judgement(NamedTuple):
    pause: Pause | None = None
    ready: bool = False
    grounds: str = ""
    ceiling: float = 0


def month_ends(first: int, last: int) -> list[int]:
    days = np.arange(first, last + 1)
    return [*days[:-1][np.diff(month_of(days)) > 0].tolist(), last]


def noon(day: float, timezone: str) -> int:
    return start_of(date_of(day), timezone) + DAY // 2


class Programme(ABC):
    """Whenever a step is ready at a month's end, it is taken. Nobody resumes a pause."""

    def __init__(self, standing: Standing, terms: Terms, seed: int, approved_at: int) -> None:
        self.standing, name = standing, terms.file.name
        for event, content in (("proposed", terms.model_dump_json()), ("approved", json.dumps({"key": None}))):
            standing.note(
                tables.plan_events, event=event, plan=name, by="the plan", at=approved_at, note=None, terms=content
            )
        self.lottery, self.drawn = standing.lotteries[name], Drawn(name)
        self._key, self._seen = draw.plan_key(str(seed).encode(), name), set[str]()
        self._bookings: list[tuple[int, str, int]] = []
        self._losses: list[tuple[float, str, int]] = []

    @abstractmethod
    def judged(self, day: int) -> Judgement:
        """An expansion's step, on what is known at the end of this day."""

    def through(self, arrivals: Sequence[Arrival], last_day: int) -> Self:
        timezone, done = self.standing.settings.timezone, 0
        for day in month_ends(day_of(date_at(self.lottery.plan.begins_at, timezone)), last_day):
            ends_at = end_of(date_of(day), timezone)
            while done < len(arrivals) and arrivals[done][2] < ends_at:
                self._apply(*arrivals[done])
                done += 1
            self._end_the_month(day, ends_at - 1)
            if self.lottery.plan.stopped_at or self.lottery.plan.completed_at:
                break
        self._settle(2**62)
        return self

    def _apply(
        self, place: int, person: str, now: int, safety: float, amount: float, pd: float,
        books_at: float, principal: float, lost_on: float, lost: float,
    ) -> None:  # fmt: skip
        lottery, drawn = self.lottery, self.drawn
        if not lottery.draws_from(safety):
            return
        self._settle(now)
        stated = None if pd != pd else pd
        again = person in self._seen and not lottery.takes_all_at(safety)
        if again or amount != amount or lottery.over_a_ceiling(int(amount), stated) or lottery.is_paused_at(safety):
            drawn.passed_over.append(place)
            return
        if lottery.budget.has_lent_to(number := draw.draw(self._key, person)):
            drawn.passed_over.append(place)
            return
        self._seen.add(person)
        chance = lottery.enter(Entrant(str(place), safety, int(amount), stated, number), now)
        drawn.places.append(place)
        drawn.chances.append(chance)
        drawn.wins.append(number < chance)
        if number < chance and books_at == books_at:
            heapq.heappush(self._bookings, (int(books_at), str(place), int(principal)))
            if lost_on == lost_on:
                heapq.heappush(self._losses, (lost_on, str(place), int(lost)))

    def _settle(self, now: int) -> None:
        while self._bookings and self._bookings[0][0] <= now:
            at, name, principal = heapq.heappop(self._bookings)
            self.lottery.budget.enter(Entry("booked", name, principal, at))
        self.lottery.budget.expire(now)

    def _end_the_month(self, day: int, now: int) -> None:
        lottery, budget = self.lottery, self.lottery.budget
        self._settle(now)
        lost_before = budget.lost
        for name, lost in self._charged_off(day):
            budget.enter(Entry("lost", name, lost, now))
        stop_past_a_limit(self.standing, lottery, Counter(budget.committed_in), lost_before, now)
        if lottery.ladder and lottery.ladder.paused_from != 0 and lottery.plan.state(now) == "active":
            found = self.judged(day)
            if found.pause:
                moves.pause(self.standing, lottery, found.pause.band, found.pause.reason, now)
            elif found.ready:
                moves.advance(
                    self.standing,
                    lottery.plan.name,
                    "the committee",
                    found.grounds,
                    found.ceiling,
                    Clearance(status="exempt"),
                    now,
                )

    def _charged_off(self, day: int) -> Iterator[tuple[str, int]]:
        while self._losses and self._losses[0][0] <= day:
            yield heapq.heappop(self._losses)[1:]
