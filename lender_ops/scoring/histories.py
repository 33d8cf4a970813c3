"""Summaries of a transaction or payment history."""

import numpy as np

from lender_ops.stats import Floats


def summaries(periods: Floats) -> Floats:
    """Periods run along the last axis, oldest first, and may have gaps. Each of `SUMMARIES` takes their place.

    The level is the mean. The trend (a period's least-squares slope) and the volatility (the spread about that line)
    are shares of the history's typical size. The rhythm is the share of periods that are above zero.
    """
    stated = periods == periods
    count, values = stated.sum(-1), np.where(stated, periods, 0)
    each = stated / np.maximum(count, 1)[..., None]
    level, time = (each * values).sum(-1), np.arange(periods.shape[-1])
    away, since = values - level[..., None], time - (each * time).sum(-1, keepdims=True)
    slope = (each * since * away).sum(-1) / np.maximum((each * since**2).sum(-1), 1e-12)
    spread = np.sqrt((each * (away - slope[..., None] * since) ** 2).sum(-1))
    size = np.maximum((each * np.abs(values)).sum(-1), 1e-12)
    found = np.stack([level, slope / size, spread / size, (each * (values > 0)).sum(-1)], -1)
    return np.where(count[..., None] >= (1, 2, 3, 1), found.round(9), np.nan)
