"""Vintage curves and early delinquency, always at equal loan age."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_name
from lender_ops.book.lives import Lives, lives_of
from lender_ops.book.outcomes import MOST_UNTRACKED, Outcomes, incidence, timing_is_known
from lender_ops.monitors.periods import Reference, nightly_error_rate
from lender_ops.monitors.rates import MATERIAL_EXCESS
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, Estimate, Status, Unknown, by_gravity, verdict
from lender_ops.stats import Mask
from lender_ops.stats.shares import chance_of_rise

_CURVES, _COMPARED = 8, 6
_FEWEST_LOANS, _FEWEST_EVENTS = 30, 5
_EARLY_DAYS_LATE, _EARLY_MONTHS = 30, 3
UNDATED = Unknown("too many bad loans have no date to place them by age. Import status_at or bad_at")


@dataclass(frozen=True)
class Curve:
    vintage: str
    loans: int
    bad_by_age: tuple[float, ...]
    """From age 0, as far as all the vintage's loans have come."""


@dataclass(frozen=True)
class AtEqualAge:
    vintage: str
    age: int
    loans: int
    rate: Estimate
    reference_rate: float
    status: Status
    segment: str | None
    """Where one segment holds most of the excess."""


@dataclass(frozen=True)
class Vintages:
    checks: tuple[Check, ...]
    curves: tuple[Curve, ...] = ()
    reference_curve: Curve | None = None
    bad_rates: tuple[AtEqualAge, ...] = ()
    early_delinquency: tuple[AtEqualAge, ...] = ()


def latest_vintages(lives: Lives, among: Mask, count: int, by_month: bool = False) -> dict[str, Mask]:
    """Quarters, or months where the horizon is a few months or less. Oldest first."""
    by_month |= lives.horizon.length <= {"months": 3, "days": 120}[lives.horizon.unit]
    months = 1 if by_month else 3
    period = np.floor(lives.vintage / months)
    found, sizes = np.unique(period[among & ~np.isnan(period)], return_counts=True)
    return {
        month_name(p) if by_month else f"{1970 + int(p) // 4}Q{int(p) % 4 + 1}": among & (period == p)
        for p in found[sizes >= _FEWEST_LOANS][-count:]
    }


def vintages(book: Book, reference: Reference | Unknown) -> Vintages:
    lives = book.lives
    if isinstance(lives, Unknown):
        return _not_judged(lives)
    if not (lives.age >= 1).any():
        return _not_judged(Unknown("no loan has both a start date and later performance records"))
    if not timing_is_known(lives):
        return _not_judged(UNDATED)
    followed = lives.age >= 1
    curves = tuple(_curve(lives, name, among) for name, among in latest_vintages(lives, followed, _CURVES).items())
    if isinstance(reference, Unknown):
        return Vintages(_not_judged(reference).checks, curves)
    baseline, later = (mask[book.loans] & followed for mask in (reference.holds(book), reference.precedes(book)))
    groups = latest_vintages(lives, later, _COMPARED)
    ages = {name: _common_age(lives, among) for name, among in groups.items()}
    bad_rates = _compare(book, lives, groups, ages, baseline)
    early, early_check = _early_delinquency(book, lives, baseline, later)
    return Vintages(
        (_check(lives, "vintages", bad_rates, "gone bad"), early_check),
        curves,
        _curve(lives, "Reference", baseline) if baseline.any() else None,
        bad_rates,
        early,
    )


def _common_age(lives: Lives, among: Mask) -> int:
    return int(min(lives.age[among].min(), lives.horizon.length))


def _curve(lives: Lives, name: str, among: Mask) -> Curve:
    ages = _common_age(lives, among)
    tracked = among & ~Outcomes.at(lives, ages).untracked
    curve = incidence(lives, tracked, ages) if tracked.sum() >= (1 - MOST_UNTRACKED) * among.sum() else np.zeros(1)
    return Curve(name, int(among.sum()), tuple(curve.round(6).tolist()))


def _early_delinquency(book: Book, lives: Lives, baseline: Mask, later: Mask) -> tuple[tuple[AtEqualAge, ...], Check]:
    subject, history, horizon = "early delinquency", book.history, lives.horizon
    if np.isnan(np.fmax(history.days_past_due, history.worst_days_past_due)).all():
        return (), cannot_judge("performance", subject, "the performance records have no days_past_due")
    assert book.settings.outcome
    days_late = min(_EARLY_DAYS_LATE, max(book.settings.outcome.bad_days_past_due // 2, 1))
    age = min(_EARLY_MONTHS, horizon.length) if horizon.unit == "months" else min(max(horizon.length // 2, 1), 91)
    late = lives_of(history, book.start, horizon, days_late)
    if not timing_is_known(late) or (late.watched_to[baseline | later] < age).mean() > 0.1:
        return (), cannot_judge("performance", subject, "it needs days_past_due for each loan and month")
    groups = latest_vintages(late, later & (late.age >= age), _COMPARED, by_month=True)
    if len(groups) > 1:  # a rise too small to show in any one month shows in all of them together
        groups[f"{min(groups)} to {max(groups)}"] = np.logical_or.reduce(list(groups.values()))
    rows = _compare(book, late, groups, dict.fromkeys(groups, age), baseline)
    return rows, _check(late, subject, rows, f"been {days_late} days late")


def _compare(
    book: Book, lives: Lives, groups: dict[str, Mask], ages: dict[str, int], baseline: Mask
) -> tuple[AtEqualAge, ...]:
    """No allowance is made for correlated defaults: a vintage that is worse for any reason is news."""
    rows = []
    for name, among in groups.items():
        outcomes = Outcomes.at(lives, ages[name])
        now, before = outcomes.bads(among), outcomes.bads(baseline)
        if isinstance(now, Unknown) or isinstance(before, Unknown):
            continue
        significant = chance_of_rise(now, before) < nightly_error_rate(book) / len(groups)
        status = verdict(significant, now.rate >= MATERIAL_EXCESS * before.rate)
        if not significant and before.rate * min(now.trials, before.trials) < _FEWEST_EVENTS:
            status = "insufficient"
        segment = _segment_at_fault(book, outcomes, among, before.rate) if significant else None
        rows.append(AtEqualAge(name, ages[name], round(now.trials), now.estimate(), before.rate, status, segment))
    return tuple(rows)


def _segment_at_fault(book: Book, outcomes: Outcomes, among: Mask, usual_rate: float) -> str | None:
    among = among & outcomes.matured
    segments = book.applications.segment.take(np.flatnonzero(book.loans)[among]).combine_chunks()
    encoded = segments.dictionary_encode(null_encoding="encode")
    codes = encoded.indices.to_numpy()
    excess = np.bincount(codes, weights=outcomes.bad[among] - usual_rate)
    worst = int(excess.argmax())
    stands_out = excess[worst] >= 0.75 * excess.sum() and (codes == worst).mean() <= 0.5
    return str(name) if stands_out and (name := encoded.dictionary[worst].as_py()) else None


def _check(lives: Lives, subject: str, rows: tuple[AtEqualAge, ...], state: str) -> Check:
    judged = [row for row in reversed(rows) if row.status != "insufficient"]
    if not judged:
        return cannot_judge("performance", subject, "no vintage after the reference is old and large enough yet")
    worst = min(judged, key=by_gravity)
    message = (
        f"Of the loans booked in {worst.vintage}, {percent(worst.rate.value)} had {state} by "
        f"{lives.horizon.describe(worst.age)}, against {percent(worst.reference_rate)} of the reference at that age. "
    )
    if worst.segment:
        message += f"Most of the excess is in the segment {worst.segment}. "
    advice = "Find what changed in those applicants, the policy or collections."
    message += "No vintage is worse beyond chance." if worst.status == "pass" else advice
    return Check("performance", subject, worst.status, message).showing(worst.rate)


def _not_judged(lack: Unknown) -> Vintages:
    return Vintages(tuple(cannot_judge("performance", name, lack) for name in ("vintages", "early delinquency")))
