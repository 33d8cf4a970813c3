"""Applicants' features as the columns that every member of the blend reads."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.documents import Document
from lender_ops.names import name_key
from lender_ops.scoring.histories import summaries
from lender_ops.settings import SUMMARIES
from lender_ops.stats import Floats, Ints, Mask

NO_VALUE = ""


class Number(Document):
    name: str
    knots: tuple[float, ...]
    median: float
    limits: tuple[float, float]
    """Well beyond every value that it was trained on."""
    has_gaps: bool
    direction: int = 0
    """1 if risk may only rise with it, and -1 if it may only fall."""


class Category(Document):
    name: str
    levels: tuple[str, ...]
    """In lower case. `NO_VALUE` is one of them if enough loans lacked it."""
    has_others: bool


class Encoding(Document):
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    histories: dict[str, tuple[str, ...]]

    @property
    def inputs(self) -> list[str]:
        """What has a contribution of its own."""
        return [each.name for each in self.numbers] + [each.name for each in self.categories]

    @property
    def numeric_features(self) -> list[str]:
        """The numbers that a request brings. Summaries are made from these."""
        made, periods = set(summary_names(self.histories)), [n for each in self.histories.values() for n in each]
        return list(dict.fromkeys([each.name for each in self.numbers if each.name not in made] + periods))

    @property
    def features(self) -> list[str]:
        return self.numeric_features + [each.name for each in self.categories]


def summary_names(histories: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{name}_{each}" for name in histories for each in SUMMARIES]


def with_summaries(numbers: Floats, periods: Ints) -> Floats:
    """`periods` has a row of columns for each history, padded with -1."""
    if not len(periods):
        return numbers
    padded = np.where(periods < 0, np.nan, numbers[:, periods])
    return np.concatenate([numbers, summaries(padded).reshape(len(numbers), len(periods) * len(SUMMARIES))], axis=1)


def period_places(histories: Mapping[str, Sequence[str]], names: Sequence[str]) -> Ints:
    places = np.full((len(histories), max(map(len, histories.values()), default=0)), -1)
    for row, periods in zip(places, histories.values(), strict=True):
        row[: len(periods)] = [names.index(name) for name in periods]
    return places


def numbers_of(table: pa.Table, names: Sequence[str]) -> Floats:
    return np.array([table[name].to_numpy() for name in names], float).reshape(len(names), len(table)).T


def levels_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_lower(column.cast(pa.string())).fill_null(NO_VALUE)


class Encoded(NamedTuple):
    columns: Floats
    """Numbers with their gaps filled, a flag for each number that had gaps, and a flag for each level."""
    missing: Mask
    outside: Mask
    """A value unlike any that it was trained on. These two have a column for each input."""


class Encoder:
    def __init__(self, encoding: Encoding) -> None:
        numbers, categories = encoding.numbers, encoding.categories
        self._numeric, self._categories = encoding.numeric_features, categories
        self._keys = [name_key(name) for name in self._numeric], [name_key(each.name) for each in categories]
        self._periods = period_places(encoding.histories, self._numeric)
        every = self._numeric + summary_names(encoding.histories)
        self._used = np.array([every.index(each.name) for each in numbers], int)
        self.medians = np.array([each.median for each in numbers])
        self._lowest, self._highest = np.array([each.limits for each in numbers]).reshape(-1, 2).T
        self._flagged = np.flatnonzero([each.has_gaps for each in numbers])
        self._codes = [{NO_VALUE: -1} | {level: i for i, level in enumerate(each.levels)} for each in categories]
        self._no_value = np.array([codes[NO_VALUE] for codes in self._codes], int)
        self._is_closed = np.array([not each.has_others for each in categories], bool)
        levels = [(place, code) for place, each in enumerate(categories) for code in range(len(each.levels))]
        self._level_owner, self._level_code = np.array(levels, int).reshape(-1, 2).T
        self.owner: Ints = np.concatenate([np.arange(len(numbers)), self._flagged, len(numbers) + self._level_owner])
        """The input of each column."""
        self.directions = np.zeros(len(self.owner), int)
        self.directions[: len(numbers)] = [each.direction for each in numbers]
        self.needed = np.array([not each.has_gaps for each in numbers] + list(self._no_value < 0), bool)
        """The inputs whose absence it has never learnt to read."""
        knots = [each.knots for each in numbers] + [(0.0, 1.0)] * (len(self.owner) - len(numbers))
        ramps = [(c, k[i], k[i + 1]) for c in np.argsort(self.owner, kind="stable") for k in [knots[c]]
                 for i in range(len(k) - 1)]  # fmt: skip
        columns, self._starts, ends = np.array(ramps).T
        self.ramp_column, self._slopes = columns.astype(int), 1 / (ends - self._starts)
        self.first_ramps = np.searchsorted(self.owner[self.ramp_column], np.arange(len(encoding.inputs)))

    def of_table(self, table: pa.Table) -> Encoded:
        codes = np.empty((len(table), len(self._categories)), int)
        for place, (each, known) in enumerate(zip(self._categories, self._codes, strict=True)):
            found = pc.index_in(levels_of(table[each.name]), pa.array(list(known))).fill_null(-1).to_numpy()
            codes[:, place] = np.array([*known.values(), -2])[found]
        return self._encoded(numbers_of(table, self._numeric), codes)

    def of_rows(self, rows: Sequence[Mapping[str, Any]]) -> Encoded:
        """Each row is keyed by `name_key`, and holds floats and text."""
        numeric, categorical = self._keys[0], list(zip(self._keys[1], self._codes, strict=True))
        numbers = [[value if type(value := row.get(key)) is float else math.nan for key in numeric] for row in rows]
        codes = [[known.get(str(row.get(key, NO_VALUE)).lower(), -2) for key, known in categorical] for row in rows]
        return self._encoded(np.array(numbers, float), np.array(codes, int))

    def _encoded(self, given: Floats, codes: Ints) -> Encoded:
        """Of the codes that have no level, -1 is no value and -2 is any other."""
        numbers = with_summaries(given, self._periods).take(self._used, 1)
        gaps = numbers != numbers
        flags = gaps.take(self._flagged, 1), codes.take(self._level_owner, 1) == self._level_code
        beyond = (numbers < self._lowest) | (numbers > self._highest)
        return Encoded(
            np.concatenate([np.where(gaps, self.medians, numbers), *flags], axis=1),
            np.concatenate([gaps, codes == self._no_value], axis=1),
            np.concatenate([beyond, (codes == -2) & self._is_closed], axis=1),
        )

    def ramps(self, columns: Floats) -> Floats:
        """Each rises from 0 to 1 between two knots, so a weighted sum of one input's is a piecewise-linear curve."""
        found = columns.take(self.ramp_column, 1)
        found -= self._starts
        found *= self._slopes
        return np.minimum(np.maximum(found, 0, out=found), 1, out=found)  # type: ignore[no-any-return]
