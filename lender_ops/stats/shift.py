"""How far two binned samples are apart, and whether chance explains it.

Counts run along the last axis, and any axes before it are separate comparisons.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.stats import Floats, Ints

_WELL_FILLED = 5


@dataclass(frozen=True)
class Shift:
    psi: Floats
    psi_beyond_noise: Floats
    jensen_shannon: Floats
    """The divergence in bits, from 0 to 1: the square of the distance of that name."""
    p_value: Floats


def shift(reference: Ints, current: Ints) -> Shift:
    reference, current = np.broadcast_arrays(reference, current)
    before, now = reference / _rows(reference), current / _rows(current)
    middle = (before + now) / 2
    divergence = (special.rel_entr(before, middle) + special.rel_entr(now, middle)).sum(-1) / (2 * np.log(2))
    return Shift(*stability_index(reference, current), np.maximum(divergence, 0), _p_value(reference, current))


def stability_index(reference: Ints, current: Ints) -> tuple[Floats, Floats]:
    """PSI, and PSI less what two samples of these sizes show by chance."""
    before_rows, now_rows = _rows(reference), _rows(current)
    before, now = reference / before_rows, current / now_rows
    # An empty bin counts as half a row, or as the other side's share where half a row would be more.
    filled_before = np.where(reference > 0, before, np.minimum(0.5 / before_rows, now))
    filled_now = np.where(current > 0, now, np.minimum(0.5 / now_rows, before))
    used = reference + current > 0
    ratio = np.divide(filled_now, filled_before, out=np.ones(used.shape), where=used)
    psi = ((filled_now - filled_before) * np.log(ratio)).sum(-1)
    return psi, psi - (used.sum(-1) - 1) * (1 / before_rows + 1 / now_rows)[..., 0]


def binned_ks(reference: Ints, current: Ints) -> float:
    """The widest gap between the cumulative shares of ordered bins."""
    return float(np.abs((reference / _rows(reference) - current / _rows(current)).cumsum()).max())


def _p_value(reference: Ints, current: Ints) -> Floats:
    """A G-test on the well-filled bins and an exact test on each thin one, where chi-square tails are wrong."""
    both = reference + current
    current_share = _rows(current) / (_rows(reference) + _rows(current))
    filled = both * np.minimum(current_share, 1 - current_share) >= _WELL_FILLED
    thin = ~filled & (both > 0)
    exact = np.ones(both.shape)
    hits, trials, share = current[thin], both[thin], np.broadcast_to(current_share, both.shape)[thin]
    exact[thin] = 2 * np.minimum(special.bdtr(hits, trials, share), special.bdtrc(hits - 1, trials, share))
    thin_p = exact.min(-1) * np.maximum(thin.sum(-1), 1)
    return np.asarray(np.minimum(2 * np.minimum(_g_test(reference * filled, current * filled), thin_p), 1))


def _g_test(reference: Ints, current: Ints) -> Floats:
    both = reference + current
    g = 2 * sum(
        special.rel_entr(side, both * (side.sum(-1, keepdims=True) / _rows(both))).sum(-1)
        for side in (reference, current)
    )
    freedom = (both > 0).sum(-1) - 1
    return np.asarray(np.where(freedom > 0, special.chdtrc(np.maximum(freedom, 1), np.maximum(g, 0)), 1.0))


def _rows(counts: Ints) -> Ints:
    return np.asarray(np.maximum(counts.sum(-1, keepdims=True), 1))
