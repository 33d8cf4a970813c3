"""Loss and profit for each unit of principal, from the settings' economics or from finished loans' cash."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.experiments.economics import break_even, economics_at
from lender_ops.experiments.groups import Money
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats, Mask
from lender_ops.stats.weighting import weighted_mean

_LEAST_STATED, _LEAST_FINISHED, _FEWEST_FOR_CASH = 0.9, 0.98, 30


@dataclass(frozen=True)
class Worth:
    """What a group's money earns if none of it goes bad, and what each point of bad rate at the horizon costs."""

    asked: Floats
    lent: Floats
    """Each applicant's weight in the bad rate: their amount, times what going bad would cost."""
    margin: float
    loss_given_default: float
    share_by_horizon: float

    @classmethod
    def of(cls, book: Book, among: Mask) -> Worth | Unknown:
        applications = book.applications
        economics = economics_at(book, book.score, applications.safety[among])
        if isinstance(economics, Unknown):
            return economics
        if isinstance(margin := economics.margin, Unknown):
            return margin
        asked, lent = applications.amount[among], applications.principal[among]
        if (stated := ~np.isnan(asked)).mean() < _LEAST_STATED:
            return Unknown("too many of these have no amount or principal")
        asked, lent = (np.where(stated, each, each[stated].mean()) for each in (asked, lent))
        swing = np.maximum(margin + economics.loss_given_default, 1e-9)
        cost = swing / economics.share_of_bads_by_horizon
        mean_margin, mean_swing, mean_cost = np.average([margin, swing, cost], axis=1, weights=lent).tolist()
        return cls(asked * cost, lent * cost, mean_margin, mean_swing - mean_margin, mean_swing / mean_cost)

    @property
    def break_even(self) -> float:
        return float(break_even(self.margin, self.loss_given_default, self.share_by_horizon))

    def loss(self, bad_rate: float) -> float:
        return min(bad_rate / self.share_by_horizon, 1) * self.loss_given_default

    def profit(self, bad_rate: float) -> float:
        return self.margin - min(bad_rate / self.share_by_horizon, 1) * (self.margin + self.loss_given_default)


def money_of(
    book: Book, among: Mask, counted: Mask, chance: Floats | float, bad_rate: Callable[[Worth], Estimate]
) -> Money | Unknown:
    """`counted` are the matured loans that stand for `among`, and `chance` is each one's of being made."""
    cash, worth = _cash(book, counted, chance), Worth.of(book, among)
    if isinstance(worth, Unknown):
        return cash or worth
    rate = bad_rate(worth)
    return Money(
        basis="economics",
        loss=Estimate(worth.loss(rate.value), worth.loss(rate.low), worth.loss(rate.high)),
        profit=Estimate(worth.profit(rate.value), worth.profit(rate.high), worth.profit(rate.low)),
        bad_rate=rate,
        break_even=worth.break_even,
        cash_profit=cash.profit if cash else None,
    )


def cash_returns(book: Book, loans: Mask) -> Floats:
    """Cash received less principal, as a share of it. NaN for a loan that has not finished, or lacks either."""
    assert not isinstance(book.lives, Unknown)
    return np.asarray(book.lives.received[loans[book.loans]] / book.applications.principal[loans] - 1)


def _cash(book: Book, counted: Mask, chance: Floats | float) -> Money | None:
    """The first loans to finish are early payoffs and early defaults, so nearly all must have."""
    gain = cash_returns(book, counted)
    if (known := ~np.isnan(gain)).sum() < max(_LEAST_FINISHED * len(gain), _FEWEST_FOR_CASH):
        return None
    gain, weights = gain[known], (book.applications.principal[counted] / chance)[known]
    loss, profit = weighted_mean(np.maximum(-gain, 0), weights), weighted_mean(gain, weights)
    # Losses are rare and large, so a sample that happens to hold few looks too sure. Allow for two more.
    unseen = 2 * float(weights @ weights / weights.sum() ** 2)
    loss = Estimate(loss.value, max(loss.low, 0), min(loss.high + unseen, 1))
    return Money("cash", loss, replace(profit, low=profit.low - unseen))
