"""Judges one band of an expansion: its matured loans against break-even, and its young ones against the clock."""

from dataclasses import replace
from datetime import date

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_of
from lender_ops.book.columns import greatest, last_day
from lender_ops.book.outcomes import Outcomes
from lender_ops.decisions.plan_files import ExpansionFile, band_of
from lender_ops.decisions.plans import Terms
from lender_ops.experiments import step_rule
from lender_ops.experiments.band_loans import BandLoans
from lender_ops.experiments.demand import spread_of
from lender_ops.experiments.hurdles import hurdle_for, tightened
from lender_ops.experiments.progress import Band, Look, Verdict
from lender_ops.moments import date_of
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats, Mask
from lender_ops.stats.betting import ON_EARLIER

_PACE_DAYS, _FEWEST_FOR_PACE = 90, 5
_GUESS_LOANS = 100


class BandJudge:
    def __init__(self, book: Book, outcomes: Outcomes, terms: Terms, place: int) -> None:
        assert isinstance(terms.file, ExpansionFile) and terms.judging and terms.judging.hurdles and terms.rates
        self._book, self._outcomes, self._file, self._timing = book, outcomes, terms.file, terms.judging.timing
        edges = terms.rates.floors[place], (band_of(terms.file, terms.score)[1], *terms.rates.floors)[place]
        self.found = found = BandLoans(book, terms, *edges)
        self._loans, self._size = (found.own | found.earlier)[book.loans], found.size[book.loans]
        self._counted, self._horizon_days = self._due(), outcomes.lives.horizon.days
        self._rule = step_rule.Rule(hurdle := terms.judging.hurdles[place], terms.file.error_rate)
        self._lack, self._planned = terms.judging.lack, None if place else terms.judging.first_verdict_on
        today = Unknown(self._lack) if self._lack else hurdle_for(book, terms.score, edges, terms.file.error_rate)
        self._break_even, self._cause = tightened(book, hurdle, today, book.spread(self._counted))

    def _due(self) -> Mask:
        """An unbroken run from the first loan, since among later ones the bads are known first."""
        book, outcomes, lives = self._book, self._outcomes, self._outcomes.lives
        labelled_early = lives.labelled & ~(lives.horizon.completed(book.start, book.day) >= outcomes.age)
        due = (outcomes.matured | outcomes.untracked | (outcomes.censored & lives.sold)) & ~labelled_early
        return np.asarray(self._loans & (book.start < book.start[self._loans & ~due].min(initial=np.inf)))

    def judged(self, band: Band) -> Band:
        hurdle, rows, outcomes = self._rule.hurdle, self._counted, self._outcomes
        unknown = ~outcomes.matured[rows]
        notes = [f"The break-even is lowered from {hurdle.break_even:.1%}: {self._cause}."] * bool(
            self._cause and not self._lack
        )
        notes += [f"{unknown.sum():,} loans were sold or lost from sight, and count as bad in the upper bound."] * bool(
            unknown.any()
        )
        notes += self.found.notes
        band = replace(
            band,
            loans=int(self._loans.sum()),
            earlier_loans=int(self.found.earlier.sum()),
            matured=int(rows.sum()),
            bads=int(outcomes.bad[rows].sum()),
            break_even=None if self._lack else self._break_even,
            stress_margin=None if self._lack else hurdle.stress_margin,
            largest_loan=self.largest_loan,
            notes=tuple(notes),
        )
        if unknown.all():
            return band
        looks = self._looks(unknown)
        rate = Estimate(looks[-1].bad_rate, looks[-1].low, looks[-1].high)
        verdict: Verdict = "loses" if rate.low > self._break_even else "undecided"
        if self._lack:  # the break-even is only an upper limit, so a band under it may still lose
            return replace(band, vintages=len(looks), bad_rate=rate, verdict=verdict, looks=looks)
        if rate.high < self._break_even and len(looks) >= self._file.min_vintages:
            verdict = "pays"
        profit = self._tightened_rule.profit(np.array([rate.value, rate.high, rate.low])).tolist()
        return replace(band, vintages=len(looks), bad_rate=rate, profit=Estimate(*profit), verdict=verdict, looks=looks)

    @property
    def _tightened_rule(self) -> step_rule.Rule:
        return replace(self._rule, hurdle=self._rule.hurdle.model_copy(update={"break_even": self._break_even}))

    def _looks(self, unknown: Mask) -> tuple[Look, ...]:
        book, rows = self._book, self._counted
        _, look = np.unique(month_of(book.start[rows]), return_inverse=True)
        earlier = self.found.earlier[book.loans][rows]
        loans = step_rule.Matured(self._size[rows], self._outcomes.bad[rows], unknown, look, earlier, self.found.credit)
        days = np.minimum(greatest(look, book.start[rows], int(look.max()) + 1) + self._horizon_days, float(book.day))
        rates = (
            step_rule.running_rate(loans.size * ~unknown, loans.bad, look),
            self._rule.low(loans),
            self._rule.high(loans),
        )
        columns = map(date_of, days), np.bincount(look).cumsum().tolist(), *(each.tolist() for each in rates)
        return tuple(Look(*each) for each in zip(*columns, strict=True))

    def early(self, since_day: float) -> tuple[int, float]:
        """The plan's own loans that were booked after this day: their bads, and a break-even band's by now."""
        book, lives = self._book, self._outcomes.lives
        rows = self.found.own[book.loans] & (book.start > since_day)
        in_sight = (lives.censored & ~lives.sold) | ~np.isnan(lives.bad_from) | ~np.isnan(lives.paid_at)
        by_the_clock = (book.reach - book.start) / self._horizon_days
        age = np.nan_to_num(np.where(in_sight, by_the_clock, lives.seen_to / lives.horizon.length))
        allowed = step_rule.allowed_by(age[rows], self._rule.hurdle.break_even, self._timing).sum()
        return int(self._outcomes.bad[rows].sum()), float(allowed)

    def loses_since(self, since_day: float) -> bool:
        rows = self._counted & self.found.own[self._book.loans] & (self._book.start > since_day)
        nobody, bad = np.zeros(rows.sum(), bool), self._outcomes.bad[rows]
        loans = step_rule.Matured(self._size[rows], bad, nobody, nobody.astype(np.int64), nobody)
        return bool(rows.any() and self._rule.low(loans)[0] > self._break_even)

    @property
    def largest_loan(self) -> float | None:
        principal = float(
            np.fmax.reduce(self._book.applications.principal[self._book.loans][self._counted], initial=np.nan)
        )
        return None if np.isnan(principal) else principal / self._book.settings.minor_units

    def expected(self, band: Band, opened: float, lends_until: float) -> date | Unknown:
        """At the rate so far, drawn towards the planner's guess while loans are few, and at the recent pace."""
        book, starts, rate = self._book, np.sort(self._book.start[self._loans]), self._rule.hurdle.assumed_bad_rate
        if (rows := self._counted).any():
            so_far = float(np.average((self._outcomes.bad | ~self._outcomes.matured)[rows], weights=self._size[rows]))
            trust = band.matured / (band.matured + _GUESS_LOANS * (rate is not None))
            rate = trust * so_far + (1 - trust) * (rate or 0)
        if self._planned and not rows.any() and book.day - opened < _PACE_DAYS / 3:
            return self._planned
        if rate is None or len(starts) < _FEWEST_FOR_PACE:
            return Unknown("there are too few loans to say" if rate else "nothing yet suggests its bad rate")
        sizes = spread_of(self._size[self._loans])
        needed = max(self._loans_needed(sizes, rate), band.matured + 1)
        if np.isinf(needed):
            return Unknown(f"the best guess so far, {rate:.1%}, is too near break-even to settle, though it may move")
        day = starts[min(int(needed), len(starts)) - 1]
        if (more := needed - len(starts)) > 0:
            span = min(_PACE_DAYS, max(book.day - opened, 1))
            pace = (self.found.own[book.loans] & (book.start > book.day - span)).sum() / span
            room = (band.cap - band.committed) * book.settings.minor_units / sizes.mean()
            if more > min(room, pace * (lends_until - book.day)):
                limit = "its cap has no room for" if more > room else "at its recent pace will not come before it ends"
                return Unknown(f"at a bad rate of {rate:.1%} it needs about {more:,.0f} more loans, which {limit}")
            day = book.day + more / pace
        day = max(day, starts[0] + 30 * (self._file.min_vintages - 1))
        return date_of(max(day + self._horizon_days, book.day + 1))

    def _loans_needed(self, sizes: Floats, rate: float) -> float:
        """The quicker of two ways: with the earlier loans at their credit, and on the plan's own alone."""
        rule, ways = self._tightened_rule, [(0.0, 1.0)]
        if earlier := float(self.found.earlier.sum()):
            ways = [(0.0, ON_EARLIER * self.found.credit), (earlier, 1 - ON_EARLIER)]
        rules = ((skipped, replace(rule, error_rate=rule.error_rate * share)) for skipped, share in ways)
        return min(skipped + float(each.loans_for_a_verdict(sizes, np.array([rate]))[0]) for skipped, each in rules)

    @property
    def newest_matured_day(self) -> float:
        return last_day(self._book.start[self._counted]) + self._horizon_days

    @property
    def has_gaps(self) -> bool:
        return self._outcomes.is_lower_bound(self._counted)
