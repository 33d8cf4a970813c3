"""Is the data arriving, in the usual amounts, for every loan?"""

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_name, month_of
from lender_ops.book.columns import any_in, greatest
from lender_ops.book.history import LONGEST_REPORTING_GAP, History
from lender_ops.moments import date_of
from lender_ops.monitors.periods import nightly_error_rate
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, Status, verdict
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.counts import chance_of_count, expected_count

_CADENCE_DATES = 60
_FEWEST_PERIODS, _MOST_PERIODS = 6, 26
_MATERIAL_VOLUME_RATIO = 2
_MATERIAL_UNTRACKED = 0.05


def applications_freshness(book: Book) -> Check:
    days = _distinct(book.applications.day)
    if not len(days):
        lack = "no application has a date" if len(book.applications) else "there are no applications by this date"
        return cannot_judge("freshness", "applications", lack)
    allowed = book.settings.monitoring.applications_stale_after_days or _longest_usual_gap(days)
    return _freshness("applications", book.day, days[-1], allowed)


def performance_freshness(book: Book) -> Check:
    history = book.history
    days = _distinct(history.as_of)
    finished = np.unique(history.loan[history.closed])
    if len(book.start) and len(finished) == len(book.start):
        return Check("freshness", "performance", "pass", "Every loan has closed, so no more records are due.")
    if not len(days):
        lack = "no performance record has an as_of on or before this date"
        if history.open_at_reach.any():
            lack += ", so outcomes are rebuilt from the closing dates in a later snapshot"
        return cannot_judge("freshness", "performance", lack)
    return _freshness("performance", book.day, days[-1], _performance_allowance(book))


def _freshness(feed: str, day: int, latest: float, allowed: int) -> Check:
    age = int(day - latest)
    if age <= allowed:
        return Check("freshness", feed, "pass", f"The {feed} feed runs to {date_of(latest)}.", age)
    message = (
        f"The {feed} feed has stopped: its last record is of {date_of(latest)}, {age:,} days before this date, and "
        f"gaps of up to {allowed} days are usual. Import the missing export."
    )
    return Check("freshness", feed, "fail", message, age)


def volume(book: Book) -> Check:
    days = book.applications.day[~np.isnan(book.applications.day)]
    distinct = np.unique(days)
    if len(distinct) < 2:
        return cannot_judge("volume", "applications", "applications on several dates are needed")
    if np.median(np.diff(distinct[-_CADENCE_DATES:])) >= 28:
        month = month_of(distinct[-1])
        counts = np.bincount((month - month_of(days)).astype(int))
        return _volume(book, counts, f"in {month_name(float(month))}", "fail")
    nightly = np.bincount((book.day - days).astype(int))
    weekly = _volume(book, nightly[: len(nightly) // 7 * 7].reshape(-1, 7).sum(1), "in the last 7 nights", "fail")
    # One quiet night may be a holiday, so it is never more than a `watch`.
    night = _volume(book, nightly[::7], "on this date", "watch")
    return night if (weekly.status, night.status) == ("pass", "watch") else weekly


def _volume(book: Book, newest_first: Ints, when: str, at_worst: Status) -> Check:
    earlier = newest_first[1 : _MOST_PERIODS + 1][::-1].astype(float)
    if len(earlier) < _FEWEST_PERIODS:
        return cannot_judge("volume", "applications", f"{_FEWEST_PERIODS} earlier weeks or months are needed")
    count, usual = int(newest_first[0]), expected_count(earlier)
    if not count and not usual:
        return cannot_judge("volume", "applications", "there are no recent applications")
    large = max(count, usual) >= _MATERIAL_VOLUME_RATIO * min(count, usual)
    status = verdict(chance_of_count(count, earlier) < nightly_error_rate(book) / 2, large and at_worst == "fail")
    message = f"{count:,} applications came {when}, against a usual {usual:,.0f}."
    if status == "pass" and large and at_worst == "fail":
        return Check("volume", "applications", "insufficient", f"{message} Volume varies too much to judge.", count)
    if status != "pass":
        message += f" Check for {'a partial export' if count < usual else 'a file imported under new ids'}."
    return Check("volume", "applications", status, message, count)


def coverage(book: Book) -> Check:
    """Loans that should have a current performance record and do not."""
    history, subject = book.history, "loans with no performance record"
    loans, allowed = len(book.start), max(_performance_allowance(book), LONGEST_REPORTING_GAP)
    recorded = (np.bincount(history.loan, minlength=loans) > 0) | history.open_at_reach | history.label_pending
    due = recorded | ~(book.day - book.start <= allowed)
    if not due.any():
        return cannot_judge("coverage", subject, "no loan is old enough to be due one")
    finished = any_in(history.loan, history.closed | ~np.isnan(history.label), loans)
    never = int((due & ~recorded).sum())
    dropped = int((~finished & _missed_a_report(history, loans)).sum())
    share = (never + dropped) / due.sum()
    share_of_open = dropped / ((due & ~finished).sum() or 1)
    if not share:
        return Check("coverage", subject, "pass", f"All {due.sum():,} loans that are due a record have one.", 0.0)
    findings = [f"{never:,} have no performance record by this date"] * bool(never)
    findings += [f"{dropped:,} left the servicer's file while still open"] * bool(dropped)
    message = (
        f"Of {due.sum():,} loans, {' and '.join(findings)} ({percent(share)}). They count as neither good nor bad, "
        "so ask the servicer for them."
    )
    return Check(
        "coverage", subject, verdict(True, max(share, share_of_open) >= _MATERIAL_UNTRACKED), message, float(share)
    )


def _missed_a_report(history: History, loans: int) -> Mask:
    """Loans that are absent from the latest file or, where each reports on its own day, a week overdue."""
    steps = np.diff(history.as_of)[np.diff(history.loan) == 0]
    steps = steps[steps > 0]
    reporting = _distinct(history.as_of[~history.closed])
    if not len(reporting):
        return np.zeros(loans, bool)
    step = float(np.median(steps)) if len(steps) else LONGEST_REPORTING_GAP
    all_at_once = len(reporting) > 1 and np.median(np.diff(reporting[-_CADENCE_DATES:])) >= 0.8 * step
    silent_days: Floats = reporting[-1] - greatest(history.loan, history.as_of, loans)
    return silent_days >= (0.8 * step if all_at_once else step + 7)


def unmatched(book: Book) -> list[Check]:
    if not book.unmatched_ids:
        return []
    message = (
        f"{book.unmatched_ids:,} ids have performance records but no application or booking, so no figure uses them. "
        "Import their applications, or check that both files write ids in the same way."
    )
    material = book.unmatched_ids >= _MATERIAL_UNTRACKED * len(book.start)
    return [Check("coverage", "records with no application", verdict(True, material), message, book.unmatched_ids)]


def _performance_allowance(book: Book) -> int:
    return book.settings.monitoring.performance_stale_after_days or _longest_usual_gap(_distinct(book.history.as_of))


def _longest_usual_gap(days: Floats) -> int:
    """Learned from the feed's own rhythm. Gaps far beyond the rest were outages, and must not excuse the next."""
    gaps = np.diff(days[-_CADENCE_DATES:])
    if len(gaps) < 2:
        return LONGEST_REPORTING_GAP
    gaps = np.sort(gaps[gaps <= 1.9 * np.quantile(gaps, 0.9, method="lower") + 1])
    return int(np.ceil(max(1.5 * gaps[-1], gaps.mean() + 5 * gaps.std())))


def _distinct(days: Floats) -> Floats:
    return np.unique(days[~np.isnan(days)])
