"""Each loan's history reduced to the ages at which things happened to it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lender_ops.book.calendar import Horizon, month_of
from lender_ops.book.columns import any_in, greatest, least, only
from lender_ops.book.history import LONGEST_REPORTING_GAP, History
from lender_ops.stats import Floats, Ints, Mask

_CLOSED_SHARE = 0.95


@dataclass(frozen=True)
class Lives:
    """Ages are in the horizon's unit, and NaN where the thing did not happen."""

    horizon: Horizon
    vintage: Floats
    """The month in which the loan started."""
    age: Floats
    """How old the loan is, or would be, at the end of the servicer's records."""
    bad_from: Floats
    bad_by: Floats
    """The earliest and latest age at which it can have gone bad. They differ for a bad with no date."""
    paid_at: Floats
    seen_to: Floats
    """The age that it is known to have reached."""
    watched_to: Floats
    """The age up to which no cured delinquency can be hiding in a gap."""
    sold: Mask
    censored: Mask
    """Sold while up to date, or reported on recently: it leaves our sight for reasons that are not its own."""
    labelled: Mask
    finished: Mask
    """Paid off or charged off."""
    received: Floats
    """All the cash from a finished loan, in minor units."""
    outcomes_by_age: dict[int, Any] = field(default_factory=dict, repr=False)
    """Kept by `Outcomes.at`, since most monitors ask for the same few ages."""


def lives_of(history: History, start: Floats, horizon: Horizon, bad_days_past_due: int) -> Lives:
    loans, loan = len(start), history.loan
    long_gap = ~(history.day - history.previous_day <= LONGEST_REPORTING_GAP)
    vague_closing = ~history.closing_is_dated & long_gap
    bad_from, bad_by = _bad_ages(history, start, horizon, bad_days_past_due, long_gap)

    # A payoff or sale that a later row reverses did not close the loan.
    stands = ~(history.as_of < greatest(loan, only(history.is_open, history.as_of), loans)[loan])
    paid, sold = history.paid_off & stands, history.sold & stands
    paid_day = least(loan, only(paid, history.day), loans)
    paid_at = np.where(any_in(loan, paid, loans), np.fmax(horizon.during(start, paid_day), 1), np.nan)

    alive = ~history.closed | (sold & ~vague_closing)
    seen_day = np.where(history.open_at_reach, history.reach, greatest(loan, only(alive, history.day), loans))
    labelled = any_in(loan, ~np.isnan(history.label), loans)
    seen_to = np.fmax(horizon.completed(start, seen_day), np.where(labelled, horizon.length, 0))

    unwatched = long_gap | (np.isnan(history.days_past_due) & ~history.closed)
    after_closing = history.closed & np.roll(history.closed, 1) & (history.previous_day > start[loan])
    gap_day = least(loan, only(unwatched & ~after_closing, history.previous_day), loans)
    worst_day = greatest(loan, only(~np.isnan(history.worst_days_past_due), history.day), loans)
    watched_to = np.nan_to_num(horizon.completed(start, np.fmax(gap_day, worst_day)))
    has_gap = any_in(loan, unwatched & ~after_closing, loans) & ~(worst_day >= greatest(loan, history.day, loans))
    was_sold = any_in(loan, sold, loans)
    last_days = history.day >= seen_day[loan] - LONGEST_REPORTING_GAP
    left_late = any_in(loan, last_days & (history.days_past_due >= bad_days_past_due / 4), loans)
    return Lives(
        horizon=horizon,
        vintage=month_of(start),
        age=horizon.completed(start, history.reach),
        bad_from=bad_from,
        bad_by=bad_by,
        paid_at=paid_at,
        seen_to=seen_to,
        watched_to=np.where((has_gap | history.open_at_reach) & ~labelled, watched_to, np.inf),
        sold=was_sold,
        censored=np.where(was_sold, ~left_late, history.reach - seen_day <= 31) & ~np.isnan(start),
        labelled=labelled,
        finished=any_in(loan, paid | history.charged_off, loans),
        received=_latest(loan, only(paid | history.charged_off, history.received), loans),
    )


def _latest(loan: Ints, values: Floats, loans: int) -> Floats:
    found, stated = np.full(loans, np.nan), ~np.isnan(values)
    found[loan[stated]] = values[stated]  # rows are in date order, so the last one stays
    return found


def in_finished_vintages(lives: Lives) -> Mask:
    """Loans of the months that have all but closed. A younger month has not had its late defaults."""
    dated = ~np.isnan(lives.vintage) & ~lives.labelled
    _, vintage = np.unique(lives.vintage[dated], return_inverse=True)
    settled = (~np.isnan(lives.bad_from) | ~np.isnan(lives.paid_at))[dated]
    dated[dated] = (np.bincount(vintage, weights=settled) / np.bincount(vintage) >= _CLOSED_SHARE)[vintage]
    return dated


def _bad_ages(
    history: History, start: Floats, horizon: Horizon, threshold: int, long_gap: Mask
) -> tuple[Floats, Floats]:
    """A loan that is 75 days late became 60 days late 15 days ago, so a late row dates its own bad."""
    lateness = np.fmax(history.days_past_due, history.worst_days_past_due)
    late = lateness >= threshold
    rows = np.flatnonzero(late | history.charged_off | (history.label == 1))
    loan, late, by_label = history.loan[rows], late[rows], history.label[rows] == 1
    begun = start[loan]
    day = history.day[rows] - np.where(late, lateness[rows] - threshold, 0)
    still_that_late = late & (history.days_past_due[rows] == lateness[rows]) & ~history.closed[rows]
    dated = still_that_late | ~long_gap[rows] | (history.charged_off & history.closing_is_dated)[rows]
    latest = horizon.during(begun, day)
    earliest = np.where(dated, latest, np.fmin(horizon.completed(begun, history.previous_day[rows]) + 1, latest))
    labelled_age = horizon.during(begun, history.label_day[rows])
    earliest = np.where(by_label, labelled_age, earliest)
    latest = np.where(by_label, np.nan_to_num(labelled_age, nan=horizon.length), latest)
    never = 1e9  # a bad with no date at all is still a bad, at any age
    return (
        least(loan, np.nan_to_num(earliest, nan=1), len(start)),
        least(loan, np.nan_to_num(latest, nan=never), len(start)),
    )
