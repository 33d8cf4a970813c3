"""Do predicted default probabilities match what happened?"""

import numpy as np
from scipy import special

from lender_ops.stats import Floats, Mask
from lender_ops.stats.shares import Share

_BINS = 10
_FACTOR = np.linspace(-8, 8, 3201)
_FACTOR_WEIGHTS = special.softmax(-(_FACTOR**2) / 2)


def jeffreys_p(bads: Share, pd: float) -> float:
    """The ECB's test that `pd` is too low: the Jeffreys posterior's mass below it."""
    return float(special.betainc(bads.events + 0.5, bads.trials - bads.events + 0.5, pd))


def binomial_p(bads: Share, pd: float, correlation: float = 0.0) -> float:
    """The chance of this many bads or more, when defaults share Vasicek's one factor."""
    if bads.events <= 0:
        return 1.0
    tails = special.betainc(bads.events, bads.trials - bads.events + 1, _given_factor(pd, correlation, _FACTOR))
    return float(_FACTOR_WEIGHTS @ tails)


def binomial_p_lower(bads: Share, pd: float, correlation: float = 0.0) -> float:
    """The chance of this many bads or fewer."""
    return binomial_p(Share(bads.trials - bads.events, bads.trials), 1 - pd, correlation)


def _given_factor(pd: float, correlation: float, factor: Floats) -> Floats:
    shifted = (special.ndtri(pd) + np.sqrt(correlation) * factor) / np.sqrt(1 - correlation)
    return np.asarray(special.ndtr(shifted))


def likely_range(pd: float, loans: float, correlation: float) -> tuple[float, float]:
    """Where 95% of realised bad rates fall. Sampling error is added to the factor on the probit scale."""
    pd = float(np.clip(pd, 1e-6, 1 - 1e-6))
    centre = special.ndtri(pd)
    sampling = pd * (1 - pd) / loans * 2 * np.pi * np.exp(centre**2)
    spread = special.ndtri(0.975) * np.sqrt(correlation / (1 - correlation) + sampling)
    low, high = special.ndtr(centre / np.sqrt(1 - correlation) + np.array([-spread, spread]))
    return float(low), float(high)


def brier(pd: Floats, bad: Mask) -> float:
    return float(np.mean((pd - bad) ** 2))


def bins_of(pd: Floats) -> Floats:
    """A column for each of ten bins of equal width, with 1 in each PD's own."""
    bins: Floats = np.eye(_BINS)[np.minimum((pd * _BINS).astype(int), _BINS - 1)]
    return bins


def expected_calibration_error(pd: Floats, bad: Mask | Floats, shares: Floats | None = None) -> float:
    """The mean gap between what was predicted and the outcomes, or the true PDs, over those bins.

    `shares` are the loans' weights, and must add up to 1.
    """
    gaps, total = (pd - bad, len(pd)) if shares is None else (shares * (pd - bad), 1)
    return float(np.abs(gaps @ bins_of(pd)).sum() / total)
