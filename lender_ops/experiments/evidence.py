"""The evidence map: how many outcomes stand behind each score band, and where risk is unidentified."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.outcomes import MOST_UNTRACKED, Outcomes, widened
from lender_ops.moments import date_of
from lender_ops.results import Unknown
from lender_ops.stats import Mask
from lender_ops.stats.shares import Share

Support = Literal["observed", "randomized", "selected", "unidentified"]
_LEAST_IN_DRAW = 0.95


@dataclass(frozen=True)
class Group:
    """`low` and `high` bound the bad rate of the whole group, so they are wide where few were funded."""

    band: str
    support: Support
    applications: int
    loans: int
    matured: int
    bads: int
    bad_rate: float | None
    low: float
    high: float
    closed_young: int
    """Loans whose outcome came early, and which wait for the rest of their vintage."""
    lower_bound: bool
    """Gaps in the history could hide loans that were late enough to be bad, and then caught up."""
    undated_bads: int
    below_cutoff: bool
    note: str


@dataclass(frozen=True)
class Evidence:
    date: date
    position: int
    rehearsal: bool
    horizon: str | None
    bands: tuple[Group, ...]
    approved: Group
    declined: Group


def evidence_map(book: Book) -> Evidence:
    applications = book.applications
    unscored = np.isnan(applications.safety)
    refused = applications.below_cutoff | applications.knocked_out | applications.hand_picked
    refused |= applications.randomized & (unscored | (not book.has_cutoff))
    policy_declined = refused | (applications.declined & ~applications.override & ~applications.randomized)
    policy_approved = ~policy_declined & (applications.approved | applications.declined)
    labels = (*book.bands.labels, "No score of the version in force" if book.bands.labels else "All applications")
    bands = [
        _band(book, label, book.band == place, policy_approved, policy_declined)
        for place, label in enumerate(labels)
        if place < len(book.bands.labels) or unscored.any()
    ]
    return Evidence(
        date=date_of(book.day),
        position=book.position,
        rehearsal=book.settings.rehearsal,
        horizon=book.horizon.describe(book.horizon.length) if book.horizon else None,
        bands=tuple(bands),
        approved=_observed(book, "Approved by policy", policy_approved, policy_approved),
        declined=_not_approved(book, "Declined by policy", policy_declined, whole_book=True),
    )


def _band(book: Book, label: str, among: Mask, policy_approved: Mask, policy_declined: Mask) -> Group:
    """A band counts as observed when the policy approved most of those in it whom no rule knocked out."""
    eligible = among & ~book.applications.knocked_out
    if (since_it_opened := eligible & ~book.applications.below_cutoff).any():
        eligible = since_it_opened
    if (eligible & policy_approved).sum() >= (eligible & policy_declined).sum() and (among & policy_approved).any():
        return _observed(book, label, among, among & policy_approved)
    return _not_approved(book, label, among, whole_book=False)


def _observed(book: Book, label: str, among: Mask, approved: Mask) -> Group:
    group, outcomes = _counted(book, label, among, approved), book.outcomes()
    rate = outcomes if isinstance(outcomes, Unknown) else outcomes.bad_rate(approved[book.loans])
    if isinstance(rate, Unknown):
        return _unidentified(group, rate.reason if group.loans else "nobody here was funded")
    note = "Speaks for applicants whom the policy approved and who took the loan, in the vintages that have matured."
    return replace(group, support="observed", bad_rate=rate.value, low=rate.low, high=rate.high, note=note)


def _not_approved(book: Book, label: str, among: Mask, whole_book: bool) -> Group:
    applications, outcomes = book.applications, book.outcomes()
    group = _counted(book, label, among, among)
    if not group.applications:
        return _unidentified(group, "the book holds no such applications")
    if not group.loans:
        return _unidentified(group, "nobody here was funded")
    if isinstance(outcomes, Unknown):
        return _unidentified(group, outcomes.reason)
    drawn = among & applications.randomized
    if (drawn[book.loans] & outcomes.matured).any():
        eligible = among & (drawn | ~applications.knocked_out)
        return _randomized(book, _counted(book, label, among, drawn), outcomes, drawn, drawn.sum() / eligible.sum())
    rate = outcomes.bad_rate(among[book.loans])
    if isinstance(rate, Unknown):
        return _unidentified(group, rate.reason)
    bounds = widened(rate, group.matured / group.applications)
    group = replace(group, low=bounds.low, high=bounds.high)
    if whole_book:
        return _unidentified(
            group, f"the {group.matured:,} matured loans among them were hand-picked, not drawn at random"
        )
    note = "The rate is that of hand-picked loans. The bounds are for the whole band, whatever the rest would do."
    return replace(group, support="selected", bad_rate=rate.value, note=note)


def _randomized(book: Book, group: Group, outcomes: Outcomes, drawn: Mask, in_draw: float) -> Group:
    among = drawn[book.loans]
    bought, lost = among & outcomes.matured, (among & (outcomes.untracked | outcomes.censored)).sum()
    if lost > MOST_UNTRACKED * (bought.sum() + lost):
        return _unidentified(group, f"{lost:,} of the randomly approved loans were sold or have no outcome on record")
    chances, weights = book.applications.probability[drawn], 1 / book.applications.probability[book.loans][bought]
    # The loans we got say nothing of applicants whose chance was far below all of theirs.
    reached = chances[chances * weights.max() >= 0.5]
    in_draw *= len(reached) / len(chances)
    weighted = Share.weighted(outcomes.bad[bought], weights)
    by_design = bought.sum() / (reached.mean() * (1 / reached).mean())
    trials = min(weighted.trials, float(by_design))
    rate = Share(weighted.rate * trials, trials).estimate()
    bounds = widened(rate, in_draw * bought.sum() / (bought.sum() + lost))
    group = replace(group, low=float(bounds.low), high=float(bounds.high))
    if in_draw < _LEAST_IN_DRAW:
        return _unidentified(
            group,
            f"only {in_draw:.0%} of them were in a draw that funded others like them. Among those the bad rate is "
            f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})",
        )
    note = "Weighted by the logged chances of approval. Speaks for those in the draw who would take the loan."
    return replace(group, support="randomized", bad_rate=rate.value, note=note)


def _counted(book: Book, label: str, among: Mask, funded: Mask) -> Group:
    """A group with its counts, of which nothing is yet claimed."""
    loans, outcomes = funded[book.loans], book.outcomes()
    below = bool(among.any() and book.applications.below_cutoff[among].all())
    group = Group(
        label, "unidentified", int(among.sum()), int(loans.sum()), 0, 0, None, 0.0, 1.0, 0, False, 0, below, ""
    )
    if isinstance(outcomes, Unknown):
        return group
    return replace(
        group,
        matured=int((loans & outcomes.matured).sum()),
        bads=int((loans & outcomes.matured & outcomes.bad).sum()),
        closed_young=int((loans & outcomes.closed_young).sum()),
        lower_bound=outcomes.is_lower_bound(loans),
        undated_bads=outcomes.undated_bads(loans),
    )


def _unidentified(group: Group, reason: str) -> Group:
    return replace(group, note=f"Unidentified: {reason}.")
