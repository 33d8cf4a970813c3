"""What can be said of people whom nobody funded at random. None of it may authorise lending."""

from dataclasses import replace

import numpy as np
from scipy import special
lazy from scipy import optimize

from lender_ops.book.book import Book
from lender_ops.experiments.groups import Elsewhere, Sensitivity
from lender_ops.experiments.money import Worth
from lender_ops.experiments.risk_model import RiskModel
from lender_ops.results import Unknown
from lender_ops.stats import Mask
from lender_ops.stats.sampling import thinned
from lender_ops.stats.shares import Share

_SAMPLE = 4_000
_FARTHEST_LOG_ODDS = 15


def sensitivity(book: Book, model: RiskModel, among: Mask, hidden_odds: float) -> Sensitivity | None:
    applications = book.applications
    among = among & book.sides[1] & ~applications.knocked_out
    rows = thinned(among & ~np.isnan(applications.safety) if model.is_scored else among, _SAMPLE)
    if not rows.any() or isinstance(fitted := model.approved, Unknown) or not model.has_inputs:
        return None
    matrix = model.matrix(rows)
    rate = fitted.mean_within(matrix, hidden_odds)
    found, worth = Sensitivity(hidden_odds, rate.value, rate.low, rate.high), Worth.of(book, rows)
    if isinstance(worth, Unknown):
        return found
    odds, by_money = fitted.log_odds(matrix), fitted.mean_within(matrix, hidden_odds, worth.asked)

    def over_break_even(shift: float) -> float:
        return float(np.average(special.expit(odds + shift), weights=worth.asked)) - worth.break_even

    ends = -_FARTHEST_LOG_ODDS, _FARTHEST_LOG_ODDS
    crosses = over_break_even(ends[0]) < 0 < over_break_even(ends[1])
    return replace(
        found,
        break_even=worth.break_even,
        odds_to_lose=float(np.exp(optimize.brentq(over_break_even, *ends))) if crosses else None,
        loss=(worth.loss(by_money.low), worth.loss(by_money.high)),
        profit=(worth.profit(by_money.high), worth.profit(by_money.low)),
    )


def elsewhere(book: Book, among: Mask) -> Elsewhere | None:
    """An outcome counts once the horizon has passed since the application."""
    applications = book.applications
    known = among & ~np.isnan(applications.bad_elsewhere) & ~book.loans
    if book.horizon and known.any():
        known &= ~(book.horizon.completed(applications.day, book.day) < book.horizon.length)
    bads = Share.of(applications.bad_elsewhere == 1, known)
    return Elsewhere(int(bads.trials), int(bads.events), bads.estimate()) if bads.trials else None
