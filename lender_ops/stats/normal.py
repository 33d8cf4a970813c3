"""The normal approximation to an estimate's error."""

from lender_ops.results import Estimate
from lender_ops.stats import Z95


def normal_interval(value: float, error: float) -> Estimate:
    return Estimate(value, value - Z95 * error, value + Z95 * error)
