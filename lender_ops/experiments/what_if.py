"""Another cutoff or score, judged on outcomes from the policy that really ran."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book import scale
from lender_ops.errors import Refused
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.grading import ScoreGrade, graded
from lender_ops.experiments.groups import Group, Money
from lender_ops.results import Estimate
from lender_ops.settings import Score
from lender_ops.stats import Floats, Mask

_MOST_WITH_TIES = 1.1


@dataclass(frozen=True)
class Rival:
    """With no cutoff, it approves as many as the policy does. With no `safety`, it is the current score."""

    score: Score
    safety: Floats | None = None


@dataclass(frozen=True)
class Portfolio:
    """Where a part of it is unidentified, so is its bad rate, and `low` and `high` are worst-case bounds."""

    approved: int
    approval_rate: float
    bad_rate: float | None
    low: float
    high: float
    profit: Estimate | None


@dataclass(frozen=True)
class WhatIf:
    cutoff: str
    applicants: int
    """Those with a decision and a score to compare, whom no rule knocked out."""
    left_out: int
    kept: Group
    swapped_in: Group
    swapped_out: Group
    before: Portfolio
    after: Portfolio
    score: ScoreGrade | None
    current_score: ScoreGrade | None
    """Both scores on the same applicants, when the rival is another score."""


class Comparison:
    def __init__(self, assessor: Assessor, rival: Rival) -> None:
        book, applications, self._assessor, self._rival = assessor.book, assessor.book.applications, assessor, rival
        self.safety = applications.safety if rival.safety is None else rival.safety
        self._decided = (book.sides[0] | book.sides[1]) & ~applications.knocked_out
        self.among, limit = self._decided & ~np.isnan(self.safety), scale.cutoff(book.score)
        if limit is not None:
            self.among &= ~np.isnan(applications.safety)
        self.before = self.among & (book.sides[0] if limit is None else applications.safety >= limit)
        if not self.before.any():
            raise Refused("No application that the policy approves has a score to compare. Check the ids and the date.")
        own = scale.cutoff(rival.score)
        self._limit = float(np.sort(self.safety[self.among])[-self.before.sum()]) if own is None else own
        self.after = self.among & (self.safety >= self._limit)
        if own is None and self.after.sum() > _MOST_WITH_TIES * self.before.sum():
            raise Refused("So many share one score that it cannot approve as many as the policy does. Give --cutoff.")

    def result(self) -> WhatIf:
        assessor, before, after = self._assessor, self.before, self.after
        parts = {"Approved by both": before & after, "Swapped in": after & ~before, "Swapped out": before & ~after}
        kept, swapped_in, swapped_out = ((assessor.group(label, rows), rows) for label, rows in parts.items())

        def grade(safety: Floats) -> ScoreGrade | None:
            return None if self._rival.safety is None else graded(assessor, np.where(self.among, safety, np.nan))

        return WhatIf(
            cutoff=self._rival.score.written(self._limit),
            applicants=int(self.among.sum()),
            left_out=int((self._decided & ~self.among).sum()),
            kept=kept[0],
            swapped_in=swapped_in[0],
            swapped_out=swapped_out[0],
            before=self._portfolio(kept, swapped_out),
            after=self._portfolio(kept, swapped_in),
            score=grade(self.safety),
            current_score=grade(assessor.book.applications.safety),
        )

    def _portfolio(self, *parts: tuple[Group, Mask]) -> Portfolio:
        """Each part weighs as many loans as its applicants would take."""
        applications = self._assessor.book.applications
        if not (parts := tuple(part for part in parts if part[0].applications)):
            return Portfolio(0, 0.0, None, 0.0, 1.0, None)
        groups, offered = [group for group, _ in parts], applications.approved & ~applications.hand_picked
        taken = [applications.is_loan[offered & (rows if group.is_identified else True)] for group, rows in parts]
        loans = np.array([g.applications * (t.sum() + 1) / (len(t) + 1) for g, t in zip(groups, taken, strict=True)])
        approved = sum(group.applications for group in groups)
        share = approved / int(self.among.sum())
        if not all(group.is_identified for group in groups):
            low, high = np.average([[group.low, group.high] for group in groups], axis=0, weights=loans).tolist()
            return Portfolio(approved, share, None, low, high, None)
        rate = _mixed([Estimate(group.bad_rate or 0.0, group.low, group.high) for group in groups], loans)
        profit, money = None, [group.money for group in groups if isinstance(group.money, Money)]
        if len(money) == len(groups) and len({each.basis for each in money}) == 1:
            profit = _mixed([m.profit for m in money], loans * [np.nanmean(applications.amount[r]) for _, r in parts])
        return Portfolio(approved, share, rate.value, rate.low, rate.high, profit)


def _mixed(parts: list[Estimate], weights: Floats) -> Estimate:
    """The parts rest on different loans, so their errors add as squares."""
    value, low, high = np.array([[each.value, each.low, each.high] for each in parts]).T * weights / weights.sum()
    mean = float(value.sum())
    return Estimate(mean, mean - float(np.linalg.norm(value - low)), mean + float(np.linalg.norm(high - value)))
