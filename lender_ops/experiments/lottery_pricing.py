"""A lottery's steps, frozen rates and forecast, from the demand that it can expect."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.scale import Bands
from lender_ops.decisions import pacing
from lender_ops.decisions.plan_files import ERROR_RATE, MIN_VINTAGES, LotteryFile, band_of
from lender_ops.decisions.plans import Terms
from lender_ops.errors import Refused
from lender_ops.experiments import forecast
from lender_ops.experiments.band_loans import credit_after_a_lottery
from lender_ops.experiments.brief import Brief, Cost, Forecast, Prospect, Step
from lender_ops.experiments.demand import Demand, demand_for
from lender_ops.experiments.drafting import assumed, loss_rates, overlaps, with_rates
from lender_ops.experiments.economics import economics_at
from lender_ops.experiments.hurdles import hurdle_for, with_demand
from lender_ops.experiments.prospects import Buying, Prospects, warnings_about
from lender_ops.experiments.step_rule import Rule
from lender_ops.moments import DAY, date_at, day_of
from lender_ops.results import Unknown
from lender_ops.stats import Floats
from lender_ops.stats.betting import ON_EARLIER

_FEWEST_LOANS = 30


class LotteryPricing:
    def __init__(self, file: LotteryFile, book: Book, terms: Terms, now: int, chance: float) -> None:
        self.file, self.book, self.terms, self.now, self.chance = file, book, terms, now, chance
        self.minor = book.settings.in_minor_units
        floor, self.top = band_of(file, terms.score)
        edges = book.bands.floors if file.steps is None else [terms.score.safety(step) for step in file.steps]
        self.floors = np.unique([floor, *(edge for edge in edges if floor < edge < self.top)])[::-1]
        comparable = book.applications.version_in_force in (None, terms.score_version)
        self.demand = demand_for(book, file, self.floors, self.top, comparable)
        self.economics = economics_at(book, terms.score, self.floors)
        self.loss_rate = loss_rates(self.demand, self.economics)
        self.begins_at = max(now, terms.starts_at)
        days, held_days = (terms.ends_at - self.begins_at) / DAY, file.offer_days + file.booking_report_days
        self.schedule = pacing.Schedule(days, held_days, self.minor(file.max_amount), 0, 1)

    def result(self, brief: Brief) -> tuple[Terms, Brief]:
        file, demand, economics = self.file, self.demand, self.economics
        if file.probability is None and isinstance(demand, Unknown):
            raise Refused(f"The plan has no probability, and rates cannot be planned: {demand.reason}.")
        terms = with_rates(self.terms, self.floors, self.rates, demand, economics)
        found = demand if isinstance(demand, Unknown) else self._forecast(demand)
        verdict = found if isinstance(found, Unknown) else self._prospect(found)
        return terms, replace(
            brief,
            band=Bands.label(terms.score, self.floors[-1], self.top),
            score_version=terms.score_version,
            forecast=found,
            assumptions=assumed(demand, economics),
            verdict=verdict,
            warnings=(*overlaps(self.book, terms, self.now), *self._warnings(found), *warnings_about(verdict)),
        )

    @cached_property
    def bad_rate(self) -> Floats:
        guess = None if isinstance(self.demand, Unknown) else self.demand.bad_rate
        return np.full(len(self.floors), 0.5) if guess is None else guess

    def _spendable(self, demand: Demand) -> tuple[float, Floats]:
        """The principal that the tighter cap allows, and what a loan in each step takes out of that cap."""
        cap = self.minor(self.file.max_principal)
        if self.file.max_expected_loss and self.loss_rate is not None and self.loss_rate.all():
            mean = np.average(self.loss_rate, weights=demand.a_day * demand.amount)
            if (allowed := self.minor(self.file.max_expected_loss) / mean) < cap:
                return float(allowed), demand.amount * self.loss_rate
        return cap, demand.amount

    @cached_property
    def rates(self) -> Floats:
        if self.file.probability is not None or isinstance(demand := self.demand, Unknown):
            return np.full(len(self.floors), self.file.probability)
        cap, cost = self._spendable(demand)
        a_day = cap / self.schedule.days_of_offers(self.schedule.days, demand.take_up)
        return forecast.best_rates(a_day, demand.a_day * demand.amount, self.bad_rate, cost)

    def _forecast(self, demand: Demand) -> Forecast:
        schedule, units, take_up = self.schedule, self.book.settings.minor_units, demand.take_up
        cap, offers_a_day = self._spendable(demand)[0], self.rates * demand.a_day
        flow = float(offers_a_day @ demand.amount)
        fillable = cap - (schedule.largest - flow / offers_a_day.sum()) / 2  # the draw closes short of the cap
        until_full = schedule.days_until(fillable / flow, take_up)
        closes_early = self.file.probability is not None and until_full < schedule.days - 1
        # Once it is full, each further round of offers fills what the last round left.
        left = (1 - take_up) ** (1 + max(schedule.days - until_full, 0) // schedule.held_days)
        open_days = min(schedule.days, (fillable / flow - left * min(until_full, schedule.held_days)) / take_up)
        loans = offers_a_day * open_days * take_up
        principal = loans * demand.amount / units
        effective = loans / (1 if self.file.probability else forecast.swing(cap / schedule.largest))
        tops = (self.top, *self.floors[:-1])
        steps = (
            Step(
                band=Bands.label(self.terms.score, self.floors[i], tops[i]),
                applicants=float(demand.a_day[i] * open_days),
                mean_amount=float(demand.amount[i] / units),
                assumed_bad_rate=None if demand.bad_rate is None else float(demand.bad_rate[i]),
                probability=float(self.rates[i]),
                loans=float(loans[i]),
                principal=float(principal[i]),
                interval=forecast.expected_interval(
                    demand.a_day * (np.arange(len(tops)) == i), self.bad_rate, effective
                ),
            )
            for i in map(int, np.flatnonzero(demand.a_day))
        )
        interval = forecast.expected_interval(demand.a_day, self.bad_rate, effective)
        costs = self._costs(demand, loans, principal)
        return Forecast(
            steps=tuple(steps),
            applicants=float(demand.a_day.sum() * open_days),
            offers=float(loans.sum() / take_up),
            loans=float(loans.sum()),
            principal=float(principal.sum()),
            take_up=take_up,
            closes_on=date_at(self.begins_at + int(until_full * DAY), self.book.settings.timezone)
            if closes_early
            else None,
            interval=interval,
            assumed_bad_rate=None if demand.bad_rate is None else interval.value,
            expected_cost=costs if isinstance(costs, Unknown) else costs[0],
            stressed_cost=costs if isinstance(costs, Unknown) else costs[1],
        )

    def _costs(self, demand: Demand, loans: Floats, principal: Floats) -> tuple[Cost, Cost] | Unknown:
        if isinstance(self.economics, Unknown):
            return self.economics
        if demand.bad_rate is None:
            return Unknown("nothing suggests a bad rate. Give bad_rate under [assume] in the plan")
        equal_loans = float((loans @ demand.amount) ** 2 / (loans @ demand.amount_squared))
        purchase = forecast.Purchase(principal, demand.bad_rate, equal_loans)
        return purchase.costs(self.economics, self.book.settings.monitoring.default_correlation)

    @cached_property
    def rule(self) -> Rule | Unknown:
        """As a later expansion into the first step, with the default error rate, would judge these loans."""
        hurdle = hurdle_for(self.book, self.terms.score, (float(self.floors[0]), self.top), ERROR_RATE)
        if isinstance(hurdle, Unknown):
            return hurdle
        if isinstance(self.demand, Unknown):
            return self.demand
        hurdle = with_demand(self.book, hurdle, ERROR_RATE, self.demand, 0)
        return Rule(hurdle, ERROR_RATE * ON_EARLIER * credit_after_a_lottery(len(self.floors)))

    def _prospect(self, found: Forecast) -> Prospect | Unknown:
        demand, edges = self.demand, (float(self.floors[0]), self.top)
        assert not isinstance(demand, Unknown)
        if isinstance(rule := self.rule, Unknown):
            return rule
        a_day = float(self.rates[0] * demand.a_day[0] * demand.take_up)
        first_day = day_of(date_at(self.begins_at, self.book.settings.timezone))
        buying = Buying(first_day, found.steps[0].loans, a_day, vintages=MIN_VINTAGES)
        if found.closes_on and demand.take_up < 1:
            lapsing = min(a_day * self.schedule.held_days, buying.loans)
            rounds = max(np.log(max(lapsing, 1)) / -np.log1p(-demand.take_up) - 1, 0)
            left = max(self.schedule.days - buying.loans / a_day, 0)
            buying = replace(buying, refill_days=min(rounds * self.schedule.held_days, left))
        if self.file.probability is None:
            buying = replace(buying, swing=forecast.swing(self._spendable(demand)[0] / self.schedule.largest))
        return Prospects(self.book, rule, demand, 0).of(Bands.label(self.terms.score, *edges), buying, self.chance)

    def _warnings(self, found: Forecast | Unknown) -> Iterator[str]:
        if self.file.probability == 1:
            yield "A probability of 1 approves everyone who is eligible, until the cap is full."
        if isinstance(found, Unknown) or isinstance(self.demand, Unknown):
            return
        if found.closes_on:
            yield f"At this rate the cap is full by about {found.closes_on}. Leave out probability to pace it."
        elif found.principal * self.book.settings.minor_units < 0.75 * self._spendable(self.demand)[0]:
            yield f"This is expected to lend only {found.principal / self.file.max_principal:.0%} of the cap."
        if found.loans < _FEWEST_LOANS:
            yield f"Fewer than {_FEWEST_LOANS} loans will say little about the band."
