"""Samples that need no random numbers."""

import numpy as np

from lender_ops.stats import Mask


def thinned(among: Mask, most: int) -> Mask:
    """At most so many, evenly spread, and the same ones each time."""
    places, kept = np.flatnonzero(among), np.zeros_like(among)
    kept[places if len(places) <= most else places[np.linspace(0, len(places) - 1, most).astype(int)]] = True
    return kept
