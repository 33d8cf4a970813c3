"""The kinds of fact, and what identifies a fact of each kind."""

from dataclasses import dataclass

import sqlalchemy as sa

from lender_ops.ledger import tables


@dataclass(frozen=True, eq=False)
class Kind:
    """Rows with the same key state the same fact, and each field's latest value is in force."""

    table: sa.Table
    key: tuple[str, ...] = ("application_id",)
    side: sa.Table | None = None
    packed_prefix: str | None = None

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def fields(self) -> list[str]:
        return [n for n in self.table.c.keys() if n not in ("id", "stands_for", "digest", *self.key)]  # noqa: SIM118

    @property
    def side_fields(self) -> list[str]:
        """Private values that have a column of their own in the side table."""
        columns = [] if self.side is None else self.side.c.keys()
        return [name for name in columns if name not in ("id", "salt", "packed")]

    def is_private(self, column: str) -> bool:
        return column in self.side_fields or column.startswith(f"{self.packed_prefix}:")

    def packed_column(self, value_type: str, name: str) -> str:
        """What a packed value is called in tables of facts, such as `feature:number:dti`."""
        return f"{self.packed_prefix}:{value_type}:{name}"


APPLICATION = Kind(tables.applications, side=tables.personal, packed_prefix="feature")
DECISION = Kind(tables.decisions)
BOOKING = Kind(tables.bookings)
PERFORMANCE = Kind(tables.performance, key=("application_id", "as_of"))
SERVICING = Kind(tables.servicing, key=("application_id", "servicing_from"))
