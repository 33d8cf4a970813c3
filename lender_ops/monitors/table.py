"""Drift between two DataFrames, with no workspace."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.monitors.baseline import Baseline, Values
from lender_ops.monitors.drift import Drift, judge, not_judged
from lender_ops.monitors.periods import MIN_ROWS
from lender_ops.monitors.score_move import score_move
from lender_ops.stats import Floats


def drift(
    reference: pd.DataFrame,
    current: pd.DataFrame,
    *,
    segment: str | None = None,
    score: str | None = None,
    error_rate: float = 0.01,
    material_psi: float = 0.1,
) -> Drift:
    """Compares each column of `reference` with the same column of `current`. Date columns are left out.

    `error_rate` is the chance of any `watch` or `fail` when nothing has changed. With `segment`, columns
    are also compared within each of its values; with `score`, the result says which columns moved it.
    """
    if not (reference.columns.is_unique and current.columns.is_unique):
        raise Refused("A column name appears twice. Rename or drop one of the two.")
    if not 0 < error_rate < 1:
        raise Refused("error_rate must be between 0 and 1.")
    before, now = {}, {}
    for label, column in reference.items():
        if not _holds_dates(column):
            later = current[label] if label in current else pd.Series(np.nan, index=current.index)
            before[str(label)], now[str(label)] = _comparable(column, later, as_labels=label == segment)
    for name in (segment, score):
        if name is not None and name not in before:
            raise Refused(f"The reference has no column {name!r} to compare.")
    if score is not None and not isinstance(before[score], np.ndarray):
        raise Refused(f"The score column {score!r} must hold numbers.")
    if not before:
        raise Refused("The reference has no columns to compare.")
    if len(reference) < MIN_ROWS:
        return not_judged(list(before), f"the reference has {len(reference)} rows, and {MIN_ROWS} are needed")
    baseline = Baseline(before, segment)
    codes = baseline.encode(now)
    move = score_move(baseline, codes, score, before[score], now[score]) if score else Drift.score_move
    return judge(baseline, codes, None, (0,), error_rate, material_psi, move, baseline.new_categories(now, codes))


def _holds_dates(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column.iloc[:1_000]) in ("datetime64", "datetime", "date", "period")


def _comparable(before: pd.Series, now: pd.Series, as_labels: bool) -> tuple[Values, Values]:
    """The reference decides whether a column is numbers or labels, so its type never changes between runs."""
    numeric = ("integer", "floating", "mixed-integer-float", "decimal")
    if as_labels or pd.api.types.infer_dtype(before) not in numeric:
        return _labels(before), _labels(now)
    return _numbers(before), _numbers(now)


def _numbers(column: pd.Series) -> Floats:
    """Text in a number column is counted as a sentinel."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(values) & column.notna().to_numpy(), np.inf, values)


def _labels(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype) or column.dtype == object:
        with suppress(pa.ArrowException):  # unless some of the objects are not text
            text = pa.array(column, pa.large_string(), from_pandas=True)
            return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    codes, distinct = pd.factorize(column)
    names = [f"{v:.15g}" if isinstance(v, float) else str(v) for v in distinct]
    return pa.array(names, pa.large_string()).take(pa.array(codes, mask=codes < 0))
