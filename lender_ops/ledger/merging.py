"""Several statements of one fact become one: each field takes its latest value, and a blank erases nothing."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def key_codes(rows: pa.Table, key: Sequence[str]) -> NDArray[np.int64]:
    """Numbers the distinct keys from 0, in order of first appearance."""
    codes = _codes(rows[key[0]])
    for name in key[1:]:
        codes = _codes(pa.chunked_array([codes * len(rows) + _codes(rows[name])]))
    return codes


def _codes(column: pa.ChunkedArray) -> NDArray[np.int64]:
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return np.asarray(encoded.indices.to_numpy(), dtype=np.int64)


def latest(rows: pa.Table, codes: NDArray[np.int64]) -> pa.Table:
    """One row for each of `key_codes`. `rows` run from the oldest statement to the newest."""
    return latest_of_each(rows, codes, int(codes.max(initial=-1)) + 1)


def latest_of_each(rows: pa.Table, codes: NDArray[np.int64], facts: int) -> pa.Table:
    """One row for each code from 0 to `facts`, with nulls where nothing was stated."""
    if facts == len(rows) and (codes == np.arange(facts)).all():
        return rows
    merged = {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        stated = np.flatnonzero(column.is_valid().to_numpy())
        last = np.full(facts, -1)
        np.maximum.at(last, codes[stated], stated)
        merged[name] = column.take(pa.array(last, mask=last < 0))
    return pa.table(merged)


def aligned(held: pa.Table, to: pa.Table, key: Sequence[str]) -> pa.Table:
    """The row of `held` for each row of `to`, or nulls. Keys are distinct within `held`."""
    codes = key_codes(pa.concat_tables([held.select(key), to.select(key)]), key)[len(held) :]
    return held.take(pa.array(codes, mask=codes >= len(held)))


def differs(stated: pa.ChunkedArray, held: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Where both have a value, and not the same one."""
    return np.asarray(pc.not_equal(stated, held).fill_null(False).to_numpy())


def any_stated(rows: pa.Table, names: Sequence[str]) -> NDArray[np.bool_]:
    stated = np.zeros(len(rows), bool)
    for name in names:
        if not rows[name].null_count:
            return ~np.zeros_like(stated)
        stated |= rows[name].is_valid().to_numpy()
    return stated
