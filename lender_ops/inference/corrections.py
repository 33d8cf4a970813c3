"""The usual corrections for missing outcomes. Each gives a PD for every applicant."""

from collections.abc import Callable

import numpy as np
from scipy import special
lazy from sklearn.neighbors import KNeighborsRegressor

from lender_ops.experiments.recalibration import Recalibration
from lender_ops.inference.learners import calibrated
from lender_ops.inference.observed import Observed
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.logistic import Logistic, fitted_on

Correction = Callable[[Observed], Floats]
LEAST_PROPENSITY = 0.05
_BANDS, _NEIGHBOURS, _MOST_NEIGHBOURS_SEARCHED, _ROUNDS, _PARCELLING_FACTOR = 10, 25, 10_000, 3, 1.5


def none(seen: Observed) -> Floats:
    return seen.pd


def ipw(seen: Observed) -> Floats:
    return seen.predicted(seen.known, seen.bad, 1 / _clipped(seen.propensity))


def retraining(seen: Observed) -> Floats:
    """On another cohort's approved loans, or where there is none, on the later half of these."""
    if later := seen.later:
        return calibrated(seen.model, seen.matrix(later.features)[later.known], later.bad[later.known])(seen.x)
    order, rows = np.flatnonzero(seen.known), seen.known.copy()
    if seen.day is not None:
        order = order[np.argsort(seen.day[order], kind="stable")]
    rows[order[: len(order) // 2]] = False
    return seen.predicted(rows, seen.bad)


def all_bad(seen: Observed) -> Floats:
    return _with_inferred(seen, np.ones(len(seen.bad)))


def nearest_neighbours(seen: Observed) -> Floats:
    rows, inferred = np.flatnonzero(seen.known)[-_MOST_NEIGHBOURS_SEARCHED:], np.zeros(len(seen.bad))
    nearest = KNeighborsRegressor(min(_NEIGHBOURS, len(rows)), algorithm="brute").fit(seen.x[rows], seen.bad[rows])
    inferred[~seen.approved] = nearest.predict(seen.x[~seen.approved])
    return _with_inferred(seen, inferred)


def reclassification(seen: Observed) -> Floats:
    """The riskiest declines are called bad, as many as the first model expects, and the model is fitted again."""
    found, share = seen.pd, seen.pd[~seen.approved].mean()
    for _ in range(_ROUNDS):
        found = _with_inferred(seen, (found >= np.quantile(found[~seen.approved], 1 - share)) + 0.0)
    return found


def augmentation(seen: Observed) -> Floats:
    """Each loan stands for the applicants in its band of propensity."""
    band = _bands(seen.propensity, seen.propensity)
    weights = np.bincount(band) / np.maximum(np.bincount(band, seen.known), 1)
    return seen.predicted(seen.known, seen.bad, weights[band])


def fuzzy_augmentation(seen: Observed) -> Floats:
    return _with_inferred(seen, seen.pd)


def parcelling(seen: Observed) -> Floats:
    """In each band of PD, declines are called bad at random, at a multiple of the approved loans' rate."""
    band = _bands(seen.pd, seen.pd[seen.known])
    rate = np.bincount(band[seen.known], seen.bad[seen.known], _BANDS) / np.bincount(
        band[seen.known], None, _BANDS
    ).clip(1)
    return _with_inferred(seen, (np.random.default_rng(0).random(len(band)) < _PARCELLING_FACTOR * rate[band]) + 0.0)


def heckman(seen: Observed) -> Floats:
    """In two steps, with the inverse Mills ratio as a regressor. Only its curvature identifies it."""
    index, side = special.ndtri(special.expit(-seen.linear_odds[:, 1])), np.where(seen.approved, 1, -1)
    mills = side * np.exp(-(index**2) / 2 - special.log_ndtr(side * index)) / np.sqrt(2 * np.pi)
    x = np.column_stack([seen.x, mills])
    return np.asarray(special.expit(fitted_on(x[seen.known], seen.bad[seen.known]).log_odds(x)))


def doubly_robust(seen: Observed) -> Floats:
    """Targeted maximum likelihood: the model's level is refitted on loans weighted to look like the declines."""
    odds, weights = special.logit(seen.pd.clip(1e-4, 1 - 1e-4)), (1 / _clipped(seen.propensity) - 1)[seen.known]
    x = np.column_stack([np.ones(len(odds)), odds])
    level = Logistic.fit(x[seen.known], seen.bad[seen.known], [10, 1e-4], [0, 1], weights / weights.mean())
    return np.asarray(special.expit(level.log_odds(x)))


def lottery(seen: Observed, bought: Mask, bad: Mask) -> Floats:
    """What `evidence --applicants` gives, once these declines have been bought at random."""
    return np.asarray(Recalibration(seen, ~seen.approved, bought, bad).best()[0])


USUAL: dict[str, Correction] = {
    "no correction": none,
    "IPW": ipw,
    "retraining": retraining,
    "all declines as bad": all_bad,
    "nearest neighbours": nearest_neighbours,
    "reclassification": reclassification,
    "augmentation": augmentation,
    "fuzzy augmentation": fuzzy_augmentation,
    "parcelling": parcelling,
    "Heckman": heckman,
    "doubly robust": doubly_robust,
}


def _with_inferred(seen: Observed, labels: Floats) -> Floats:
    return seen.predicted(seen.known | ~seen.approved, np.where(seen.approved, seen.bad, labels))


def _clipped(propensity: Floats) -> Floats:
    return np.asarray(np.clip(propensity, LEAST_PROPENSITY, 1 - LEAST_PROPENSITY))


def _bands(values: Floats, by: Floats) -> Ints:
    return np.searchsorted(np.quantile(by, np.arange(1, _BANDS) / _BANDS), values)
