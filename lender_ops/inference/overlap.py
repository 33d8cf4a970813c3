"""How far approved and declined applicants look alike, and how far their risk differs when they do."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.inference.corrections import LEAST_PROPENSITY
from lender_ops.inference.observed import Observed
from lender_ops.results import Estimate
from lender_ops.stats import Floats, Mask
from lender_ops.stats.logistic import Logistic
from lender_ops.stats.normal import normal_interval
from lender_ops.stats.ranking import plain_auc
from lender_ops.stats.shares import Share


@dataclass(frozen=True)
class Overlap:
    auc: float
    """Of telling declined from approved by the features. 0.5 is full overlap, and 1 is none."""
    stranded: float
    """The share of declines whose like are approved less than one time in twenty."""
    effective_share: float
    """What weighting leaves of the approved loans' number."""


def overlap_of(seen: Observed) -> Overlap:
    propensity = special.expit(-seen.linear_odds[:, 1])
    weights = 1 / np.maximum(propensity[seen.approved], LEAST_PROPENSITY)
    return Overlap(
        auc=plain_auc(-propensity, ~seen.approved),
        stranded=float(np.mean(propensity[~seen.approved] < LEAST_PROPENSITY)),
        effective_share=Share.weighted(weights > 0, weights).trials / len(weights),
    )


def hidden_gap(seen: Observed, among: Mask, bad: Floats) -> Estimate:
    """The log-odds by which these declines go bad more often than a logistic model of the approved loans says."""
    found = Logistic.fit(
        np.column_stack([np.ones(among.sum()), seen.linear_odds[among, 0]]), bad[among], [3, 1e-4], [0, 1]
    )
    return normal_interval(float(found.weights[0]), float(np.sqrt(found.covariance[0, 0])))
