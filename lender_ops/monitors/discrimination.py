"""Does the score still rank risk?"""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.monitors.maturity import latest_year, oldest_outcomes
from lender_ops.monitors.periods import Reference, nightly_error_rate
from lender_ops.monitors.wording import cannot_judge
from lender_ops.results import Check, Status, Unknown, verdict
from lender_ops.stats import Mask
from lender_ops.stats.ranking import Ranking, chance_of_drop, chance_of_no_ranking, ranking

_CHECK = "performance", "discrimination"
_MATERIAL_DROP = 0.05
_USELESS_AUC = 0.55


@dataclass(frozen=True)
class Discrimination:
    check: Check
    age: int = 0
    groups: dict[str, Ranking | Unknown] | None = None


def discrimination(book: Book, reference: Reference | Unknown) -> Discrimination:
    outcomes = oldest_outcomes(book)
    if isinstance(outcomes, Unknown):
        return Discrimination(cannot_judge(*_CHECK, outcomes))
    applications = book.applications
    risk = (-applications.safety if book.settings.score else applications.pd)[book.loans]
    scored = ~np.isnan(risk)
    if not scored.any():
        return Discrimination(cannot_judge(*_CHECK, "no loan has a score of the version in force, or a pd"))

    if outcomes.matured.any() and not (outcomes.matured & scored).any():
        return Discrimination(cannot_judge(*_CHECK, "no matured loan has a score of the version in force"))

    def rank(among: Mask) -> Ranking | Unknown:
        counted = outcomes.bads(among & scored)
        among = among & scored & outcomes.matured
        return counted if isinstance(counted, Unknown) else ranking(risk[among], outcomes.bad[among])

    whole = rank(scored)
    before, now = (
        (reference, reference)
        if isinstance(reference, Unknown)
        else (
            rank(reference.holds(book)[book.loans]),
            rank(latest_year(outcomes, reference.precedes(book)[book.loans])),
        )
    )
    if isinstance(whole, Unknown):
        return Discrimination(cannot_judge(*_CHECK, whole))
    check = _check(whole, before, now, outcomes.lives.horizon.describe(outcomes.age), nightly_error_rate(book))
    return Discrimination(check, outcomes.age, {"All matured": whole, "Reference": before, "Latest year": now})


def _check(whole: Ranking, before: Ranking | Unknown, now: Ranking | Unknown, age: str, error_rate: float) -> Check:
    found = whole if isinstance(now, Unknown) else now
    auc = found.auc
    message = f"AUC at {age} is {auc.value:.3f} ({auc.low:.3f} to {auc.high:.3f}) on {found.loans:,} loans"
    status: Status = "pass"
    if isinstance(before, Ranking) and isinstance(now, Ranking):
        message += f", against {before.auc.value:.3f} for the reference."
        status = verdict(chance_of_drop(now, before) < error_rate / 2, before.auc.value - auc.value >= _MATERIAL_DROP)
        message += " The score ranks risk less well than it did, so revalidate it." * (status != "pass")
    else:
        message += ", with no matured reference and later loans to compare."
    if chance_of_no_ranking(found) < error_rate / 2:
        status = "fail"
        message += " Safer scores go bad more often: check the score's direction in the settings."
    elif auc.high < _USELESS_AUC:
        status = "fail"
        message += " The score barely separates bad loans from good ones."
    elif auc.low <= 0.5 and status == "pass":
        status = "insufficient"
        message += " That is too few to show that the score ranks risk."
    return Check(*_CHECK, status, message).showing(auc)
