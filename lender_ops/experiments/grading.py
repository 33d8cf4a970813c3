"""How well a score ranks all applicants, and not only those whom it let in."""

from dataclasses import dataclass

import numpy as np

from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.trials import in_the_dates_of
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats
from lender_ops.stats.ranking import MIN_OF_EACH, weighted_auc
from lender_ops.stats.shares import Share

_NO_SCORE = Unknown("no application has a score")


@dataclass(frozen=True)
class ScoreGrade:
    approved_auc: Estimate | Unknown
    auc: Estimate | Unknown
    """On approved and bought loans of the draws' dates, each standing for as many applicants as its chance implies."""
    covered: float | None = None
    """The share of those dates' applicants, knock-outs aside, that `auc` speaks for."""
    bad_rate: Estimate | None = None
    mean_pd: float | None = None


def graded(assessor: Assessor, safety: Floats, pd: Floats | None = None) -> ScoreGrade:
    book, outcomes, applications = assessor.book, assessor.outcomes, assessor.book.applications
    if isinstance(outcomes, Unknown):
        return ScoreGrade(outcomes, outcomes)
    if not (scored := ~np.isnan(safety)).any():
        return ScoreGrade(_NO_SCORE, _NO_SCORE)
    trials, (approved, declined) = assessor.trials, book.sides
    loans = scored & approved & book.spread(outcomes.matured)
    alone = weighted_auc(-safety[loans], trials.bad[loans], np.ones(loans.sum()))
    sample = trials.of(scored & declined)[1]
    if sample is None or sample.counted.sum() < MIN_OF_EACH:
        return ScoreGrade(alone, Unknown("too few loans bought at random have matured"))
    then = scored & in_the_dates_of(book, sample.entered)
    if not (loans & then).any():
        return ScoreGrade(alone, Unknown("no loan that the policy approved in the draws' dates has matured"))
    loans = (loans & then) | sample.counted
    weights, bad = 1 / np.where(applications.in_a_draw, applications.probability, 1)[loans], trials.bad[loans]
    everyone = then & (approved | declined) & ~applications.knocked_out
    return ScoreGrade(
        approved_auc=alone,
        auc=weighted_auc(-safety[loans], bad, weights),
        covered=float((everyone & (approved | sample.entered)).sum() / everyone.sum()),
        bad_rate=Share.weighted(bad, weights).estimate(),
        mean_pd=None if pd is None or np.isnan(pd[loans]).any() else float(np.average(pd[loans], weights=weights)),
    )
