"""Makes writers that read before they write take turns."""

import sqlalchemy as sa

_WRITERS_LOCK = int.from_bytes(b"lendrops", "big")


def take_turn(connection: sa.Connection) -> None:
    """Begins a transaction that holds the writers' lock until it ends."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITERS_LOCK)))
    else:
        connection.execution_options(begin="BEGIN IMMEDIATE").begin()
