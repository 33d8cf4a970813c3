"""Assigns an account that first falls behind to one of a split's servicing policies, and logs its chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Literal

import pyarrow as pa
from pydantic import ConfigDict, Field

from lender_ops.decisions.draw import draw
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.plan_files import SplitFile
from lender_ops.decisions.plans import Plan
from lender_ops.decisions.requests import Id
from lender_ops.decisions.standing import Standing
from lender_ops.documents import Document
from lender_ops.ledger import bulk, log, tables
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.kinds import PERFORMANCE, SERVICING
from lender_ops.ledger.pen import Turn
from lender_ops.moments import date_at, day_of

Rule = Literal[
    "drawn", "forbearance_owed", "not_first_time", "too_far_behind", "closed", "split_full", "key_missing", "no_split"
]
_SLACK_DAYS = 5
"""Between a servicer's count of days late and the caller's."""


class Behind(Document):
    """An account that has fallen behind."""

    model_config = ConfigDict(strict=True)

    application_id: Id
    days_past_due: int = Field(ge=1, le=36_500)
    forbearance_owed: bool = Field(description="Whether law or your own policy entitles this borrower to forbearance.")


@dataclass(frozen=True)
class Assignment:
    application_id: str
    policy: str | None
    """None means that the account is not in a split. Service it as you otherwise would."""
    probability: float | None
    plan: str | None
    rule: Rule


def arm_for(number: float, shares: Mapping[str, float]) -> str:
    """The policies share the numbers from 0 to 1, in the plan's order."""
    return next(
        (name for name, top in zip(shares, accumulate(shares.values()), strict=True) if number < top), [*shares][-1]
    )


class Assigning:
    """Its constructor makes every refusal."""

    def __init__(self, turn: Turn, standing: Standing, keys: Keys, accounts: Sequence[Behind]) -> None:
        self._turn, self._standing, self._keys, view = turn, standing, keys, turn.view()
        self._today = day_of(date_at(turn.now, standing.settings.timezone))
        self._plan = next((each for each in standing.splits if each.state(turn.now) == "active"), None)
        names = [each.application_id for each in accounts]
        ids, self._history = pa.chunked_array([names]), {name: list[Row]() for name in names}
        for row in view.facts(PERFORMANCE, ["status", "days_past_due", "worst_days_past_due", "bad"], ids).to_pylist():
            self._history[row["application_id"]].append(row)
        log.refuse_unless_loans(view, names)
        # Restated ones count too, so that a servicer's routine row cannot take away forbearance.
        ours = bulk.among(view.connection, SERVICING.table.c.application_id, list(self._history))
        spells = view.statements(
            SERVICING, ["application_id", "forbearance_owed", "servicing_probability"], ours
        ).to_pylist()
        self._owed = {row["application_id"] for row in spells if row["forbearance_owed"]}
        self._split_before = {row["application_id"] for row in spells if 0 < (row["servicing_probability"] or 0) < 1}
        self._logged = {row["application_id"]: row for row in log.assignments(view, names=names).to_pylist()}
        self._drawn = log.accounts_drawn(view, self._plan.name) if self._plan else 0

    def assign(self, account: Behind, caller: str | None) -> Assignment:
        """An account keeps its first answer, except that forbearance always comes first."""
        name = account.application_id
        if account.forbearance_owed and name not in self._owed:
            self._owed.add(name)
            self._turn.state(SERVICING, {"application_id": name, "servicing_from": self._today, "forbearance_owed": 1})
        if name not in self._logged:
            if (plan := self._plan) is None:
                return Assignment(name, None, None, None, "no_split")
            row = {
                "application_id": name,
                "at": self._turn.now,
                "day": self._today,
                "plan": plan.name,
                "caller": caller,
            }
            row |= {"days_past_due": account.days_past_due} | self._outcome(account, plan)
            if row["rule"] == "key_missing":
                return Assignment(name, None, None, plan.name, "key_missing")
            self._logged[name] = row
            self._turn.record(tables.assignments, row)
        first = self._logged[name]
        found = Assignment(name, first.get("policy"), first.get("probability"), first["plan"], first["rule"])
        return replace(found, policy=None, probability=None, rule="forbearance_owed") if name in self._owed else found

    def _outcome(self, account: Behind, plan: Plan) -> dict[str, Any]:
        file, name = plan.terms.file, account.application_id
        assert isinstance(file, SplitFile)
        if rule := self._exclusion(account, file):
            return {"rule": rule}
        if (key := self._keys.of(plan)) is None:
            message = f"No account is assigned until the secrets/{self._keys.path.name} of {plan.name} is restored."
            self._standing.alert("key_missing", plan.name, None, message, self._turn.now)
            return {"rule": "key_missing"}
        policy, self._drawn = arm_for(number := draw(key, name), file.shares), self._drawn + 1
        spell = {
            "servicing_from": self._today,
            "servicing_policy": policy,
            "servicing_probability": file.shares[policy],
        }
        self._turn.state(SERVICING, {"application_id": name} | spell)
        return {"rule": "drawn", "draw": number, "policy": policy, "probability": file.shares[policy]}

    def _exclusion(self, account: Behind, file: SplitFile) -> Rule | None:
        name, fell_on = account.application_id, self._today - account.days_past_due
        history = sorted(self._history[name], key=lambda row: row["as_of"] or 0)
        if name in self._owed:
            return "forbearance_owed"
        if history and (history[-1]["status"] not in (None, "open") or history[-1]["bad"]):
            return "closed"
        if account.days_past_due > file.max_days_past_due:
            return "too_far_behind"
        late = ((row["as_of"], max(row["days_past_due"] or 0, row["worst_days_past_due"] or 0)) for row in history)
        if name in self._split_before or any(
            days and (as_of or 0) - days < fell_on - _SLACK_DAYS for as_of, days in late
        ):
            return "not_first_time"
        return "split_full" if self._drawn >= file.max_accounts else None
