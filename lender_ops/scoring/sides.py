"""Which way a number weighs against applicants, from its values and its contributions where it is stated."""

from typing import Literal

import numpy as np

from lender_ops.scoring.encoding import Number
from lender_ops.stats import Floats
from lender_ops.stats.ranking import auc_of_counts

_ONE_SIDED = 0.9


def pivot_of(number: Number, values: Floats, parts: Floats) -> float:
    """The middle of the values that the model favours. An applicant is too high or too low beside those.

    The plain median will not do: where most people have the risky value, it would call that value too low.
    """
    if number.direction:
        return number.limits[number.direction < 0]
    _, favour = _against_and_for(parts)
    if not favour.any():
        return number.median
    middle = np.quantile(values, 0.5, weights=favour, method="inverted_cdf")
    return float(np.clip(middle, number.knots[0], number.knots[-1]))  # a value beyond them could point to a person


def effect_of(values: Floats, parts: Floats) -> Literal["higher is riskier", "higher is safer", "mixed"]:
    """By how often a value that counts against applicants is above one that counts for them."""
    high = auc_of_counts(values, *_against_and_for(parts))
    return "higher is riskier" if high >= _ONE_SIDED else "higher is safer" if high <= 1 - _ONE_SIDED else "mixed"


def _against_and_for(parts: Floats) -> tuple[Floats, Floats]:
    centred = parts - parts.sum() / max(len(parts), 1)
    return np.maximum(centred, 0), np.maximum(-centred, 0)
