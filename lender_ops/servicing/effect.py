"""Stage 2: a policy's effect against the reference, and whether it varies with what was known at origination."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from lender_ops.results import Estimate
from lender_ops.servicing.accounts import Accounts
from lender_ops.servicing.assignment import Comparable
from lender_ops.servicing.findings import Slice
from lender_ops.stats import Z95, Floats, Mask
from lender_ops.stats.effects import Line, Term, critical, scan, score_test
from lender_ops.stats.logistic import fitted_on

_MOST_TERMS, _MOST_SLOPES, _SPARSE_SHARE = 4, 60, 0.8
_POWER = 0.8416  # four times in five


class Fitted:
    """Each account's doubly robust reading of the effect is regressed on the few terms that clearly matter.

    The effect varies only if it fits neither a shift that is uniform in probability, nor one uniform in log-odds.
    """

    def __init__(self, accounts: Accounts, pair: Comparable, error_rate: float) -> None:
        self._accounts, self._rows, bad = accounts, pair.rows, accounts.bad[pair.rows]
        x = np.column_stack([accounts.x[pair.rows], pair.controls, 4 * (pair.sign > 0), 4 * (pair.sign == 0)])
        model = fitted_on(x, bad)
        log_odds, shift = x[:, :-2] @ model.weights[:-2], 4 * model.weights[-2]
        under_reference, under_policy = special.expit([log_odds, log_odds + shift])
        surprise = pair.sign * (bad - np.where(pair.sign > 0, under_policy, under_reference)) / pair.chance
        self._readings = readings = under_policy - under_reference + surprise
        self.reference_bad_rate = float(np.clip(np.mean(under_reference - surprise * (pair.sign < 0)), 1e-4, 1))
        self.level, self.error = _mean(readings), float(readings.std() / np.sqrt(len(readings)))
        self.is_shifted = abs(self.level.value) > critical(error_rate, 1) * self.error
        self.smallest_level = (critical(error_rate, 1) + _POWER) * self.error

        by_record = accounts.x @ model.weights[: accounts.x.shape[1]]
        risk = special.expit(by_record + np.mean(log_odds - by_record[pair.rows]) + shift / 2)
        self.shapes = np.ones(len(risk)), risk * (1 - risk) / np.mean((risk * (1 - risk))[pair.rows])
        self._terms, tried = self._sparse(error_rate * _SPARSE_SHARE)
        self.smallest_spread = (critical(error_rate * _SPARSE_SHARE, tried) + _POWER) * self.error
        columns = [term.of(accounts.binned) for term in self._terms]
        shrink = 0.0 if columns else self._dense(error_rate * (1 - _SPARSE_SHARE))
        self.varies = bool(columns or shrink)
        basis = accounts.x[:, 1 : _MOST_SLOPES + 1] if shrink else np.array(columns).reshape(-1, len(risk)).T
        self._basis = np.column_stack([self.shapes[0], (basis - basis[pair.rows].mean(axis=0))])
        self._line = Line.fit(self._basis[pair.rows], readings)
        self._basis[:, 1:] *= shrink or 1

    def _sparse(self, error_rate: float) -> tuple[list[Term], int]:
        found, rows, binned = list[Term](), self._rows, self._accounts.binned
        while True:
            columns = [term.of(binned)[rows] for term in found]
            nulls = [
                Line.fit(np.column_stack([shape[rows], *columns]), self._readings).residuals for shape in self.shapes
            ]
            terms, tried = scan(binned, nulls, rows)
            if not terms or terms[0].z < critical(error_rate, tried) or len(found) == _MOST_TERMS:
                return found, tried
            found.append(terms[0])

    def _dense(self, error_rate: float) -> float:
        """For an effect spread over many features: how much of its fitted size is not noise, or 0 if none is."""
        x = self._accounts.x[self._rows, : _MOST_SLOPES + 1]
        nulls = (Line.fit(shape[self._rows, None], self._readings).residuals for shape in self.shapes)
        statistic, freedom = min(score_test(x, each) for each in nulls)
        return (
            float(np.sqrt(1 - freedom / statistic))
            if freedom and special.chdtrc(freedom, statistic) < error_rate
            else 0.0
        )

    def effects(self, draw: np.random.Generator | None = None) -> Floats:
        """For every account, were it to fall behind. With a generator, as it might be given the fit's error."""
        line = self._line
        return np.asarray(
            self._basis
            @ (draw.multivariate_normal(line.weights, line.covariance, check_valid="ignore") if draw else line.weights)
        )

    def slices(self) -> Iterator[Slice]:
        for term in self._terms:
            feature, which, inside = self._accounts.described(term)
            rows: Mask = inside[self._rows]
            yield Slice(feature, which, float(rows.mean()), _mean(self._readings[rows]), _mean(self._readings[~rows]))


def _mean(readings: Floats) -> Estimate:
    mean, reach = float(readings.mean()), float(Z95 * readings.std() / np.sqrt(len(readings)))
    return Estimate(mean, mean - reach, mean + reach)
