"""The lender's policy: required checks, then a cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lender_ops.decisions.requests import Decision, Request
from lender_ops.errors import Refused
from lender_ops.names import name_key
from lender_ops.settings import Score

BELOW_CUTOFF, OVER_CEILING = "below_cutoff", "over_ceiling"
_SCORE_REASON = "The credit score does not meet the lender's standard"
_AMOUNT_REASON = "The amount is more than the lender offers at this credit score"
_CHECK_REASONS = {
    "identity": "Identity could not be verified",
    "affordability": "The repayments are not affordable on the applicant's income and obligations",
}


class Ceiling(NamedTuple):
    """An expansion's evidence covers only loans within its terms, so the scores that it opened keep them."""

    under: float
    """It applies below this safety."""
    max_amount: float
    max_pd: float | None
    score_version: str | None


@dataclass(frozen=True)
class Policy:
    version: str
    score: Score
    """Its scale, cutoff and required checks."""
    model: str | None = None
    observe_only: bool = False
    ceilings: tuple[Ceiling, ...] = ()
    challenger: str | None = None
    """The `model`, if it is one that the ledger holds and not the lender's own."""

    def version_of(self, request: Request) -> str | None:
        """A score that a challenger did not make is never taken for its own."""
        return request.score_version or (None if self.challenger else self.model)


class Verdict(NamedTuple):
    decision: Decision
    rules: tuple[str, ...]
    reasons: tuple[str, ...] = ()
    knockout: str | None = None

    @property
    def is_on_score_alone(self) -> bool:
        return self.rules == (BELOW_CUTOFF,)


def safety_of(request: Request, score: Score) -> float | None:
    try:
        return None if request.score is None else score.safety(request.score)
    except ValueError as error:
        raise Refused(f"score: {error}") from error


def judge(request: Request, policy: Policy, also_required: Sequence[str] = ()) -> Verdict:
    """A check that failed is never passed over: unless it is required, a person must look at the approval."""
    assert policy.score.cutoff is not None
    safety = safety_of(request, policy.score)
    required = dict.fromkeys(map(name_key, (*policy.score.required_checks, *also_required)))
    failed = [name for name, passed in request.checks.items() if passed is False]
    rules = tuple(f"failed:{name}" for name in failed)
    own_reasons = tuple(reason for reason in request.reasons if reason.strip())
    if refusals := [name for name in failed if name_key(name) in required]:
        reasons = tuple(_CHECK_REASONS.get(name_key(name), f"The {name} check was not passed") for name in refusals)
        return Verdict("declined", rules, reasons + own_reasons, refusals[0])
    given = passed_checks(request)
    lacking = [f"missing:{name}" for name in required if name not in given]
    if safety is None:
        lacking.append("no_score")
    elif policy.model and request.score_version not in (None, policy.model):
        lacking.append("other_score_version")
    if lacking or safety is None:
        return Verdict("referred", (*rules, *lacking))
    if safety < policy.score.safety(policy.score.cutoff):
        return Verdict("declined", (*rules, BELOW_CUTOFF), own_reasons or (_SCORE_REASON,), next(iter(failed), None))
    for ceiling in policy.ceilings:
        too_risky = ceiling.max_pd is not None and (request.pd is None or request.pd > ceiling.max_pd)
        too_risky |= ceiling.score_version is not None and request.score_version not in (None, ceiling.score_version)
        if safety < ceiling.under and (too_risky or request.amount > ceiling.max_amount):
            reasons = (own_reasons or (_SCORE_REASON,)) if too_risky else (_AMOUNT_REASON, *own_reasons)
            return Verdict("declined", (*rules, OVER_CEILING), reasons, next(iter(failed), None))
    return Verdict("referred", rules) if failed else Verdict("approved", ("meets_cutoff",))


def passed_checks(request: Request) -> set[str]:
    return {name_key(name) for name, passed in request.checks.items() if passed}
