"""Bins fitted once on a reference sample, with a place for every value that may ever come."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lender_ops.stats import Codes, Floats, Ints

MISSING, SENTINEL, FIRST_ORDINARY = 0, 1, 2
MAX_CODES = 64

_QUANTILES = 10
_FEW_VALUES = 12
_NAMED_CATEGORIES, _NAMED_SHARE, _NAMED_ROWS = 30, 0.01, 10
_RARE_GROUPS = 10
_CACHED_ROWS = 65_536
_NINES = 10.0 ** np.arange(2, 13) - 1
_SENTINELS = np.concatenate([_NINES, -_NINES, _NINES[1:] - 1, _NINES[1:] - 2, [8888, -1, -9]])


def short(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"


@dataclass(frozen=True)
class Bins:
    """A value gets a code, and each code is counted in a bin. Some codes mark values the reference never had."""

    labels: tuple[str, ...]
    bin_of_code: Ints
    unseen_codes: Ints

    def fold(self, code_counts: Ints) -> Ints:
        """Counts by code on the last axis become counts by bin."""
        membership = np.eye(MAX_CODES, dtype=np.int64)[self.bin_of_code]
        return np.asarray(code_counts[..., : len(self.bin_of_code)] @ membership)


@dataclass(frozen=True)
class NumberBins(Bins):
    """Deciles, so that no outlier can widen a bin. A column with few values gets a bin for each."""

    edges: Floats

    @classmethod
    def fit(cls, reference: Floats, name: Callable[[float], str] = short) -> NumberBins:
        ordered = _without_sentinels(np.sort(reference[np.isfinite(reference)]))
        if not len(ordered):
            return cls(("missing", "sentinel", "any value"), np.arange(3), np.array([2]), np.empty(0))
        distinct = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
        if len(distinct) <= _FEW_VALUES:
            edges = np.column_stack([_just_below(distinct), distinct]).ravel()
            names = [label for v in distinct for label in (f"new, below {name(v)}", name(v))]
            codes = np.arange(FIRST_ORDINARY + len(edges) + 1)
            labels = ("missing", "sentinel", *names, f"new, above {name(distinct[-1])}")
            return cls(labels, codes, codes[FIRST_ORDINARY::2], edges)
        cuts = ordered[np.arange(1, _QUANTILES) * len(ordered) // _QUANTILES]
        heavy = cuts[1:][cuts[1:] == cuts[:-1]]  # a value that fills a whole decile gets its own bin
        inner = np.unique(np.concatenate([cuts, _just_below(heavy)]))
        inner = inner[(inner >= ordered[0]) & (inner < ordered[-1])]
        edges = np.concatenate([_just_below(ordered[:1]), inner, ordered[-1:]])
        ordinary = FIRST_ORDINARY + np.clip(np.arange(len(edges) + 1) - 1, 0, len(inner))
        return cls(
            ("missing", "sentinel", *_range_labels(ordered, inner, name)),
            np.concatenate([[MISSING, SENTINEL], ordinary]),
            np.array([FIRST_ORDINARY, FIRST_ORDINARY + len(edges)]),
            edges,
        )

    def encode(self, values: Floats) -> Codes:
        codes = np.full(len(values), FIRST_ORDINARY, np.uint8)
        for start in range(0, len(values), _CACHED_ROWS):  # comparing in cache beats a binary search
            block, out = (np.ascontiguousarray(values[start : start + _CACHED_ROWS]), codes[start:][:_CACHED_ROWS])
            for edge in self.edges:
                out += (block > edge).view(np.uint8)
            out *= (~np.isnan(block)).view(np.uint8)
        outside = np.flatnonzero((codes == FIRST_ORDINARY) | (codes == FIRST_ORDINARY + len(self.edges)))
        low, high = self.edges[[0, -1]] if len(self.edges) else (0.0, 0.0)
        codes[outside[_are_sentinels(values[outside], low, high)]] = SENTINEL
        return codes


@dataclass(frozen=True)
class CategoryBins(Bins):
    """Common categories have a bin each, and rare ones share bins by alphabetical range."""

    known: pa.Array
    known_codes: Codes
    group_starts: NDArray[np.object_]

    @classmethod
    def fit(cls, reference: pa.Array) -> CategoryBins:
        tally = pc.value_counts(reference.drop_null())
        tally = tally.take(pc.sort_indices(tally.field("values")))
        known, counts = tally.field("values"), tally.field("counts").to_numpy()
        names = known.to_numpy(zero_copy_only=False)
        floor = _NAMED_ROWS if len(known) <= _NAMED_CATEGORIES else max(_NAMED_ROWS, _NAMED_SHARE * counts.sum())
        named = np.argsort(-counts, kind="stable")[:_NAMED_CATEGORIES]
        named = named[counts[named] >= floor]
        rare = np.setdiff1d(np.arange(len(known)), named)
        groups = int(np.clip(counts[rare].sum() / max(counts.sum(), 1) * 2 * _RARE_GROUPS, 1, _RARE_GROUPS))
        before = counts[rare].cumsum() - counts[rare]
        _, starts, group = np.unique(
            before * groups // max(counts[rare].sum(), 1), return_index=True, return_inverse=True
        )
        groups, first_group = max(len(starts), 1), FIRST_ORDINARY + len(named)
        codes = np.empty(len(known), np.uint8)
        codes[named], codes[rare] = FIRST_ORDINARY + np.arange(len(named)), first_group + group
        seen = np.arange(first_group + groups)
        # Categories seen only once mean that new ones keep coming (Good–Turing), so these are just more rare ones.
        open_ended = bool((counts == 1).any())
        new_bins = seen[first_group:] if open_ended else np.full(groups, len(seen))
        rare_label = "rare or new" if open_ended else "rare"
        rare_labels = [rare_label if groups == 1 else f"{rare_label} {i + 1}" for i in range(groups)]
        return cls(
            ("missing", "sentinel", *names[named], *rare_labels, "new"),
            np.concatenate([seen, new_bins]),
            len(seen) + np.arange(groups),
            known,
            codes,
            names[rare][starts[1:]],
        )

    def encode(self, values: pa.Array) -> Codes:
        place = pc.index_in(values, self.known).fill_null(len(self.known)).to_numpy()
        codes = np.append(self.known_codes, np.uint8(MISSING))[place]
        new = np.flatnonzero(place == len(self.known))
        if len(new) > values.null_count:
            new = new[values.take(new).is_valid().to_numpy(zero_copy_only=False)]
            names = values.take(new).to_numpy(zero_copy_only=False)
            codes[new] = self.unseen_codes[np.searchsorted(self.group_starts, names, side="right")]
        return np.asarray(codes)

    def common_new(self, values: pa.Array, codes: Codes) -> tuple[str, ...]:
        """Up to three unseen categories. A rare one is not named, since it could point to a person."""
        tally = pc.value_counts(values.take(np.flatnonzero(codes >= self.unseen_codes[0])))
        counts = tally.field("counts").to_numpy()
        largest = np.argsort(-counts, kind="stable")[:3]
        return tuple(tally.field("values").take(largest[counts[largest] >= _NAMED_ROWS]).to_pylist())


def _are_sentinels(values: Floats, low: float, high: float) -> NDArray[np.bool_]:
    """Infinities, and codes such as 999 or -1 that stand well apart from the ordinary range."""
    apart = (values > 2 * max(high, 0)) | (values < 2 * min(low, 0) - 1e-300)
    return np.asarray(np.isinf(values) | (apart & np.isin(values, _SENTINELS)))


def _without_sentinels(ordered: Floats) -> Floats:
    coded = [v for v in _SENTINELS if np.searchsorted(ordered, v) < np.searchsorted(ordered, v, side="right")]
    others = ordered[~np.isin(ordered, coded)] if coded else ordered
    if not coded or not len(others):
        return ordered
    return ordered[~_are_sentinels(ordered, others[0], others[-1])]


def _just_below(values: Floats) -> Floats:
    return np.nextafter(values, -np.inf)


def _range_labels(ordered: Floats, inner: Floats, name: Callable[[float], str]) -> list[str]:
    """The outer bins are left open, so that no label shows one person's extreme value."""
    tops = [name(ordered[end - 1]) for end in np.searchsorted(ordered, inner, side="right")]
    if not tops:
        return ["any value"]
    return [f"up to {tops[0]}", *(f"{a} to {b}" for a, b in pairwise(tops)), f"over {tops[-1]}"]
