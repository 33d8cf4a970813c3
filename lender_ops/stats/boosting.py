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
    return lambda rows: _as_trained(model) if rows is x else np.asarray(model.predict(rows, num_threads=1))


def _as_trained(model: lightgbm.Booster) -> Floats:
    """Training has already predicted its own rows, and hands those predictions only to a metric."""
    found: list[Floats] = []

    def metric(predicted: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        found.append(predicted.copy())
        return "", 0, True

    model.eval_train(metric)
    return found[0]
