"""Samples that need no random numbers."""

from collections.abc import Iterator

import numpy as np

from lender_ops.stats import Mask

_ROWS_AT_ONCE = 50_000


def thinned(among: Mask, most: int) -> Mask:
    """At most so many, evenly spread, and the same ones each time."""
    places, kept = np.flatnonzero(among), np.zeros_like(among)
    kept[places if len(places) <= most else places[np.linspace(0, len(places) - 1, most).astype(int)]] = True
    return kept


def pieces_of(among: Mask) -> Iterator[Mask]:
    """In order, and each small enough to hold a thousand features of its rows."""
    piece = (among.cumsum() - 1) // _ROWS_AT_ONCE
    return (among & (piece == each) for each in range(int(piece[-1]) + 1 if len(piece) else 0))
