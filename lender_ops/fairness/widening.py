"""Has a group's approval ratio fallen since the reference period? It shows a new proxy a year before outcomes can."""

import numpy as np
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.fairness import findings
from lender_ops.fairness.findings import WIDENING
from lender_ops.fairness.groups import Groups
from lender_ops.monitors.periods import Reference
from lender_ops.results import Check, Unknown, by_gravity, verdict
from lender_ops.stats import Floats, Mask

_DAYS = (28, 91, 182)


def widening(book: Book, groups: Groups, reference: Reference | Unknown, error_rate: float) -> Check | None:
    """None where the book's dates, decisions or groups do not allow it. `error_rate` is for each group."""
    if isinstance(reference, Unknown) or not book.sides[1].any():
        return None
    settings, day, decided = book.settings.fairness, book.applications.day, book.sides[0] | book.sides[1]
    before, before_variance = _log_ratios(book, groups, decided & reference.holds(book))
    checks = []
    for days in _DAYS:
        now, variance = _log_ratios(book, groups, decided & reference.precedes(book) & (day > last_day(day) - days))
        for place in np.flatnonzero(np.isfinite(now + before)).tolist():
            is_fall = special.ndtr(
                (now - before)[place] / np.sqrt((variance + before_variance)[place])
            ) < error_rate / len(_DAYS)
            was, is_now = np.exp([before[place], now[place]])
            status = verdict(bool(is_fall), min(was, 1) - is_now >= settings.material_air_drop)
            message = (
                f"The approval ratio of {groups.attribute} = {groups.labels[place]} is {is_now:.2f} over the "
                f"latest {days} "
                f"days, against {was:.2f} in the reference period."
            ) + " Find what changed in the score, the policy or the applicants." * bool(is_fall)
            checks.append((findings.check(groups.attribute, WIDENING, status, message), is_now - was))
    return min(checks, key=lambda each: (by_gravity(each[0]), each[1]))[0] if checks else None


def _log_ratios(book: Book, groups: Groups, among: Mask) -> tuple[Floats, Floats]:
    """Of the policy's own approvals, with their variances. NaN for a group that is not judged."""
    means, base = groups.main_means(book.sides[0], among), groups.base
    rate = (means.mean * means.effective + 0.5) / (means.effective + 1)
    variance, judged = (1 - rate) / (rate * (means.effective + 1)), means.effective >= book.settings.fairness.min_group
    judged &= judged[base]
    judged[[base, groups.unknown]] = False
    return np.where(judged, np.log(rate / rate[base]), np.nan), variance + variance[base]
