"""The loans that may speak for one band of an expansion, and how much each one weighs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_of
from lender_ops.book.columns import is_one_of
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plans import LendingFile, Terms
from lender_ops.experiments.trials import LEAST_OVERLAP, in_the_dates_of, reached
from lender_ops.moments import date_at, day_of
from lender_ops.stats import Floats, Mask

_WHOLE = _PLANNED = 0.4
_FROM_THE_TOP = _ANY_RANGE = _CEILING = 0.1
"""Shares of the credit, by how a band could have been picked from loans already seen."""


@dataclass(frozen=True)
class BandLoans:
    """Masks are of all applications."""

    own: Mask
    earlier: Mask
    """Bought by another draw that reached the whole band, on terms at least as wide."""
    left_out: int
    size: Floats
    """Principal, corrected for chances that differed within the band."""
    credit: float

    @classmethod
    def of(cls, book: Book, terms: Terms, floor: float, top: float) -> "BandLoans":
        applications, file, others = book.applications, terms.file, book.regime.under_another
        assert isinstance(file, LendingFile)
        in_band = (applications.safety >= floor) & (applications.safety < top)
        in_band &= applications.version_in_force in (None, terms.score_version) or terms.score_version is None
        too_large = applications.amount > terms.settings.in_minor_units(file.max_amount)
        too_risky = applications.pd > (file.max_pd or 1)
        admitted = in_band & ~too_large & ~too_risky & ~applications.knocked_out
        bought = applications.randomized & applications.is_loan
        own, imported = entrants_of(book, file.name), applications.in_a_draw & book.sides[1]
        imported[applications.draws.application] = False
        imported &= admitted & ~np.isnan(applications.day)
        sources = [each for each in book.standing.lotteries.values() if _spans(each, terms, floor, top)]
        entrants = [entrants_of(book, each.plan.name) & admitted for each in sources]
        entrants += [imported] * _reaches_all(book, imported, admitted)
        size, earlier = applications.principal.copy(), np.zeros(len(applications), bool)
        for rows in entrants:
            rows = rows & ~others["pricing"] & ~others["servicing policy"]
            if (rows & bought).any() and reached(book, rows, rows & bought).sum() >= LEAST_OVERLAP * rows.sum():
                size[rows] *= _evened(applications.probability[rows], applications.day[rows])
                earlier |= rows & bought & ~np.isnan(size)
        seen = bought & ~own & book.sides[1] & ~np.isnan(applications.safety)
        if (plan := book.standing.plans.get(file.name)) and plan.approved_at:  # later loans elsewhere swayed no choice
            seen &= in_band | ~(applications.day > day_of(date_at(plan.approved_at, terms.settings.timezone)))
        planned = {sources[0].top, *sources[0].rates.floors} if sources else set()
        credit = credit_for(applications.safety[seen], floor, top, planned)
        for over in (too_large, too_risky):
            credit *= (_CEILING / int(seen.sum()) if (over & seen & in_band).any() else 1) / (1 + _CEILING)
        return cls(own & bought & in_band, earlier, int((seen & admitted & ~earlier).sum()), size, credit)


def entrants_of(book: Book, plan: str) -> Mask:
    draws, found = book.applications.draws, np.zeros(len(book.applications), bool)
    found[draws.application[is_one_of(draws.plan, plan)]] = True
    return found & book.applications.in_a_draw


def _spans(other: Lottery, terms: Terms, floor: float, top: float) -> bool:
    """Each band of another expansion had its own dates and cap, so one of them must hold this band."""
    file = terms.file
    assert isinstance(file, LendingFile)
    edges = (other.top, *other.rates.floors) if other.ladder else (other.top, other.floor)
    return (
        other.plan.name != file.name
        and other.plan.terms.score.has_the_scale_of(terms.score)
        and any(low <= floor and top <= high for high, low in pairwise(edges))
        and other.file.max_amount >= file.max_amount
        and (other.file.max_pd or 1) >= (file.max_pd or 1)
    )


def _reaches_all(book: Book, entered: Mask, admitted: Mask) -> bool:
    """An imported test has no terms on record, so it must show that nearly everyone in the band had a chance."""
    if not entered.any():
        return False
    return bool(entered.sum() >= LEAST_OVERLAP * (admitted & book.sides[1] & in_the_dates_of(book, entered)).sum())


def _evened(probability: Floats, day: Floats) -> Floats:
    """Each month is made a fair sample of the band. A month with a higher chance keeps its greater weight."""
    _, month = np.unique(month_of(day), return_inverse=True)
    return np.asarray((np.bincount(month, probability) / np.bincount(month))[month] / probability)


def credit_for(seen: Floats, floor: float, top: float, planned: set[float]) -> float:
    """The credits of all the bands that anyone could pick add up to at most 1, so picking one gains nothing."""
    if not len(seen):
        return 1.0
    scores = len(np.unique(seen))
    credit = _ANY_RANGE / (scores * (scores + 1) / 2)
    if top > seen.max():
        credit += _FROM_THE_TOP / scores + _WHOLE * bool(floor <= seen.min())
    if {floor, top} <= planned:
        credit += _planned_credit(len(planned) - 1)
    return credit


def _planned_credit(steps: int) -> float:
    """For a run of the steps that a lottery fixed before it had any outcomes."""
    return _PLANNED / (steps * (steps + 1) / 2)


def credit_after_a_lottery(steps: int) -> float:
    """For its first step, when nothing else was bought."""
    return (_planned_credit(steps) + _WHOLE * (steps == 1)) / (1 + _CEILING) ** 2
