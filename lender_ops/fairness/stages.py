"""The stages at which groups are compared."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, places
from lender_ops.fairness.gaps import Stage
from lender_ops.ledger.kinds import BOOKING
from lender_ops.stats import Floats, Ints, Mask

_BANDS, _MOST_POLICIES = 40, 5


def later_stages(book: Book, window: Mask) -> Iterator[Stage]:
    """Those that the book has a record of. Only overrides, which are the lender's own discretion, can fail."""
    applications, safety = book.applications, book.applications.safety

    def at_the_same_score(name: str, values: Floats | Mask, among: Mask, **how: Any) -> Iterator[Stage]:
        figures, among = np.nan_to_num(np.asarray(values, float)), among & window
        if among.any() and np.ptp(figures[among]) > 0:
            yield replace(Stage(name, figures, among, strata=_bands(safety, among), gravest="watch"), **how)

    below = book.sides[1] & ~applications.knocked_out
    yield from at_the_same_score("lottery", applications.won, applications.in_a_draw & below)
    yield from at_the_same_score("override", applications.hand_picked, below & ~applications.won, gravest="fail")
    had_time = ~(applications.day > book.day - book.settings.monitoring.take_up_days)
    yield from at_the_same_score("booking", book.loans, applications.approved & had_time)
    priced, rate = book.view.facts(BOOKING, ["rate"]), np.full(len(applications) + 1, np.nan)
    rate[places(priced["application_id"], applications.ids)] = floats(priced["rate"])
    yield from at_the_same_score("price", rate[:-1], book.loans & ~np.isnan(rate[:-1]), is_share=False, worse="higher")
    spells = book.spells
    for name in list(spells.mix(window))[:_MOST_POLICIES]:
        under = spells.policy == spells.names.index(name)
        yield from at_the_same_score(f"collections: {name}", under, (spells.policy >= 0) & ~spells.owed, worse="either")


def _bands(safety: Floats, among: Mask) -> Ints:
    """Those with no score are a band of their own."""
    scored = safety[among & ~np.isnan(safety)]
    edges = np.unique(np.quantile(scored, np.arange(1, _BANDS) / _BANDS)) if len(scored) else np.empty(0)
    return np.searchsorted(np.append(edges, np.inf), safety, side="right")
