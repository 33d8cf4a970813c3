"""Cumulative bad rates by loan age."""

import numpy as np

from lender_ops.stats import Floats, Ints, Mask


def cumulative_incidence(last_age: Ints, bad: Mask, paid: Mask, ages: int) -> Floats:
    """The Aalen–Johansen share gone bad by each age from 0, while anyone is still followed.

    A loan is at risk up to and including `last_age`, when it goes bad, is paid off (a competing
    outcome: it can no longer go bad) or is censored (it still could, unseen).
    """
    leaving = np.bincount(last_age, minlength=ages + 1)
    at_risk = leaving[::-1].cumsum()[::-1][: ages + 1]
    bads, payoffs = (np.bincount(last_age[event], minlength=ages + 1)[: ages + 1] for event in (bad, paid))
    still_open = np.cumprod(1 - (bads + payoffs) / np.maximum(at_risk, 1))
    open_before = np.concatenate([[1.0], still_open[:-1]])
    curve = np.minimum(np.cumsum(open_before * bads / np.maximum(at_risk, 1)), 1.0)
    return np.asarray(curve[(at_risk > 0) | (open_before < 1e-12)])
