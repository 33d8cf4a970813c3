"""The two kinds of model that a correction can be built on. Labels may be fractions."""

from typing import Literal

import numpy as np
from scipy import special
lazy from scipy import optimize

from lender_ops.stats import Floats
from lender_ops.stats.boosting import Predict, boosted
from lender_ops.stats.logistic import fitted_on

Model = Literal["logistic", "trees"]
_SHALLOW = {
    "max_depth": 3,
    "num_leaves": 8,
    "num_iterations": 200,
    "learning_rate": 0.06,
    "lambda_l2": 1,
    "max_bin": 31,
    "enable_bundle": False,
    "force_col_wise": False,
    "force_row_wise": True,
}
_FEWEST_TO_CALIBRATE = 8


def uncalibrated(model: Model, x: Floats, y: Floats, weights: Floats | None = None) -> Predict:
    if model == "trees":
        return boosted(x, y, weights, **_SHALLOW)
    found = fitted_on(x, y, 1.0 if weights is None else weights / weights.mean())
    return lambda rows: np.asarray(special.expit(found.log_odds(rows)))


def calibrated(model: Model, x: Floats, y: Floats, weights: Floats | None = None) -> Predict:
    """Trees are fitted on 70% of the rows, and their PDs are made isotonic on the rest."""
    if model == "logistic" or min(y.sum(), (1 - y).sum()) < _FEWEST_TO_CALIBRATE:
        return uncalibrated(model, x, y, weights)
    weights, aside = np.ones(len(y)) if weights is None else weights, np.zeros(len(y), bool)
    by_label = np.lexsort((np.random.default_rng(0).random(len(y)), y))
    aside[by_label] = np.arange(len(y)) % 10 < 3
    raw = uncalibrated(model, trained_on := x[~aside], y[~aside], weights[~aside])
    own = np.empty(len(y))
    own[~aside], own[aside] = raw(trained_on), raw(x[aside])
    steps, step = np.unique(own[aside], return_inverse=True)
    mass = np.bincount(step, weights[aside])
    rates = optimize.isotonic_regression(np.bincount(step, (weights * y)[aside]) / mass, weights=mass).x
    return lambda rows: np.asarray(np.interp(own if rows is x else raw(rows), steps, rates))
