"""Fits a blend: members on the earlier loans, their weights on later ones, and a test on the latest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy import optimize

from lender_ops.errors import Refused
from lender_ops.scoring.blend import ROWS_AT_ONCE, Blend, Engine, Members
from lender_ops.scoring.encoding import Encoder, Encoding
from lender_ops.scoring.members import Loans, members, tuned_members
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.logistic import Logistic

FIT, BLEND, TEST = range(3)
FEWEST_OF_EACH = 100
_ENDS, _FEWEST_IN_A_PART = (0.7, 0.85), 10
_WEIGHT_SPREAD = 0.15


@dataclass(frozen=True)
class Parts:
    part: Ints
    is_by_date: bool


def parts_of(day: Floats, bad: Mask) -> Parts:
    """By date, if every part then has its share of loans and enough bads and goods. Otherwise at random."""
    if min(bad.sum(), (~bad).sum()) < FEWEST_OF_EACH:
        raise Refused(
            f"A model needs {FEWEST_OF_EACH} bad and {FEWEST_OF_EACH} good matured loans. "
            f"The book has {bad.sum():,} and {(~bad).sum():,}."
        )
    if np.isnan(day).mean() < 1 - _ENDS[1]:
        known = np.nan_to_num(day, nan=-1e9)
        part = np.searchsorted(np.quantile(known, _ENDS, method="lower"), known)
        counts = np.bincount(2 * part + bad, minlength=6).reshape(3, 2)
        if counts.min() >= _FEWEST_IN_A_PART and counts.sum(axis=1).min() >= 0.05 * len(bad):
            return Parts(part, is_by_date=True)
    part = np.empty(len(bad), np.int64)
    in_turn = np.searchsorted(_ENDS, (np.arange(len(bad)) % 20 + 0.5) / 20)
    part[np.lexsort((np.random.default_rng(0).random(len(bad)), bad))] = in_turn
    return Parts(part, is_by_date=False)


def in_pieces(work: Callable[[Floats], Floats], columns: Floats) -> Floats:
    return np.concatenate([work(columns[i : i + ROWS_AT_ONCE]) for i in range(0, len(columns) or 1, ROWS_AT_ONCE)])


class Rehearsed:
    """A blend that has not seen the test loans, so that its figures on them are honest.

    Members count a bought loan once, since a few heavy ones would bend their curves and so their reasons. The blend's
    weights, its level and its test use the loans' full weights, and so speak for all whom a draw could reach.
    """

    def __init__(self, encoding: Encoding, loans: Loans, counts: Floats, parts: Parts) -> None:
        self._encoding, self.loans, self._parts = encoding, loans, parts
        self._counted = Loans(loans.columns, loans.bad, counts / counts.mean())
        fit, later = (self._counted.only(parts.part == each) for each in (FIT, BLEND))
        found, self._tuning = tuned_members(Encoder(encoding), fit, later)
        self.of_members = _of_members(encoding, found, loans)
        self.engine = Engine(self._blend(found, self.of_members, parts.part == BLEND, parts.part == BLEND))

    def alone(self, member: int) -> Floats:
        """One member's log-odds, calibrated as the blend is."""
        rows = self._parts.part == BLEND
        terms = np.column_stack([np.ones(len(rows)), self.of_members[:, member]])
        fitted = Logistic.fit(terms[rows], self.loans.bad[rows], [10, 1], [0, 1], self.loans.weight[rows])
        return fitted.log_odds(terms)

    def final(self) -> Blend:
        """Members are fitted again on every loan. Weights come from all that they had not seen at first."""
        found, unseen = members(Encoder(self._encoding), self._counted, self._tuning), self._parts.part != FIT
        level_of = unseen if self._parts.is_by_date else np.ones_like(unseen)
        return self._blend(found, _of_members(self._encoding, found, self.loans), unseen, level_of)

    def _blend(self, found: Members, of_members: Floats, weighed_on: Mask, level_of: Mask) -> Blend:
        weights, loans = _weights(self.of_members[weighed_on], self.loans.only(weighed_on)), self.loans
        log_odds, bad, weight = of_members[level_of] @ weights, loans.bad[level_of], loans.weight[level_of]
        intercept = optimize.brentq(lambda by: weight @ (special.expit(log_odds + by) - bad), -60, 60)
        return Blend(encoding=self._encoding, members=found, weights=weights.tolist(), intercept=intercept)


def _of_members(encoding: Encoding, found: Members, loans: Loans) -> Floats:
    engine = Engine(Blend(encoding=encoding, members=found, weights=(1, 1, 1), intercept=0))
    return in_pieces(engine.of_members, loans.columns)


def _weights(of_members: Floats, loans: Loans) -> Floats:
    """They lean towards a third each. None is negative, which would turn a member's reasons and directions round."""
    kept, centred = np.ones(3, bool), of_members - of_members.mean(axis=0)
    while True:
        terms = np.column_stack([np.ones(len(centred)), centred * kept])
        prior = np.append(10, np.full(3, _WEIGHT_SPREAD)), np.append(0, kept / 3)
        weights = Logistic.fit(terms, loans.bad, *prior, loans.weight).weights[1:]
        if (weights >= 0).all():
            return weights
        kept &= weights >= 0
