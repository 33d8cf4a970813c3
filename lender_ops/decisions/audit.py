"""One logged decision: what was asked, what decided it, and what became of it."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from lender_ops.decisions.requests import ANSWER, Answer, label
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.ledger import log
from lender_ops.ledger.imports import MONEY
from lender_ops.ledger.kinds import BOOKING, DECISION
from lender_ops.ledger.view import View
from lender_ops.moments import date_of, moment

_INPUTS = ("applicant_id", "amount", "score", "grade", "score_version", "pd", "segment", "pricing_version")


@dataclass(frozen=True)
class Audit:
    application_id: str
    decided_at: datetime
    caller: str | None
    """The token's holder, for a decision over HTTP."""
    request: dict[str, Any]
    answer: Answer
    plan: str | None
    """The lottery whose band held the score, whether or not it drew."""
    draw: float | None
    reserved: float
    booked: float
    """That lottery's budget just after the decision, or else the total of those then active."""
    offer: str | None
    """What has become of a test offer: `reserved`, `booked`, `released` or `expired`."""
    facts: dict[str, Any]
    """The decision and booking as the lender has since reported them."""


def audit(view: View, application_id: str, now: int) -> Audit:
    application_id = label(application_id)
    if (found := log.answer_for(view, application_id)) is None:
        raise Refused(f"No decision on {application_id!r} was made here. Imported decisions are not in the log.")
    (row, inputs), standing = found, Standing.of(view)
    standing.expire(now)
    units, lottery = standing.settings.minor_units, standing.lottery_of(application_id)

    def shown(values: dict[str, Any]) -> dict[str, Any]:
        stated = {name: value for name, value in values.items() if value is not None}
        return {n: v / units if n in (*MONEY, "counteroffer_amount") else v for n, v in stated.items()}

    features = {name.split(":", 2)[2]: value for name, value in inputs.items() if ":" in name}
    facts: dict[str, Any] = {}
    for kind in (DECISION, BOOKING):
        for values in view.facts(kind, kind.fields, pa.chunked_array([[application_id]])).to_pylist():
            facts |= shown({name: values[name] for name in kind.fields if name != "booked_at"})
    return Audit(
        application_id=application_id,
        decided_at=moment(row["at"]),
        caller=row["caller"],
        request=shown({name: inputs.get(name) for name in _INPUTS}) | json.loads(row["given"]) | {"features": features},
        answer=ANSWER.validate_json(row["answer"]),
        plan=row["plan"],
        draw=row["draw"],
        reserved=row["reserved"] / units,
        booked=row["booked"] / units,
        offer=lottery.budget.offers[application_id].state if lottery else None,
        facts={name: date_of(value) if name == "booked_on" else value for name, value in facts.items()},
    )
