"""Ledger columns as NumPy arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.stats import Floats, Ints, Mask


def floats(column: pa.ChunkedArray) -> Floats:
    """Nulls become NaN."""
    return np.asarray(column.to_numpy(), float)


def is_one_of(column: pa.ChunkedArray, *values: str) -> Mask:
    return np.asarray(pc.is_in(column, pa.array(values)).to_numpy())


def places(ids: pa.ChunkedArray, among: pa.Array) -> Ints:
    """Where each id stands in `among`, or -1."""
    return np.asarray(pc.index_in(ids, among).fill_null(-1).to_numpy(), np.int64)


def least(groups: Ints, values: Floats, size: int) -> Floats:
    """Each group's least value, ignoring NaN. A group with none gets NaN."""
    found = np.full(size, np.nan, np.result_type(values, np.float32))
    np.fmin.at(found, groups, values)
    return np.where(found == np.inf, np.nan, found).astype(float)


def greatest(groups: Ints, values: Floats, size: int) -> Floats:
    return -least(groups, -values, size)


def any_in(groups: Ints, rows: Mask, size: int) -> Mask:
    """Whether each group has one of these rows."""
    return np.bincount(groups[rows], minlength=size) > 0


def only(where: Mask, values: Floats) -> Floats:
    return np.where(where, values, np.nan)


def last_day(*days: Floats) -> float:
    """NaN when there is none."""
    return float(np.fmax.reduce([np.fmax.reduce(each, initial=np.nan) for each in days]))


def give_back_memory() -> None:
    """Arrow's allocator and C's each keep what was freed, and neither can use the other's."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
