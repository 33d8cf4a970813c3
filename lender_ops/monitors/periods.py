"""The two periods that monitors compare: the reference, and the latest nights."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from lender_ops.book.book import Book
from lender_ops.moments import date_of, day_of
from lender_ops.results import Unknown
from lender_ops.stats import Floats, Mask

MIN_ROWS = 100
"""Fewer applications than this are too few to judge, in either period."""
NIGHTS = (1, 2, 7, 28)
_WIDER_NIGHTS = (31, 92)
_LOOK_BACK_DAYS, _REFERENCE_DAYS = 730, 182
_ENOUGH_ROWS, _PLENTY_ROWS = 2_000, 100_000


@dataclass(frozen=True)
class Reference:
    first: date
    last: date
    applications: int
    origin: Literal["settings", "frozen", "chosen", "provisional"]
    """A `chosen` period is frozen by this night. A `provisional` one serves a date before the night that froze one."""

    def holds(self, book: Book) -> Mask:
        return book.applications.between(day_of(self.first), day_of(self.last))

    def precedes(self, book: Book) -> Mask:
        return book.applications.day > day_of(self.last)


def reference_for(book: Book, frozen: tuple[int, int, int] | None) -> Reference | Unknown:
    days = np.sort(book.applications.day[~np.isnan(book.applications.day)])
    if not len(days):
        return Unknown("no application has a date")

    def period(first: float, last: float, origin: Literal["settings", "frozen", "chosen", "provisional"]) -> Reference:
        return Reference(date_of(first), date_of(last), int(((days >= first) & (days <= last)).sum()), origin)

    if given := book.settings.monitoring.reference:
        found = period(day_of(given[0]), day_of(given[1]), "settings")
        if day_of(given[1]) >= book.day:
            return Unknown(f"the reference period in the settings runs to {given[1]}, so nothing comes after it yet")
        if found.applications < MIN_ROWS:
            return Unknown(
                f"the reference period in the settings has {found.applications} applications, and {MIN_ROWS} are needed"
            )
        return found
    too_early = frozen is not None and frozen[2] > book.day
    if frozen and not too_early and (found := period(frozen[0], frozen[1], "frozen")).applications >= MIN_ROWS:
        return found
    found = period(*_choose(days), "provisional" if too_early else "chosen")
    if found.applications < MIN_ROWS:
        return Unknown(f"there is not yet a reference period with {MIN_ROWS} applications and later ones to compare")
    return found


def _choose(days: Floats) -> tuple[float, float]:
    """The oldest half-year of the last two: old enough to have outcomes, and to predate a recent problem."""
    first = days[np.searchsorted(days, days[-1] - _LOOK_BACK_DAYS + 1)]
    days = days[days >= first]
    last = first + _REFERENCE_DAYS - 1
    last = max(last, days[min(_ENOUGH_ROWS, len(days) // 2 + 1) - 1])
    if len(days) > _PLENTY_ROWS:  # whole weeks, so that every weekday counts equally
        last = min(last, first + max(np.ceil((days[_PLENTY_ROWS] - first) / 7), 4) * 7 - 1)
    latest_end = max(days[-1] - NIGHTS[-1], first + (days[-1] - first + 1) // 2 - 1)
    return first, max(min(last, latest_end), first - 1)


def windows(nights_ago: Floats) -> tuple[int, ...]:
    """The longest window widens for a book that is small, or dated by the month."""
    longest = (NIGHTS[-1], *_WIDER_NIGHTS)
    return (*NIGHTS[:-1], next((n for n in longest if (nights_ago < n).sum() >= MIN_ROWS), longest[-1]))


def latest(book: Book, after: Mask, ending: int = 0) -> tuple[Mask, tuple[int, ...]]:
    """Those of `after` in the longest window that ends this many days before the business date."""
    nights_ago = book.day - ending - book.applications.day
    after = after & (nights_ago >= 0)
    nights = windows(nights_ago[after])
    return after & (nights_ago < nights[-1]), nights


def nightly_error_rate(book: Book) -> float:
    """A check that errs this often on one night raises the allowed number of false alarms in a year."""
    return book.settings.monitoring.false_alarm_nights_per_year / 365
