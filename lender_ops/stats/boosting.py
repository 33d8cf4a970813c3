"""Boosted trees that come out the same on every run."""

from collections.abc import Callable

import numpy as np
lazy import lightgbm

from lender_ops.stats import Floats

Predict = Callable[[Floats], Floats]
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}


def boosted(x: Floats, y: Floats, weights: Floats | None = None, **settings: float) -> Predict:
    options = {"objective": "cross_entropy", **REPEATABLE, **settings}
    model = lightgbm.train(options, lightgbm.Dataset(x, y, weight=weights), keep_training_booster=True)
    return lambda rows: np.asarray(model.predict(rows, num_threads=1))
