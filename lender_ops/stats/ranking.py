"""How well a score separates bad loans from good ones."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Z95, Floats, Ints, Mask

MIN_OF_EACH = 10
_KOLMOGOROV_95 = 1.3581


@dataclass(frozen=True)
class Ranking:
    loans: int
    bads: int
    auc: Estimate
    auc_standard_error: float
    gini: Estimate
    ks: Estimate


def ranking(risk: Floats, bad: Mask) -> Ranking | Unknown:
    """Higher `risk` should mean more bads. The standard error is Hanley and McNeil's for tied ratings."""
    bads, goods = int(bad.sum()), int((~bad).sum())
    if min(bads, goods) < MIN_OF_EACH:
        return Unknown(f"there are {bads:,} bad and {goods:,} good loans, and {MIN_OF_EACH} of each are needed")
    bad_at, good_at = (each / each.sum() for each in _by_level(risk, bad, ~bad))
    bad_above, good_below = 1 - bad_at.cumsum(), good_at.cumsum() - good_at
    auc = float(np.clip(good_at @ (bad_above + bad_at / 2), 0, 1))
    two_bads = good_at @ (bad_above**2 + bad_above * bad_at + bad_at**2 / 3)
    two_goods = bad_at @ (good_below**2 + good_below * good_at + good_at**2 / 3)
    spread = auc * (1 - auc) + (bads - 1) * (two_bads - auc**2) + (goods - 1) * (two_goods - auc**2)
    error = float(np.sqrt(max(spread, 0) / (bads * goods)))
    interval = _logit_interval(auc, error, min(bads, goods))
    ks = float(np.abs(bad_at.cumsum() - good_at.cumsum()).max())
    band = _KOLMOGOROV_95 * float(np.sqrt(1 / bads + 1 / goods))
    return Ranking(
        loans=bads + goods,
        bads=bads,
        auc=interval,
        auc_standard_error=error,
        gini=Estimate(2 * auc - 1, 2 * interval.low - 1, 2 * interval.high - 1),
        ks=Estimate(ks, max(ks - band, 0.0), min(ks + band, 1.0)),
    )


def weighted_auc(risk: Floats, bad: Mask, weights: Floats) -> Estimate | Unknown:
    """For loans that each stand for `weights` applicants. The standard error is DeLong's, with those weights."""
    if (fewer := int(min(bad.sum(), (~bad).sum()))) < MIN_OF_EACH:
        return Unknown(f"{MIN_OF_EACH} bad and {MIN_OF_EACH} good loans are needed")
    placed, share = placements(risk, bad, weights)
    auc = float(np.clip(share[bad] @ placed[bad], 0, 1))
    return _logit_interval(auc, float(np.linalg.norm(share * (placed - auc))), fewer)


def placements(risk: Floats, bad: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """For each loan, the share of the other outcome that it is ranked rightly against, and its share of its own."""
    _, level = np.unique(risk, return_inverse=True)
    share = weights / np.where(bad, weights[bad].sum(), weights[~bad].sum())
    bad_at, good_at = np.bincount(level, share * bad), np.bincount(level, share * ~bad)
    return np.where(bad, (good_at.cumsum() - good_at / 2)[level], (1 - bad_at.cumsum() + bad_at / 2)[level]), share


def _logit_interval(auc: float, error: float, fewer: int) -> Estimate:
    if min(auc, 1 - auc) < 1e-9:  # a perfect split has no variance to estimate, so use the rule of three
        return Estimate(auc, max(auc - 3 / fewer, 0.0), min(auc + 3 / fewer, 1.0))
    half = Z95 * error / (auc * (1 - auc))
    low, high = special.expit(special.logit(auc) + np.array([-half, half]))
    return Estimate(auc, float(low), float(high))


def chance_of_drop(now: Ranking, before: Ranking) -> float:
    """The one-sided p-value that the AUC fell, between two separate sets of loans."""
    error = max(float(np.hypot(now.auc_standard_error, before.auc_standard_error)), 1e-12)
    return float(special.ndtr((now.auc.value - before.auc.value) / error))


def chance_of_no_ranking(found: Ranking) -> float:
    """The p-value that the AUC is below one half only by chance."""
    return float(special.ndtr((found.auc.value - 0.5) / max(found.auc_standard_error, 1e-12)))


def _by_level(risk: Floats, bads: Floats | Ints | Mask, goods: Floats | Ints | Mask) -> tuple[Floats, Floats]:
    """The bads and the goods at each level of risk, lowest first."""
    _, level = np.unique(risk, return_inverse=True)
    return np.asarray(np.bincount(level, bads), float), np.asarray(np.bincount(level, goods), float)


def auc_of_counts(risk: Floats, bads: Floats | Ints | Mask, goods: Floats | Ints | Mask) -> float:
    """Each entry holds so many bads and so many goods. It is 0.5 where all outcomes are alike."""
    bad_at, good_at = _by_level(risk, bads, goods)
    return float(bad_at @ (good_at.cumsum() - good_at / 2) / pairs) if (pairs := bad_at.sum() * good_at.sum()) else 0.5


def plain_auc(risk: Floats, bad: Mask) -> float:
    """With no interval, for simulations."""
    return auc_of_counts(risk, bad, ~bad)


def expected_maximum_profit(risk: Floats, bad: Mask, margin: float) -> float:
    """Verbraken's EMP: what the best cutoff saves against lending to all, for each unit, over an uncertain loss.

    The share lost on a default is 0 with chance 0.55, 1 with chance 0.1, and otherwise uniform.
    """
    bads, goods = (np.append(0, each[::-1].cumsum()) / len(bad) for each in _by_level(risk, bad, ~bad))
    corners = np.append(np.diff(goods) > 0, True)
    losses = np.append((np.arange(40) + 0.5) / 40, 1)
    best = (np.outer(losses, bads[corners]) - margin * goods[corners]).max(axis=1)
    return float(0.35 * best[:-1].mean() + 0.1 * best[-1])


def expected_auc(score: Floats, risk: Floats, weights: Floats | float = 1.0) -> float:
    """The AUC that `score` would have if each loan went bad with chance `risk`. It has none of the outcomes' noise."""
    return auc_of_counts(score, weights * risk, weights * (1 - risk))
