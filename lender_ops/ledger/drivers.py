"""What a small write says to each database, through the driver's own calls and in as few trips as it can."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json
lazy from psycopg import pq

from lender_ops.errors import Busy

Row = dict[str, Any]
Query = tuple[str, Sequence[Any]]
"""SQL that both databases understand, with `?1`, `?2` for its values. `IN LIST ?1` takes a list."""


class SqliteDriver:
    def __init__(self, connection: sa.Connection, wait_seconds: float) -> None:
        self.connection = connection.execution_options(begin=None)
        self._cursor: Any = connection.connection.cursor()
        self._cursor.execute(f"PRAGMA busy_timeout = {round(wait_seconds * 1000)}")

    def begin(self, first: Query | None) -> tuple[Sequence[Any], list[Any]]:
        """Locks the head. Returns its position and hash with a new batch number, and the first query's rows."""
        self._cursor.execute("BEGIN IMMEDIATE")
        (head,) = self.rows("SELECT position, hash, (SELECT coalesce(max(id), 0) + 1 FROM batches) FROM head", ())
        return head, self.rows(*first) if first else []

    def rows(self, sql: str, values: Sequence[Any]) -> list[Any]:
        if "IN LIST" in sql:
            sql, values = (
                sql.replace("LIST ?1", "(SELECT value FROM json_each(?1))"),
                [json.dumps(values[0]), *values[1:]],
            )
        found: list[Any] = self._cursor.execute(sql, values).fetchall()
        return found

    def write(self, rows: Mapping[str, list[Row]], head: Sequence[Any] = ()) -> None:
        """With a new head, it also commits."""
        execute = self._cursor.execute
        for name, its_rows in rows.items():
            for row in its_rows:
                execute(_insert(name, *row), tuple(row.values()))
        if head:
            execute("UPDATE head SET position = ?, hash = ?", head)
            execute("COMMIT")

    def roll_back(self) -> None:
        self._cursor.connection.rollback()

    is_broken = False


@lru_cache(maxsize=1_024)
def _insert(table: str, *names: str) -> str:
    return f"""INSERT INTO {table} ("{'", "'.join(names)}") VALUES ({", ".join("?" * len(names))})"""


_LOCK_THE_HEAD = """
    WITH nearby AS (SELECT ctid AS place, * FROM head WHERE ctid >= ?1 LIMIT 1 FOR UPDATE),
    anywhere AS (SELECT ctid AS place, * FROM head FOR UPDATE)
    SELECT position, hash, nextval('batches_id_seq'), place FROM (TABLE nearby UNION ALL TABLE anywhere LIMIT 1) h"""
"""While a night or a backup holds a snapshot, PostgreSQL keeps every old version of the head's row. So the search
starts on the page where the row last was, or each decision would be slower than the one before."""


class PostgresDriver:
    """A trip to the server costs more than a statement, so statements are prepared by name and sent together."""

    def __init__(self, connection: sa.Connection, wait_seconds: float) -> None:
        self.connection = connection.execution_options(isolation_level="AUTOCOMMIT")
        self._cursor: Any = connection.connection.cursor()
        self._escape = pq.Escaping(self._cursor.connection.pgconn).escape_literal
        self._prepared: dict[str, bytes] = {}
        self._head_place = "(0,0)"
        # A plan made while the tables were small must not go on scanning them as they grow.
        self._cursor.execute(
            f"SET lock_timeout = {round(wait_seconds * 1000)}; SET enable_seqscan = off; SET jit = off; "
            "SET plan_cache_mode = force_generic_plan; SET client_encoding = UTF8"
        )

    def begin(self, first: Query | None) -> tuple[Sequence[Any], list[Any]]:
        lock = self._call(_LOCK_THE_HEAD, [self._head_place.partition(",")[0] + ",0)"])
        begin = b"BEGIN ISOLATION LEVEL READ COMMITTED; %s; %s" % (lock, self._call(*first) if first else b"")
        self._cursor.execute(begin).nextset()
        if (locked := self._cursor.fetchone()) is None:
            raise Busy("The ledger has just been restored. Try again.")
        *head, self._head_place = locked
        return head, self._cursor.fetchall() if self._cursor.nextset() else []

    def rows(self, sql: str, values: Sequence[Any]) -> list[Any]:
        self._cursor.execute(self._call(sql, values))
        return self._cursor.fetchall() if self._cursor.rownumber is not None else []

    def write(self, rows: Mapping[str, list[Row]], head: Sequence[Any] = ()) -> None:
        as_json = (
            to_json([{n: f"\\x{v.hex()}" if type(v) is bytes else v for n, v in row.items()} for row in its_rows])
            for its_rows in rows.values()
        )
        move = [*head, self._head_place] if head else []
        call = self._call(_inserts(bool(head), *rows), [*map(bytes.decode, as_json), *move])
        self._cursor.execute(call + b"; COMMIT" * bool(head))

    def roll_back(self) -> None:
        self._cursor.connection.rollback()

    @property
    def is_broken(self) -> bool:
        return bool(self._cursor.connection.broken)

    def _call(self, sql: str, values: Sequence[Any]) -> bytes:
        if sql not in self._prepared:
            name = f"pen_{len(self._prepared)}"
            listed = sql.replace("IN LIST ?1", "= ANY(ARRAY(SELECT json_array_elements_text(?1)))")
            self._cursor.execute(f"PREPARE {name} AS {listed.replace('?', '$')}")
            self._prepared[sql] = f"EXECUTE {name}".encode()
        if not values:
            return self._prepared[sql]
        return b"%s(%s)" % (self._prepared[sql], b",".join([self._escape(_as_text(value)) for value in values]))


def _as_text(value: Any) -> bytes:
    if isinstance(value, list):
        return to_json(value)
    return (f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)).encode()


@lru_cache
def _inserts(moves_head: bool, *tables: str) -> str:
    insert = "into_{1} AS (INSERT INTO {1} SELECT * FROM json_populate_recordset(NULL::{1}, ?{0}))"
    move = "UPDATE head SET position = ?{}, hash = ?{} WHERE ctid = ?{}"
    last = move.format(*range(len(tables) + 1, len(tables) + 4)) if moves_head else "SELECT"
    return f"WITH {', '.join(insert.format(*each) for each in enumerate(tables, 1))} {last}"
