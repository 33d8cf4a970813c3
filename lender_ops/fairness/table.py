"""Approval disparity in a DataFrame, with no workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.fairness.findings import APPROVAL, GroupRate
from lender_ops.fairness.gaps import Comparison, Stage
from lender_ops.fairness.groups import Groups
from lender_ops.settings import Fairness


def disparity(
    table: pd.DataFrame,
    approved: str,
    by: str | Sequence[str],
    reference: Mapping[str, Any] | None = None,
    **thresholds: float,
) -> tuple[GroupRate, ...]:
    """Each group of the `by` columns, and of their pairs. `approved` names a column of 0 and 1, empty if undecided."""
    names, references = [by] if isinstance(by, str) else list(by), reference or {}
    settings = Fairness.check(thresholds, "The thresholds")
    if lacking := [name for name in (approved, *names, *references) if list(table.columns).count(name) != 1]:
        raise Refused(f"The table needs one column named {lacking[0]!r}.")
    outcome = pd.to_numeric(table[approved], errors="coerce").to_numpy(float, na_value=np.nan)
    if not (np.isin(outcome, (0, 1)) | table[approved].isna().to_numpy()).all():
        raise Refused(f"{approved} must hold 1 for approved and 0 for declined, or True and False.")
    stage, singles = Stage(APPROVAL, np.nan_to_num(outcome), ~np.isnan(outcome)), []
    for name in names:
        codes, values = pd.factorize(table[name])
        groups = Groups.of_text(name, pa.array([*map(str, values), None], pa.string()).take(codes % (len(values) + 1)))
        if name not in references:
            singles.append(groups.against_the_best(stage.values, stage.among, settings.min_group))
        elif (place := groups.place_of(str(references[name]))) is not None:
            singles.append(replace(groups, reference=place))
        else:
            raise Refused(f"{references[name]!r} is not one of the groups of {name}.")
    listed = [*singles, *(first.crossed(second) for first, second in combinations(singles, 2))]
    sizes = [groups.sizes(np.ones(len(table), bool)) for groups in listed]
    tests = max(sum(max(int((each[:-1] >= settings.min_group).sum()) - 1, 0) for each in sizes), 1)
    return tuple(
        GroupRate.of(gap, int(size))
        for groups, each in zip(listed, sizes, strict=True)
        for gap, size in zip(
            Comparison(groups, stage, settings, settings.error_rate / tests).gaps(each), each[each > 0], strict=True
        )
    )
