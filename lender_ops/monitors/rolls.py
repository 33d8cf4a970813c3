"""How loans move between stages of delinquency from one month to the next."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_name, month_of
from lender_ops.book.history import History
from lender_ops.monitors.periods import MIN_ROWS, nightly_error_rate
from lender_ops.monitors.rates import MATERIAL_EXCESS
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, verdict
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.shares import Share, chance_of_rise, standardized

STAGES = ("Under 30 days", "30–59", "60–89", "90 or more", "Charged off", "Paid off")
_CHARGED_OFF, _PAID_OFF = 4, 5
_RECENT_MONTHS, _EARLIER_MONTHS = 3, 12
_SUBJECTS = ("roll into delinquency", "roll to a later stage")
_ADVICE = ("Find which vintages and segments are falling behind.", "Review collections.")


@dataclass(frozen=True)
class Rolls:
    checks: tuple[Check, ...]
    period: str = ""
    counts: tuple[tuple[int, ...], ...] = ()
    """Loan-months from each open stage (rows) to each stage (columns)."""


def roll_rates(book: Book) -> Rolls:
    history = book.history
    start, end, month, loan = _moves(history)
    latest_rows = ~history.closed & (month_of(history.as_of) == month_of(history.reach))
    if not len(start) or np.isnan(history.days_past_due[latest_rows]).sum() > 0.2 * latest_rows.sum():
        lack = "it needs days_past_due in each of the latest months"
        return Rolls(tuple(cannot_judge("performance", subject, lack) for subject in _SUBJECTS))
    months_ago = month.max() - month
    recent = months_ago < _RECENT_MONTHS
    earlier = ~recent & (months_ago < _RECENT_MONTHS + _EARLIER_MONTHS)
    age = np.nan_to_num(month - month_of(book.start.astype(np.float32))[loan]).clip(0, 120).astype(np.int16)
    worse = (end > start) & (end != _PAID_OFF)
    period = f"{month_name(month[recent].min())} to {month_name(month.max())}"
    # Young loans roll less than old ones, so the earlier months are reweighted to today's ages and stages.
    groups: tuple[tuple[Mask, Ints], ...] = (
        (start == 0, age),
        ((start > 0) & (start < _CHARGED_OFF - 1), age // 3 * 4 + start),
    )
    checks = tuple(
        _check(book, subject, advice, period, worse, stratum, among & recent, among & earlier)
        for subject, advice, (among, stratum) in zip(_SUBJECTS, _ADVICE, groups, strict=True)
    )
    counts = np.bincount((start * len(STAGES) + end)[recent], minlength=_CHARGED_OFF * len(STAGES))
    return Rolls(checks, period, tuple(map(tuple, counts.reshape(_CHARGED_OFF, -1).tolist())))


def _moves(history: History) -> tuple[Ints, Ints, Floats, Ints]:
    """From one month's end to the next, in the months that are compared: both stages, the month and the loan."""
    stage = np.minimum(history.days_past_due // 30, _CHARGED_OFF - 1)
    for rows, closed_as in ((history.sold, np.nan), (history.paid_off, _PAID_OFF), (history.charged_off, _CHARGED_OFF)):
        stage[rows] = closed_as
    dated = ~np.isnan(stage + history.as_of)
    loan, month, stages = history.loan[dated], month_of(history.as_of[dated]), stage[dated].astype(np.int16)
    ends_month = np.append((loan[1:] != loan[:-1]) | (month[1:] != month[:-1]), True)[: len(loan)]
    loan, month, stages = loan[ends_month], month[ends_month], stages[ends_month]
    moves = (loan[1:] == loan[:-1]) & (np.diff(month) == 1) & (stages[:-1] < _CHARGED_OFF)
    moves &= month[1:] > month[1:][moves].max(initial=-np.inf) - _RECENT_MONTHS - _EARLIER_MONTHS
    return stages[:-1][moves], stages[1:][moves], month[1:][moves], loan[1:][moves]


def _check(
    book: Book, subject: str, advice: str, period: str, worse: Mask, stratum: Ints, recent: Mask, earlier: Mask
) -> Check:
    strata = int(stratum.max()) + 1
    trials, events, mix = (
        np.bincount(stratum[among], minlength=strata).astype(float) for among in (earlier, earlier & worse, recent)
    )
    shared = (trials >= 10) & (mix > 0)
    now = Share.of(worse, recent & shared[stratum])
    if min(now.trials, trials[shared].sum()) < MIN_ROWS:
        return cannot_judge("performance", subject, f"it needs {MIN_ROWS} loan-months of equal age, now and earlier")
    before = standardized(events[shared], trials[shared], mix[shared])
    status = verdict(chance_of_rise(now, before) < nightly_error_rate(book), now.rate >= MATERIAL_EXCESS * before.rate)
    message = (
        f"The monthly {subject} was {percent(now.rate)} in {period}, against {percent(before.rate)} at the same "
        f"loan ages in the year before.{f' {advice}' * (status != 'pass')}"
    )
    return Check("performance", subject, status, message).showing(now.estimate())
