"""Compares each group's mean with a reference group's. Arrays have an entry for each group."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.stats import Z95, Floats, Ints

_TINY = 1e-12


@dataclass(frozen=True)
class Means:
    count: Floats
    mean: Floats
    variance: Floats
    """Of one case."""
    effective: Floats
    """The cases of known group that would be as precise."""

    @classmethod
    def by_code(cls, values: Floats, codes: Ints, groups: int) -> Means:
        count = np.bincount(codes, minlength=groups).astype(float)
        mean = np.bincount(codes, values, groups) / np.maximum(count, 1)
        return cls(
            count, mean, np.bincount(codes, (values - mean[codes]) ** 2, groups) / np.maximum(count - 1, 1), count
        )

    @classmethod
    def by_weighting(cls, values: Floats, chances: Floats) -> Means:
        """Each case counts towards each group by its chance of being in it. That pulls the groups together."""
        count = chances.sum(axis=0)
        mean, square = (each @ chances / np.maximum(count, _TINY) for each in (values, values**2))
        return cls(count, mean, np.maximum(square - mean**2, 0), count)

    @classmethod
    def by_regression(cls, values: Floats, chances: Floats, place: Floats | None = None) -> Means:
        """Unbiased if the chances bear on the value only through the group, or also through the columns of `place`."""
        weighted, x, to_means = cls.by_weighting(values, chances), chances, np.eye(chances.shape[1])
        if place is not None:
            x = np.column_stack([chances, place])
            to_means = np.column_stack([to_means, chances.T @ place / np.maximum(weighted.count, _TINY)[:, None]])
        inverse = np.linalg.inv(x.T @ x + 1e-6 * np.eye(x.shape[1]))
        mean, spread = to_means @ inverse @ (values @ x), to_means @ inverse @ to_means.T
        # The groups' errors run against each other, which widens their differences.
        ties = np.abs(spread - np.diag(np.diag(spread))) @ weighted.count / max(weighted.count.sum(), _TINY)
        effective = np.minimum(1 / (np.diag(spread) + 2 * ties), weighted.count)
        mean = np.clip(mean, values.min(), values.max()) if len(values) else mean
        return cls(weighted.count, mean, weighted.variance, effective)

    def limits(self, *, of_shares: bool) -> tuple[Floats, Floats]:
        """Jeffreys' for shares, which never collapse to a point, and otherwise Student's."""
        if of_shares:
            events = self.mean * self.effective
            low, high = special.betaincinv(
                events + 0.5, np.maximum(self.effective - events, 0) + 0.5, [[0.025], [0.975]]
            )
            return np.minimum(low, self.mean), np.maximum(high, self.mean)
        reach = special.stdtrit(np.maximum(self.effective - 1, 1), 0.975) * np.sqrt(
            self.variance / np.maximum(self.effective, _TINY)
        )
        return self.mean - reach, self.mean + reach


@dataclass(frozen=True)
class Contrast:
    """Each of the first three has the rows value, low and high, and NaN where there is none."""

    difference: Floats
    ratio: Floats
    smd: Floats
    chance_lower: Floats
    """The one-sided p-value that the group's mean is below the reference's."""
    chance_higher: Floats


def contrast(means: Means, reference: int, *, of_shares: bool) -> Contrast:
    """Intervals are recovered from each group's own limits (MOVER), so they hold for small groups."""
    own, (low, high), n = means.mean, means.limits(of_shares=of_shares), np.maximum(means.effective, _TINY)
    base, base_low, base_high, base_n = own[reference], low[reference], high[reference], n[reference]
    gap = own - base
    difference = np.array(
        [gap, gap - np.hypot(own - low, base_high - base), gap + np.hypot(high - own, base - base_low)]
    )
    pooled = (n * means.variance + base_n * means.variance[reference]) / (n + base_n)
    with np.errstate(divide="ignore", invalid="ignore"):
        cross, below, above = own * base, low * (2 * own - low), high * (2 * own - high)
        least = below / (cross + np.sqrt(np.maximum(cross**2 - below * base_high * (2 * base - base_high), 0)))
        most = (cross + np.sqrt(np.maximum(cross**2 - above * base_low * (2 * base - base_low), 0))) / (
            base_low * (2 * base - base_low)
        )
        ratio, smd = np.array([own / base, np.nan_to_num(least), most]), difference / np.sqrt(pooled)
    if of_shares:
        lower, higher = (
            _fisher(own * n, n, base * base_n, base_n),
            _fisher((1 - own) * n, n, (1 - base) * base_n, base_n),
        )
    else:
        z = gap * Z95 / np.maximum(difference[2] - gap, _TINY)
        lower, higher = special.ndtr(z), special.ndtr(-z)
    known = (means.effective >= (_TINY if of_shares else 2)) & (means.effective[reference] > 0)
    figures = (np.where(known & np.isfinite(each).all(axis=0), each, np.nan) for each in (difference, ratio, smd))
    return Contrast(*figures, np.where(known, lower, 1), np.where(known, higher, 1))  # type: ignore[call-arg]


def _fisher(events: Floats, trials: Floats, base_events: float, base_trials: float) -> Floats:
    """Fisher's chance of so few events, by the beta approximation to it that takes fractional counts."""
    own, base = (
        (events + 1, np.maximum(trials - events, _TINY)),
        (max(base_events, _TINY), base_trials - base_events + 1),
    )
    centre = special.digamma(own[0]) - special.digamma(own[1]) - special.digamma(base[0]) + special.digamma(base[1])
    return np.asarray(special.ndtr(centre / np.sqrt(sum(special.polygamma(1, each) for each in (*own, *base)))))


def within_strata(values: Floats, codes: Ints, groups: int, strata: Ints, reference: int) -> tuple[Floats, Floats]:
    """Each group's difference from the reference among cases of one stratum, by Cochran's weights, and its error."""
    width = int(strata.max(initial=0)) + 1
    count, total, square = (
        np.bincount(codes * width + strata, each, groups * width).reshape(groups, width)
        for each in (None, values, values**2)
    )
    both, mean = np.maximum(count + count[reference], 1), total / np.maximum(count, 1)
    weight = count * count[reference] / both
    variance = (square + square[reference] - (total + total[reference]) ** 2 / both) / np.maximum(both - 1, 1)
    mass = np.where(weight.any(axis=1), weight.sum(axis=1), np.nan)
    return (weight * (mean - mean[reference])).sum(axis=1) / mass, np.sqrt(
        (weight * np.maximum(variance, 0)).sum(axis=1)
    ) / mass
