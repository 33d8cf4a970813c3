"""Cells of any origin as Arrow text."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_EXACT_WHOLE = 2**53


def column_of(values: Sequence[Any] | pd.Series) -> pa.Array:
    """Typed where the values are numbers or text throughout, and else spelt out one by one."""
    loose = not isinstance(values, pd.Series) or values.dtype == object
    if not loose or pd.api.types.infer_dtype(values) in ("string", "integer", "floating", "mixed-integer-float"):
        try:
            column = pa.array(values, from_pandas=True)
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([spell(value) for value in values], pa.string())


def spell(value: Any) -> str | None:
    if value is None or value is pd.NA or value != value:
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_WHOLE:
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


def as_text(column: pa.Array) -> pa.Array:
    """Without the spaces around it, and null where nothing is left."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type) or pa.types.is_nested(column.type):
        distinct = column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column
        column = pa.array([spell(value) for value in distinct.to_pylist()], pa.string())
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    if pc.any(pc.match_substring(text, "\0")).as_py():
        text = pc.utf8_trim_whitespace(pc.replace_substring(text, "\0", ""))
    return pc.if_else(pc.equal(text, ""), None, text)


def canonical(text: pa.Array) -> pa.Array:
    """One spelling for one label: accents composed, "5.0" as "5", and no apostrophe guarding a formula."""
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, "^'([-=+@])", r"\1")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pa.array(text.to_pandas().str.normalize("NFC"), pa.string())
    if pc.any(pc.ends_with(text, "0")).as_py() and pc.any(pc.match_substring(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    return text
