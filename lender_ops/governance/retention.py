"""When an application's personal values may be erased."""

from datetime import date

import pandas as pd
import pyarrow as pa

from lender_ops.ledger import log
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.kinds import APPLICATION, BOOKING, DECISION, PERFORMANCE
from lender_ops.ledger.view import View
from lender_ops.moments import date_at, date_of, day_of
from lender_ops.settings import Settings

_MONTH_DAYS = 31


def kept_until(view: View, application_id: str, settings: Settings) -> date | None:
    """Counted from the later of its decision and its loan's closing. None while the loan is open."""
    ids = pa.chunked_array([[application_id]])
    facts = {
        name: value
        for kind in (APPLICATION, DECISION, BOOKING)
        for row in view.facts(kind, kind.fields, ids).to_pylist()
        for name, value in row.items()
    }
    history = sorted(view.facts(PERFORMANCE, PERFORMANCE.fields, ids).to_pylist(), key=lambda row: row["as_of"] or 0)
    # With no date of its own, it is as old as the ledger's first word of it.
    decided = max(filter(None, (facts.get("applied_on"), facts.get("booked_on"))), default=None)
    decided = decided or day_of(date_at(log.first_recorded_at(view, application_id), settings.timezone))
    turned_away = facts.get("decision") in ("declined", "withdrawn")
    is_loan = facts.get("booked_on") is not None or (bool(facts.get("principal") or history) and not turned_away)
    if (closed := _closed_on(history, facts, decided, settings) if is_loan else decided) is None:
        return None
    return (pd.Timestamp(date_of(max(decided, closed))) + pd.DateOffset(months=settings.retention.months)).date()


def _closed_on(history: list[Row], facts: Row, began: int, settings: Settings) -> int | None:
    """A loan that has only a label, or a closing with no date, is taken to have run its term, or else the horizon."""
    statuses, outcome = [row for row in history if row["status"]], settings.outcome
    if (statuses and statuses[-1]["status"] == "open") or not (
        statuses or any(row["bad"] is not None for row in history)
    ):
        return None
    if statuses and (day := statuses[-1]["status_on"] or statuses[-1]["as_of"]):
        return int(day)
    lengths = [facts.get("term_days"), _MONTH_DAYS * (facts.get("term_months") or 0)]
    lengths += [outcome.horizon_days or _MONTH_DAYS * (outcome.horizon_months or 0)] if outcome else []
    return int(max([began + max(each or 0 for each in lengths), *(row["as_of"] or 0 for row in history)]))
