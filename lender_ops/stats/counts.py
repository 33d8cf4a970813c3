"""Is a count out of line with the counts before it?"""

import numpy as np
from scipy import special

from lender_ops.stats import Floats

_RECENT_PERIODS = 8
_OUTAGE_MISSES = 7  # times the median miss


def expected_count(earlier: Floats) -> float:
    return float(np.median(earlier[-_RECENT_PERIODS:]))


def chance_of_count(count: float, earlier: Floats) -> float:
    """A two-sided t-test on square roots, whose spread is the book's own and never less than Poisson's.

    The spread is that of each earlier period's miss against its own expectation, so steady growth is allowed for.
    Earlier outages are left out of it.
    """
    roots = np.sqrt(earlier + 3 / 8)
    misses = np.array([roots[i] - np.sqrt(expected_count(earlier[:i]) + 3 / 8) for i in range(1, len(earlier))])
    poisson = 0.5 * np.sqrt(1 + 1 / _RECENT_PERIODS)
    misses = misses[np.abs(misses) <= _OUTAGE_MISSES * max(np.median(np.abs(misses)), poisson)]
    spread = max(np.sqrt(np.mean(misses**2)), poisson)
    miss = np.sqrt(count + 3 / 8) - np.sqrt(expected_count(earlier) + 3 / 8)
    return float(2 * special.stdtr(len(misses), -abs(miss) / spread))
