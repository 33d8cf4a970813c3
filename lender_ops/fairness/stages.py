"""The stages at which groups are compared."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, places
from lender_ops.fairness.gaps import Stage
from lender_ops.ledger.kinds import BOOKING, SERVICING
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
    spells = book.view.facts(SERVICING, ["servicing_policy"])
    spells = spells.filter(
        ~(floats(spells["servicing_from"]) > book.day) & spells["servicing_policy"].is_valid().to_numpy()
    )
    owner, tally = places(spells["application_id"], applications.ids), pc.value_counts(spells["servicing_policy"])
    serviced = np.isin(np.arange(len(applications)), owner)
    for policy in tally.sort("descending", by="counts").field("values")[:_MOST_POLICIES]:
        under = np.isin(np.arange(len(applications)), owner[pc.equal(spells["servicing_policy"], policy).to_numpy()])
        yield from at_the_same_score(f"collections: {policy.as_py()}", under, serviced, worse="either")


def _bands(safety: Floats, among: Mask) -> Ints:
    """Those with no score are a band of their own."""
    scored = safety[among & ~np.isnan(safety)]
    edges = np.unique(np.quantile(scored, np.arange(1, _BANDS) / _BANDS)) if len(scored) else np.empty(0)
    return np.searchsorted(np.append(edges, np.inf), safety, side="right")
