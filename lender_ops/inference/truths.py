"""What the declined applicants' true PDs may be, given the loans that were bought among them at random."""

from itertools import product

import numpy as np
from scipy import special

from lender_ops.experiments.recalibration import Recalibration
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.logistic import Logistic

DRAWS = 400
_BAND_SPREADS, _FEATURE_SPREADS = (1e-3, 0.3, 0.8), (1e-3, 0.15, 0.5)
_MOST_FEATURES = 60


class Truths:
    """A model gives the shape, and may bend by band and by feature as far as the loans call for it.

    A pool's level comes from its own loans alone, weighted by their chances, so a wrong model cannot carry it.
    """

    def __init__(
        self, base: Recalibration, features: Floats, band: Ints, bought: Mask, bad: Mask, chance: Floats
    ) -> None:
        self._bought, self._bad, self._weight = bought, bad, 1 / chance
        bands, rng = np.unique(band, return_inverse=True)[1], np.random.default_rng(0)
        features = features[:, 1 : _MOST_FEATURES + 1] - features[:, 1 : _MOST_FEATURES + 1].mean(axis=0)
        x, (spread, centre) = np.column_stack([base.terms, np.eye(bands.max() + 1)[bands], features]), base.prior
        centre = [*centre, *[0.0] * (x.shape[1] - len(centre))]
        fits = [
            Logistic.fit(
                x[bought],
                bad[bought],
                [*spread, *[by_band] * (bands.max() + 1), *[by_feature] * features.shape[1]],
                centre,
            )
            for by_band, by_feature in product(_BAND_SPREADS, _FEATURE_SPREADS)
        ]
        counts = rng.multinomial(DRAWS, special.softmax([fit.log_evidence for fit in fits]))
        weights = (
            rng.multivariate_normal(fit.weights, fit.covariance, count, method="cholesky")
            for fit, count in zip(fits, counts, strict=True)
        )
        self._pds, self._luck = special.expit(np.vstack(list(weights)) @ x.T), rng.standard_normal(DRAWS)

    def of(self, pool: Mask, stands_for: Floats) -> Floats:
        """A row for each draw, with the PD of everyone in the pool."""
        loans = pool & self._bought
        weight, misses = self._weight[loans] / self._weight[loans].sum(), self._bad[loans] - self._pds[:, loans]
        usual = self._pds[:, loans].mean(axis=0)
        variance = max(weight**2 @ (self._bad[loans] - usual) ** 2, weight**2 @ (usual * (1 - usual)))
        pds = self._pds[:, pool]
        room = pds * (1 - pds)
        by = (misses @ weight + np.sqrt(variance) * self._luck) / np.average(room, axis=1, weights=stands_for)
        return np.asarray(np.clip(pds + by[:, None] * room, 0, 1))
