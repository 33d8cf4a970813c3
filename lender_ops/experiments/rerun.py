"""Runs a plan over hidden applicants month by month, with the production draw, budget and step rules."""

import heapq
import json
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from lender_ops.book.calendar import month_of
from lender_ops.book.columns import least, only
from lender_ops.decisions import draw, moves
from lender_ops.decisions.budget import Entry
from lender_ops.decisions.lottery import Entrant
from lender_ops.decisions.plans import LendingFile, Terms
from lender_ops.decisions.settling import stop_past_a_limit
from lender_ops.experiments.expansion import Expansion
from lender_ops.experiments.hiding import Drawn, Hiding
from lender_ops.ledger import tables
from lender_ops.moments import DAY, date_of, day_of, end_of, start_of
from lender_ops.results import Unknown


def month_ends(first: int, last: int) -> list[int]:
    days = np.arange(first, last + 1)
    return [*days[:-1][np.diff(month_of(days)) > 0].tolist(), last]


class Queue:
    """The hidden applicants of the plan's dates in order, with what each did when funded."""

    def __init__(self, hiding: Hiding, terms: Terms) -> None:
        book, applications, file = hiding.real, hiding.real.applications, terms.file
        assert isinstance(file, LendingFile) and not isinstance(book.lives, Unknown)
        among = hiding.hidden & applications.between(day_of(file.starts), day_of(file.ends))
        order = np.argsort(applications.day[among], kind="stable")
        places, details = np.flatnonzero(among)[order], book.details(among, ["applicant_id"]).take(order)
        people = pc.coalesce(details["applicant_id"], applications.ids.take(places)).to_pylist()
        noon = {day: start_of(date_of(day), book.settings.timezone) + DAY // 2 for day in set(applications.day[among])}
        booked = np.minimum(np.nan_to_num(applications.booked_day - applications.day), file.offer_days - 1)
        lost_on, lost = np.full((2, len(applications)), np.nan)
        lost_on[book.loans] = least(
            book.history.loan, only(book.history.charged_off, book.history.day), len(book.start)
        )
        lost[book.loans] = np.maximum(applications.principal[book.loans] - np.nan_to_num(book.lives.received), 0)
        columns = (
            applications.day, applications.safety, applications.amount, applications.pd,
            only(applications.is_loan, np.maximum(booked, 0)), np.fmin(applications.principal, applications.amount),
            lost_on, lost,
        )  # fmt: skip
        times = [noon[day] for day in applications.day[places]]
        self.rows = list(zip(places.tolist(), people, times, *(each[places].tolist() for each in columns), strict=True))


class Rerun:
    """Whenever a step is ready at a month's end, it is taken. Nobody resumes a pause."""

    def __init__(self, hiding: Hiding, terms: Terms, queue: Queue, seed: int) -> None:
        self._hiding, self._queue, self.standing, name = hiding, queue, hiding.standing(), terms.file.name
        for event, content in (("proposed", terms.model_dump_json()), ("approved", json.dumps({"key": None}))):
            self.standing.note(
                tables.plan_events, event=event, plan=name, by="the plan", at=terms.starts_at, note=None, terms=content
            )
        self.lottery, self.drawn = self.standing.lotteries[name], Drawn(name)
        self._key, self._seen = draw.plan_key(str(seed).encode(), name), set[str]()
        self._bookings: list[tuple[int, str, int]] = []
        self._losses: list[tuple[float, str, int]] = []

    def run(self) -> "Rerun":
        file, rows, done = self.lottery.file, self._queue.rows, 0
        for day in month_ends(day_of(file.starts), min(day_of(file.ends), self._hiding.real.day)):
            while done < len(rows) and rows[done][3] <= day:
                self._apply(*rows[done])
                done += 1
            self._end_the_month(day)
            if self.lottery.plan.stopped_at or self.lottery.plan.completed_at:
                break
        self._settle(2**62)
        return self

    def _apply(
        self, place: int, person: str, now: int, day: float, safety: float, amount: float, pd: float,
        books_after: float, principal: float, lost_on: float, lost: float,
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
        if number < chance and books_after >= 0:
            heapq.heappush(self._bookings, (now + int(books_after) * DAY, str(place), int(principal)))
            if lost_on == lost_on:
                heapq.heappush(self._losses, (max(lost_on, day + books_after), str(place), int(lost)))

    def _settle(self, now: int) -> None:
        while self._bookings and self._bookings[0][0] <= now:
            at, name, principal = heapq.heappop(self._bookings)
            self.lottery.budget.enter(Entry("booked", name, principal, at))
        self.lottery.budget.expire(now)

    def _end_the_month(self, day: int) -> None:
        lottery, budget = self.lottery, self.lottery.budget
        self._settle(now := end_of(date_of(day), self.standing.settings.timezone) - 1)
        lost_before = budget.lost
        for name, lost in self._charged_off(day):
            budget.enter(Entry("lost", name, lost, now))
        stop_past_a_limit(self.standing, lottery, Counter(budget.committed_in), lost_before, now)
        if lottery.ladder and lottery.ladder.paused_from != 0:
            found = self.expansion(day).progress()
            if found.pause:
                moves.pause(self.standing, lottery, found.pause.band, found.pause.reason, now)
            elif found.ready:
                moves.advance(self.standing, lottery.plan.name, "the replay", found.grounds, found.ceiling, now)

    def _charged_off(self, day: int) -> Iterator[tuple[str, int]]:
        while self._losses and self._losses[0][0] <= day:
            yield heapq.heappop(self._losses)[1:]

    def expansion(self, day: int) -> Expansion:
        """The truth is read from the same records, so neither their gaps nor a feed's age holds a step back."""
        return Expansion(self._hiding.book(day, self.drawn, self.standing), self.lottery, (), gaps_matter=False)
