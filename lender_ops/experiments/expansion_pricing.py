"""An expansion's hurdles, which a proposal freezes, and when each band may reach a verdict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.scale import Bands
from lender_ops.decisions.plan_files import ExpansionFile, band_of, safeties
from lender_ops.decisions.plans import Hurdle, Judging, Terms
from lender_ops.errors import Refused
from lender_ops.experiments.band_verdict import BandJudge
from lender_ops.experiments.brief import Brief, Prospect, Rung
from lender_ops.experiments.demand import demand_for
from lender_ops.experiments.drafting import assumed, overlaps, with_rates
from lender_ops.experiments.economics import economics_at
from lender_ops.experiments.hurdles import default_timing, hurdle_for, with_demand
from lender_ops.experiments.progress import Band
from lender_ops.experiments.prospects import Buying, Prospects, warnings_about
from lender_ops.experiments.step_rule import Rule, stress_margin
from lender_ops.moments import date_at, date_of, day_of
from lender_ops.results import Unknown
from lender_ops.stats.betting import ON_EARLIER

_NOT_REACHED = Unknown("the band before it is not expected to be shown to pay before the plan ends")


class ExpansionPricing:
    def __init__(self, file: ExpansionFile, book: Book, terms: Terms, now: int, chance: float) -> None:
        self.file, self.book, self.now, self.chance = file, book, now, chance
        self.top, floors = band_of(file, terms.score)[1], np.array(safeties(terms.score, *file.cutoffs))
        self.edges = list(zip(floors.tolist(), (self.top, *floors.tolist()), strict=False))
        policy = book.standing.policy(max(now, terms.starts_at))
        for ceiling in policy.ceilings if policy else ():
            if file.max_amount > ceiling.max_amount:
                raise Refused(
                    f"max_amount is over {ceiling.max_amount:,.12g}, which is all that better scores may borrow."
                )
        comparable = book.applications.version_in_force in (None, terms.score_version)
        self.demand = demand_for(book, file, floors, self.top, comparable)
        self.economics = economics_at(book, terms.score, floors)
        self.terms = with_rates(terms, floors, np.full(len(floors), file.shares[0]), self.demand, self.economics)
        self.judging = self._judging()
        self.terms = self.terms.model_copy(update={"judging": self.judging})

    def result(self, brief: Brief) -> tuple[Terms, Brief]:
        rungs = tuple(self._rungs())
        judging = self.judging.model_copy(update={"first_verdict_on": rungs[0].verdict_on})
        return self.terms.model_copy(update={"judging": judging}), replace(
            brief,
            band=Bands.label(self.terms.score, self.edges[-1][0], self.top),
            score_version=self.terms.score_version,
            forecast=rungs,
            verdict=rungs[0].prospect,
            assumptions=assumed(self.demand, self.economics),
            warnings=(*overlaps(self.book, self.terms, self.now), *self._warnings(rungs[0])),
        )

    def _judging(self) -> Judging:
        """Without the share of bads by the horizon, the break-even is at its highest, and serves only to pause."""
        strict, lenient = (
            [hurdle_for(self.book, self.terms.score, edges, self.file.error_rate, share) for edges in self.edges]
            for share in (None, 1.0)
        )
        hurdles = [self._as_filed(each, place) for place, each in enumerate(lenient) if isinstance(each, Hurdle)]
        return Judging(
            hurdles=tuple(hurdles) if len(hurdles) == len(self.edges) else None,
            lack=next((each.reason for each in strict if isinstance(each, Unknown)), None),
            timing=default_timing(self.book),
            pricing_version=self.book.regime.pricing_version,
            servicing_policy=self.book.regime.servicing_policy,
        )

    def _as_filed(self, hurdle: Hurdle, place: int) -> Hurdle:
        file, settings = self.file, self.book.settings
        if (file.break_even or 0) > hurdle.break_even + 1e-4:
            raise Refused(
                f"break_even is over the {hurdle.break_even:.4f} that [economics] gives for {self._label(place)}. "
                "It is the share of principal that may go bad within the horizon, and a plan can only lower it."
            )
        rate = min(file.break_even or 1, hurdle.break_even)
        if (file.stress_margin or 0) >= rate:
            raise Refused(f"stress_margin must be under the break-even, {rate:.4f}. Two points are written 0.02.")
        filed = {
            "break_even": rate,
            "stress_margin": stress_margin(rate, settings.monitoring.default_correlation, file.error_rate),
            "loan_size": float(settings.in_minor_units(file.assume.amount or file.max_amount / 2)),
            "assumed_bad_rate": file.assume.bad_rate,
        }
        hurdle = hurdle.model_copy(update=filed)
        if not isinstance(self.demand, Unknown):
            hurdle = with_demand(self.book, hurdle, file.error_rate, self.demand, place)
        return hurdle if file.stress_margin is None else hurdle.model_copy(update={"stress_margin": file.stress_margin})

    def _label(self, place: int) -> str:
        return Bands.label(self.terms.score, *self.edges[place])

    def _rungs(self) -> Iterator[Rung]:
        """Each band opens when the one before it has its verdict."""
        opens: int | None = day_of(date_at(max(self.now, self.terms.starts_at), self.book.settings.timezone))
        for place, cap in enumerate(self.file.band_caps):
            rung = self._rung(place, Band(self._label(place), cap=cap), opens)
            found = rung.prospect
            pays = rung.so_far.verdict == "pays" or (
                rung.so_far.verdict == "undecided"
                and isinstance(found, Prospect)
                and found.assumed_bad_rate < found.break_even
            )
            opens = day_of(rung.verdict_on) if pays and rung.verdict_on and rung.verdict_on < self.file.ends else None
            yield rung

    def _rung(self, place: int, band: Band, opens: int | None) -> Rung:
        book, demand, file, outcomes = self.book, self.demand, self.file, self.book.outcomes()
        a_day = None if isinstance(demand, Unknown) else float(demand.a_day[place] * demand.take_up * file.shares[0])
        a_month = None if a_day is None else a_day * 365.25 / 12
        if self.judging.lack or not self.judging.hurdles or isinstance(outcomes, Unknown):
            return Rung(band, a_month, Unknown(self.judging.lack or ""), None)
        judge = BandJudge(book, outcomes, self.terms, place)
        band = judge.judged(band)
        if opens is None:
            return Rung(band, a_month, _NOT_REACHED, None)
        when = judge.expected(band, opens, opens) if band.verdict == "undecided" else date_of(opens)
        by_earlier_loans = None if isinstance(when, Unknown) else max(when, date_of(opens))
        if isinstance(demand, Unknown):
            return Rung(band, a_month, demand, by_earlier_loans)
        hurdle, held, a_day = self.judging.hurdles[place], band.earlier_loans, a_day or 0
        in_time = max(day_of(file.ends) + 1 - outcomes.lives.horizon.days - opens, 0)  # later loans advance nothing
        loans = float(min(a_day * in_time, book.settings.in_minor_units(band.cap) / demand.amount[place]))
        rule = Rule(hurdle, file.error_rate * (ON_EARLIER * judge.found.credit if held else 1))
        buying = Buying(opens, loans, a_day, held=held, vintages=1 if held else file.min_vintages)
        if band.bad_rate:
            buying = replace(buying, matured=band.matured, seen=band.bad_rate.value)
        found = Prospects(book, rule, demand, place).of(band.band, buying, self.chance)
        if isinstance(found, Unknown):
            return Rung(band, a_month, found, by_earlier_loans)
        found = replace(found, verdict_on=by_earlier_loans or found.verdict_on)
        return Rung(band, a_month, found, found.verdict_on)

    def _warnings(self, first: Rung) -> Iterator[str]:
        if self.judging.lack:
            unwatched = ", and early delinquency cannot pause one" * (self.judging.hurdles is None)
            yield f"No step can ever advance{unwatched}: {self.judging.lack}."
        if first.so_far.verdict == "loses":
            yield f"The loans already bought in {first.so_far.band} lose money, so the first night will pause this."
        elif first.so_far.verdict == "undecided":
            yield from warnings_about(first.prospect)
        if day_of(self.file.ends) - day_of(self.file.starts) < (self.book.horizon.days if self.book.horizon else 0):
            yield "The plan ends before any of its own loans can mature, and no step advances after that."
        elif first.verdict_on and first.verdict_on > self.file.ends:
            yield f"The first verdict is expected on {first.verdict_on}, after the plan ends, when no step can advance."
