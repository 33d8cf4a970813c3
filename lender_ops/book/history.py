"""Performance rows, and the one place that decides which of them had taken effect by a date."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.calendar import Horizon
from lender_ops.book.columns import last_day, least, only
from lender_ops.book.performance import CHARGED_OFF, OPEN, PAID_OFF, SOLD, Performance, picked
from lender_ops.stats import Floats, Ints, Mask

MOST_UNDATED = 0.1
"""The share of bads that may lack a date before nothing is said about ages short of the horizon."""
LONGEST_REPORTING_GAP = 45
"""Days. Rows further apart than this are snapshots, not a monthly history."""


@dataclass(frozen=True)
class History:
    """The rows in effect, by loan and then by date."""

    loan: Ints
    as_of: Floats
    """NaN where the row has no date, or a later one than the business date."""
    day: Floats
    """The day that the row speaks of: when the loan closed, or else `as_of`."""
    previous_day: Floats
    """The day of the loan's row before, or its start."""
    is_open: Mask
    paid_off: Mask
    charged_off: Mask
    sold: Mask
    closing_is_dated: Mask
    days_past_due: Floats
    worst_days_past_due: Floats
    label: Floats
    label_day: Floats
    received: Floats

    reach: float
    """The last day that the servicer's records speak for."""
    open_at_reach: Mask
    """For each loan: only a later snapshot tells of it, and shows that it had not yet closed."""
    label_pending: Mask
    """For each loan: it has an undated outcome, which was not known by the date."""

    @property
    def closed(self) -> Mask:
        return self.paid_off | self.charged_off | self.sold


def history_at(
    day: int, facts: Performance, loan: Ints, start: Floats, horizon: Horizon | None, tape_goes_on: bool
) -> History:
    """`loan` gives each row's loan, and `start` each loan's first day.

    `tape_goes_on` says that there are also undated outcomes of loans made after `day`.
    """
    as_of, label_day, closed = facts.as_of, facts.bad_on, facts.status > OPEN
    status_day = only(closed, facts.status_on)
    began = start.astype(np.float32)[loan]
    status_day[status_day < began - 31] = np.nan  # closed before it began: a code, not a date
    label = np.where(np.isnan(facts.bad) & ~np.isnan(label_day), 1, facts.bad)
    if horizon:  # "not bad so far" is not "good"
        so_far = np.flatnonzero((label == 0) & ~closed)
        label[so_far[horizon.completed(start[loan[so_far]], as_of[so_far]) < horizon.length]] = np.nan
    speaks_of = np.fmin(status_day, as_of)

    # An outcome with no date was known once its horizon had passed, and at the latest when its tape ends.
    undated = np.isnan(speaks_of)
    tape_end = last_day(start[loan[undated]], label_day[undated], status_day[np.isnan(as_of)])
    tape_end = np.inf if tape_goes_on else tape_end
    past_horizon = (horizon.completed(start, day) >= horizon.length)[loan] if horizon else np.zeros_like(undated)
    in_effect = np.where(undated, past_horizon | (not tape_end > day), speaks_of <= day)
    label_known = ~np.isnan(label) & (in_effect | past_horizon)

    reach = last_day(only(as_of <= day, as_of))
    if np.isnan(reach):
        reach = float(np.fmin(day, last_day(as_of, status_day, np.array([tape_end]))))
    seen, pending, open_later = np.zeros((3, len(start)), bool)
    seen[loan[in_effect | label_known]] = True
    pending[loan[~np.isnan(label) | undated]] = True
    open_later[loan[(speaks_of > day) & np.isnan(label)]] = True
    snapshot = ~(least(loan, as_of, len(start)) - start <= LONGEST_REPORTING_GAP)
    # A snapshot that does not date its charge-offs would show every earlier day without them.
    charged_off = (facts.status == CHARGED_OFF) & snapshot[loan]
    snapshot &= np.isnan(status_day[charged_off]).sum() <= MOST_UNDATED * charged_off.sum()

    kept = in_effect | label_known
    loan, in_effect, began = loan[kept], in_effect[kept], began[kept]
    closing_is_dated, label = ~np.isnan(status_day)[kept] & in_effect, label[kept]
    del status_day, closed, undated, past_horizon, label_known, charged_off
    speaks_of, status = only(in_effect, speaks_of[kept]), only(in_effect, facts.status[kept])
    first_of_loan = np.append(True, loan[1:] != loan[:-1])[: len(loan)]

    def if_in_effect(column: Floats) -> Floats:
        return only(in_effect, column[kept]) if column.strides[0] else picked(column, kept)

    return History(
        loan=loan,
        as_of=only(as_of <= day, as_of)[kept],
        day=speaks_of,
        previous_day=np.where(first_of_loan, began, np.fmax(np.roll(speaks_of, 1), began)),
        is_open=status == OPEN,
        paid_off=status == PAID_OFF,
        charged_off=status == CHARGED_OFF,
        sold=status == SOLD,
        closing_is_dated=closing_is_dated,
        days_past_due=if_in_effect(facts.days_past_due),
        worst_days_past_due=if_in_effect(facts.worst_days_past_due),
        label=label,
        label_day=picked(label_day, kept),
        received=if_in_effect(facts.received),
        reach=reach,
        open_at_reach=~seen & open_later & snapshot & (start <= reach),
        label_pending=pending & ~seen,
    )
