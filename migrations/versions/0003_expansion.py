"""The band of a ladder that an offer counts against, and declined applicants' outcomes at other lenders."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("budget_entries", sa.Column("band", WHOLE))
    op.add_column("decisions", sa.Column("bad_elsewhere", WHOLE))
