"""What would this applicant's PD be if one feature were set? Answered from the graph and observed rows alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.inference.observed import Observed
from lender_ops.stats import Floats, Ints
from lender_ops.stats.logistic import Logistic

_LEVELS, _EFFECT_SPREAD, _ALWAYS = 12, 0.3, 0.98
Values = dict[str, Floats]


class _Column:
    """A category is held as a column for each common level. Mechanisms see a skewed positive number as its log."""

    def __init__(self, column: pd.Series[Any]) -> None:
        self.levels = None if pd.api.types.is_numeric_dtype(column) else column.value_counts().index[:_LEVELS]
        self.values = self.held(column)
        stated = self.values[~np.isnan(self.values)]
        self._is_logged = self.levels is None and stated.min() > 0 and _skew(np.log(stated)) < _skew(stated) / 2
        self._least, self.mean = stated.min(), np.nanmean(self.values, axis=0)
        self._scales = [(each.mean(), each.std() or 1.0) for each in (stated, self.straightened(stated))]

    def standardised(self, values: Floats, in_logs: bool) -> Floats:
        centre, spread = self._scales[in_logs]
        return np.asarray(((self.straightened(values) if in_logs else values) - centre) / spread)

    def held(self, column: pd.Series[Any]) -> Floats:
        if self.levels is None:
            return column.to_numpy(float)[:, None]
        return np.asarray(self.levels.get_indexer(pd.Index(column))[:, None] == np.arange(len(self.levels)), float)

    def straightened(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, self._least / 10)) if self._is_logged else values

    def restored(self, values: Floats) -> Floats:
        return np.exp(values) if self._is_logged else values


def _skew(values: Floats) -> float:
    return float(abs(np.mean((values - values.mean()) ** 3)) / (values.std() ** 3 or 1))


class GComputation:
    """Linear mechanisms that keep each row's own residual, under a penalised logistic model of the approved loans."""

    def __init__(self, seen: Observed, graph: Mapping[str, Sequence[str]]) -> None:
        """`graph` gives each feature's parents, causes first."""
        self._graph = {name: parents for name, parents in graph.items() if seen.features[name].notna().any()}
        self._columns = {name: _Column(seen.features[name]) for name in self._graph}
        self._gaps = {name: np.isnan(each.values[:, 0]) for name, each in self._columns.items()}
        self._values: Values = {}
        self._slopes: Values = {}
        for name, column in self._columns.items():
            x, y = self._parents(name, self._values, len(seen.bad)), column.straightened(column.values)
            stated = ~self._gaps[name]
            self._slopes[name] = np.asarray(np.linalg.lstsq(x[stated], y[stated], rcond=1e-6)[0], float)
            guess = x @ self._slopes[name]
            usual = column.values[stated].mean(axis=0) / np.where(
                (m := column.restored(guess[stated]).mean(axis=0)), m, 1
            )
            self._values[name] = np.where(stated[:, None], column.values, column.restored(guess) * usual)
        self._flagged = [name for name, gaps in self._gaps.items() if gaps.any()]
        self._outcome, self._in_logs, _ = max(
            (self._fitted(seen, each) for each in (False, True)), key=lambda fit: fit[2]
        )

    def _fitted(self, seen: Observed, in_logs: bool) -> tuple[Logistic, bool, float]:
        """Risk may follow the skewed columns or their logs. The likelihood decides."""
        x, bad = self._terms(self._values, self._gaps, in_logs)[seen.known], seen.bad[seen.known]
        found = Logistic.fit(x, bad, np.append(10, np.full(x.shape[1] - 1, _EFFECT_SPREAD)))
        return found, in_logs, float(special.log_expit(found.log_odds(x) * (2 * bad - 1)).sum())

    def effects(self, name: str, rows: Ints, to: pd.Series[Any]) -> tuple[Floats, Floats]:
        """The change in each row's PD: by overwriting the one feature, and with its descendants moved too."""
        if name not in self._columns:
            return np.zeros(len(rows)), np.zeros(len(rows))
        before = {each: values[rows] for each, values in self._values.items()}
        gaps = {each: values[rows] for each, values in self._gaps.items()}
        overwritten = before | {name: self._columns[name].held(to)}
        after, gaps_after, moved = dict(overwritten), dict(gaps), {name}
        for child, parents in self._graph.items():
            if moved.isdisjoint(parents):
                continue
            moved.add(child)
            column = self._columns[child]
            change = self._parents(child, after, len(rows)) - self._parents(child, before, len(rows))
            after[child] = column.restored(column.straightened(before[child]) + change @ self._slopes[child])
            if name in parents and self._columns[name].levels is not None:
                gaps_after[child] = self._gaps_under(child, name, after[name], gaps[child])
        now = self._pd(before, gaps)
        return self._pd(overwritten, gaps) - now, self._pd(after, gaps_after) - now

    def _gaps_under(self, child: str, category: str, levels: Floats, before: Any) -> Any:
        """A level that always hides a column, or always shows it, does so for these rows too."""
        known = self._values[category]
        share = levels @ (self._gaps[child] @ known / np.maximum(known.sum(axis=0), 1))
        return np.where((share > _ALWAYS) | (share < 1 - _ALWAYS), share > _ALWAYS, before)

    def _parents(self, name: str, values: Values, rows: int) -> Floats:
        parents = [each for each in self._graph[name] if each in self._columns]
        scaled = (self._columns[each].straightened(values[each]) for each in parents)
        sizes = (np.abs(self._columns[each].straightened(self._columns[each].mean)).max() + 1 for each in parents)
        return np.column_stack([np.ones(rows), *(each / size for each, size in zip(scaled, sizes, strict=True))])

    def _terms(self, values: Values, gaps: Mapping[str, Any], in_logs: bool) -> Floats:
        scaled = [each.standardised(values[name], in_logs) for name, each in self._columns.items()]
        return np.column_stack([np.ones(len(scaled[0])), *scaled, *(gaps[name] for name in self._flagged)])

    def _pd(self, values: Values, gaps: Mapping[str, Any]) -> Floats:
        return np.asarray(special.expit(self._outcome.log_odds(self._terms(values, gaps, self._in_logs))))
