"""Small models that explain a score, or extend its trend."""

import numpy as np
lazy from scipy import sparse
lazy from sklearn.linear_model import Ridge

from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.logistic import Logistic


def bin_effects(bins: Ints, width: int, score: Floats) -> tuple[Floats, float]:
    """An additive ridge fit of the score on binned columns: each bin's effect, and the share explained.

    `bins` has a row for each column. Effects are centred, so a bin that no row fell in has none.
    """
    columns, rows = bins.shape
    places = (bins + width * np.arange(columns)[:, None]).T.ravel()
    design = sparse.csr_matrix(
        (np.ones(len(places)), places, np.arange(rows + 1) * columns), shape=(rows, columns * width)
    )
    model = Ridge(alpha=5.0).fit(design, score)
    return model.coef_.reshape(columns, width), float(model.score(design, score))


def logistic_trend(score: Floats, bad: Mask, at: Floats) -> tuple[float, float]:
    """The mean bad rate that a straight line in log-odds gives at these scores, and its variance."""
    centre, spread = score.mean(), score.std() or 1.0
    known, asked = (np.column_stack([np.ones(len(x)), (x - centre) / spread]) for x in (score, at))
    return Logistic.fit(known, bad, 10).mean(asked)
