"""Challenger models, waivers, and who read protected data row by row."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TABLES = {
    "models": ("business_day", "name card model"),
    "waivers": ("number at until", "finding plan by reason"),
    "disclosures": ("at applications", "by"),
}


def upgrade() -> None:
    for name, (wholes, texts) in TABLES.items():
        op.create_table(
            name,
            sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
            *(sa.Column(column, WHOLE) for column in wholes.split()),
            *(sa.Column(column, sa.Text()) for column in texts.split()),
        )
    op.create_index("waivers_by_number", "waivers", ["number"], unique=True)
