"""One fitted mechanism: a tree on a column's causes, whose leaves hold the values of similar real applicants."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special
lazy from sklearn.tree import DecisionTreeRegressor

from lender_ops.stats import Floats

RARE = "(rare)"
BEND = ">"
"""Ends the name of a cause that only lets a linear effect bend."""
_FEWEST_OF_A_VALUE, _LEVELS, _MOST_LEVELS, _KNOTS = 5, 12, 60, 400


@dataclass(frozen=True)
class Coding:
    """How a column's values are held as numbers, and what they are as causes of other columns."""

    name: str
    levels: tuple[str, ...] | None
    """Commonest first. A category's value is its place here."""
    knots: Floats
    scores: Floats
    has_gaps: bool
    shown: int = 0
    """How many of the levels are causes of their own."""

    @classmethod
    def of_each(cls, table: pd.DataFrame) -> dict[str, Coding]:
        categories = len(table.select_dtypes(exclude="number").columns)
        shown = min(max(6 * _MOST_LEVELS // max(categories, 1), _LEVELS), _MOST_LEVELS)
        return {name: replace(cls.of(table[name]), shown=shown) for name in table.columns}

    @classmethod
    def of(cls, column: pd.Series[float]) -> Coding:
        name, has_gaps = str(column.name), bool(column.isna().any())
        if not pd.api.types.is_numeric_dtype(column):
            counts = column.value_counts(sort=not isinstance(column.dtype, pd.CategoricalDtype))
            common = counts.index[(counts >= _FEWEST_OF_A_VALUE) | isinstance(column.dtype, pd.CategoricalDtype)]
            return cls(name, (*common, *[RARE] * (len(common) < len(counts))), np.empty(0), np.empty(0), has_gaps)
        stated = np.sort(column.dropna().to_numpy(float))
        stated = stated if len(stated) else np.zeros(1)
        knots = np.unique(stated[np.linspace(0, len(stated) - 1, _KNOTS).astype(int)])
        ranks = (np.searchsorted(stated, knots) + np.searchsorted(stated, knots, side="right")) / 2 / len(stated)
        return cls(name, None, knots, special.ndtri(ranks), has_gaps)

    def values(self, column: pd.Series[float]) -> Floats:
        if self.levels is None:
            return np.asarray(column, float)
        places = pd.Index(self.levels).get_indexer(pd.Index(column))
        return np.asarray(np.where(column.isna(), np.nan, np.where(places < 0, len(self.levels) - 1, places)), float)

    def recorded(self, values: Floats) -> Floats | pd.Categorical[str]:
        if self.levels is None:
            return values
        return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), pd.Index(self.levels, dtype=str))

    def causes(self, values: Floats) -> dict[str, Floats]:
        """A number gives its normal score, and how far that is over 1, so that an effect can bend."""
        found = {f"{self.name}=": np.isnan(values).astype(float)} if self.has_gaps else {}
        if self.levels is not None:
            shown = enumerate(self.levels[: self.shown])
            return {f"{self.name}={level}": (values == place).astype(float) for place, level in shown} | found
        score = np.where(np.isnan(values), 0, np.interp(values, self.knots, self.scores))
        if len(self.knots) <= _LEVELS:
            found |= {f"{self.name} {knot:g}{BEND}": (values > knot).astype(float) for knot in self.knots[:-1]}
        return {self.name: score, self.name + BEND: np.maximum(score - 1, 0)} | found


class Leaves:
    """A row's noise picks a quantile of its leaf."""

    def __init__(
        self,
        coding: Coding,
        values: Floats,
        parents: Mapping[str, Mapping[str, Floats]],
        leaf_rows: int,
        most_causes: int,
    ) -> None:
        self.coding, targets = coding, _targets(coding, values)
        causes = {name: column for each in parents.values() for name, column in each.items() if name[-1] != BEND}
        centred = targets - targets.mean(axis=0)
        ties = [np.abs(column @ centred).max() / (column.std() + 1e-9) for column in causes.values()]
        kept = np.sort(np.argsort(-np.array(ties), kind="stable")[:most_causes])
        self._causes = np.array(list(causes), object)[kept].tolist()
        x = np.column_stack([np.ones(len(values)), *(causes[name] for name in self._causes)])
        self.parents = tuple(name for name, each in parents.items() if set(each) & set(self._causes))
        # A tree needs many splits to follow a straight line, so it is also given the best linear guess.
        self._weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ targets[:, 0])
        inputs = self._inputs(causes, len(values))
        self._tree = DecisionTreeRegressor(min_samples_leaf=leaf_rows, random_state=0).fit(inputs, targets)
        leaf = self._tree.apply(inputs)
        self._donors, self._count = values[np.lexsort((values, leaf))], np.bincount(leaf)
        self._first = self._count.cumsum() - self._count
        _, same, often = np.unique(self._donors, return_inverse=True, return_counts=True)
        self._is_personal = (often[same] < _FEWEST_OF_A_VALUE) & ~np.isnan(self._donors) & (coding.levels is None)
        stated = values[~np.isnan(values)]
        self.decimals = next((n for n in range(-3, 9) if np.allclose(stated.round(n), stated, 1e-12, 0)), 9)

    def draw(self, causes: Mapping[str, Floats], uniform: Floats) -> Floats:
        """A value that few real people have is blended with the next one in its leaf."""
        leaf = self._tree.apply(self._inputs(causes, len(uniform)), check_input=False)
        first, count = self._first[leaf], self._count[leaf]
        part, rank = np.modf(np.minimum(uniform, 1 - 1e-9) * count)
        beside = rank + np.sign(part - 0.5)
        beside = np.where((beside < 0) | (beside >= count), 2 * rank - beside, beside)
        own, other = (self._donors[first + each.astype(int)] for each in (rank, beside))
        blended = (own + np.abs(part - 0.5) * (other - own)).round(self.decimals)
        return np.asarray(np.where(self._is_personal[first + rank.astype(int)] & ~np.isnan(blended), blended, own))

    def moved(self, values: Floats, before: Mapping[str, Floats], after: Mapping[str, Floats]) -> Floats:
        """Numbers that keep their residuals when their causes change. A new leaf would add noise that is no effect."""
        coding, change = self.coding, self._guess(after, len(values)) - self._guess(before, len(values))
        scores = np.interp(values, coding.knots, coding.scores) + change
        return np.where(change == 0, values, np.interp(scores, coding.scores, coding.knots))

    def _guess(self, causes: Mapping[str, Floats], rows: int) -> Floats:
        guess = np.full(rows, self._weights[0])
        for weight, name in zip(self._weights[1:], self._causes, strict=True):
            guess += weight * causes[name]
        return guess

    def _inputs(self, causes: Mapping[str, Floats], rows: int) -> Floats:
        guess = self._guess(causes, rows)
        return np.ascontiguousarray(np.array([guess, *(causes[name] for name in self._causes)], np.float32).T)


def _targets(coding: Coding, values: Floats) -> Floats:
    """What a split should separate: not only high from low, but also gaps, spread and common values."""
    causes = coding.causes(values)
    if coding.levels is not None:
        return np.column_stack([*list(causes.values())[:_LEVELS], np.isnan(values)])
    stated = np.append(values[~np.isnan(values)], 0)
    distinct, often = np.unique(stated, return_counts=True)
    common = [distinct[place] for place in np.argsort(-often, kind="stable")[:6] if often[place] > 0.02 * len(values)]
    over = (values > edge for edge in np.unique(np.quantile(stated, [0.1, 0.3, 0.5, 0.7, 0.9])))
    tenth = np.searchsorted(np.unique(np.quantile(stated, np.arange(1, 10) / 10)), values)
    marks = (*(2 * (values == each) for each in common), *over, *(1.5 * (tenth == each) for each in np.unique(tenth)))
    return np.column_stack([causes[coding.name], 3 * np.isnan(values), *marks])
