"""What to expect of vintages that have not matured. These are estimates, and no check rests on them."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.monitors.maturity import latest_year, oldest_outcomes
from lender_ops.monitors.vintages import latest_vintages
from lender_ops.results import Estimate, Unknown
from lender_ops.stats.calibration import likely_range
from lender_ops.stats.shares import Share, standardized

_VINTAGES = 6
_FEWEST_MATURED = 30
_LEAST_COVERED = 0.8


@dataclass(frozen=True)
class Expected:
    vintage: str
    loans: int
    covered: float
    """The share of its loans in bands that have enough matured loans. The estimate speaks for these alone."""
    estimate: Estimate | Unknown
    mean_pd: float | None


@dataclass(frozen=True)
class Outlook:
    """Each band's bad rate in the latest matured year, at the young vintage's mix of bands."""

    age: int
    vintages: tuple[Expected, ...]


def outlook(book: Book) -> Outlook | Unknown:
    outcomes = oldest_outcomes(book)
    if isinstance(outcomes, Unknown):
        return outcomes
    lives = outcomes.lives
    young = ~(outcomes.matured | outcomes.censored | outcomes.untracked)
    groups = latest_vintages(lives, young, _VINTAGES)
    if not groups:
        return Unknown("no vintage is still too young for outcomes")
    band, pd = book.band[book.loans], book.applications.pd[book.loans]
    recent = latest_year(outcomes, ~young)
    rates = {int(i): outcomes.bads(recent & (band == i)) for i in np.unique(band[young])}
    known = {i: rate for i, rate in rates.items() if isinstance(rate, Share) and rate.trials >= _FEWEST_MATURED}
    events, trials = (
        np.array([getattr(rate, part) for rate in known.values()], float) for part in ("events", "trials")
    )
    # The young vintage and the matured year each have their own draw of the common factor.
    correlation = 2 * book.settings.monitoring.default_correlation
    expected = []
    for name, among in groups.items():
        mix = np.bincount(band[among], minlength=band.max() + 1)[list(known)].astype(float)
        covered = float(mix.sum() / among.sum())
        estimate: Estimate | Unknown = Unknown("too many of its loans are in bands with few matured loans")
        if covered >= _LEAST_COVERED and (share := standardized(events, trials, mix)).events > 0:
            loans = 1 / (1 / share.trials + 1 / mix.sum())
            low, high = likely_range(share.rate, loans, correlation)
            estimate = Estimate(share.rate, min(low, share.rate), max(high, share.rate))
        mean_pd = None if np.isnan(pd[among]).any() or outcomes.age < lives.horizon.length else float(pd[among].mean())
        expected.append(Expected(name, int(among.sum()), covered, estimate, mean_pd))
    return Outlook(outcomes.age, tuple(expected))
