"""Learns how to encode each input from the training loans. Nothing that it keeps describes only a few people."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import Refused
from lender_ops.scoring.encoding import (
    NO_VALUE,
    Category,
    Encoding,
    Number,
    levels_of,
    numbers_of,
    period_places,
    summary_names,
    with_summaries,
)
from lender_ops.stats import Floats

FEWEST_ROWS = 20
_ROOM = 1_200
"""About how many ramps there may be in all."""
_MOST_RAMPS, _FEWEST_RAMPS, _MOST_LEVELS = 10, 3, 60
_BEYOND = 0.25


def learned_encoding(
    table: pa.Table, histories: Mapping[str, Sequence[str]], directions: Mapping[str, int], without: Sequence[str] = ()
) -> Encoding:
    """An input that hardly varies is left out. `without` names summaries to leave out too."""
    numeric = [field.name for field in table.schema if not pa.types.is_string(field.type)]
    names = numeric + summary_names(histories)
    room = max(_ROOM // (table.num_columns - len(numeric) + len(names)), _FEWEST_RAMPS)
    values = with_summaries(numbers_of(table, numeric), period_places(histories, numeric))
    numbers = (
        _number(name, column, min(room, _MOST_RAMPS), directions.get(name, 0))
        for name, column in zip(names, values.T, strict=True)
        if name not in without
    )
    levels = min(4 * room, _MOST_LEVELS)
    categories = (_category(name, table[name], levels) for name in table.column_names if name not in numeric)
    found = Encoding(
        numbers=tuple(filter(None, numbers)),
        categories=tuple(filter(None, categories)),
        histories={name: tuple(periods) for name, periods in histories.items()},
    )
    if not found.inputs:
        raise Refused("No allowed feature varies among the matured loans. Check that the import read the features.")
    return found


def _number(name: str, column: Floats, ramps: int, direction: int) -> Number | None:
    stated = np.sort(column[~np.isnan(column)])
    if len(stated) < FEWEST_ROWS:
        return None
    kept, has_gaps = stated[FEWEST_ROWS // 2 - 1 : 1 - FEWEST_ROWS // 2], len(column) - len(stated) >= FEWEST_ROWS
    distinct = np.unique(kept)
    # The second set spreads knots over a count's rare values, which its quantiles pass over.
    knots = np.quantile(
        kept, np.clip((1 - np.cos(np.linspace(0, np.pi, ramps + 1))) / 2, 0.001, 0.999), method="nearest"
    )
    spare = ramps + 1 - len(np.unique(knots))
    knots = np.append(knots, np.quantile(distinct, np.linspace(0, 1, spare + 2)[: spare and None], method="nearest"))
    step = 10.0 ** np.floor(np.log10(max(np.diff(np.unique(knots)).min(initial=1e15), 1e-12)) - 1)
    knots = np.unique(np.round(knots / step) * step) if np.ptp(knots) else knots[:1]
    if len(knots) < 2 and not has_gaps:
        return None
    reach = _BEYOND * (stated[-1] - stated[0])
    unit = 10.0 ** np.floor(np.log10(reach)) / 10 if reach else 1e-9
    limits = np.floor((stated[0] - reach) / unit) * unit, np.ceil((stated[-1] + reach) / unit) * unit
    median = float(np.median(stated))
    return Number(
        name=name, knots=tuple(knots.tolist()), median=median, limits=limits, has_gaps=has_gaps, direction=direction
    )


def _category(name: str, column: pa.ChunkedArray, most: int) -> Category | None:
    tally = sorted((-each["counts"], each["values"]) for each in pc.value_counts(levels_of(column)).to_pylist())
    common = [level for place, (n, level) in enumerate(tally) if -n >= FEWEST_ROWS and (place < most or not level)]
    others = -sum(count for count, level in tally if level not in common and level != NO_VALUE)
    if not common or len(common) + (others >= FEWEST_ROWS) < 2:
        return None
    return Category(name=name, levels=tuple(common), has_others=others >= FEWEST_ROWS)
