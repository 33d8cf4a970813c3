"""Alerts' owners and waivers, scheduled jobs, pulled files and console sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("alerts", sa.Column("subject", sa.Text()))
    op.add_column("alerts", sa.Column("owner", sa.Text()))
    op.add_column("alerts", sa.Column("until", WHOLE))
    op.create_table(
        "jobs",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("key", WHOLE, primary_key=True),
        *(sa.Column(name, WHOLE) for name in ("position", "started_at", "finished_at", "failures", "interruptions")),
        *(sa.Column(name, WHOLE) for name in ("retry_at", "held_until")),
        *(sa.Column(name, sa.Text()) for name in ("holder", "note")),
    )
    op.create_table(
        "pulled_files", sa.Column("source", sa.Text(), primary_key=True), sa.Column("mark", sa.Text(), primary_key=True)
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text()) for name in ("name", "token")),
        *(sa.Column(name, WHOLE) for name in ("started_at", "seen_at")),
    )
