"""The chain of seals, the facts, their side tables and the ledger's own records."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

revision = "0001"
down_revision = None

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
FLOAT, TEXT, BYTES = sa.Double[float](), sa.Text(), sa.LargeBinary()
TYPES: dict[str, TypeEngine[Any]] = {"whole": WHOLE, "float": FLOAT, "text": TEXT, "bytes": BYTES}

FACTS = {
    "applications": "applied_on:whole applied_at:whole amount:whole score:float grade:text "
    "score_version:text pricing_version:text pd:float segment:text digest:bytes",
    "decisions": "decision:text knockout:text override:whole policy_version:text approval_probability:float",
    "bookings": "booked_on:whole booked_at:whole principal:whole term_months:whole term_days:whole rate:float",
    "performance": "as_of:whole status:text status_on:whole days_past_due:whole worst_days_past_due:whole "
    "balance:whole received:whole bad:whole bad_on:whole",
    "servicing": "servicing_from:whole servicing_policy:text servicing_probability:float",
    "attributes": "digest:bytes",
}
OTHERS = {
    "personal": "salt:bytes applicant_id:text packed:bytes",
    "protected": "salt:bytes packed:bytes",
    "imports": "number:whole source:text content:text id_fields:text mapping:text summary:text",
    "withdrawals": "import_batch:whole",
    "repeats": "kind:text cells:bytes",
    "settings": "content:text",
    "reference_periods": "first_day:whole last_day:whole chosen_on:whole",
    "runs": "kind:text business_day:whole position:whole inputs_position:whole seed:whole "
    "code_version:text result:text",
}


def upgrade() -> None:
    head = op.create_table(
        "head", sa.Column("position", WHOLE, nullable=False), sa.Column("hash", TEXT, nullable=False)
    )
    op.bulk_insert(head, [{"position": 0, "hash": "0" * 64}])
    op.create_table(
        "batches",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("recorded_at", WHOLE, nullable=False),
    )
    op.create_table(
        "seals",
        sa.Column("position", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("batch", WHOLE, sa.ForeignKey("batches.id"), nullable=False, unique=True),
        sa.Column("encoding", WHOLE, nullable=False),
        sa.Column("contents", TEXT, nullable=False),
        sa.Column("hash", TEXT, nullable=False),
    )
    op.create_table("layouts", sa.Column("id", BYTES, primary_key=True), sa.Column("names", TEXT, nullable=False))
    for name, columns in FACTS.items():
        _create(name, f"stands_for:whole application_id:text {columns}")
        op.create_index(f"{name}_by_application", name, ["application_id"])
    for name, columns in OTHERS.items():
        _create(name, columns)


def _create(table: str, columns: str) -> None:
    pairs = (column.split(":") for column in columns.split())
    op.create_table(
        table,
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        *(sa.Column(name, TYPES[kind]) for name, kind in pairs),
    )
