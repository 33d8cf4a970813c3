"""The loans that may speak for one band of an expansion, and how much each one weighs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_of
from lender_ops.book.columns import is_one_of
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plan_files import LendingFile
from lender_ops.decisions.plans import Terms
from lender_ops.experiments.trials import LEAST_OVERLAP, hand_picking, in_the_dates_of, reached, share_spanned
from lender_ops.moments import date_at, day_of
from lender_ops.stats import Floats, Mask

_WHOLE = _PLANNED = 0.4
_FROM_THE_TOP = _ANY_RANGE = _CEILING = 0.1
"""Shares of the credit, by how a band could have been picked from loans already seen."""
_MOST_UNSIZED = 0.1
_DEEPEST_GAP, _DEEPEST_GAP_UNSEEN = 0.5, 0.15
"""How much of a band may lie below an imported test's worst score: if nobody applied there, and if we cannot tell."""


@dataclass(frozen=True)
class _Source:
    name: str
    entrants: Mask
    lottery: Lottery | None


class BandLoans:
    """Masks are of all applications. An earlier draw counts whole or not at all, so no filter can drop its bads."""

    def __init__(self, book: Book, terms: Terms, floor: float, top: float) -> None:
        applications, file = book.applications, terms.file
        assert isinstance(file, LendingFile)
        self._book, self._terms, self._file, self._floor, self._top = book, terms, file, floor, top
        self._in_band = (applications.safety >= floor) & (applications.safety < top)
        self._in_band &= applications.version_in_force in (None, terms.score_version) or terms.score_version is None
        self._largest = terms.settings.in_minor_units(file.max_amount)
        self._over = applications.amount > self._largest, applications.pd > (file.max_pd or 1)
        self._admitted = self._in_band & ~self._over[0] & ~self._over[1] & book.sides[1]
        self._bought, self._ours = applications.randomized & applications.is_loan, entrants_of(book, file.name)
        self.own, self.own_entrants = self._ours & self._bought & self._in_band, self._ours & self._in_band
        self.earlier, self.notes = np.zeros(len(applications), bool), list[str]()
        self.size = self._lent()
        """Principal, corrected for chances that differed within the band."""
        self.credit = self._credit([source for source in self._sources() if self._takes(source)])

    def _lent(self) -> Floats:
        """A tape may later show less than a budget counted, or nothing at all."""
        applications, size = self._book.applications, self._book.applications.principal.copy()
        rows = np.flatnonzero(self._bought & self._in_band)
        if self._book.standing.lotteries:
            lotteries = self._book.standing.lotteries.values()
            booked = {name: offer.booked for each in lotteries for name, offer in each.budget.offers.items()}
            size[rows] = np.fmax(size[rows], [booked.get(n) or np.nan for n in applications.ids.take(rows).to_pylist()])
        return np.where(np.isnan(size), self._largest, size)

    def _sources(self) -> Iterator[_Source]:
        book, imported = self._book, self._book.applications.in_a_draw & self._admitted
        imported[book.applications.draws.application] = False
        yield _Source("the imported test", imported, None)
        for name, lottery in book.standing.lotteries.items():
            if name != self._file.name:
                yield _Source(name, entrants_of(book, name) & self._admitted, lottery)

    def _takes(self, source: _Source) -> bool:
        applications, others = self._book.applications, self._book.regime.under_another
        rows = source.entrants & ~others["pricing"] & ~others["servicing policy"]
        if stale := int((source.entrants & ~rows & self._bought).sum()):
            self.notes.append(f"{stale:,} loans from {source.name} are stale: they had other pricing or servicing.")
        if not (loans := rows & self._bought).any():
            return False
        fault = self._fault_of_a_plan(source.lottery) if source.lottery else self._fault_of_an_import(rows, loans)
        if fault := fault or hand_picking(self._book, rows):
            self.notes.append(f"{loans.sum():,} loans from {source.name} do not count: {fault}.")
            return False
        rows &= ~np.isnan(applications.day)
        self.size[rows] *= _evened(applications.probability[rows], applications.day[rows])
        self.earlier |= loans
        return True

    def _fault_of_a_plan(self, other: Lottery) -> str | None:
        """Each band of another expansion had its own dates and cap, so one of them must hold this band."""
        edges = (other.top, *other.rates.floors) if other.ladder else (other.top, other.floor)
        holds_it = any(low <= self._floor and self._top <= high for high, low in pairwise(edges))
        if not holds_it or not other.plan.terms.score.has_the_scale_of(self._terms.score):
            return "it did not draw from all of this band"
        if other.file.max_amount < self._file.max_amount or (other.file.max_pd or 1) < (self._file.max_pd or 1):
            return "its max_amount or max_pd was lower than this plan's"
        return None

    def _fault_of_an_import(self, rows: Mask, loans: Mask) -> str | None:
        """It has no terms on record, so its rows must show that it reached the whole band."""
        book, applications = self._book, self._book.applications
        if np.isnan(applications.day[loans]).any():
            return "some have no date"
        if np.isnan(applications.principal[loans]).mean() > _MOST_UNSIZED:
            return "too many have no amount"
        rows, everyone = rows & ~np.isnan(applications.day), rows | (self._admitted & ~applications.knocked_out)
        money = np.where(np.isnan(applications.amount), np.nanmean(applications.amount[loans]), applications.amount)
        fair, then = reached(book, rows, loans), everyone & in_the_dates_of(book, rows)
        if min(fair.sum() / then.sum(), money[fair].sum() / money[then].sum()) < LEAST_OVERLAP:
            return "too many of the band's applicants, or too much of their money, had no fair chance in it"
        gap = _DEEPEST_GAP if (rows & ~applications.won).any() else _DEEPEST_GAP_UNSEEN
        is_shallow = applications.safety[rows].min() - self._floor > gap * (self._top - self._floor)
        if is_shallow or share_spanned(applications.safety, rows, everyone) < LEAST_OVERLAP:
            return "its scores do not span this band"
        if share_spanned(money, rows, everyone, money) < LEAST_OVERLAP:
            return "its amounts do not span those that this plan would lend"
        return None

    def _credit(self, counted: list[_Source]) -> float:
        applications, standing = self._book.applications, self._book.standing
        seen = self._bought & ~self._ours & self._book.sides[1] & ~np.isnan(applications.safety)
        if (plan := standing.plans.get(self._file.name)) and plan.approved_at:  # later loans elsewhere swayed no choice
            approved_on = day_of(date_at(plan.approved_at, self._terms.settings.timezone))
            seen &= self._in_band | ~(applications.day > approved_on)
        # A plan's steps were fixed before its own loans, but perhaps not before any others.
        only = counted[0].lottery if len(counted) == 1 else None
        draws = sum(bool((entrants_of(self._book, name) & seen).any()) for name in standing.lotteries)
        planned = {only.top, *only.rates.floors} if only else set()
        credit = credit_for(applications.safety[seen], self._floor, self._top, planned, draws)
        for over in self._over:
            credit *= (_CEILING / int(seen.sum()) if (over & seen & self._in_band).any() else 1) / (1 + _CEILING)
        return credit


def entrants_of(book: Book, plan: str) -> Mask:
    draws, found = book.applications.draws, np.zeros(len(book.applications), bool)
    found[draws.application[is_one_of(draws.plan, plan)]] = True
    return found & book.applications.in_a_draw


def _evened(probability: Floats, day: Floats) -> Floats:
    """Each month is made a fair sample of the band. A month with a higher chance keeps its greater weight."""
    _, month = np.unique(month_of(day), return_inverse=True)
    return np.asarray((np.bincount(month, probability) / np.bincount(month))[month] / probability)


def credit_for(seen: Floats, floor: float, top: float, planned: set[float], draws: int = 1) -> float:
    """The credits of all the bands that anyone could pick add up to at most 1, so picking one gains nothing."""
    if not len(seen):
        return 1.0
    scores = len(np.unique(seen))
    credit = _ANY_RANGE / (scores * (scores + 1) / 2)
    if top > seen.max():
        credit += _FROM_THE_TOP / scores + _WHOLE * bool(floor <= seen.min())
    if {floor, top} <= planned:
        credit += _planned_credit(len(planned) - 1) / draws
    return credit


def _planned_credit(steps: int) -> float:
    """For a run of the steps that a lottery fixed before it had any outcomes."""
    return _PLANNED / (steps * (steps + 1) / 2)


def credit_after_a_lottery(steps: int) -> float:
    """For its first step, when nothing else was bought."""
    return (_planned_credit(steps) + _WHOLE * (steps == 1)) / (1 + _CEILING) ** 2
