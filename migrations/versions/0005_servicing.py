"""What a spell of servicing consisted of, and the log of accounts assigned to a policy."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for name in ("servicing_vendor", "servicing_contact", "servicing_hardship"):
        op.add_column("servicing", sa.Column(name, sa.Text()))
    for name in ("servicing_reaged", "forbearance_owed"):
        op.add_column("servicing", sa.Column(name, WHOLE))
    op.create_table(
        "assignments",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        *(sa.Column(name, WHOLE) for name in ("at", "day", "days_past_due")),
        *(sa.Column(name, sa.Text()) for name in ("application_id", "plan", "caller", "policy", "rule")),
        *(sa.Column(name, sa.Double[float]()) for name in ("draw", "probability")),
    )
    op.create_index("assignments_by_application", "assignments", ["application_id"], unique=True)
    op.create_index("assignments_by_plan", "assignments", ["plan", "rule"])
