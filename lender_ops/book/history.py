"""Performance rows, and the one place that decides which of them had taken effect by a date."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.book.calendar import Horizon
from lender_ops.book.columns import floats, is_one_of, last_day, least, only
from lender_ops.stats import Floats, Ints, Mask

FIELDS = ("status", "status_on", "days_past_due", "worst_days_past_due", "bad", "bad_on")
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
    day: int, facts: pa.Table, loan: Ints, start: Floats, horizon: Horizon | None, tape_goes_on: bool
) -> History:
    """`loan` gives each row's loan, and `start` each loan's first day.

    `tape_goes_on` says that there are also undated outcomes of loans made after `day`.
    """
    as_of = floats(facts["as_of"])
    order = np.lexsort((as_of, loan))
    facts, loan, as_of = facts.take(order), loan[order], as_of[order]
    closed = is_one_of(facts["status"], "paid_off", "charged_off", "sold")
    status_day, label = only(closed, floats(facts["status_on"])), floats(facts["bad"])
    status_day = only(~(status_day < start[loan] - 31), status_day)  # closed before it began: a code, not a date
    label_day = floats(facts["bad_on"])
    label = np.where(np.isnan(label) & ~np.isnan(label_day), 1, label)
    if horizon:  # "not bad so far" is not "good"
        label = only((label != 0) | closed | ~(horizon.completed(start[loan], as_of) < horizon.length), label)
    speaks_of = np.fmin(status_day, as_of)

    # An outcome with no date was known once its horizon had passed, and at the latest when its tape ends.
    undated = np.isnan(speaks_of)
    tape_end = last_day(start[loan[undated]], only(undated, label_day), only(np.isnan(as_of), status_day))
    tape_end = np.inf if tape_goes_on else tape_end
    past_horizon = horizon.completed(start[loan], day) >= horizon.length if horizon else np.zeros_like(undated)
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
    charged_off = is_one_of(facts["status"], "charged_off") & snapshot[loan]
    snapshot &= np.isnan(status_day[charged_off]).sum() <= MOST_UNDATED * charged_off.sum()

    kept = in_effect | label_known
    loan, rows, in_effect = loan[kept], facts.filter(kept), in_effect[kept]
    speaks_of = only(in_effect, speaks_of[kept])
    first_of_loan = np.append(True, loan[1:] != loan[:-1])[: len(loan)]
    return History(
        loan=loan,
        as_of=only(as_of[kept] <= day, as_of[kept]),
        day=speaks_of,
        previous_day=np.where(first_of_loan, start[loan], np.fmax(np.roll(speaks_of, 1), start[loan])),
        is_open=is_one_of(rows["status"], "open") & in_effect,
        paid_off=is_one_of(rows["status"], "paid_off") & in_effect,
        charged_off=is_one_of(rows["status"], "charged_off") & in_effect,
        sold=is_one_of(rows["status"], "sold") & in_effect,
        closing_is_dated=~np.isnan(status_day[kept]) & in_effect,
        days_past_due=only(in_effect, floats(rows["days_past_due"])),
        worst_days_past_due=only(in_effect, floats(rows["worst_days_past_due"])),
        label=label[kept],
        label_day=label_day[kept],
        received=only(in_effect, floats(rows["received"])),
        reach=reach,
        open_at_reach=~seen & open_later & snapshot & (start <= reach),
        label_pending=pending & ~seen,
    )
