"""What the policy in force, a plan or a step would do to the book's own applicants."""

from dataclasses import replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.columns import is_one_of
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.policy import Policy as InForce
from lender_ops.fairness.review import Policy
from lender_ops.fairness.same_risk import MOST_LOANS, opinion_of
from lender_ops.ledger import models
from lender_ops.results import Unknown
from lender_ops.scoring.challenger import Scorer
from lender_ops.scoring.examples import Examples
from lender_ops.settings import Score
from lender_ops.stats import Floats, Mask
from lender_ops.stats.sampling import thinned

_MOST_APPLICANTS = 200_000


class Changes:
    def __init__(self, book: Book, window: Mask) -> None:
        self._book, self._log_odds = book, dict[str, tuple[Scorer, Floats]]()
        self._refers: dict[str, Mask] = {}
        self.window = thinned(window & (book.sides[0] | book.sides[1]), _MOST_APPLICANTS)

    def as_it_ran(self) -> Policy:
        """A live challenger is tested on the loans before it too, since its own take a year to mature."""
        book, applications = self._book, self._book.applications
        approval = np.where(applications.approved | applications.declined, applications.approved, np.nan)
        live = [
            each.challenger for _, each in book.standing.policies if each.challenger == applications.version_in_force
        ]
        safety = -self._scored(live[0])[1] if live and live[0] else opinion_of(book)
        return Policy(approval, safety, dict(book.settings.feature_types))

    def as_decided(self) -> Policy:
        return Policy(np.where(self.window, self._book.sides[0], np.nan), self._book.applications.safety, {})

    def under(self, policy: InForce) -> Policy:
        """Its knock-outs are those that applicants really had."""
        assert policy.score.cutoff is not None
        safety, applications, features = self._safety(policy, policy.score), self._book.applications, {}
        approves = (safety >= policy.score.safety(policy.score.cutoff)) & ~applications.knocked_out
        for ceiling in policy.ceilings:
            approves &= ~(
                (safety < ceiling.under)
                & (applications.amount > self._book.settings.in_minor_units(ceiling.max_amount))
            )
        if policy.challenger:
            features = dict(self._scored(policy.challenger)[0].feature_types)
            approves &= ~self._refers[policy.challenger]
        return Policy(np.where(self.window & ~np.isnan(safety), approves, np.nan), safety, features, policy.model)  # type: ignore[arg-type]

    def with_draws(self, policy: Policy, lottery: Lottery, rates: list[float]) -> Policy:
        """`rates` has the chance in each of the lottery's bands."""
        applications, safety = self._book.applications, policy.safety
        eligible = (safety < lottery.top) & ~applications.knocked_out & ~(applications.amount > lottery.largest)
        eligible &= ~(applications.pd > (lottery.file.max_pd or 1))
        chance = np.append(rates, 0)[np.searchsorted(-np.array(lottery.rates.floors), -safety)]
        return replace(policy, approval=policy.approval + (1 - policy.approval) * eligible * chance)

    def by_challenger(self, name: str) -> Policy:
        """At the policy's own approval rate, or where the book has no declines, at four in five."""
        (scorer, log_odds), book = self._scored(name), self._book
        open_to = self.window & ~book.applications.knocked_out
        rate = book.sides[0][open_to].mean() if book.sides[1][open_to].any() else 0.8
        approves = (
            open_to & ~self._refers[name] & (log_odds <= (np.quantile(log_odds[open_to], rate) if open_to.any() else 0))
        )
        return Policy(np.where(self.window, approves, np.nan), -log_odds, dict(scorer.feature_types), name)

    def _safety(self, policy: InForce, score: Score) -> Floats:
        applications, book = self._book.applications, self._book
        if policy.challenger:
            scorer, log_odds = self._scored(policy.challenger)
            return scorer.safety(log_odds, score)
        if not book.score or not book.score.has_the_scale_of(score):
            return np.full(len(applications), np.nan)
        safety = applications.plain_score * (1 if score.higher_is == "safer" else -1)
        if policy.model is not None:
            unnamed = applications.score_version.is_null().to_numpy() & (applications.version_in_force == policy.model)
            return np.where(is_one_of(applications.score_version, policy.model) | unnamed, safety, np.nan)
        if applications.version_in_force in (
            theirs := [each.challenger for _, each in book.standing.policies if each.challenger]
        ):
            return np.where(is_one_of(applications.score_version, *theirs), np.nan, safety)
        return applications.safety

    def _scored(self, name: str) -> tuple[Scorer, Floats]:
        if name not in self._log_odds:
            book, scorer, rows = self._book, Scorer.of(models.stored(self._book.view, name)), self.window.copy()
            if not isinstance(book.outcomes(), Unknown):
                rows |= Examples.of(book).bought | thinned(Examples.of(book).rows, MOST_LOANS)
            log_odds = np.full(len(rows), np.nan)
            table, self._refers[name] = book.features(rows, scorer.feature_types), np.zeros(len(rows), bool)
            log_odds[rows], self._refers[name][rows] = scorer.log_odds(table), scorer.refers(table)
            self._log_odds[name] = scorer, log_odds
        return self._log_odds[name]
