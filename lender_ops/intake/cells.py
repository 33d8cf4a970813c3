"""Cells of any origin as Arrow text."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.names import INVISIBLE, ODD_SPACE
from lender_ops.stats import Mask

_EXACT_WHOLE = 2**53
_TYPED = "\v\f"
"""Follows a number that was not written as text, so that its point is never taken for a mark of thousands.

It is white space, so `as_text` drops it.
"""
_SPELT_WELL_BY_ARROW = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_integer,
    pa.types.is_boolean,
    pa.types.is_timestamp,
    pa.types.is_date,
)


def column_of(values: Sequence[Any] | pd.Series) -> pa.Array:
    """Typed where the values are numbers or text throughout, and else spelt out one by one."""
    loose = not isinstance(values, pd.Series) or values.dtype == object
    is_period = isinstance(getattr(values, "dtype", None), pd.PeriodDtype)
    if (not loose and not is_period) or pd.api.types.infer_dtype(values) in (
        "string",
        "integer",
        "floating",
        "mixed-integer-float",
    ):
        try:
            column = pa.array(values, from_pandas=True)
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        except pa.ArrowException, OverflowError:
            pass
    return pa.array([spell_cell(value) for value in values], pa.string())


def spell_cell(value: Any) -> str | None:
    """For a column that mixes numbers with text."""
    text = spell(value)
    return (
        text + _TYPED if text and isinstance(value, float | Decimal | timedelta | np.floating) and "." in text else text
    )


def is_text(column: pa.Array) -> bool:
    held_as = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return bool(held_as in (pa.string(), pa.large_string(), pa.string_view()))


def written_text(column: pa.Array) -> pa.Array:
    """Only the cells that were text in the source."""
    if not is_text(column):
        return pa.array([], pa.string())
    text = column.cast(pa.string())
    return as_text(text.filter(pc.invert(pc.ends_with(text, _TYPED))))


def with_decimal_commas(column: pa.Array) -> pa.Array:
    """Respells the typed numbers of a text column, to match the text beside them."""
    text = column.cast(pa.string())
    return pc.if_else(pc.ends_with(text, _TYPED), pc.replace_substring(text, ".", ","), text)


def spell(value: Any) -> str | None:
    if value is None or value is pd.NA or value != value:
        return None
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    if isinstance(value, bytes):
        return value.decode() if value.isascii() and value.decode().isprintable() else value.hex()
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_WHOLE:
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


def as_text(column: pa.Array) -> pa.Array:
    """Without invisible marks or the spaces around it, and null where nothing is left."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    if getattr(column.type, "extension_name", "") == "pandas.period":
        column = column_of(pd.Series(column.type.to_pandas_dtype().__from_arrow__(column)))
    if not any(is_type(column.type) for is_type in _SPELT_WELL_BY_ARROW):
        column = pa.array([spell(value) for value in column.to_pylist()], pa.string())
    text = column.cast(pa.string())
    if not _is_ascii(text) or pc.any(pc.match_substring(text, "\0")).as_py():
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, rf"\x00|{INVISIBLE}", ""), ODD_SPACE, " ")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text)


def unguarded(text: pa.Array) -> pa.Array:
    """Without the marks that keep a spreadsheet from changing a value: '007 and ="007" are both 007."""
    if pc.any(pc.or_(pc.starts_with(text, "'"), pc.starts_with(text, "="))).as_py():
        return pc.replace_substring_regex(text, r"""^(?:'([-=+@\d].*)|="(.+)")$""", r"\1\2")
    return text


def composed(text: pa.Array) -> pa.Array:
    return text if _is_ascii(text) else pa.array(text.to_pandas().str.normalize("NFC"), pa.string())


def canonical(text: pa.Array) -> pa.Array:
    """One spelling for one label: accents composed, and "5.0" as "5"."""
    text = composed(text)
    if pc.any(pc.ends_with(text, "0")).as_py() and pc.any(pc.match_substring(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    return text


def mask(found: pa.Array) -> Mask:
    """False where there is no value."""
    return np.asarray(found.fill_null(False).to_numpy(zero_copy_only=False))


def _is_ascii(text: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(text), min_count=0).as_py())
