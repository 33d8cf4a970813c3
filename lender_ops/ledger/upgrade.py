"""Creates a new ledger, upgrades an older one and refuses a newer one."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config

from lender_ops.errors import Refused
from lender_ops.ledger import tables
from lender_ops.ledger.locks import take_turn

VERSION_TABLE, _MOVED = "alembic_version", "moved"


def bring_up_to_date(engine: sa.Engine, migrations: Path) -> None:
    # A revision's id starts its file's name, so an up-to-date ledger opens without loading Alembic.
    known = sorted(path.name.split("_")[0] for path in (migrations / "versions").glob("[0-9]*.py"))
    with engine.connect() as connection:
        if _revision(connection, known) == known[-1]:
            return
    with engine.connect() as connection:
        on_sqlite = connection.dialect.name == "sqlite"
        if on_sqlite:  # rebuilding a table with foreign keys on would delete the rows that refer to it
            driver: Any = connection.connection.driver_connection
            driver.execute("PRAGMA foreign_keys = OFF")
        take_turn(connection)
        found = _revision(connection, known)  # another process may have been quicker
        if found != known[-1]:
            if found and on_sqlite:
                _back_up(Path(str(engine.url.database)), found)
            _migrate(connection, migrations)
            connection.commit()
    engine.dispose()


def mark_as_moved(connection: sa.Connection) -> None:
    """With no tables, a process that still has the file open can spend nothing from it."""
    tables.metadata.drop_all(connection)
    connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '{_MOVED}'")


def _revision(connection: sa.Connection, known: list[str]) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    found: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if found == _MOVED:
        raise Refused("This ledger was moved to PostgreSQL. Set LENDER_OPS_DATABASE_URL to that database.")
    if found is not None and found not in known:
        raise Refused(
            f"This ledger has format {found}, and this lender-ops knows formats up to {known[-1]}: a newer "
            "release wrote it. Upgrade lender-ops. The ledger was not changed."
        )
    return found


def _back_up(ledger: Path, revision: str) -> None:
    copy = ledger.with_name(f"{ledger.name}.format-{revision}.backup")
    copy.touch(mode=0o600)
    with closing(sqlite3.connect(ledger)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _migrate(connection: sa.Connection, migrations: Path) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations).replace("%", "%%"))
    command.upgrade(config, "head")
