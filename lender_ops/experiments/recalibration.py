"""A model of approved loans, recalibrated on the loans that were bought at random."""

from typing import Protocol

import numpy as np
from scipy import special

from lender_ops.stats import Z95, Floats, Mask
from lender_ops.stats.logistic import Logistic

_FOLDS = 5
_LEVEL_SPREAD = 1.5
_PRIORS: dict[str, tuple[list[float], list[float]]] = {
    # The centre and spread of the weight on the approved book's model, the score or refusal, the amount and the PD.
    "scored": ([1, 0, 0, 0], [0.5, 0.3, 0.2, 0.3]),
    "unscored": ([0.5, 0.5, 0, 0], [1, 1, 0.2, 0.3]),
}


class Signs(Protocol):
    @property
    def is_scored(self) -> bool: ...

    def signs(self, among: Mask) -> Floats: ...


class Recalibration:
    """Weighs a model's signs again on the bought loans. Masks and results have an entry for each application."""

    def __init__(self, model: Signs, among: Mask, bought: Mask, bad: Mask) -> None:
        """`bought` lies within `among`."""
        signs, self._among, self._known, self._bad = model.signs(among), among, bought[among], bad[among]
        stated = ~np.isnan(signs[self._known])
        centre = np.nansum(signs[self._known], axis=0) / np.maximum(stated.sum(axis=0), 1)
        signs = np.nan_to_num(signs - centre) * stated.any(axis=0)
        signs[:, 1:] /= np.where((spread := signs[self._known, 1:].std(axis=0)) > 1e-6, spread, np.inf)
        self.terms = np.column_stack([np.ones(len(signs)), np.clip(signs, -8, 8)])
        weights, spreads = _PRIORS["scored" if model.is_scored else "unscored"]
        self.prior = [_LEVEL_SPREAD, *spreads], [centre[0], *weights]
        self.fold = np.random.default_rng(0).integers(_FOLDS, size=len(among))

    def cross_fitted(self) -> Floats:
        """The PD with its low and high, as three rows. Each comes from a fit without the loans of its own fold."""
        found, fold = np.empty((3, len(self.terms))), self.fold[self._among]
        for each in range(_FOLDS):
            found[:, fold == each] = self._predicted(self._known & (fold != each), fold == each)
        return self._for_all(found)

    def best(self) -> Floats:
        """The same from every bought loan, except that none has a say in its own PD."""
        found = self.cross_fitted()[:, self._among]
        found[:, ~self._known] = self._predicted(self._known, ~self._known)
        return self._for_all(found)

    def _predicted(self, training: Mask, rows: Mask) -> Floats:
        fitted = Logistic.fit(self.terms[training], self._bad[training], *self.prior)
        reach = np.outer([0, -Z95, Z95], fitted.errors(self.terms[rows]))
        return np.asarray(special.expit(fitted.log_odds(self.terms[rows]) + reach))

    def _for_all(self, values: Floats) -> Floats:
        found = np.full((3, len(self._among)), np.nan)
        found[:, self._among] = values
        return found
