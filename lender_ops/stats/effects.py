"""Does a treatment's effect vary with features? Each case has a noisy, unbiased reading of its own effect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.stats import Floats, Ints, Mask

_FEWEST = 100
"""On each side of a split."""


@dataclass(frozen=True)
class Binned:
    codes: Ints
    bins: int
    is_ordered: bool
    """Then the last bin is for missing values."""

    def terms(self) -> Floats:
        """A row of values by bin for each term: a flag for each level, or each threshold, the gaps and a trend."""
        if not self.is_ordered:
            return np.eye(self.bins)
        stated = self.bins - 1
        trend = np.append(special.ndtri((np.arange(stated) + 0.5) / stated), 0)
        return np.vstack([np.tri(stated - 1, self.bins), np.eye(self.bins)[-1], *[trend] * (stated > 2)])


@dataclass(frozen=True)
class Term:
    feature: int
    row: int
    z: float

    def of(self, features: Sequence[Binned]) -> Floats:
        return np.asarray(features[self.feature].terms()[self.row][features[self.feature].codes])


def scan(features: Sequence[Binned], residuals: Sequence[Floats], rows: Mask) -> tuple[list[Term], int]:
    """Each feature's strongest term, strongest first, and the number of terms tried.

    There are residuals for each null hypothesis, and a term is only as strong as against the one that it fits best.
    """
    found, tried, centred = [], 0, [each - each.mean() for each in residuals]
    for place, feature in enumerate(features):
        codes, terms = feature.codes[rows], feature.terms()
        counts = np.bincount(codes, minlength=feature.bins)
        away = terms - (terms @ counts / len(codes))[:, None]
        usable = np.minimum((away > 0) @ counts, (away < 0) @ counts) >= _FEWEST
        sums = ((np.bincount(codes, each, feature.bins), np.bincount(codes, each**2, feature.bins)) for each in centred)
        z = np.array([away @ total / np.sqrt(away**2 @ square + 1e-12) for total, square in sums])
        weakest = np.abs(z).min(axis=0) * usable
        tried += int(usable.sum()) - (feature.bins == 2 and int(usable.all()))
        if usable.any():
            found.append(Term(place, int(weakest.argmax()), float(weakest.max())))
    return sorted(found, key=lambda term: -term.z), tried


def critical(error_rate: float, tests: int) -> float:
    """Two-sided, by Bonferroni."""
    return float(-special.ndtri(error_rate / 2 / max(tests, 1)))


@dataclass(frozen=True)
class Line:
    weights: Floats
    covariance: Floats
    residuals: Floats

    @classmethod
    def fit(cls, x: Floats, y: Floats) -> Line:
        """Least squares, with White's covariance."""
        inverse = np.linalg.pinv(x.T @ x, 1e-10, hermitian=True)
        weights = inverse @ (y @ x)
        residuals = y - x @ weights
        scaled = x * residuals[:, None]
        return cls(weights, inverse @ (scaled.T @ scaled) @ inverse, residuals)


def score_test(x: Floats, residuals: Floats) -> tuple[float, int]:
    """The chi-square that no column bears on these residuals, and its degrees of freedom. It holds in small samples."""
    scores = (x - x.mean(axis=0)) * (residuals - residuals.mean())[:, None]
    weights, _, freedom, _ = np.linalg.lstsq(scores.T @ scores, scores.sum(axis=0), rcond=1e-10)
    return float(weights @ scores.sum(axis=0)), int(freedom)


def e_value(ratio: float) -> float:
    """How strongly something unrecorded must bear on both treatment and outcome to explain this risk ratio away."""
    ratio = max(ratio, 1 / max(ratio, 1e-6))
    return float(ratio + np.sqrt(ratio * (ratio - 1)))
