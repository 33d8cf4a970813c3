"""Which loans, at which age, the score is judged on."""

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.outcomes import Outcomes, timing_is_known
from lender_ops.results import Unknown
from lender_ops.stats import Mask
from lender_ops.stats.ranking import MIN_OF_EACH

_LEAST_SHARE = 0.1
_YOUNGER_AGES = {"months": (12, 6, 3), "days": (365, 182, 91, 45)}


def oldest_outcomes(book: Book) -> Outcomes | Unknown:
    """At the horizon. Until a tenth of the loans get there, at the oldest younger age that a tenth have reached."""
    full = book.outcomes()
    if isinstance(full, Unknown):
        return full
    horizon = full.lives.horizon
    younger = (
        [age for age in _YOUNGER_AGES[horizon.unit] if age < horizon.length] if timing_is_known(full.lives) else []
    )
    usable = [
        found
        for found in map(book.outcomes, (horizon.length, *younger))
        if not isinstance(found, Unknown) and (found.bad & found.matured).sum() >= MIN_OF_EACH
    ]
    enough = _LEAST_SHARE * max((found.matured.sum() for found in usable), default=0)
    return next((found for found in usable if found.matured.sum() >= enough), full)


def latest_year(outcomes: Outcomes, among: Mask) -> Mask:
    """The last twelve months of vintages that have matured, and any loans without a date."""
    vintage = outcomes.lives.vintage
    newest = np.fmax.reduce(vintage[among & outcomes.matured], initial=np.nan)
    return np.asarray(among & ~(newest - vintage >= 12))
