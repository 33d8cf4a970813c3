"""Logistic regression under a normal prior, with the uncertainty of what it predicts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from lender_ops.results import Estimate
from lender_ops.stats import Z95, Floats, Mask

Prior = Floats | list[float] | float
_MOST_STEPS, _SETTLED = 60, 1e-6
_EFFECT_SPREAD = 0.5


@dataclass(frozen=True)
class Logistic:
    weights: Floats
    covariance: Floats
    log_evidence: float
    """Laplace's approximation, for choosing among priors."""

    @classmethod
    def fit(cls, x: Floats, y: Mask | Floats, spread: Prior, centre: Prior = 0.0, counts: Floats | float = 1.0) -> Self:
        """The posterior's mode and curvature. Each weight's prior has this `centre` and `spread`."""
        prior, precision = np.zeros(x.shape[1]) + centre, np.ones(x.shape[1]) / np.square(spread)

        def cost(weights: Floats) -> float:
            odds = x @ weights
            return float(np.sum(counts * (np.logaddexp(0, odds) - y * odds)) + precision @ (weights - prior) ** 2 / 2)

        weights, reached = prior, cost(prior)
        for _ in range(_MOST_STEPS):
            fitted = special.expit(x @ weights)
            scaled = x * np.sqrt(counts * fitted * (1 - fitted))[:, None]
            information = scaled.T @ scaled + np.diag(precision)
            step = np.linalg.solve(information, x.T @ (counts * (y - fitted)) - precision * (weights - prior))
            while (after := cost(weights + step)) > reached + _SETTLED:
                step /= 2
            weights, gain, reached = weights + step, reached - after, after
            if gain < _SETTLED:
                break
        volume = (np.log(precision).sum() - np.linalg.slogdet(information)[1]) / 2
        return cls(weights, np.linalg.inv(information), float(volume - reached))

    def log_odds(self, x: Floats) -> Floats:
        return np.asarray(x @ self.weights)

    def errors(self, x: Floats) -> Floats:
        """The standard error of each row's log-odds."""
        return np.asarray(np.sqrt(((x @ self.covariance) * x).sum(axis=1)))

    def mean(self, x: Floats) -> tuple[float, float]:
        """The mean prediction for these rows, and its variance."""
        predicted = special.expit(self.log_odds(x))
        gradient = (predicted * (1 - predicted)) @ x / len(x)
        return float(predicted.mean()), float(gradient @ self.covariance @ gradient)

    def mean_within(self, x: Floats, odds_ratio: float, weights: Floats | None = None) -> Estimate:
        """The mean prediction, and its range if each row's odds may be out by this ratio beyond the fit's error."""
        odds, variance = self.log_odds(x), self.mean(x)[1]
        slope = np.mean(special.expit(odds) * special.expit(-odds)) + 1e-12
        reach = np.log(odds_ratio) + Z95 * np.sqrt(variance) / slope
        return Estimate(*(float(np.average(special.expit(odds + by), weights=weights)) for by in (0, -reach, reach)))


def fitted_on(matrix: Floats, outcome: Mask | Floats, counts: Floats | float = 1.0) -> Logistic:
    """For a constant and then standardised columns, whose effects are expected to be modest."""
    return Logistic.fit(matrix, outcome, np.append(10, np.full(matrix.shape[1] - 1, _EFFECT_SPREAD)), counts=counts)
