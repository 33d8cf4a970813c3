"""Copies a whole ledger: to another database, or to Parquet."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from lender_ops.errors import Busy
from lender_ops.files import replacing
from lender_ops.ledger import bulk, erasures, packing, tables
from lender_ops.ledger.kinds import APPLICATION, Kind
from lender_ops.ledger.protected import ATTRIBUTES
from lender_ops.ledger.view import View

SQLITE_HEADER = b"SQLite format 3\0"
_WAIT_SECONDS = 60


def copy_into(source: View, target: sa.Connection) -> None:
    """Whatever the target held is replaced."""
    for table in reversed(tables.metadata.sorted_tables):
        target.execute(table.delete())
    for table in tables.metadata.sorted_tables:
        everything: sa.Select[Any] = table.select()
        for rows in () if table is tables.sessions else bulk.stream(source.connection, everything):
            bulk.insert(target, table, rows)
    if target.dialect.name == "postgresql":
        target.exec_driver_sql("SELECT setval('batches_id_seq', coalesce(max(id), 1)) FROM batches")


def erase_in_file(path: Path, application_ids: Collection[str]) -> bool:
    """For a backup. Returns whether it held any of their values."""
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), poolclass=sa.NullPool)
    with engine.begin() as connection:
        deleted = erasures.delete_values(connection, application_ids)
    compact(path)
    return deleted > 0


def compact(path: Path) -> None:
    """Rewrites a SQLite file and empties its log. Deleted rows linger in both, even under `secure_delete`."""
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
        database.execute("VACUUM")
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise Busy(
                "The values are erased, but a reader holds the ledger's log, which still has them. Run this again."
            )


def to_parquet(view: View, folder: Path, *, with_protected: bool) -> dict[str, int]:
    """Each table as it is stored, and the personal values unpacked into columns. Returns the rows of each file."""
    written = {}
    for table in tables.metadata.sorted_tables:
        if table not in (tables.personal, tables.protected, tables.jobs, tables.pulled_files, tables.sessions):
            everything: sa.Select[Any] = table.select()
            written[table.name] = _write(bulk.stream(view.connection, everything), folder / f"{table.name}.parquet")
    for kind in (APPLICATION, ATTRIBUTES)[: 1 + with_protected]:
        assert kind.side is not None
        written[kind.side.name] = _write(_unpacked(view, kind), folder / f"{kind.side.name}.parquet")
    return written


def _unpacked(view: View, kind: Kind) -> Iterator[pa.Table]:
    assert kind.side is not None
    layouts = map(packing.Layout.from_json, view.connection.execute(sa.select(tables.layouts.c.names)).scalars().all())
    names = kind.side_fields + sorted(
        {n for each in layouts for n in (*each.numbers, *each.texts) if kind.is_private(n)}
    )
    stated = sa.select(kind.table.c.id, kind.table.c.application_id).join(kind.side, kind.side.c.id == kind.table.c.id)
    for rows in bulk.fetch(view.connection, stated.order_by(kind.table.c.id)).to_batches(20_000) or [None]:
        keys = (
            pa.table(rows)
            if rows
            else pa.table({"id": pa.array([], pa.int64()), "application_id": pa.array([], pa.string())})
        )
        values = view.private(kind, keys["id"], names)
        yield pa.table([*keys.columns, *values.columns], [*keys.column_names, *values.column_names])


def _write(pieces: Iterator[pa.Table], path: Path) -> int:
    first = next(pieces)
    with replacing(path) as draft, pq.ParquetWriter(draft, first.schema) as file:
        file.write_table(first)
        return len(first) + sum(file.write_table(piece) or len(piece) for piece in pieces)
