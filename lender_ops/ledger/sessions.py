"""Who is signed in to the console. A row holds only the hash of its cookie, and is neither sealed nor copied."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from lender_ops.ledger import tables


@dataclass(frozen=True)
class Session:
    digest: str
    name: str
    token: str | None
    """The hash of the token that signed in, or None behind a proxy."""
    started_at: int
    seen_at: int


def find(connection: sa.Connection, digest: str) -> Session | None:
    row = connection.execute(tables.sessions.select().filter_by(digest=digest)).mappings().first()
    return Session(**row) if row else None


def start(connection: sa.Connection, session: Session, expired_before: int) -> None:
    connection.execute(tables.sessions.delete().where(tables.sessions.c.seen_at < expired_before))
    connection.execute(tables.sessions.insert().values(asdict(session)))


def touch(connection: sa.Connection, digest: str, now: int) -> None:
    connection.execute(tables.sessions.update().filter_by(digest=digest).values(seen_at=now))


def end(connection: sa.Connection, digest: str) -> None:
    connection.execute(tables.sessions.delete().filter_by(digest=digest))
