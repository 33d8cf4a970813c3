"""Small writes at the speed of a live decision: one kept connection, and one seal a turn."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from lender_ops.errors import Busy, Unreachable
from lender_ops.ledger import packing, seals, tables
from lender_ops.ledger.drivers import PostgresDriver, Query, Row, SqliteDriver
from lender_ops.ledger.kinds import Kind
from lender_ops.ledger.view import View

Driver = SqliteDriver | PostgresDriver


def busy(error: BaseException) -> Busy:
    own = getattr(error, "orig", error)
    cause = str(own).partition("\n")[0]
    if getattr(own, "sqlstate", "") is None:  # PostgreSQL never answered. The driver's words would name its address
        return Unreachable("The ledger's database is out of reach. Try again.")
    return Busy(f"The ledger is busy or out of reach ({cause}). Try again.")


class Pen:
    """A turn holds the head's lock from its first read to its commit, so what it read stays true. Not thread-safe."""

    def __init__(self, engine: sa.Engine, wait_seconds: float) -> None:
        self._engine, self._wait_seconds = engine, wait_seconds
        self._unavailable = (engine.dialect.loaded_dbapi.OperationalError, sa.exc.OperationalError)
        self._driver: Driver | None = None
        self._layouts: set[bytes] = set()

    @contextmanager
    def turn(self, kind: str, clock: Callable[[], int], first: Query | None = None) -> Iterator[Turn]:
        """`first` is a query to send with the lock, which saves a trip."""
        try:
            driver, head, rows = self._begin(first)
            turn = Turn(driver, head, rows, kind, clock(), self._layouts)
            yield turn
            turn.commit()
        except BaseException as error:
            self._layouts.clear()
            self._abandon()
            if isinstance(error, self._unavailable):
                raise busy(error) from error
            raise

    def _begin(self, first: Query | None) -> tuple[Driver, Sequence[Any], list[Any]]:
        if self._driver:
            try:
                return self._driver, *self._driver.begin(first)
            except self._unavailable:
                if not self._driver.is_broken:
                    raise
                self.close()  # the server was restarted, or dropped an idle connection
        connection = self._engine.connect()
        on_server = connection.dialect.name == "postgresql"
        self._driver = (PostgresDriver if on_server else SqliteDriver)(connection, self._wait_seconds)
        connection.detach()  # its settings must not pass to other work through the pool
        return self._driver, *self._driver.begin(first)

    def _abandon(self) -> None:
        try:
            if self._driver:
                self._driver.roll_back()
        except self._unavailable:
            self.close()

    def close(self) -> None:
        if self._driver:
            self._driver.connection.invalidate()
            self._driver.connection.close()
            self._driver = None


class Turn:
    def __init__(
        self, driver: Driver, head: Sequence[Any], first_rows: list[Any], kind: str, now: int, layouts: set[bytes]
    ) -> None:
        self.now, self.first_rows = now, first_rows
        self._position, self.hash, self._batch = head
        """The head as this turn found it, and after its commit the seal that it added."""
        self._driver, self._kind, self._layouts = driver, kind, layouts
        self._sealed: dict[str, list[Row]] = defaultdict(list)
        self._unwritten: dict[str, list[Row]] = defaultdict(list)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Does not see this turn's own rows until they are flushed."""
        return self._driver.rows(sql, values)

    def view(self) -> View:
        self.flush()
        return View(self._driver.connection)

    def record(self, table: sa.Table, values: Mapping[str, Any]) -> int:
        """Each value takes its column's type here, since the seal must match what is read back."""
        rows, types = self._sealed[table.name], _types(table)
        row = {name: types[name](value) for name, value in values.items() if value is not None}
        row["id"] = identity = (self._batch << tables.LINE_BITS) + len(rows)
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
            self.rows("INSERT INTO layouts VALUES (?1, ?2) ON CONFLICT DO NOTHING", layout_id, names)
            self._layouts.add(layout_id)
        salt, packed = os.urandom(packing.SALT_BYTES), layout.pack_one(layout_id, private)
        own = {name: private.get(name) for name in _side_fields(kind)}
        digest = hashlib.sha256(b"\0".join([salt, *[(value or "").encode() for value in own.values()], packed]))
        identity = self.record(kind.table, public | {"digest": digest.digest()})
        self._unwritten[kind.side.name].append({"id": identity, "salt": salt, **own, "packed": packed})
        return salt

    def flush(self) -> None:
        if self._unwritten:
            self._driver.write(self._unwritten)
            self._unwritten.clear()

    def commit(self) -> None:
        if not self._sealed:
            self._driver.roll_back()
            return
        contents = seals.canonical({name: [len(r), seals.digest_by_rows(r)] for name, r in self._sealed.items()})
        position, encoding = self._position + 1, seals.BY_ROWS
        link = seals.link(encoding, self.hash, position, self._batch, self._kind, self.now, contents)
        self._unwritten["batches"].append({"id": self._batch, "kind": self._kind, "recorded_at": self.now})
        self._unwritten["seals"].append(
            {"position": position, "batch": self._batch, "encoding": encoding, "contents": contents, "hash": link}
        )
        self._driver.write(self._unwritten, (position, link))
        self.hash = link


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
