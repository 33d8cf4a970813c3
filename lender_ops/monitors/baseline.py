"""A reference sample's bins, and the comparison of later rows with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.monitors.periods import MIN_ROWS
from lender_ops.results import Status, Unknown
from lender_ops.stats import Codes, Floats, Ints, association
from lender_ops.stats.binning import FIRST_ORDINARY, MAX_CODES, MISSING, SENTINEL, CategoryBins, NumberBins, short
from lender_ops.stats.shift import Shift, binned_ks, shift, stability_index

type Values = Floats | pa.Array
_SAMPLE_ROWS = 20_000
_JOINT_ROWS = 200
_JOINT_CATEGORIES = 3
_MATERIAL_CORRELATION = 0.2
_SEVERITY: tuple[Status, ...] = ("insufficient", "pass", "watch", "fail")
# How the error rate is shared out. A fifth is kept back, since far tails are only approximate.
_OVERALL, _SEGMENTS, _JOINT = 0.4, 0.25, 0.15


@dataclass(frozen=True)
class Comparison:
    """One column in one window, for everyone or for one segment."""

    segment: str | None
    nights: int
    status: Status
    rows: int
    psi: float
    jensen_shannon: float
    ks: float | None
    """None for categories, which have no order."""
    p_value: float
    missing: int
    sentinel: int
    unseen: int
    bins: tuple[str, ...]
    reference_shares: tuple[float, ...]
    current_shares: tuple[float, ...]


@dataclass(frozen=True)
class PairChange:
    first: str
    second: str
    before: float
    now: float
    status: Status


class Baseline:
    def __init__(
        self,
        reference: Mapping[str, Values],
        segment: str | None = None,
        value_names: Mapping[str, Callable[[float], str]] | None = None,
    ) -> None:
        self.names = list(reference)
        self.bins = [
            NumberBins.fit(values, (value_names or {}).get(name, short))
            if isinstance(values, np.ndarray)
            else CategoryBins.fit(values)
            for name, values in reference.items()
        ]
        codes = self.encode(reference)
        self._segment = None if segment is None else self.names.index(segment)
        self._segments = self._segment_bins(codes)
        self._counts = self._fold(self._count(codes, None, 1))
        self.sample = self.sampled_bins(codes)
        self._variables = self._joint_variables()
        self._correlations = association.correlations(self._scores(self.sample))

    def encode(self, columns: Mapping[str, Values]) -> Codes:
        """A row of codes for each column."""
        return np.stack([bins.encode(columns[name]) for name, bins in zip(self.names, self.bins, strict=True)])

    def is_empty(self, column: int) -> bool:
        return not self._counts[column, 0, 0, SENTINEL:].any()

    def new_categories(self, columns: Mapping[str, Values], codes: Codes) -> dict[str, tuple[str, ...]]:
        return {
            name: bins.common_new(columns[name], row)
            for name, bins, row in zip(self.names, self.bins, codes, strict=True)
            if isinstance(bins, CategoryBins)
        }

    def sampled_bins(self, codes: Codes) -> Ints:
        rows = sample_rows(codes.shape[1])
        return np.stack([bins.bin_of_code[row[rows]] for bins, row in zip(self.bins, codes, strict=True)])

    def compare(
        self, codes: Codes, window: Ints | None, nights: tuple[int, ...], error_rate: float, material_psi: float
    ) -> list[list[Comparison]]:
        """For each column, everyone first and then each segment that has enough rows, in its gravest window.

        `window` is the shortest window that each row is in. The error rate covers every test made here.
        """
        code_counts = self._count(codes, window, len(nights)).cumsum(2)
        counts = self._fold(code_counts)
        found = shift(self._counts, counts)
        enough = counts.sum(-1) >= MIN_ROWS
        shares = [_OVERALL, *(_SEGMENTS / len(self._segments) for _ in self._segments)]
        significant = found.p_value < error_rate * np.array(shares)[:, None] / (len(self.names) * len(nights))
        # Missing values dilute PSI, so a shift is also material if it is so among the values present.
        _, among_present = stability_index(self._counts[..., FIRST_ORDINARY:], counts[..., FIRST_ORDINARY:])
        material = np.maximum(found.psi_beyond_noise, among_present) >= material_psi
        severity = enough * (1 + significant + (significant & material))
        shown = len(nights) - 1 - severity[..., ::-1].argmax(-1)
        return [
            [
                self._comparison((c, g, w), nights[w], _SEVERITY[severity[c, g, w]], found, counts, code_counts)
                for g, w in enumerate(shown[c])
                if g == 0 or enough[c, g, w]
            ]
            for c in range(len(self.names))
        ]

    def pair_changes(self, windows: list[Codes], error_rate: float) -> list[PairChange] | Unknown:
        """The pairs of columns whose rank correlation moved in any of these windows, surest first."""
        column_of = np.array([column for column, _ in self._variables], np.int64)
        moved: dict[tuple[int, int], PairChange] = {}
        usable = [codes for codes in windows if codes.shape[1] >= _JOINT_ROWS]
        if not usable or self.sample.shape[1] < _JOINT_ROWS:
            return Unknown(f"correlations need {_JOINT_ROWS} applications in each period")
        tested = False
        for codes in usable:
            now = association.correlations(self._scores(self.sampled_bins(codes)))
            changes = association.changes(self._correlations, now, column_of)
            tested |= changes is not None
            for change in changes or []:
                pair = int(column_of[change.first]), int(column_of[change.second])
                status: Status = "fail" if abs(change.now - change.before) >= _MATERIAL_CORRELATION else "watch"
                is_news = pair not in moved or (moved[pair].status, status) == ("watch", "fail")
                if change.p_value < error_rate * _JOINT / len(windows) and is_news:
                    names = self._variable_name(change.first), self._variable_name(change.second)
                    moved[pair] = PairChange(*names, change.before, change.now, status)
        if not tested:
            return Unknown("correlations need two columns that vary")
        return sorted(moved.values(), key=lambda change: change.status != "fail")[:10]

    def _segment_bins(self, codes: Codes) -> list[int]:
        if self._segment is None:
            return []
        rows = np.bincount(self.bins[self._segment].bin_of_code[codes[self._segment]])
        large = np.flatnonzero(rows >= MIN_ROWS).tolist()
        return large if np.count_nonzero(rows) > 1 else []

    def _count(self, codes: Codes, window: Ints | None, windows: int) -> Ints:
        """Counts by column, group, window and code. Group 0 is everyone."""
        groups, cell = len(self._segments) + 1, window
        if self._segment is not None and self._segments:
            group_of_bin = np.zeros(MAX_CODES, np.int64)
            group_of_bin[self._segments] = np.arange(1, groups)
            cell = group_of_bin[self.bins[self._segment].bin_of_code][codes[self._segment]] * windows
            cell = cell if window is None else cell + window
        offset = None if cell is None else cell * MAX_CODES
        cells = groups * windows * MAX_CODES
        counts: Ints = np.stack(
            [np.bincount(row if offset is None else offset + row, minlength=cells) for row in codes]
        )
        counts = counts.reshape(len(codes), groups, windows, MAX_CODES)
        counts[:, 0] = counts.sum(1)
        return counts

    def _fold(self, code_counts: Ints) -> Ints:
        width = max(len(bins.labels) for bins in self.bins)
        return np.stack([bins.fold(each)[..., :width] for bins, each in zip(self.bins, code_counts, strict=True)])

    def _comparison(
        self, at: tuple[int, int, int], nights: int, status: Status, found: Shift, counts: Ints, code_counts: Ints
    ) -> Comparison:
        column, group, _ = at
        bins, before, now = self.bins[column], self._counts[column, group, 0], counts[at]
        used = np.flatnonzero(before + now)
        ordered = isinstance(bins, NumberBins) and before[FIRST_ORDINARY:].any() and now[FIRST_ORDINARY:].any()
        return Comparison(
            segment=self.bins[self._segment or 0].labels[self._segments[group - 1]] if group else None,
            nights=nights,
            status=status,
            rows=int(now.sum()),
            psi=float(found.psi[at]),
            jensen_shannon=float(found.jensen_shannon[at]),
            ks=binned_ks(before[FIRST_ORDINARY:], now[FIRST_ORDINARY:]) if ordered else None,
            p_value=float(found.p_value[at]),
            missing=int(now[MISSING]),
            sentinel=int(now[SENTINEL]),
            unseen=int(code_counts[at][bins.unseen_codes].sum()),
            bins=tuple(bins.labels[i] for i in used),
            reference_shares=tuple((before[used] / max(before.sum(), 1)).round(6).tolist()),
            current_shares=tuple((now[used] / max(now.sum(), 1)).round(6).tolist()),
        )

    def _joint_variables(self) -> list[tuple[int, int | None]]:
        """A number column enters by its rank, and a category column by its commonest categories."""
        variables: list[tuple[int, int | None]] = []
        for column, bins in enumerate(self.bins):
            if isinstance(bins, NumberBins):
                variables.append((column, None))
            else:
                common = np.argsort(-self._counts[column, 0, 0], kind="stable")[:_JOINT_CATEGORIES]
                variables += [(column, int(place)) for place in common]
        return variables

    def _scores(self, sample: Ints) -> Floats:
        scores = np.empty((len(self._variables), sample.shape[1]))
        for row, (column, category) in enumerate(self._variables):
            if category is not None:
                scores[row] = sample[column] == category
                continue
            rows = np.bincount(sample[column], minlength=MAX_CODES)
            rows[:FIRST_ORDINARY] = 0
            mid_rank = (rows.cumsum() - rows / 2) / (rows.sum() or 1) - 0.5
            mid_rank[:FIRST_ORDINARY] = 0
            scores[row] = mid_rank[sample[column]]
        return scores

    def _variable_name(self, variable: int) -> str:
        column, category = self._variables[variable]
        return self.names[column] + ("" if category is None else f" “{self.bins[column].labels[category]}”")


def sample_rows(rows: int) -> Ints:
    """Evenly spread and without chance, but in no fixed rhythm that a file's order could share."""
    if rows <= _SAMPLE_ROWS:
        return np.arange(rows)
    edges = np.arange(_SAMPLE_ROWS + 1) * rows // _SAMPLE_ROWS
    golden = np.arange(_SAMPLE_ROWS) * 0.6180339887498949 % 1
    return np.asarray(edges[:-1] + golden * np.diff(edges), np.int64)
