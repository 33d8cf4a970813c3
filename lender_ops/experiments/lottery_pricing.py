"""A lottery's steps, frozen rates and forecast, from the demand that it can expect."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.scale import Bands
from lender_ops.decisions import approvals, pacing
from lender_ops.decisions.plans import LotteryFile, Rates, Terms, band_of
from lender_ops.errors import Refused
from lender_ops.experiments import forecast
from lender_ops.experiments.brief import Brief, Cost, Forecast, Step
from lender_ops.experiments.demand import Demand, demand_for
from lender_ops.experiments.economics import economics_at
from lender_ops.moments import DAY, date_at
from lender_ops.results import Unknown
from lender_ops.stats import Floats

_FEWEST_LOANS = 30


class LotteryPricing:
    def __init__(self, file: LotteryFile, book: Book, terms: Terms, now: int) -> None:
        self.file, self.book, self.terms, self.now = file, book, terms, now
        self.minor = book.settings.in_minor_units
        floor, self.top = band_of(file, terms.score)
        edges = book.bands.floors if file.steps is None else [terms.score.safety(step) for step in file.steps]
        self.floors = np.unique([floor, *(edge for edge in edges if floor < edge < self.top)])[::-1]
        comparable = book.applications.version_in_force in (None, terms.score_version)
        self.demand = demand_for(book, file, self.floors, self.top, comparable)
        self.economics = economics_at(book, terms.score, self.floors)
        self.begins_at = max(now, terms.starts_at)
        days, held_days = (terms.ends_at - self.begins_at) / DAY, file.offer_days + file.booking_report_days
        self.schedule = pacing.Schedule(days, held_days, self.minor(file.max_amount), 0, 1)

    def result(self, brief: Brief) -> tuple[Terms, Brief]:
        file, demand, economics = self.file, self.demand, self.economics
        if file.max_expected_loss and isinstance(economics, Unknown):
            raise Refused(f"max_expected_loss cannot be applied: {economics.reason}.")
        if file.probability is None and isinstance(demand, Unknown):
            raise Refused(f"The plan has no probability, and rates cannot be planned: {demand.reason}.")
        known = None if isinstance(economics, Unknown) else economics
        rates = Rates(
            floors=tuple(self.floors.tolist()),
            rates=tuple(self.rates.tolist()),
            flow=0 if isinstance(demand, Unknown) else float(self.rates @ (demand.a_day * demand.amount)),
            take_up=1 if isinstance(demand, Unknown) else demand.take_up,
            loss_per_pd=float((known.loss_given_default / known.share_of_bads_by_horizon).max()) if known else None,
            loss_given_default=float(known.loss_given_default.max()) if known else None,
            loss_rate=None if self.loss_rate is None else float(self.loss_rate.mean()),
        )
        terms = self.terms.model_copy(update={"rates": rates})
        if file.max_expected_loss and self.schedule.largest * rates.loss_at(file.max_pd) > self.minor(
            file.max_expected_loss
        ):
            raise Refused(
                "max_expected_loss is less than one loan of max_amount at max_pd, so the draw would never open."
            )
        found = demand if isinstance(demand, Unknown) else self._forecast(demand)
        assumptions = () if isinstance(demand, Unknown) else demand.assumptions
        if known:
            share, source = (
                known.share_of_bads_by_horizon.mean(),
                "your seasoned loans" if known.share_was_measured else "the settings",
            )
            assumptions += (f"By {source}, {share:.0%} of a loan's lifetime risk falls within the horizon.",)
        return terms, replace(
            brief,
            band=Bands.label(terms.score, self.floors[-1], self.top),
            score_version=terms.score_version,
            forecast=found,
            assumptions=assumptions,
            warnings=tuple(self._warnings(terms, found)),
        )

    @cached_property
    def loss_rate(self) -> Floats | None:
        if isinstance(self.demand, Unknown) or self.demand.bad_rate is None or isinstance(self.economics, Unknown):
            return None
        return self.economics.bad_over_life(self.demand.bad_rate) * self.economics.loss_given_default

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

    def _warnings(self, terms: Terms, found: Forecast | Unknown) -> Iterator[str]:
        for other in approvals.overlapping(self.book.standing, terms, self.now):
            yield f"{other} draws from some of the same scores and dates, so this cannot be approved until it stops."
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
