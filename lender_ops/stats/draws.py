"""Did draws win as often as their probabilities say?"""

import numpy as np
from scipy import special

from lender_ops.stats import Floats, Mask

MOST_VETOED = 0.05
"""The share of winners who may be declined afterwards, before the loans that remain count as hand-picked."""
_SIZES = 2.0 ** np.arange(-6, 2.5, 0.5)
_BETS = np.concatenate([_SIZES, -_SIZES])


def evidence_of_bias(probability: Floats, won: Mask, groups: Mask) -> Floats:
    """An e-value for each row of `groups`: the mean likelihood ratio of odds that are shifted up or down.

    Each probability may depend on earlier draws. With fair draws it ever reaches 1/α with a chance of at most α
    (Ville's inequality), however often it is looked at.
    """
    each = won[:, None] * _BETS - np.log1p(probability[:, None] * np.expm1(_BETS))
    logs = np.array([each[group].sum(axis=0) for group in groups])
    return np.asarray(np.exp(np.minimum(special.logsumexp(logs, axis=1) - np.log(len(_BETS)), 700)))
