"""One logged decision: what was asked, what decided it, what became of it, and whether it can be derived again."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from lender_ops.decisions.keys import Keys
from lender_ops.decisions.plans import Plan
from lender_ops.decisions.rederiving import Rederiving, Replay
from lender_ops.decisions.requests import ANSWER, Answer
from lender_ops.decisions.scored import Scorer
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.ledger import erasures, log
from lender_ops.ledger.imports import MONEY
from lender_ops.ledger.kinds import APPLICATION, BOOKING, DECISION, PERFORMANCE, SERVICING, Kind
from lender_ops.ledger.view import View
from lender_ops.moments import date_of, moment
from lender_ops.names import label

_MONEY, _DAYS = (*MONEY, "counteroffer_amount"), ("as_of", "servicing_from")
_INPUTS = ("applicant_id", "amount", "score", "grade", "score_version", "pd", "segment", "pricing_version")
_NOT_OURS = Replay(None, "It was not decided here, so there is nothing to replay.")
_ERASED = Replay(None, "Its personal values have been erased, so replay is no longer possible.")


@dataclass(frozen=True)
class Approval:
    """Of the policy or the plan that bore on the decision."""

    plan: str
    kind: str
    digest: str
    proposed_by: str
    approved_by: str | None
    approved_at: datetime | None
    legal_reference: str | None
    fairness: str | None


@dataclass(frozen=True)
class Audit:
    """For a decision that was imported, or made by a fallback, there is no `answer`."""

    application_id: str
    facts: dict[str, Any]
    """The application, decision and booking as they now stand."""
    decided_at: datetime | None = None
    caller: str | None = None
    """The token's holder, for a decision over HTTP."""
    request: dict[str, Any] | None = None
    answer: Answer | None = None
    plan: str | None = None
    """The lottery whose band held the score, whether or not it drew."""
    draw: float | None = None
    reserved: float | None = None
    booked: float | None = None
    """That lottery's budget just after the decision, or else the total of those then active."""
    offer: str | None = None
    """What has become of a test offer: `reserved`, `booked`, `released` or `expired`."""
    position: int | None = None
    versions: dict[str, Any] = field(default_factory=dict)
    approvals: tuple[Approval, ...] = ()
    performance: tuple[dict[str, Any], ...] = ()
    servicing: tuple[dict[str, Any], ...] = ()
    replay: Replay = _NOT_OURS
    erased: bool = False
    report: str | None = None


class Auditor:
    def __init__(self, view: View, keys: Keys, load: Callable[[str], Scorer], now: int) -> None:
        self._view, self._standing, self._rederiving = view, Standing.of(view), Rederiving(view, keys, load)
        self._standing.expire(now)
        self._units = self._standing.settings.minor_units

    def _shown(self, values: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
        stated = {name: values[name] for name in names if values.get(name) is not None and not name.endswith("_at")}
        return {
            name: value / self._units
            if name in _MONEY
            else date_of(value)
            if name.endswith("_on") or name in _DAYS
            else value
            for name, value in stated.items()
        }

    def _rows(self, kind: Kind, application_id: str) -> list[dict[str, Any]]:
        rows = self._view.facts(kind, kind.fields, pa.chunked_array([[application_id]])).to_pylist()
        return [
            self._shown(row, (*kind.key[1:], *kind.fields))
            for row in sorted(rows, key=lambda row: row[kind.key[-1]] or 0)
        ]

    def replay(self, application_id: str) -> Replay:
        """Alone, for checking many decisions."""
        if (found := log.answer_for(self._view, application_id)) is None:
            return _NOT_OURS
        return (
            self._rederiving.replay(*found, ANSWER.validate_json(found[0]["answer"]))
            if "applicant_id" in found[1]
            else _ERASED
        )

    def audit(self, given: str) -> Audit:
        name = label(given)
        facts = {
            key: value
            for kind in (APPLICATION, DECISION, BOOKING)
            for row in self._rows(kind, name)
            for key, value in row.items()
        }
        later = {"performance": tuple(self._rows(PERFORMANCE, name)), "servicing": tuple(self._rows(SERVICING, name))}
        found = Audit(name, facts, erased=bool(erasures.erased_among(self._view, [name])), **later)  # type: ignore[arg-type]
        if (logged := log.answer_for(self._view, name)) is None:
            if not facts:
                raise Refused(f"The ledger holds no application {name!r}.")
            features = _features(log.first_values(self._view, name))
            return replace(
                found,
                facts=facts | ({"features": features} if features else {}),
                replay=_ERASED if found.erased else _NOT_OURS,
            )
        (row, inputs), lottery = logged, self._standing.lottery_of(name)
        then = self._rederiving.history.at(row["position"])
        policy = then.policy(row["at"])
        assert policy
        plans = [plan for plan, its in then.policies if its is policy] + [
            then.plans[each] for each in [row["plan"]] if each
        ]
        return replace(
            found,
            decided_at=moment(row["at"]),
            caller=row["caller"],
            request=self._shown(inputs, _INPUTS) | json.loads(row["given"]) | {"features": _features(inputs)},
            answer=ANSWER.validate_json(row["answer"]),
            plan=row["plan"],
            draw=row["draw"],
            reserved=row["reserved"] / self._units,
            booked=row["booked"] / self._units,
            offer=lottery.budget.offers[name].state if lottery else None,
            position=row["position"],
            versions={
                "policy": policy.version,
                "cutoff": policy.score.written_cutoff,
                "model": policy.model,
                "required_checks": policy.score.required_checks,
            },
            approvals=tuple(map(_approval, plans)),
            replay=self.replay(name),
        )


def _features(values: dict[str, Any]) -> dict[str, Any]:
    return {name.split(":", 2)[2]: value for name, value in values.items() if ":" in name and value is not None}


def _approval(plan: Plan) -> Approval:
    return Approval(
        plan.name, plan.terms.file.kind, plan.digest, plan.proposed_by, plan.approved_by,
        moment(plan.approved_at) if plan.approved_at else None, plan.legal_reference,
        plan.clearance.status if plan.clearance else None,
    )  # fmt: skip
