"""Applicants' recorded values as the columns of a small linear model."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.book.columns import floats
from lender_ops.stats import Floats

_MOST_COLUMNS, _LEVELS, _FEWEST_ROWS = 400, 12, 20
_TAILS = (0.005, 0.995)


@dataclass(frozen=True)
class _Number:
    low: float
    high: float
    mean: float
    spread: float
    has_gaps: bool


class Design:
    """Numbers are clipped to what the sample holds, so a code such as 999999 cannot decide a prediction."""

    def __init__(self, sample: pa.Table) -> None:
        self._numbers: dict[int, _Number] = {}
        self._levels: dict[int, pa.Array] = {}
        self.width = 1
        for place, column in enumerate(sample.columns):
            if self.width >= _MOST_COLUMNS:
                break
            if pa.types.is_string(column.type):
                tally = pc.value_counts(column.drop_null()).sort("descending", by="counts")[:_LEVELS]
                self._levels[place] = tally.field("values").filter(pc.greater(tally.field("counts"), _FEWEST_ROWS))
                self.width += len(self._levels[place])
                continue
            values = floats(column)
            if len(stated := values[np.isfinite(values)]) >= _FEWEST_ROWS:
                low, high = np.quantile(stated, _TAILS)
                kept, has_gaps = np.clip(stated, low, high), len(values) - len(stated) >= _FEWEST_ROWS
                self._numbers[place] = _Number(low, high, kept.mean(), kept.std() if high > low else 1.0, has_gaps)
                self.width += 1 + has_gaps

    def matrix(self, rows: pa.Table) -> Floats:
        """The first column is the constant."""
        columns = [np.ones(len(rows))]
        for place, number in self._numbers.items():
            values = floats(rows.column(place))
            columns.append(np.nan_to_num((np.clip(values, number.low, number.high) - number.mean) / number.spread))
            columns += [np.isnan(values).astype(float)] * number.has_gaps
        for place, levels in self._levels.items():
            codes = pc.index_in(rows.column(place), levels).fill_null(-1).to_numpy()
            columns += [codes == level for level in range(len(levels))]
        return np.array(columns, float).T
