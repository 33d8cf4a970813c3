"""The performance facts in force, as narrow arrays. A book has some ten of these rows for each loan."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lender_ops.book.columns import give_back_memory
from lender_ops.ledger.columns import STATUSES
from lender_ops.ledger.kinds import PERFORMANCE
from lender_ops.ledger.view import View
from lender_ops.stats import Floats, Ints, Mask

OPEN, PAID_OFF, CHARGED_OFF, SOLD = range(len(STATUSES))
_OF_THE_OUTCOME = ("status", "status_on", "days_past_due", "worst_days_past_due", "bad", "bad_on")
_DAY_BITS = 20
_UNDATED = (1 << _DAY_BITS - 1) - 1


@dataclass(frozen=True)
class Performance:
    """By application and then by date, with NaN for no value. All but the cash fit single precision exactly."""

    as_of: Floats
    status: Floats
    """A place in `STATUSES`."""
    status_on: Floats
    days_past_due: Floats
    worst_days_past_due: Floats
    bad: Floats
    bad_on: Floats
    received: Floats

    def only(self, rows: Mask) -> Performance:
        return self if rows.all() else Performance(**{name: picked(each, rows) for name, each in vars(self).items()})

    @property
    def tells_of_the_outcome(self) -> Mask:
        """A row with only a balance does not say that the loan is good."""
        found = np.zeros(len(self.as_of), bool)
        for name in _OF_THE_OUTCOME:
            found |= ~np.isnan(getattr(self, name))
        return found


def picked(column: Floats, rows: Mask) -> Floats:
    """A column that is never filled is one NaN, repeated without taking memory, and stays so."""
    return column[rows] if column.strides[0] else column[: np.count_nonzero(rows)]


class Statements:
    """Every statement of performance, oldest first. `ids` holds each application id once."""

    def __init__(self, view: View) -> None:
        rows = view.statements(PERFORMANCE, ["application_id", "as_of", *_OF_THE_OUTCOME, "received"])
        encoded = rows["application_id"].dictionary_encode().combine_chunks()
        self.ids: pa.Array = encoded.dictionary
        self._id = encoded.indices.to_numpy()
        rows = rows.drop_columns(["id", "application_id"])
        self._columns = {name: _narrow(name, rows[name]) for name in rows.column_names}
        del rows
        give_back_memory()

    def count_ids(self, among: Mask, by_day: int) -> int:
        """How many of these ids have a row by that day."""
        return len(np.unique(self._id[among[self._id] & ~(self._columns["as_of"] > by_day)]))

    def in_force(self, owner: Ints) -> tuple[Performance, Ints]:
        """`owner` has the application of each of `ids`, or less than 0. Also returns that of each row."""
        rank = np.where(owner >= 0, owner, owner.max(initial=0) + 1 + np.arange(len(owner)))
        key = rank[self._id] << _DAY_BITS
        key += np.nan_to_num(self._columns["as_of"], nan=_UNDATED).astype(np.int32) + _UNDATED
        order = np.argsort(key, kind="stable")
        key.sort(kind="stable")
        is_last = np.append(key[1:] != key[:-1], True)[: len(key)]
        del key
        merged = {name: _latest(self._columns.pop(name), order, is_last) for name in list(self._columns)}
        return Performance(**merged), owner.astype(np.int32)[self._id[order[is_last]]]


def _narrow(name: str, column: pa.ChunkedArray) -> NDArray[Any]:
    kind = np.float64 if name == "received" else np.float32
    if column.null_count == len(column):
        return np.broadcast_to(kind(np.nan), len(column))
    column = pc.index_in(column, pa.array(STATUSES)) if name == "status" else column
    return np.asarray(column.cast(pa.from_numpy_dtype(kind), safe=False).to_numpy())


def _latest(column: Floats, order: Ints, is_last: Mask) -> Floats:
    """Each fact's latest value. A blank erases nothing."""
    if not column.strides[0]:
        return picked(column, is_last)
    column = column[order]
    if is_last.all():
        return column
    stated, found = ~np.isnan(column), np.full(np.count_nonzero(is_last), np.nan, column.dtype)
    fact = (is_last.cumsum(dtype=np.int32) - is_last)[stated]
    is_newest = np.append(fact[1:] != fact[:-1], True)[: len(fact)]
    found[fact[is_newest]] = column[stated][is_newest]
    return found
