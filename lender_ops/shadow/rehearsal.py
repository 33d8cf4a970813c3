"""One simulated run of a plan, with its steps judged on arrays by the night's own rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

import numpy as np

from lender_ops.book.calendar import Horizon, month_of
from lender_ops.book.columns import only
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plan_files import MIN_VINTAGES, LendingFile, LotteryFile
from lender_ops.decisions.plans import Terms
from lender_ops.decisions.standing import Standing
from lender_ops.experiments import step_rule
from lender_ops.experiments.programme import Judgement, Programme, month_ends, noon
from lender_ops.experiments.progress import Pause
from lender_ops.moments import date_at, date_of, day_of
from lender_ops.shadow import exports
from lender_ops.shadow.futures import Pool, Weather
from lender_ops.shadow.world import World
from lender_ops.stats import Floats, Mask

Verdict = Literal["pays", "loses", "none"]


@dataclass(frozen=True)
class Trace:
    """What a plan did, as its own records show it. Money is in minor units."""

    offers: int
    loans: int
    booked: int
    charged_off: int
    moves: tuple[tuple[str, date], ...]

    @classmethod
    def of(cls, lottery: Lottery) -> Trace:
        plan, budget = lottery.plan, lottery.budget
        moves: list[tuple[str, int]] = (
            [(each.move, each.at) for each in lottery.ladder.events] if lottery.ladder else []
        )
        moves += [("stopped", plan.stopped_at)] if plan.stopped_at else []
        dated = tuple((move, date_at(at, plan.terms.settings.timezone)) for move, at in moves)
        loans = sum(offer.state == "booked" for offer in budget.offers.values())
        return cls(len(budget.offers), loans, budget.booked, budget.lost, dated)


@dataclass(frozen=True)
class Run:
    trace: Trace
    losses: float
    margin: float
    """Over the loans' whole life, in currency units."""
    verdict: Verdict
    """On the next band. An expansion's is its first move, and a pause counts as `loses`."""
    verdict_on: date | None


@dataclass(frozen=True)
class Stage:
    """All that runs of one plan share."""

    terms: Terms
    approved_at: int
    pool: Pool
    rule: step_rule.Rule
    """For the next band."""
    margin: tuple[float, ...]
    loss_given_default: tuple[float, ...]
    """For each of the plan's steps or bands."""

    @property
    def days(self) -> range:
        assert isinstance(self.terms.file, LendingFile)
        return range(day_of(date_at(self.approved_at, self.terms.settings.timezone)), day_of(self.terms.file.ends) + 1)

    @property
    def last_day(self) -> int:
        """The first month's end that is not before the plan's."""
        return month_ends(self.days[-1], self.days[-1] + 31)[0]

    def future(self, weather: Weather, seed: int) -> World:
        return self.pool.at(weather.bad_rate).future(self.terms, self.days, self.last_day, weather.has_downturn, seed)

    def rehearsed(self, weather: Weather, seed: int) -> Rehearsal:
        return Rehearsal(self, self.future(weather, seed))

    def runs(self, weathers: Sequence[Weather], seed: int) -> list[Run]:
        """A seed's applicants are the same in every world. So is the draw, unless outcomes can steer it."""
        if isinstance(self.terms.file, LotteryFile) and self.terms.file.stop_loss is None:
            once = self.rehearsed(weathers[0], seed)
            return [once.meeting(self.future(each, seed)).result() for each in weathers]
        return [self.rehearsed(each, seed).result() for each in weathers]


class Rehearsal(Programme):
    def __init__(self, stage: Stage, world: World) -> None:
        terms, standing = stage.terms, Standing()
        standing.settings, outcome, key = terms.settings, terms.settings.outcome, world.key
        super().__init__(standing, terms, world.seed, stage.approved_at)
        assert outcome and terms.rates
        self.stage, self.world, self._horizon = stage, world, Horizon.of(outcome)
        self._start = only(np.isfinite(key.books_after_days), world.day + key.books_after_days)
        self.meeting(world)
        self._band = np.searchsorted(-np.array(terms.rates.floors), -world.score)
        self._size = world.recorded["amount"].to_numpy() * terms.settings.minor_units
        noons = np.array([noon(day, terms.settings.timezone) for day in range(stage.days[0], stage.days[-1] + 367)])
        books_at = only(self._start > 0, noons[np.nan_to_num(self._start - stage.days[0]).astype(int)] + 0.0)
        lost_on, owed = exports.charge_offs(world)
        columns = (
            noons[world.day - stage.days[0]], world.score, self._size, world.pd, books_at, self._size,
            self._start + lost_on, (owed * terms.settings.minor_units).round(),
        )  # fmt: skip
        people = exports.ids(np.arange(len(world.day)), "P").tolist()
        self.through(
            list(zip(range(len(people)), people, *(each.tolist() for each in columns), strict=True)), stage.last_day
        )

    def meeting(self, world: World) -> Self:
        """Gives the loans this world's fates."""
        self._bad_on = only(np.isfinite(world.key.bad_after_days), self._start + world.key.bad_after_days)
        self._bad = self._horizon.during(self._start, self._bad_on) <= self._horizon.length
        return self

    @property
    def won(self) -> Mask:
        found = np.zeros(len(self._start), bool)
        found[[int(place) for place in self.lottery.budget.offers]] = True
        return found

    def judged(self, day: int) -> Judgement:
        ladder, judging, booked = self.lottery.ladder, self.stage.terms.judging, self.won & (self._start <= day)
        assert ladder and judging and judging.hurdles
        for place in range(ladder.band + 1 if ladder.paused_from is None else ladder.paused_from):
            rule, loans = step_rule.Rule(judging.hurdles[place], ladder.file.error_rate), booked & (self._band == place)
            verdict = self._verdicts(rule, loans, day, ladder.file.min_vintages)[-1:]
            ages = (day - self._start[loans]) / self._horizon.days
            allowed = step_rule.allowed_by(ages, rule.hurdle.break_even, judging.timing).sum()
            bads = np.array(float((loans & self._bad & (self._bad_on <= day)).sum()))
            if verdict == ["loses"] or step_rule.is_alarming(bads, allowed):
                return Judgement(Pause(place, "Its loans are going bad."))
        return Judgement(ready=ladder.paused_from is None and verdict == ["pays"], ceiling=ladder.file.max_amount)

    def _verdicts(self, rule: step_rule.Rule, loans: Mask, day: float, min_vintages: int) -> list[Verdict]:
        """One for each vintage that has matured by this day."""
        rows = loans & (self._horizon.completed(self._start, day) >= self._horizon.length)
        if not rows.any():
            return []
        look, nobody = np.unique(month_of(self._start[rows]), return_inverse=True)[1], np.zeros(rows.sum(), bool)
        matured = step_rule.Matured(self._size[rows], self._bad[rows], nobody, look, nobody)
        low, high, break_even = rule.low(matured), rule.high(matured), rule.hurdle.break_even
        pays = (high < break_even) & (np.arange(len(high)) + 1 >= min_vintages)
        return [
            "pays" if good else "loses" if bad else "none" for good, bad in zip(pays, low > break_even, strict=True)
        ]

    def result(self) -> Run:
        stage, trace, loans = self.stage, Trace.of(self.lottery), self.won & (self._start > 0)
        lent: Floats = self.world.recorded["amount"].to_numpy() * loans
        defaults = ~np.isnan(self._bad_on)
        losses = float(lent @ (defaults * np.array(stage.loss_given_default)[self._band]))
        margin = float(lent @ (~defaults * np.array(stage.margin)[self._band]))
        if self.lottery.ladder:
            move, on = next(iter(trace.moves), (None, None))
            return Run(trace, losses, margin, "none" if not move else "loses" if move == "paused" else "pays", on)
        loans &= self._band == 0
        vintages = np.unique(month_of(self._start[loans]))
        for vintage, verdict in zip(vintages, self._verdicts(stage.rule, loans, 80_000, MIN_VINTAGES), strict=True):
            if verdict != "none":
                last = self._start[loans & (month_of(self._start) == vintage)].max()
                return Run(trace, losses, margin, verdict, date_of(last + self._horizon.days))
        return Run(trace, losses, margin, "none", None)
