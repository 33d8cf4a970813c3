"""Lets a policy's challenger score the requests that bring features and no score."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lender_ops.decisions.inputs import Inputs
from lender_ops.decisions.policy import Policy, Verdict, judge
from lender_ops.decisions.requests import Request, Scored
from lender_ops.errors import Refused
from lender_ops.names import name_key
from lender_ops.settings import Score, Settings

MOST_REASONS = 4


class Assessment(NamedTuple):
    score: float | str
    pd: float
    reasons: tuple[str, ...]
    unfunded: bool
    missing: tuple[str, ...]
    outside: tuple[str, ...]

    def completing(self, request: Request, policy: Policy) -> Request:
        """A request that lacks what the model needs stays without a score. A score that passes is no one's reason."""
        if self.missing:
            return request.model_copy(update={"score": None})
        assert policy.score.cutoff is not None
        passes = policy.score.safety(self.score) >= policy.score.safety(policy.score.cutoff)
        reasons = request.reasons if passes and False in request.checks.values() else list(self.reasons)
        own = {"score": self.score, "pd": self.pd, "score_version": policy.challenger, "reasons": reasons}
        return request.model_copy(update=own)

    def tempering(self, verdict: Verdict) -> Verdict:
        """A person must look at an approval that rests on a value unlike any that the model has seen."""
        if self.missing:
            return verdict._replace(rules=(*verdict.rules, *(f"missing_feature:{name}" for name in self.missing)))
        if self.outside and verdict.decision == "approved":
            return Verdict("referred", tuple(f"unseen_value:{name}" for name in self.outside))
        return verdict._replace(reasons=verdict.reasons[:MOST_REASONS])

    def shown(self, model: str) -> Scored | None:
        return None if self.missing else Scored(model, self.score, self.pd, not (self.unfunded or self.outside))


class Judged(NamedTuple):
    request: Request
    """With the challenger's score, if it gave one."""
    verdict: Verdict
    scored: Scored | None = None


def judged(request: Request, policy: Policy, settings: Settings, assessment: Assessment | None) -> Judged:
    also_required = settings.score.required_checks if settings.score else ()
    if assessment is None or not policy.challenger:
        return Judged(request, judge(request, policy, also_required))
    scored = assessment.completing(request, policy)
    return Judged(
        scored, assessment.tempering(judge(scored, policy, also_required)), assessment.shown(policy.challenger)
    )


def by_key(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name_key(name.split(":", 2)[-1]): value for name, value in stored.items()}


Scorer = Callable[[Sequence[Mapping[str, Any]], Score], list[Assessment]]
"""Takes each applicant's features by `name_key`."""


def assessed(requests: Sequence[Request], policy: Policy, inputs: Inputs, scorer: Scorer) -> dict[int, Assessment]:
    """By each request's `id`. While a policy only observes, a request's own score is the champion's."""
    rows = {}
    for request in requests:
        if request.features and (request.score is None or policy.observe_only):
            with suppress(Refused):  # the request is refused when its turn comes
                rows[id(request)] = by_key(inputs.of_request(request)[0])
    return dict(zip(rows, scorer(list(rows.values()), policy.score), strict=True)) if rows else {}
