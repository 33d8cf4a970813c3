"""The lotteries' draws, as the decision log holds them. No import or later fact can restate these."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.book.columns import floats, places
from lender_ops.stats import Floats, Ints, Mask


@dataclass(frozen=True)
class Draws:
    """One for each person and plan."""

    application: Ints
    """Where the person's application stands in the book: the latest one, if they corrected it."""
    plan: pa.ChunkedArray
    probability: Floats
    won: Mask
    corrected: Ints
    """The applications that those corrections replaced."""

    @classmethod
    def of(cls, logged: pa.Table, ids: pa.Array) -> Draws:
        application, number = places(logged["application_id"], ids), floats(logged["draw"])
        stands = np.zeros(len(number), bool)
        stands[len(number) - 1 - np.unique(number[::-1], return_index=True)[1]] = True
        kept = stands & (application >= 0)
        probability = floats(logged["probability"])[kept]
        corrected = application[~stands & (application >= 0)]
        return cls(application[kept], logged["plan"].filter(kept), probability, number[kept] < probability, corrected)

    def moved(self, place: Ints) -> Draws:
        """`place` gives each application's new place, or -1 for one that has gone."""
        kept, corrected = place[self.application] >= 0, place[self.corrected]
        return Draws(
            place[self.application[kept]], self.plan.filter(kept), self.probability[kept], self.won[kept],
            corrected[corrected >= 0],
        )  # fmt: skip
