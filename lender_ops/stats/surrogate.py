"""Small models that explain a score, or extend its trend."""

import numpy as np
from scipy import sparse, special

from lender_ops.stats import Floats, Ints, Mask


def bin_effects(bins: Ints, width: int, score: Floats) -> tuple[Floats, float]:
    """An additive ridge fit of the score on binned columns: each bin's effect, and the share explained.

    `bins` has a row for each column. Effects are centred, so a bin that no row fell in has none.
    """
    from sklearn.linear_model import Ridge

    columns, rows = bins.shape
    places = (bins + width * np.arange(columns)[:, None]).T.ravel()
    design = sparse.csr_matrix(
        (np.ones(len(places)), places, np.arange(rows + 1) * columns), shape=(rows, columns * width)
    )
    model = Ridge(alpha=5.0).fit(design, score)
    return model.coef_.reshape(columns, width), float(model.score(design, score))


def logistic_trend(score: Floats, bad: Mask, at: Floats) -> tuple[float, float]:
    """The mean bad rate that a straight line in log-odds gives at these scores, and its variance."""
    from sklearn.linear_model import LogisticRegression

    centre, spread = score.mean(), score.std() or 1.0
    known, asked = (np.column_stack([np.ones(len(x)), (x - centre) / spread]) for x in (score, at))
    model = LogisticRegression(C=100, solver="newton-cholesky", fit_intercept=False).fit(known, bad)
    fitted, predicted = (special.expit(x @ model.coef_[0]) for x in (known, asked))
    information = (known.T * (fitted * (1 - fitted))) @ known + np.eye(2) / 100
    gradient = (predicted * (1 - predicted)) @ asked / len(at)
    return float(predicted.mean()), float(gradient @ np.linalg.solve(information, gradient))
