"""Who is in which group of one attribute, or of two together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.fairness.findings import UNKNOWN
from lender_ops.ledger.columns import PLACEHOLDERS
from lender_ops.names import label
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.disparity import Means

MOST_GROUPS = 200
CONFIDENT = 0.8
KNOWN, REGRESSION, WEIGHTING, THRESHOLD = "known", "regression", "weighting", "threshold"
WITHIN_PLACE = "within place"
_NOT_STATED = {*PLACEHOLDERS, UNKNOWN, ""} - {"none"}
_LARGE_SHARE = 0.1


@dataclass(frozen=True)
class Groups:
    """The last label is always `UNKNOWN`."""

    attribute: str
    labels: tuple[str, ...]
    codes: Ints
    """For an estimate, the group of those who are confidently in one."""
    reference: int | None = None
    chances: Floats | None = None
    """For an estimate, each person's chance of each group. Someone who matched nothing has a row of zeros."""
    strata: Ints | None = None
    """Where an estimate is crossed with a known attribute, that one's codes."""
    is_crossed: bool = False
    place: Floats | None = None
    """For an estimate, the make-up of each person's ZIP code."""

    @classmethod
    def of_text(cls, attribute: str, values: pa.Array) -> Groups:
        """Spellings that differ only in case are one group, under the commonest of them."""
        encoded = values.fill_null("").dictionary_encode()
        if len(encoded.dictionary) > 3 * MOST_GROUPS:
            raise _too_many(attribute)
        spelt, index = [label(each) for each in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()
        names = {
            spelt[i].casefold(): spelt[i] for i in np.argsort(np.bincount(index, minlength=len(spelt)), kind="stable")
        }
        keys = sorted(names.keys() - _NOT_STATED, key=lambda key: (len(key) if key.isdigit() else 99, key))
        if len(keys) > MOST_GROUPS:
            raise _too_many(attribute)
        places = {key: place for place, key in enumerate(keys)}
        codes = np.array([places.get(each.casefold(), len(keys)) for each in spelt], np.int64)[index]
        return cls(attribute, (*(names[key] for key in keys), UNKNOWN), codes)

    @classmethod
    def of_numbers(cls, attribute: str, values: Floats, bins: tuple[float, ...]) -> Groups:
        marks = [f"{edge:g}" for edge in sorted(set(bins))]
        labels = (
            f"under {marks[0]}",
            *map("{} to under {}".format, marks, marks[1:], strict=False),
            f"{marks[-1]} and over",
            UNKNOWN,
        )
        codes = np.searchsorted(np.unique(bins), values, side="right")
        return cls(attribute, labels, np.where(np.isnan(values), len(labels) - 1, codes))

    @classmethod
    def of_chances(cls, attribute: str, labels: tuple[str, ...], chances: Floats, place: Floats) -> Groups:
        codes = np.where(chances.max(axis=1) >= CONFIDENT, chances.argmax(axis=1), len(labels))
        return cls(attribute, (*labels, UNKNOWN), codes, chances=chances, place=place)

    @property
    def unknown(self) -> int:
        return len(self.labels) - 1

    @property
    def base(self) -> int:
        """The reference, where there must be one."""
        assert self.reference is not None
        return self.reference

    def place_of(self, group: str) -> int | None:
        return next((i for i, each in enumerate(self.labels[:-1]) if each.casefold() == label(group).casefold()), None)

    def against_the_best(self, favoured: Floats | Mask, among: Mask, least: int) -> Groups:
        """The reference is the large group that fares best. A small one could do so by luck."""
        means = self.main_means(favoured, among)
        sizes = (means.count if among.any() else self.sizes(~among))[:-1]
        if not sizes.any():
            return self
        large = sizes >= min(max(least, _LARGE_SHARE * sizes.sum()), sizes.max())
        return replace(self, reference=int(np.lexsort((sizes, means.mean[:-1], large))[-1]))

    def crossed(self, other: Groups) -> Groups:
        """`self` must be known, and `other` may be an estimate."""
        width = other.unknown
        labels = (*(f"{a} × {b}" for a in self.labels[:-1] for b in other.labels[:-1]), UNKNOWN)
        either = (self.codes == self.unknown) | (other.codes == other.unknown)
        codes = np.where(either, len(labels) - 1, self.codes * width + other.codes)
        reference = (
            None if self.reference is None or other.reference is None else self.reference * width + other.reference
        )
        strata = None if other.chances is None else self.codes
        return Groups(
            f"{self.attribute} × {other.attribute}", labels, codes, reference, other.chances, strata, True, other.place
        )

    @cached_property
    def is_unknown(self) -> Mask:
        if self.chances is None:
            return np.asarray(self.codes == self.unknown)
        unmatched = np.asarray(~self.chances.any(axis=1))
        return unmatched if self.strata is None else unmatched | (self.strata == self.unknown // self.chances.shape[1])

    def sizes(self, among: Mask) -> Floats:
        if self.chances is None:
            return np.bincount(self.codes[among], minlength=len(self.labels)).astype(float)
        return self.means(np.zeros(len(among)), among)[WEIGHTING].count

    def main_means(self, values: Floats | Mask, among: Mask) -> Means:
        return next(iter(self.means(values, among).values()))

    def means(self, given: Floats | Mask, among: Mask) -> dict[str, Means]:
        """By each estimator. The first is the one to quote."""
        values = np.asarray(given, float)
        exact = Means.by_code(values[among], self.codes[among], len(self.labels))
        if (chances := self.chances) is None:
            return {KNOWN: exact}
        strata, nobody = self.unknown // chances.shape[1], among & self.is_unknown
        each = [among & ~nobody & (self.strata is None or self.strata == place) for place in range(strata)]
        unknown = Means.by_code(values[nobody], np.zeros(nobody.sum(), np.int64), 1)
        place = self.place
        assert place is not None
        estimators: dict[str, Callable[[Mask], Means]] = {
            REGRESSION: lambda rows: Means.by_regression(values[rows], chances[rows]),
            WITHIN_PLACE: lambda rows: Means.by_regression(values[rows], chances[rows], place[rows]),
            WEIGHTING: lambda rows: Means.by_weighting(values[rows], chances[rows]),
        }
        found = {name: _joined([*map(estimator, each), unknown]) for name, estimator in estimators.items()}
        return found | {THRESHOLD: _joined([Means(*(part[:-1] for part in vars(exact).values())), unknown])}


def whole(counts: Floats) -> list[int]:
    """Rounded so that they keep their total."""
    return [int(each) for each in np.diff(counts.cumsum().round(), prepend=0)]


def _joined(parts: list[Means]) -> Means:
    return Means(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))


def _too_many(attribute: str) -> Refused:
    return Refused(f"{attribute} has over {MOST_GROUPS} values. Give it bins, or group its values in the import's map")
