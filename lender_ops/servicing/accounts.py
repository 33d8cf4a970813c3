"""Matured loans with what was known at origination, and the servicing that they got."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.book.columns import floats
from lender_ops.experiments.design import Design
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.effects import Binned, Term

_BINS, _LEVELS, _DESIGN_ROWS = 10, 40, 30_000


@dataclass(frozen=True)
class Accounts:
    """A sample of matured loans. Each array has an entry for each."""

    values: pa.Table
    bad: Mask
    policy: Ints
    """-1 for a loan whose label owes nothing to a logged policy, or that was owed forbearance."""
    probability: Floats
    """NaN unless it was assigned at random."""
    exposed: Mask
    """Whether a change of policy would have reached it."""
    state: Floats
    """Columns, where known: the day that its policy was set, its booking day, and the days it had been behind."""
    weight: Floats
    """The loans that it stands for."""
    amount: Floats
    safety: Floats

    @cached_property
    def x(self) -> Floats:
        return Design(self.values.take(np.arange(0, len(self.bad), len(self.bad) // _DESIGN_ROWS + 1))).matrix(
            self.values
        )

    @cached_property
    def _bins(self) -> list[tuple[Binned, list[str] | Floats]]:
        return [_binned(column, self.policy >= 0) for column in self.values.columns]

    @cached_property
    def binned(self) -> list[Binned]:
        return [binned for binned, _ in self._bins]

    def described(self, term: Term) -> tuple[str, str, Mask]:
        """Its feature, and in words and as a mask the smaller side of it."""
        (binned, marks), name = self._bins[term.feature], self.values.column_names[term.feature]
        inside = term.of(self.binned) > 0
        if not binned.is_ordered:
            words = (
                f"is {marks[term.row]}",
                f"is {marks[1 - term.row]}" if len(marks) == 2 else f"is not {marks[term.row]}",
            )
        elif term.row < len(marks):
            words = f"is up to {marks[term.row]:,.6g}", f"is over {marks[term.row]:,.6g}"
        else:
            words = (
                ("is missing", "is stated")
                if term.row == len(marks)
                else ("is in its upper half", "is in its lower half")
            )
        is_most = bool(inside[self.policy >= 0].mean() > 0.5)
        return name, words[is_most], inside ^ is_most


def _binned(column: pa.ChunkedArray, among: Mask) -> tuple[Binned, list[str] | Floats]:
    if pa.types.is_string(column.type):
        column = column.fill_null("missing")
        levels = pc.value_counts(column.filter(among)).sort("descending", by="counts")[:_LEVELS].field("values")
        codes = pc.index_in(column, levels).fill_null(len(levels)).to_numpy()
        names = [*levels.to_pylist(), *["a rare value"] * bool((codes == len(levels)).any())]
        return Binned(codes, len(names), is_ordered=False), names
    values = floats(column)
    stated = values[among & ~np.isnan(values)]
    edges = np.unique(np.quantile(stated, np.arange(1, _BINS) / _BINS, method="lower")) if len(stated) else np.empty(0)
    edges = edges[edges < stated.max(initial=-np.inf)]
    return Binned(np.searchsorted(np.append(edges, np.inf), values), len(edges) + 2, is_ordered=True), edges
