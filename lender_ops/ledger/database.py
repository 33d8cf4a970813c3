"""Opens the ledger, and hands out read snapshots and write transactions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from lender_ops.bundled import bundled
from lender_ops.errors import Refused
from lender_ops.ledger import copies, upgrade
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.locks import take_turn
from lender_ops.ledger.pen import Pen, busy
from lender_ops.ledger.view import View

WAIT_FOR_WRITER_SECONDS = 600
_CHECKPOINT_SECONDS, _MOST_CONNECTIONS = 0.2, 50
_GIVING_UP = {"connect_timeout": "2", "keepalives_idle": "5", "keepalives_interval": "1", "keepalives_count": "3"}
_UNPREPARED = {"prepare_threshold": None}
"""Once psycopg has prepared a statement on a connection, its next rollback there also drops a pen's statements."""
SQLITE_SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "cache_size = -131072",
    "journal_size_limit = 167772160",
    "wal_autocheckpoint = 32000",
)


class Ledger:
    def __init__(self, engine: sa.Engine, migrations: Path | None = None) -> None:
        self._engine = engine
        self._unavailable = (engine.dialect.loaded_dbapi.OperationalError, sa.exc.OperationalError)
        try:
            upgrade.bring_up_to_date(engine, migrations or bundled("migrations"))
        except BaseException:
            engine.dispose()
            raise

    @classmethod
    def in_file(cls, path: Path, migrations: Path | None = None) -> Self:
        if not path.exists():
            path.touch(mode=0o600)  # it holds personal data; SQLite gives its log the same mode
        url = sa.URL.create("sqlite", database=str(path))
        engine = sa.create_engine(url, connect_args={"timeout": WAIT_FOR_WRITER_SECONDS}, hide_parameters=True)
        sa.event.listen(engine, "connect", _configure_sqlite)
        sa.event.listen(engine, "begin", _begin_sqlite)
        return cls(engine, migrations)

    @classmethod
    def in_backup(cls, path: Path) -> Self:
        try:
            return cls.in_file(path)
        except sa.exc.DatabaseError as error:
            raise Refused(f"{path.name} is cut off or damaged ({error.orig}).") from error

    @classmethod
    def on_server(cls, address: str, migrations: Path | None = None) -> Self:
        scheme, _, rest = address.partition("://")
        if scheme.split("+")[0] not in ("postgres", "postgresql"):
            raise Refused("The ledger's URL must start with postgresql://. Leave it unset for SQLite.")
        try:
            url = sa.make_url(f"postgresql+psycopg://{rest}")
            url = url.update_query_dict({name: value for name, value in _GIVING_UP.items() if name not in url.query})
            engine = sa.create_engine(
                url, connect_args=_UNPREPARED, pool_pre_ping=True, hide_parameters=True, max_overflow=_MOST_CONNECTIONS
            )
        except ImportError as error:
            raise Refused('PostgreSQL needs its driver: pip install ".[postgres]" in the project\'s folder.') from error
        return cls(engine, migrations)

    @contextmanager
    def read(self, position: int | None = None) -> Iterator[View]:
        """A snapshot that later writes do not change, pinned at `position` if one is given."""
        with self._connected() as connection:
            if connection.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield View(connection, position)

    @contextmanager
    def write(self, kind: str, now: datetime) -> Iterator[Batch]:
        """One batch, written whole or not at all. Writers wait their turn, so what they read stays true."""
        with self._connected() as connection:
            take_turn(connection)
            batch = Batch(connection, kind, now)
            yield batch
            if not batch.is_empty:
                batch.seal()
                connection.commit()

    @contextmanager
    def unsealed(self, wait_seconds: float = WAIT_FOR_WRITER_SECONDS) -> Iterator[sa.Connection]:
        """A transaction on the service's working state. On PostgreSQL it never waits for an import."""
        with self._connected() as connection:
            if connection.dialect.name == "sqlite":
                driver: Any = connection.connection.driver_connection
                driver.execute(f"PRAGMA busy_timeout = {round(1_000 * wait_seconds)}")
                try:
                    take_turn(connection)
                finally:
                    driver.execute(f"PRAGMA busy_timeout = {1_000 * WAIT_FOR_WRITER_SECONDS}")
            yield connection
            connection.commit()

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                try:
                    yield connection
                except Refused:
                    raise
                except Exception:  # after a commit that failed, SQLAlchemy would pool it with its transaction open
                    connection.invalidate()
                    raise
        except self._unavailable as error:
            raise busy(error) from error

    def replace_with(self, source: View) -> None:
        """All of it or none."""
        with self._connected() as connection:
            take_turn(connection)
            copies.copy_into(source, connection)
            connection.commit()

    def hand_over(self, copy: Callable[[View], None]) -> None:
        """Calls `copy` with every writer shut out, and then empties this SQLite file for good."""
        with self._connected() as connection:
            take_turn(connection)
            copy(View(connection))
            upgrade.mark_as_moved(connection)
            connection.commit()
        self.compact()

    @property
    def is_on_a_server(self) -> bool:
        return self._engine.dialect.name == "postgresql"

    def compact(self) -> None:
        """Lets go of deleted personal values. On PostgreSQL they stay in its write-ahead log and your own backups."""
        if self._engine.dialect.name == "sqlite":
            copies.compact(Path(str(self._engine.url.database)))
            return
        with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM personal, protected")

    def pen(self, wait_seconds: float) -> Pen:
        """For small writes, which on PostgreSQL do not wait for an import."""
        return Pen(self._engine, wait_seconds)

    def keep_checkpointing(self, stopping: threading.Event) -> None:
        """Copies SQLite's log into the database as it grows, so that no one commit has to copy it all."""
        if self._engine.dialect.name == "sqlite":
            with self._engine.connect().execution_options(begin=None) as connection:
                while not stopping.wait(_CHECKPOINT_SECONDS):
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

    def close(self) -> None:
        self._engine.dispose()


def _configure_sqlite(driver: Any, _: Any) -> None:
    driver.isolation_level = None  # we send BEGIN ourselves, so that reads and DDL are in transactions too
    for pragma in SQLITE_SETTINGS:
        driver.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: sa.Connection) -> None:
    if begin := connection.get_execution_options().get("begin", "BEGIN"):
        connection.exec_driver_sql(begin)
