"""Which corrections hold on this lender's own declines, as far as the loans that it bought at random can tell."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lender_ops.book.book import Book
from lender_ops.experiments.applicants import spoken_for
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.recalibration import Recalibration
from lender_ops.experiments.trials import FEWEST_FOR_A_MODEL, LEAST_OVERLAP
from lender_ops.inference import plugins
from lender_ops.inference.corrections import Correction
from lender_ops.inference.learners import Model
from lender_ops.inference.observed import Observed, recorded_in
from lender_ops.inference.overlap import Overlap, hidden_gap, overlap_of
from lender_ops.inference.truths import DRAWS, Truths
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats, Mask
from lender_ops.stats.calibration import bins_of
from lender_ops.stats.sampling import thinned

Verdict = Literal["holds", "probably holds", "probably fails", "fails"]
_MOST_ROWS, _FEWEST_DECLINES, _FEWEST_OF_EACH, _SURE = 15_000, 100, 10, 0.95
_MOST_OF_A_BAND = 0.8
_NO_LOANS = (
    "no matured loans were bought at random here, and nothing else can show how far declines differ from the approved"
)


@dataclass(frozen=True)
class Trust:
    correction: str
    verdict: Verdict
    chance_it_holds: float
    ece: Estimate
    """With its 90% interval."""
    ece_from_the_loans_alone: Estimate


@dataclass(frozen=True)
class Pool:
    """The verdicts speak only for the `covered` share of its declines, who are like those in a draw."""

    band: str
    declines: int
    covered: float
    bought: int
    corrections: tuple[Trust, ...] | Unknown


@dataclass(frozen=True)
class Placement:
    model: Model
    target: float
    overlap: Overlap
    hidden_gap: Estimate | Unknown
    mean_amount: float | None
    pools: tuple[Pool, ...]
    """All declines, and then each band."""


def placement(
    assessor: Assessor, corrections: Mapping[str, Correction], model: Model, target: float
) -> Placement | Unknown:
    book = assessor.book
    if isinstance(outcomes := assessor.outcomes, Unknown):
        return outcomes
    approved, declined = book.sides[0], book.sides[1] & ~book.applications.knocked_out
    if declined.sum() < _FEWEST_DECLINES:
        return Unknown(f"the book has fewer than {_FEWEST_DECLINES} declined applications")
    covered = spoken_for(assessor) & declined
    bought, bad = assessor.trials.bought & covered, assessor.trials.bad
    rows = thinned(approved | declined, 2 * _MOST_ROWS) | thinned(bought, _MOST_ROWS)
    known = (approved & book.spread(outcomes.matured))[rows]
    if min((known & bad[rows]).sum(), (known & ~bad[rows]).sum()) < _FEWEST_OF_EACH:
        return Unknown(f"a correction needs {_FEWEST_OF_EACH} good and {_FEWEST_OF_EACH} bad approved loans")
    seen = Observed(
        recorded_in(book, rows),
        approved[rows],
        np.where(known, bad[rows], np.nan),
        model,
        day=book.applications.day[rows],
    )
    if seen.x.shape[1] == 1:
        return Unknown("the book has no features for a correction to use")
    if bought.sum() < FEWEST_FOR_A_MODEL:
        covered[:], bought[:] = False, False
    judge = _Judge(assessor, seen, rows, covered, bought, corrections, target) if covered.any() else None
    amounts = book.applications.amount[declined & ~np.isnan(book.applications.amount)]

    def pool(label: str, among: Mask, least_covered: float) -> Pool:
        loans, share = int((among & bought).sum()), float(covered[among].mean())
        found: tuple[Trust, ...] | Unknown = Unknown(_NO_LOANS)
        if judge and loans >= FEWEST_FOR_A_MODEL:
            partial = Unknown(f"the draws speak for only {share:.0%} of them")
            found = judge.trust(among) if share >= least_covered else partial
        elif loans:
            found = Unknown(f"only {loans} matured loans were bought here, and {FEWEST_FOR_A_MODEL} are needed")
        return Pool(label, int(among.sum()), share, loans, found)

    pools = [pool("All declines", declined, LEAST_OVERLAP)]
    if judge and isinstance(pools[0].corrections, Unknown):
        pools.append(pool("Those like the draws' entrants", covered, 1))
    return Placement(
        model=model,
        target=target,
        overlap=overlap_of(seen),
        hidden_gap=hidden_gap(seen, bought[rows], bad[rows].astype(float)) if judge else Unknown(_NO_LOANS),
        mean_amount=float(amounts.mean()) / book.settings.minor_units if len(amounts) else None,
        pools=(*pools, *(pool(*each, _MOST_OF_A_BAND) for each in _bands(book, declined))),
    )


def _bands(book: Book, declined: Mask) -> list[tuple[str, Mask]]:
    bands = ((label, declined & (book.band == place)) for place, label in enumerate(book.bands.labels))
    return [(label, among) for label, among in bands if among.sum() >= _FEWEST_DECLINES]


class _Judge:
    """Each correction's PDs are known. The truth is drawn from what the approved book and the bought loans allow."""

    def __init__(
        self,
        assessor: Assessor,
        seen: Observed,
        rows: Mask,
        covered: Mask,
        bought: Mask,
        corrections: Mapping[str, Correction],
        target: float,
    ) -> None:
        self._rows, self._target = rows & covered, target
        self._bought, self._bad = bought[self._rows], assessor.trials.bad[self._rows]
        self._weight = 1 / assessor.book.applications.probability[self._rows][self._bought]
        base, chance = (
            Recalibration(assessor.model, self._rows, bought & rows, assessor.trials.bad),
            assessor.book.applications.probability,
        )
        about = seen.x[covered[rows]], assessor.book.band[self._rows], self._bought, self._bad, chance[self._rows]
        self._truths = Truths(base, *about)
        # Thinning kept every bought loan, so each stands for fewer applicants than the other rows do.
        self._stands_for = np.where(
            self._bought, bought.sum() / self._bought.sum(), (covered & ~bought).sum() / ((~self._bought).sum() or 1)
        )
        self._pds = {name: plugins.applied(name, each, seen)[covered[rows]] for name, each in corrections.items()}

    def trust(self, among: Mask) -> tuple[Trust, ...]:
        here, found = among[self._rows], []
        truths, loans = self._truths.of(here, self._stands_for[here]), here & self._bought
        resampled = np.random.default_rng(0).exponential(size=(DRAWS, loans.sum())) * self._weight[here[self._bought]]
        for name, pd in self._pds.items():
            bins = bins_of(pd[here]) * self._stands_for[here, None]
            sums = truths @ bins / bins.sum()
            eces = np.abs(pd[here] @ bins / bins.sum() - sums).sum(axis=1)
            # Noise alone keeps an absolute error off 0, so the interval goes down to it unless the gap is beyond noise.
            noise = np.quantile(np.abs(sums - sums.mean(axis=0)).sum(axis=1), 0.9)
            may_be_right = np.abs(pd[here] @ bins / bins.sum() - sums.mean(axis=0)).sum() <= noise
            ece = replace(_ninety(eces), low=0.0) if may_be_right else _ninety(eces)
            alone = np.abs((resampled * (pd[loans] - self._bad[loans])) @ bins_of(pd[loans])).sum(axis=1)
            chance = float(np.mean(eces <= self._target))
            found.append(Trust(name, _verdict(chance), chance, ece, _ninety(alone / resampled.sum(axis=1))))
        return tuple(found)


def _verdict(chance: float) -> Verdict:
    if chance >= 0.5:
        return "holds" if chance >= _SURE else "probably holds"
    return "fails" if chance <= 1 - _SURE else "probably fails"


def _ninety(draws: Floats) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, 0.05, 0.95]).tolist())
