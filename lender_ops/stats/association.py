"""Whether columns still move together as they did, which no test of one column can see."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.stats import Floats, Ints

_SMALLEST_CHANGE = 0.03
_LOPSIDED_KURTOSIS = 12


@dataclass(frozen=True)
class Correlations:
    rows: int
    r: Floats
    variance: Floats
    """Of Fisher's z for one row, from the sample's own fourth moments, so no normality is assumed."""
    usable: Floats


@dataclass(frozen=True)
class Change:
    first: int
    second: int
    before: float
    now: float
    p_value: float
    """Adjusted for the number of pairs (Bonferroni)."""


def correlations(scores: Floats) -> Correlations:
    """`scores` has a row for each variable. A nearly constant one is unusable: its tails are far from normal."""
    rows = scores.shape[1]
    centred = scores - scores.mean(1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / rows)
    x = centred / np.maximum(spread, 1e-12)[:, None]
    squares = x * x
    r = np.clip(x @ x.T / rows, -0.999, 0.999)
    x2y2, x3y = squares @ squares.T / rows, (squares * x) @ x.T / rows
    x4 = np.diag(x2y2)
    variance = x2y2 - r * (x3y + x3y.T) + r**2 / 4 * (x4[:, None] + x4 + 2 * x2y2)
    return Correlations(rows, r, variance / (1 - r**2) ** 2, (spread > 1e-9) & (x4 < _LOPSIDED_KURTOSIS))


def changes(before: Correlations, now: Correlations, column_of: Ints) -> list[Change] | None:
    """The pairs from different columns that moved most surely, or None when there is no pair to test."""
    usable = np.logical_and(before.usable, now.usable)
    first, second = np.nonzero((column_of[:, None] < column_of) & usable[:, None] & usable)
    if not len(first):
        return None
    was, is_now = before.r[first, second], now.r[first, second]
    variance = np.maximum(np.maximum(before.variance, now.variance)[first, second], 1)
    z = np.abs(np.arctanh(is_now) - np.arctanh(was)) / np.sqrt(variance * (1 / before.rows + 1 / now.rows))
    z[np.abs(is_now - was) < _SMALLEST_CHANGE] = 0
    p_values = np.minimum(2 * special.ndtr(-z) * len(z), 1)
    return [
        Change(int(first[i]), int(second[i]), float(was[i]), float(is_now[i]), float(p_values[i]))
        for i in np.argsort(-z, kind="stable")[:50]
    ]
