"""Small writes at the speed of a live decision: one kept connection, the driver's own calls, one seal a turn."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from lender_ops.errors import Busy
from lender_ops.ledger import packing, seals, tables
from lender_ops.ledger.kinds import Kind
from lender_ops.ledger.view import View

Row = dict[str, Any]
_SQLITE_HEAD = "SELECT position, hash, (SELECT coalesce(max(id), 0) + 1 FROM batches) FROM head"
_POSTGRES_HEAD = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    "SELECT position, hash, nextval('batches_id_seq') FROM (SELECT * FROM head FOR UPDATE) AS locked"
)


class Pen:
    """A turn holds the head's lock from its first read to its commit, so what it read stays true. Not thread-safe."""

    def __init__(self, engine: sa.Engine, wait_seconds: float) -> None:
        self._engine, self._wait_seconds = engine, wait_seconds
        self._on_server = engine.dialect.name == "postgresql"
        self._unavailable = engine.dialect.loaded_dbapi.OperationalError
        self._connection: sa.Connection | None = None
        self._layouts: set[bytes] = set()

    @contextmanager
    def turn(self, kind: str, clock: Callable[[], int]) -> Iterator["Turn"]:
        try:
            turn = self._begin(kind, clock)
            try:
                yield turn
                turn.commit()
            except BaseException:
                self._layouts.clear()
                turn.cursor.connection.rollback()
                raise
        except self._unavailable as error:
            self.close()
            raise Busy(f"The ledger is busy or out of reach ({str(error).splitlines()[0]}). Try again.") from error

    def _begin(self, kind: str, clock: Callable[[], int]) -> "Turn":
        was_idle = self._connection is not None
        connection = self._connection = self._connection or self._connect()
        try:
            if self._on_server:
                self._cursor.execute(_POSTGRES_HEAD, prepare=False).nextset()
            else:
                self._cursor.execute("BEGIN IMMEDIATE").execute(_SQLITE_HEAD)
        except self._unavailable:
            if not (was_idle and self._on_server and self._cursor.connection.broken):
                raise
            self.close()  # the server was restarted, or dropped an idle connection
            return self._begin(kind, clock)
        return Turn(connection, self._cursor, self._cursor.fetchall()[0], kind, clock(), self._layouts)

    def _connect(self) -> sa.Connection:
        try:
            connection = self._engine.connect()
        except sa.exc.OperationalError as error:
            raise error.orig or error from None
        connection.execution_options(**{"isolation_level": "AUTOCOMMIT"} if self._on_server else {"begin": None})
        self._cursor: Any = connection.connection.cursor()
        connection.detach()  # its short patience must not pass to other work through the pool
        wait = round(self._wait_seconds * 1000)
        self._cursor.execute(f"SET lock_timeout = {wait}" if self._on_server else f"PRAGMA busy_timeout = {wait}")
        return connection

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None


class Turn:
    def __init__(
        self, connection: sa.Connection, cursor: Any, head: Sequence[Any], kind: str, now: int, layouts: set[bytes]
    ) -> None:
        self.connection, self.cursor, self.now = connection, cursor, now
        self.position, self.hash, self.batch = head
        """The head as this turn found it, and after its commit the seal that it added."""
        self.on_server = connection.dialect.name == "postgresql"
        self._kind, self._layouts = kind, layouts
        self._sealed: dict[str, list[Row]] = defaultdict(list)
        self._unwritten: dict[str, list[Row]] = defaultdict(list)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Does not see this turn's own rows until they are flushed."""
        found: list[Any] = self.cursor.execute(self._placed(sql), values).fetchall()
        return found

    def view(self) -> View:
        self.flush()
        return View(self.connection)

    def record(self, table: sa.Table, values: Mapping[str, Any]) -> int:
        """Each value takes its column's type here, since the seal must match what is read back."""
        rows, types = self._sealed[table.name], _types(table)
        row = {name: types[name](value) for name, value in values.items() if value is not None}
        row["id"] = identity = (self.batch << tables.LINE_BITS) + len(rows)
        rows.append(row)
        self._unwritten[table.name].append(row)
        return int(identity)

    def state(self, kind: Kind, public: Row, private: Mapping[str, Any] | None = None) -> bytes:
        """Appends one fact, and returns the salt of its private values."""
        if not private or kind.side is None:
            self.record(kind.table, public)
            return b""
        layout, names, layout_id = _layout(tuple(private))
        if layout_id not in self._layouts:
            self.cursor.execute(
                self._placed("INSERT INTO layouts VALUES (?, ?) ON CONFLICT DO NOTHING"), (layout_id, names)
            )
            self._layouts.add(layout_id)
        salt, packed = os.urandom(packing.SALT_BYTES), layout.pack_one(layout_id, private)
        own = {name: private.get(name) for name in _side_fields(kind)}
        digest = hashlib.sha256(b"\0".join([salt, *[(value or "").encode() for value in own.values()], packed]))
        identity = self.record(kind.table, public | {"digest": digest.digest()})
        self._unwritten[kind.side.name].append({"id": identity, "salt": salt, **own, "packed": packed})
        return salt

    def _placed(self, sql: str) -> str:
        return sql.replace("?", "%s") if self.on_server else sql

    def flush(self, head: Sequence[Any] = ()) -> None:
        unwritten, self._unwritten = self._unwritten, defaultdict(list)
        if not self.on_server:
            for name, rows in unwritten.items():
                for row in rows:
                    self.cursor.execute(_sqlite_insert(name, *row), tuple(row.values()))
            if head:
                self.cursor.execute("UPDATE head SET position = ?, hash = ?", head)
        elif unwritten:
            sql = _postgres_inserts(*unwritten) + (" UPDATE head SET position = %s, hash = %s" if head else " SELECT")
            self.cursor.execute(sql, (*map(seals.canonical, unwritten.values()), *head))

    def commit(self) -> None:
        if self._sealed:
            contents = seals.canonical({name: [len(r), seals.digest_by_rows(r)] for name, r in self._sealed.items()})
            position, encoding = self.position + 1, seals.BY_ROWS
            link = seals.link(encoding, self.hash, position, self.batch, self._kind, self.now, contents)
            self._unwritten["batches"].append({"id": self.batch, "kind": self._kind, "recorded_at": self.now})
            self._unwritten["seals"].append(
                {"position": position, "batch": self.batch, "encoding": encoding, "contents": contents, "hash": link}
            )
            self.flush((position, link))
            self.position, self.hash = position, link
        self.cursor.execute("COMMIT")


@lru_cache
def _types(table: sa.Table) -> dict[str, Callable[[Any], Any]]:
    casts: dict[type, Callable[[Any], Any]] = {float: lambda value: value + 0.0}  # SQLite drops the sign of -0.0
    return {column.name: casts.get(column.type.python_type, column.type.python_type) for column in table.c}


@lru_cache
def _side_fields(kind: Kind) -> list[str]:
    return kind.side_fields


@lru_cache(maxsize=1_024)
def _layout(names: tuple[str, ...]) -> tuple[packing.Layout, str, bytes]:
    layout = packing.Layout(
        *(tuple(sorted(n for n in names if n.split(":")[1:2] == [held])) for held in ("number", "text"))
    )
    # The line break gives it an id that no import uses. Otherwise a decision could wait on an import's new row.
    stored = layout.to_json() + "\n"
    return layout, stored, packing.layout_id(stored)


@lru_cache(maxsize=1_024)
def _sqlite_insert(table: str, *names: str) -> str:
    return f"""INSERT INTO {table} ("{'", "'.join(names)}") VALUES ({", ".join("?" * len(names))})"""


@lru_cache
def _postgres_inserts(*names: str) -> str:
    """Every table in one statement, since each statement is a round trip."""
    insert = "into_{0} AS (INSERT INTO {0} SELECT * FROM json_populate_recordset(NULL::{0}, %s::json))"
    return "WITH " + ", ".join(insert.format(name) for name in names)
