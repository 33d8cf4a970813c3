"""The claims on scheduled jobs, and the files that they have pulled. These rows are not sealed."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from lender_ops.ledger import tables

_LOCK = int.from_bytes(b"lendjobs", "big")


@dataclass(frozen=True)
class Claim:
    name: str
    key: int
    """A business day, or for a job that repeats its time or its last alert."""
    position: int = 0
    """Of the ledger, when the job was first claimed."""
    started_at: int | None = None
    finished_at: int | None = None
    failures: int = 0
    interruptions: int = 0
    retry_at: int | None = None
    held_until: int | None = None
    """By the database's clock, which every replica shares."""
    holder: str | None = None
    note: str | None = None


def lock(connection: sa.Connection) -> None:
    """Until the transaction ends. On SQLite every write already has the database to itself."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))


def database_time(connection: sa.Connection) -> int:
    on_server = connection.dialect.name == "postgresql"
    seconds = "extract(epoch FROM clock_timestamp())" if on_server else "(julianday('now') - 2440587.5) * 86400"
    return int(connection.exec_driver_sql(f"SELECT {seconds}").scalar_one() * 1_000_000)


def claims(connection: sa.Connection) -> list[Claim]:
    return [Claim(**row) for row in connection.execute(tables.jobs.select().order_by("name", "key")).mappings()]


def put(connection: sa.Connection, claim: Claim) -> None:
    connection.execute(tables.jobs.delete().filter_by(name=claim.name, key=claim.key))
    connection.execute(tables.jobs.insert().values(asdict(claim)))


def update(connection: sa.Connection, held: Claim, **changed: object) -> bool:
    """False if another process has taken the job over."""
    ours = tables.jobs.update().filter_by(name=held.name, key=held.key, holder=held.holder)
    return connection.execute(ours.values(changed)).rowcount == 1


def forget_before(connection: sa.Connection, claim: Claim) -> None:
    connection.execute(tables.jobs.delete().filter_by(name=claim.name).where(tables.jobs.c.key < claim.key))


def pulled(connection: sa.Connection, source: str) -> set[str]:
    return set(connection.execute(sa.select(tables.pulled_files.c.mark).filter_by(source=source)).scalars())


def note_pulled(connection: sa.Connection, source: str, add: str | None, remove: Collection[str] = ()) -> None:
    marks = tables.pulled_files
    connection.execute(marks.delete().filter_by(source=source).where(marks.c.mark.in_([add, *remove])))
    if add:
        connection.execute(marks.insert().values(source=source, mark=add))
