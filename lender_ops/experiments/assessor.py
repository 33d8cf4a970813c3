"""Decides which kind of support a group of applicants has, and estimates what that support allows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.outcomes import Outcomes, widened
from lender_ops.experiments.groups import OBSERVED, Group, Trial
from lender_ops.experiments.money import Worth, money_of
from lender_ops.experiments.risk_model import RiskModel
from lender_ops.experiments.trials import LEAST_OVERLAP, Sample, Trials, hand_picking
from lender_ops.experiments.unfunded import elsewhere, sensitivity
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Mask
from lender_ops.stats.shares import Share
from lender_ops.stats.weighting import weighted_bads

HIDDEN_ODDS = 2.0


class Assessor:
    def __init__(self, book: Book, hidden_odds: float = HIDDEN_ODDS, model: RiskModel | None = None) -> None:
        self.book, self.model, self._hidden_odds = book, model or RiskModel(book), hidden_odds
        self.outcomes = book.outcomes()

    @cached_property
    def trials(self) -> Trials:
        assert isinstance(self.outcomes, Outcomes)
        return Trials(self.book, self.outcomes, self.model)

    def group(self, label: str, among: Mask) -> Group:
        """Scores that the policy opened lately keep their randomized evidence until its own loans outnumber it."""
        if not self._was_approved(among):
            return self.not_approved(label, among)
        observed = self.observed(label, among, among & self.book.sides[0])
        if (among & self.book.sides[1] & self.book.applications.in_a_draw).any():
            drawn = self.not_approved(label, among & self.book.sides[1])
            if drawn.support == "randomized" and drawn.matured > observed.matured:
                return replace(drawn, applications=observed.applications, below_cutoff=observed.below_cutoff)
        return observed

    def _was_approved(self, among: Mask) -> bool:
        """The policy approved most of those whom no rule knocked out, and down to the worst of their scores."""
        applications, (approved, declined) = self.book.applications, self.book.sides
        if not (approved := approved & among).any():
            return False
        eligible = among & ~applications.knocked_out
        opened = np.fmin.reduce(applications.safety[eligible & ~applications.below_cutoff], initial=np.nan)
        worse = eligible & applications.below_cutoff & (applications.safety < opened)
        if worse.sum() > (1 - LEAST_OVERLAP) * eligible.sum():
            return False
        if (since_it_opened := eligible & ~applications.below_cutoff).any():
            eligible = since_it_opened
        return bool((eligible & approved).sum() >= (eligible & declined).sum())

    def observed(self, label: str, among: Mask, approved: Mask) -> Group:
        book, outcomes, group = self.book, self.outcomes, self._counted(label, among, approved)
        rate = outcomes if isinstance(outcomes, Unknown) else outcomes.bad_rate(approved[book.loans])
        if isinstance(rate, Unknown):
            return _unidentified(group, rate.reason if group.loans else "nobody here was funded")
        assert isinstance(outcomes, Outcomes)
        counted = approved & book.spread(outcomes.matured)
        bad = outcomes.bad[counted[book.loans]]

        def by_money(worth: Worth) -> Estimate:
            """It takes on whatever sold, untracked and undated loans added to the interval by count."""
            plain, found = Share(float(bad.sum()), len(bad)).estimate(), weighted_bads(bad, worth.lent).estimate()
            low, high = found.low + min(rate.low - plain.low, 0), found.high + max(rate.high - plain.high, 0)
            return Estimate(min(max(found.value + rate.value - plain.value, low, 0), high), max(low, 0), min(high, 1))

        note = OBSERVED
        if (share := approved.sum() / (among & ~book.applications.knocked_out | approved).sum()) < LEAST_OVERLAP:
            note = f"The rate speaks only for the {share:.0%} of them whom the policy approved, and not for the rest."
        group = replace(group, money=money_of(book, counted, counted, 1.0, by_money))
        return replace(group, support="observed", bad_rate=rate.value, low=rate.low, high=rate.high, note=note)

    def not_approved(self, label: str, among: Mask, *, may_be_selected: bool = True) -> Group:
        group = self.best_supported(label, among, may_be_selected)
        if not group.is_identified:
            guess = sensitivity(self.book, self.model, among, self._hidden_odds)
            is_refuted = guess and (guess.high < group.low or guess.low > group.high)
            group = replace(group, sensitivity=None if is_refuted else guess)
        return replace(group, elsewhere=elsewhere(self.book, among))

    def best_supported(self, label: str, among: Mask, may_be_selected: bool = True) -> Group:
        group = self._counted(label, among, among)
        if not group.applications:
            return _unidentified(group, "the book holds no such applications")
        if isinstance(self.outcomes, Unknown):
            return _unidentified(group, self.outcomes.reason if group.loans else "nobody here was funded")
        trial, sample = self.trials.of(among)
        if trial and sample:
            group = self._randomized(self._counted(label, among, self.book.applications.randomized), trial, sample)
            if group.support == "selected" and not may_be_selected:
                return replace(group, support="unidentified", bad_rate=None)
            return group
        group, rate = replace(group, trial=trial), self.outcomes.bad_rate(among[self.book.loans])
        if isinstance(rate, Unknown):
            return _unidentified(group, rate.reason if group.loans else "nobody here was funded")
        bounds = widened(rate, group.matured / group.applications)
        group = replace(group, low=bounds.low, high=bounds.high)
        if not may_be_selected:
            reason = f"the {group.matured:,} matured loans among them were hand-picked, not drawn at random"
            return _unidentified(group, reason)
        note = "The rate is that of hand-picked loans. The bounds are for the whole band, whatever the rest would do."
        return replace(group, support="selected", bad_rate=rate.value, note=note)

    def _randomized(self, group: Group, trial: Trial, sample: Sample) -> Group:
        lost, rate = sample.out_of_sight, trial.bad_rate
        if rate is None:
            reason = f"{lost:,} of the randomly approved loans were sold or have no outcome on record"
            return _unidentified(replace(group, trial=trial), reason)
        if picking := hand_picking(self.book, sample.entered):
            bounds = widened(rate, trial.overlap * min(trial.matured / float(sample.entrants.probability.sum()), 1))
            note = f"Its loans were in effect hand-picked: {picking}."
            return replace(
                group, support="selected", bad_rate=rate.value, low=bounds.low, high=bounds.high, note=note, trial=trial
            )
        in_sight = trial.matured / (trial.matured + lost)
        bounds = widened(rate, trial.overlap * in_sight)
        group = replace(group, trial=trial, low=float(bounds.low), high=float(bounds.high))
        if trial.overlap < LEAST_OVERLAP:
            return _unidentified(
                group,
                f"only {trial.overlap:.0%} of them were in a draw that funded others like them. Among those the bad "
                f"rate is {rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})",
            )

        def by_money(worth: Worth) -> Estimate:
            return widened(sample.bads(worth.asked, worth.lent).estimate(), trial.overlap * in_sight)

        chance = self.book.applications.probability[sample.counted]
        money = money_of(self.book, sample.entered, sample.counted, chance, by_money)
        dates = f" from {trial.first} to {trial.last}" if trial.first else ""
        size = f" up to {self.book.settings.currency} {trial.largest_amount:,.0f}" if trial.largest_amount else ""
        note = (
            f"Speaks for those in a draw{dates} ({trial.covered:.0%} of applicants then) and, of those, "
            f"for people who take a loan{size} on these terms."
        )
        return replace(group, support="randomized", bad_rate=rate.value, note=note, money=money)

    def _counted(self, label: str, among: Mask, funded: Mask) -> Group:
        """A group with its counts, of which nothing is yet claimed."""
        book, outcomes = self.book, self.outcomes
        loans, below = (among & funded)[book.loans], bool(among.any() and book.applications.below_cutoff[among].all())
        group = Group(label, "unidentified", int(among.sum()), int(loans.sum()), below_cutoff=below)
        if isinstance(outcomes, Unknown):
            return group
        return replace(
            group,
            matured=int(np.count_nonzero(loans & outcomes.matured)),
            bads=int(np.count_nonzero(loans & outcomes.matured & outcomes.bad)),
            closed_young=int(np.count_nonzero(loans & outcomes.closed_young)),
            lower_bound=outcomes.is_lower_bound(loans),
            undated_bads=outcomes.undated_bads(loans),
            stale=book.regime.stale(matured := book.spread(loans & outcomes.matured)),
            servicing=book.spells.mix(matured),
        )


def _unidentified(group: Group, reason: str) -> Group:
    return replace(group, note=f"Unidentified: {reason}.")
