"""Are the lender's PDs right, grade by grade?"""

from dataclasses import dataclass, replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.outcomes import Outcomes
from lender_ops.monitors.maturity import latest_year
from lender_ops.monitors.periods import nightly_error_rate
from lender_ops.monitors.rates import MATERIAL_EXCESS
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, Estimate, Status, Unknown, by_gravity, verdict
from lender_ops.stats import Floats, Mask
from lender_ops.stats import calibration as tests

_CHECK = "performance", "calibration"
_PD_EDGES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4])
_PD_LABELS = ("PD under 1%", "PD 1–2%", "PD 2–5%", "PD 5–10%", "PD 10–20%", "PD 20–40%", "PD 40% and over")
_FEWEST_EXPECTED_BADS = 5
_EARLY_WARNING = 0.025


@dataclass(frozen=True)
class Grade:
    grade: str
    loans: int
    bads: int
    pd: float
    bad_rate: Estimate
    jeffreys_p: float
    binomial_p: float
    correlated_p: float
    """The binomial test with the allowance for correlated defaults. It alone sets the status."""
    status: Status


@dataclass(frozen=True)
class Calibration:
    check: Check
    overall: Grade | None = None
    grades: tuple[Grade, ...] = ()
    brier: float | None = None
    ece: float | None = None


def calibration(book: Book) -> Calibration:
    outcomes, pd = book.outcomes(), book.applications.pd[book.loans]
    if isinstance(outcomes, Unknown):
        return Calibration(cannot_judge(*_CHECK, outcomes))
    if np.isnan(pd).all():
        return Calibration(
            cannot_judge(*_CHECK, "no loan has a pd. Import one, or give each grade's under [values.pd] in a map")
        )
    among = latest_year(outcomes, ~np.isnan(pd))
    error_rate, correlation = nightly_error_rate(book), book.settings.monitoring.default_correlation
    overall = _grade("All grades", outcomes, among, pd, correlation, error_rate / 2, _EARLY_WARNING)
    if isinstance(overall, Unknown):
        return Calibration(cannot_judge(*_CHECK, overall))
    band, labels = book.band[book.loans], (*book.bands.labels, "No score")
    if not book.bands.labels:
        band, labels = np.searchsorted(_PD_EDGES, pd, side="right"), _PD_LABELS
    used = np.unique(band[among & outcomes.matured])
    each = error_rate / 2 / len(used)
    found = (_grade(labels[i], outcomes, among & (band == i), pd, correlation, each, each) for i in used)
    grades = tuple(grade for grade in found if isinstance(grade, Grade))
    matured = among & outcomes.matured
    check = _check(overall, grades, outcomes.may_be_understated(among), outcomes.share_too_late(among))
    if check.status == "insufficient":
        overall, *rest = (replace(grade, status="insufficient") for grade in (overall, *grades))
        grades = tuple(rest)
    return Calibration(
        check,
        overall,
        grades,
        tests.brier(pd[matured], outcomes.bad[matured]),
        tests.expected_calibration_error(pd[matured], outcomes.bad[matured]),
    )


def _grade(
    name: str, outcomes: Outcomes, among: Mask, pds: Floats, correlation: float, error_rate: float, warning_rate: float
) -> Grade | Unknown:
    bads = outcomes.bads(among)
    if isinstance(bads, Unknown):
        return bads
    pd = float(pds[among & outcomes.matured].mean())
    too_low = tests.binomial_p(bads, pd, correlation)
    status = verdict(too_low < warning_rate, too_low < error_rate and bads.rate >= MATERIAL_EXCESS * pd)
    if status == "pass" and tests.binomial_p_lower(bads, pd, correlation) < error_rate:
        status = "watch"
    elif status == "pass" and pd * bads.trials < _FEWEST_EXPECTED_BADS:
        status = "insufficient"
    counted = int((outcomes.bad & outcomes.matured & among).sum())
    independent = tests.jeffreys_p(bads, pd), tests.binomial_p(bads, pd)
    return Grade(name, int(bads.trials), counted, pd, bads.estimate(), *independent, too_low, status)


def _check(overall: Grade, grades: tuple[Grade, ...], may_be_understated: bool, share_too_late: float) -> Check:
    alarms = [grade for grade in grades if grade.status in ("fail", "watch")]
    worst = min([overall, *alarms], key=by_gravity)
    which = "loans" if worst is overall else f"loans in {worst.grade}"
    observed, predicted = percent(worst.bad_rate.value), percent(worst.pd)
    message = f"{worst.loans:,} matured {which} are {observed} bad, against a PD of {predicted}. "
    status, too_low = worst.status, worst.bad_rate.value > worst.pd
    if status == "insufficient":
        message += "That is too few to test the PDs."
    elif worst.bad_rate.value * (1 - share_too_late) < MATERIAL_EXCESS * worst.pd <= worst.bad_rate.value:
        status = "insufficient"
        message += "Many of the bads have no date and may have come after the horizon, so the PDs are not judged."
    elif may_be_understated and (status == "pass" or not too_low):
        status = "insufficient"
        message += (
            "Gaps in the history, or loans sold or lost from it, could hide more bads, so the PDs are not judged."
        )
    elif status == "pass":
        message += "Chance and correlated defaults can explain the difference."
    else:
        message += f"The PDs look too {'low' if too_low else 'high'}, so review them and any pricing built on them."
    return Check(*_CHECK, status, message).showing(worst.bad_rate)
