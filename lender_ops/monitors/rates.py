"""Approval, override and take-up rates, and how overrides turn out."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_name, month_of
from lender_ops.monitors import periods
from lender_ops.monitors.periods import MIN_ROWS, Reference
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, Unknown, by_gravity, verdict
from lender_ops.stats import Mask
from lender_ops.stats.calibration import binomial_p
from lender_ops.stats.ranking import MIN_OF_EACH
from lender_ops.stats.shares import Share, chance_of_change, chance_of_rise
from lender_ops.stats.surrogate import logistic_trend

_TREND_MONTHS = 36
_FEWEST_OVERRIDES = 30
MATERIAL_EXCESS = 1.25
"""A bad rate matters when it is this many times what it should be."""


@dataclass(frozen=True)
class Month:
    month: str
    applications: int
    rates: dict[str, float]


@dataclass(frozen=True)
class Rates:
    checks: tuple[Check, ...]
    override_outcomes: Check
    months: tuple[Month, ...]


@dataclass(frozen=True)
class _Rate:
    name: str
    events: Mask
    among: Mask
    material: float
    advice: str
    lag_days: int = 0


def decision_rates(book: Book, reference: Reference | Unknown) -> Rates:
    rates = _rates(book)
    checks = [
        cannot_judge("rates", name, rate) if isinstance(rate, Unknown) else _check(book, rate, reference)
        for name, rate in rates.items()
    ]
    known = [rate for rate in rates.values() if not isinstance(rate, Unknown)]
    return Rates(tuple(checks), _override_outcomes(book), _months(book, known))


def _rates(book: Book) -> dict[str, _Rate | Unknown]:
    applications, days = book.applications, book.settings.monitoring.take_up_days
    decided = applications.approved | applications.declined
    rates: dict[str, _Rate | Unknown] = {
        "approval": Unknown("the book has no declined applications"),
        "override": Unknown("there is no override column, and no cutoff in the settings to compare decisions with"),
        "take-up": Unknown("it needs application dates, decisions and booking dates, also for offers not taken up"),
    }
    if applications.declined.any():
        advice = "Confirm that a change of policy or of applicants explains it."
        bought = applications.won & applications.below_cutoff  # a draw is meant to move this, and has its own checks
        rates["approval"] = _Rate("approval", applications.approved & ~bought, decided, 0.05, advice)
    if applications.override_stated.any() or applications.below_cutoff.any():
        overridden = applications.override | applications.hand_picked
        rates["override"] = _Rate("override", overridden, decided, 0.02, "Review who is overriding, and why.")
    if (applications.approved & ~book.loans).any() and not np.isnan(applications.booked_day).all():
        offers = applications.approved & (applications.day <= book.day - days)
        offers &= ~(book.loans & np.isnan(applications.booked_day))
        taken = applications.booked_day - applications.day <= days
        rates["take-up"] = _Rate("take-up", taken, offers, 0.05, "Check pricing, and the bookings feed.", days)
    return rates


def _check(book: Book, rate: _Rate, reference: Reference | Unknown) -> Check:
    """The last week and the longest window are each tested, so a sudden change shows before it fills a month."""
    if isinstance(reference, Unknown):
        whole = Share.of(rate.events, rate.among)
        if not whole.trials:
            return cannot_judge("rates", rate.name, reference)
        reason = f"{reference.reason}. Over the whole book the {rate.name} rate is {percent(whole.rate)}"
        return cannot_judge("rates", rate.name, reason).showing(whole.estimate())
    before = Share.of(rate.events, rate.among & reference.holds(book))
    recent, nights = periods.latest(book, rate.among & reference.precedes(book), rate.lag_days)
    week = recent & (book.applications.day > book.day - rate.lag_days - nights[-2])
    checks = []
    for among, length in ((recent, nights[-1]), (week, nights[-2])):
        now = Share.of(rate.events, among)
        if min(now.trials, before.trials) < MIN_ROWS:
            continue
        significant = chance_of_change(now, before) < periods.nightly_error_rate(book) / 2
        status = verdict(significant, abs(now.rate - before.rate) >= rate.material)
        when = f"the {length} nights to {rate.lag_days} days ago" if rate.lag_days else f"the last {length} nights"
        message = (
            f"The {rate.name} rate is {percent(now.rate)} over {when}, against {percent(before.rate)} in the reference."
        )
        message += f" {rate.advice}" * significant
        checks.append(Check("rates", rate.name, status, message).showing(now.estimate()))
    if not checks:
        return cannot_judge("rates", rate.name, f"the reference and the latest nights each need {MIN_ROWS} cases")
    return min(checks, key=by_gravity)


def _override_outcomes(book: Book) -> Check:
    monitor, subject = "rates", "override outcomes"
    outcomes = book.outcomes()
    if isinstance(outcomes, Unknown):
        return cannot_judge(monitor, subject, outcomes)
    applications = book.applications
    picked = applications.hand_picked[book.loans]
    pd, safety = applications.pd[book.loans], applications.safety[book.loans]
    by_pd = (picked & outcomes.matured & ~np.isnan(pd)).sum() >= _FEWEST_OVERRIDES
    scored = ~np.isnan(pd if by_pd else safety)
    judged, others = picked & scored & outcomes.matured, ~picked & scored & outcomes.matured
    if judged.sum() < _FEWEST_OVERRIDES:
        lack = f"{judged.sum()} scored overrides have matured, and {_FEWEST_OVERRIDES} are needed"
        return cannot_judge(monitor, subject, lack)
    found = outcomes.bads(picked & scored)
    if isinstance(found, Unknown):
        return cannot_judge(monitor, subject, found)
    if by_pd:
        expected, yardstick = float(pd[judged].mean()), "their PDs"
        chance = binomial_p(found, expected, book.settings.monitoring.default_correlation)
    elif min(outcomes.bad[others].sum(), (~outcomes.bad[others]).sum()) < MIN_OF_EACH:
        return cannot_judge(monitor, subject, "too few other loans have matured to show what a score implies")
    else:
        expected, variance = logistic_trend(safety[others], outcomes.bad[others], safety[judged])
        trials = min(expected * (1 - expected) / max(variance, 1e-12), 1e8)
        chance = chance_of_rise(found, Share(expected * trials, trials))
        yardstick = "the other loans' trend, extended to their scores,"
    status = verdict(chance < periods.nightly_error_rate(book), found.rate >= MATERIAL_EXCESS * expected)
    message = (
        f"{found.trials:,.0f} matured overrides are {percent(found.rate)} bad, where {yardstick} would give "
        f"{percent(expected)}. "
    )
    message += (
        "They were hand-picked, so they say nothing of other declines."
        if status == "pass"
        else "Tighten the override rules."
    )
    return Check(monitor, subject, status, message).showing(found.estimate())


def _months(book: Book, rates: list[_Rate]) -> tuple[Month, ...]:
    month = month_of(book.applications.day)
    last = np.fmax.reduce(month, initial=np.nan)
    shown = last - month < _TREND_MONTHS
    if not shown.any():
        return ()
    first = month[shown].min()

    def by_month(among: Mask) -> list[int]:
        places = (month[among & shown] - first).astype(int)
        return [int(count) for count in np.bincount(places, minlength=int(last - first) + 1)]

    counts = {rate.name: (by_month(rate.events & rate.among), by_month(rate.among)) for rate in rates}
    return tuple(
        Month(
            month_name(first + i),
            applications,
            {name: events[i] / cases[i] for name, (events, cases) in counts.items() if cases[i] >= MIN_ROWS},
        )
        for i, applications in enumerate(by_month(shown))
    )
