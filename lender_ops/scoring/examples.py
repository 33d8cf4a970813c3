"""The loans that a model may learn from, and how many applicants each stands for."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.errors import Refused
from lender_ops.results import Unknown
from lender_ops.stats import Floats, Mask
from lender_ops.stats.sampling import thinned

MOST_WEIGHT = 10.0
"""A few loans at a tiny chance would otherwise decide the whole fit."""


@dataclass(frozen=True)
class Examples:
    """Each array has an entry for every application."""

    rows: Mask
    bad: Mask
    bought: Mask
    weight: Floats
    hand_picked: int
    """Matured loans that are left out, since officers chose them on what no record shows."""

    @classmethod
    def of(cls, book: Book) -> Examples:
        if isinstance(outcomes := book.outcomes(), Unknown):
            raise Refused(f"No loan can be learnt from: {outcomes.reason}.")
        applications, matured = book.applications, book.spread(outcomes.matured)
        drawn = matured & applications.randomized & applications.won
        rows, weight = (matured & book.sides[0]) | drawn, np.ones(len(applications))
        weight[drawn] = np.minimum(1 / applications.probability[drawn], MOST_WEIGHT)
        return cls(rows, book.spread(outcomes.bad), drawn & book.sides[1], weight, int((matured & ~rows).sum()))

    def at_most(self, most: int) -> Examples:
        """Goods are thinned before bads and bought loans, and those that remain weigh more."""
        rows, weight, usual = np.zeros_like(self.rows), self.weight.copy(), self.rows & ~self.bought
        if self.rows.sum() <= most:
            return self
        for kind, share in ((self.bought, 1 / 3), (usual & self.bad, 1 / 2), (usual & ~self.bad, 1)):
            kept = thinned(kind, int(share * (most - rows.sum())))
            weight[kept] *= kind.sum() / (kept.sum() or 1)
            rows |= kept
        return Examples(rows, self.bad, self.bought & rows, weight, self.hand_picked)
