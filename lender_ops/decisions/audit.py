"""One logged decision: what was asked, what decided it, and what became of it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from lender_ops.decisions.requests import ANSWER, Answer, label
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.ledger import log
from lender_ops.ledger.imports import MONEY
from lender_ops.ledger.kinds import APPLICATION, BOOKING, DECISION
from lender_ops.ledger.view import View
from lender_ops.moments import date_of, moment

_MONEY = (*MONEY, "counteroffer_amount")
_INPUTS = ("applicant_id", "amount", "score", "grade", "score_version", "pd", "segment", "pricing_version")


@dataclass(frozen=True)
class Audit:
    """For a decision that was imported, or made by a fallback, there is no `answer` and only `facts`."""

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


def audit(view: View, application_id: str, now: int) -> Audit:
    application_id, standing = label(application_id), Standing.of(view)
    standing.expire(now)
    units, lottery = standing.settings.minor_units, standing.lottery_of(application_id)

    def shown(values: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
        stated = {name: values[name] for name in names if values.get(name) is not None and not name.endswith("_at")}
        return {
            name: value / units if name in _MONEY else date_of(value) if name.endswith("_on") else value
            for name, value in stated.items()
        }

    facts: dict[str, Any] = {}
    for kind in (APPLICATION, DECISION, BOOKING):
        for values in view.facts(kind, kind.fields, pa.chunked_array([[application_id]])).to_pylist():
            facts |= shown(values, kind.fields)
    if (found := log.answer_for(view, application_id)) is None:
        if not facts:
            raise Refused(f"The ledger holds no application {application_id!r}.")
        return Audit(application_id, facts)
    row, inputs = found
    features = {name.split(":", 2)[2]: value for name, value in inputs.items() if ":" in name}
    return Audit(
        application_id=application_id,
        facts=facts,
        decided_at=moment(row["at"]),
        caller=row["caller"],
        request=shown(inputs, _INPUTS) | json.loads(row["given"]) | {"features": features},
        answer=ANSWER.validate_json(row["answer"]),
        plan=row["plan"],
        draw=row["draw"],
        reserved=row["reserved"] / units,
        booked=row["booked"] / units,
        offer=lottery.budget.offers[application_id].state if lottery else None,
    )
