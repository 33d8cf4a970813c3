"""Requests for erasure, legal holds, and what was erased."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        *(sa.Column(name, WHOLE) for name in ("at", "request")),
        *(sa.Column(name, sa.Text()) for name in ("event", "application_id", "by", "note")),
    )
    op.create_index("erasures_by_application", "erasures", ["application_id"])
