"""The decision log, plans, budgets, alerts and tokens, and who overrode a decision and why."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

revision = "0002"
down_revision = "0001"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TYPES: dict[str, TypeEngine[Any]] = {
    "whole": WHOLE,
    "float": sa.Double[float](),
    "text": sa.Text(),
    "bytes": sa.LargeBinary(),
}

DECISIONS = "override_by:text override_reason:text counteroffer_amount:whole decided_by_fallback:whole"
ANSWERS = (
    "application_id:text at:whole caller:text request:bytes given:text answer:text "
    "observed:whole plan:text draw:float probability:float flow:float reserved:whole booked:whole"
)
JOURNALS = {
    "plan_events": "plan:text event:text by:text note:text terms:text",
    "budget_entries": "plan:text step:text application_id:text amount:whole draw:float loss_rate:float "
    "held_until:whole",
    "alerts": "event:text alert:whole kind:text plan:text application_id:text by:text message:text",
    "tokens": "event:text name:text role:text digest:text",
}


def upgrade() -> None:
    for column in _columns(DECISIONS):
        op.add_column("decisions", column)
    _create("answers", ANSWERS)
    op.create_index("answers_by_application", "answers", ["application_id"], unique=True)
    drawn = sa.text("draw IS NOT NULL")
    op.create_index("answers_by_draw", "answers", ["draw"], sqlite_where=drawn, postgresql_where=drawn)
    op.create_index("draws_by_plan", "answers", ["plan", "id"], sqlite_where=drawn, postgresql_where=drawn)
    for name, columns in JOURNALS.items():
        _create(name, f"number:whole at:whole {columns}")
        op.create_index(f"{name}_by_number", name, ["number"], unique=True)


def _create(table: str, columns: str) -> None:
    op.create_table(table, sa.Column("id", WHOLE, primary_key=True, autoincrement=False), *_columns(columns))


def _columns(listed: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, TYPES[kind]) for name, kind in (column.split(":") for column in listed.split())]
