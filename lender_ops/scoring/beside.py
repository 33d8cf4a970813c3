"""The newest challenger, run silently beside the champion on applications that it never trained on."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.book.book import Book
from lender_ops.experiments.brief import Swap
from lender_ops.experiments.demand import recent
from lender_ops.moments import day_of
from lender_ops.monitors.periods import MIN_ROWS
from lender_ops.results import Estimate, Unknown
from lender_ops.scoring.card import Card
from lender_ops.scoring.challenger import Scorer
from lender_ops.scoring.examples import Examples
from lender_ops.scoring.training import APPLICANTS
from lender_ops.settings import Score
from lender_ops.stats import Mask
from lender_ops.stats.ranking import weighted_auc
from lender_ops.stats.sampling import thinned


@dataclass(frozen=True)
class Agreement:
    """If it approved as many as the policy did."""

    applicants: int
    agreed: float
    swapped_in: int
    unsupported: int
    """Of those swapped in."""


@dataclass(frozen=True)
class Trial:
    loans: int
    auc: Estimate
    champion_auc: Estimate | Unknown
    mean_pd: float
    bad_rate: float


@dataclass(frozen=True)
class Beside:
    name: str
    is_live: bool
    agreement: Agreement | Unknown
    trial: Trial | Unknown
    stale: tuple[str, ...] = ()
    """What has changed since its training loans were made."""


def swap_for(book: Book, scorer: Scorer, score: Score) -> tuple[Swap | Unknown, int]:
    """What it would have done to recent applicants at this cutoff, and how many new approvals have no support."""
    decided = book.sides[0] | book.sides[1]
    rows, days, _ = recent(book, decided)
    if not (rows := thinned(rows if rows.any() else decided, APPLICANTS)).any():
        return Unknown("the book has no decided applications"), 0
    assert score.cutoff is not None
    found, before = scorer.of_table(book.features(rows, scorer.feature_types)), book.sides[0][rows]
    after = (scorer.safety(found.log_odds, score) >= score.safety(score.cutoff)) & ~book.applications.knocked_out[rows]
    after &= ~(found.missing | found.outside).any(axis=1)
    moved = (int(each.sum()) for each in (after & ~before, before & ~after))
    return Swap(len(after), days, float(before.mean()), float(after.mean()), *moved), int(
        (after & ~before & found.unfunded).sum()
    )


def beside(book: Book, scorer: Scorer, card: Card) -> Beside:
    policy = book.standing.policy(book.ends_at - 1, binding=True)
    is_live = bool(policy and policy.challenger == card.name)
    if card.last is None:
        lack = Unknown("its loans had no dates, so later applications cannot be told from them")
        return Beside(card.name, is_live, lack, lack)
    later = book.applications.day > day_of(card.last)
    stale = tuple(each for each in book.regime.stale(book.loans & ~later) if each != "score model")
    return Beside(card.name, is_live, _agreement(book, scorer, later), _trial(book, scorer, later), stale)


def _agreement(book: Book, scorer: Scorer, later: Mask) -> Agreement | Unknown:
    rows = thinned(later & (book.sides[0] | book.sides[1]) & ~book.applications.knocked_out, APPLICANTS)
    if min((approved := book.sides[0][rows]).sum(), (~approved).sum()) < MIN_ROWS:
        return Unknown(f"{MIN_ROWS} approvals and {MIN_ROWS} declines are needed after its latest training loan")
    scores = scorer.of_table(book.features(rows, scorer.feature_types))
    risk, supported = scores.log_odds, scores.supported
    would = risk <= np.sort(risk)[approved.sum() - 1]
    swapped_in = would & ~approved
    return Agreement(
        len(risk), float(np.mean(would == approved)), int(swapped_in.sum()), int((swapped_in & ~supported).sum())
    )


def _trial(book: Book, scorer: Scorer, later: Mask) -> Trial | Unknown:
    if isinstance(outcomes := book.outcomes(), Unknown):
        return outcomes
    examples = Examples.of(book)
    rows = thinned(examples.rows & later, APPLICANTS)
    pd = special.expit(scorer.log_odds(book.features(rows, scorer.feature_types)))
    bad, weight = examples.bad[rows], examples.weight[rows]
    if isinstance(auc := weighted_auc(pd, bad, weight), Unknown):
        return Unknown("too few loans have matured since it was trained")
    safety = book.applications.safety[rows]
    scored = ~np.isnan(safety)
    champion = weighted_auc(-safety[scored], bad[scored], weight[scored])
    return Trial(len(bad), auc, champion, float(np.average(pd, weights=weight)), float(np.average(bad, weights=weight)))
