"""Recomputes every seal and every salted digest from the rows as they now stand."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from lender_ops.ledger import bulk, packing, seals, tables
from lender_ops.ledger.kinds import Kind
from lender_ops.ledger.protected import ALL_KINDS
from lender_ops.ledger.view import View

_MAX_PROBLEMS = 20
_WITH_SIDE = [kind for kind in ALL_KINDS if kind.side is not None]


@dataclass(frozen=True)
class Verification:
    ok: bool
    position: int
    head: str
    rows: int
    erased: int
    """Facts whose personal or protected values have been deleted."""
    problems: tuple[str, ...]


def verify(view: View) -> Verification:
    connection = view.connection
    sealed_rows: Counter[str] = Counter()
    problems = [*_chain_problems(connection, sealed_rows)]
    if not problems:
        problems += [
            f"The table {name} holds {_count(connection, table) - sealed_rows[name]:,} rows that no seal covers."
            for name, table in tables.SEALED.items()
            if _count(connection, table) != sealed_rows[name]
        ]
    erased = 0
    for kind in _WITH_SIDE:
        assert kind.side is not None
        problems += _side_problems(connection, kind)
        erased += _count(connection, kind.table, kind.table.c.digest.is_not(None))
        erased -= _count(connection, kind.side)
    problems += _layout_problems(connection)
    shown = tuple(problems[:_MAX_PROBLEMS])
    return Verification(not problems, view.position, view.hash, sealed_rows.total(), max(erased, 0), shown)


def _chain_problems(connection: sa.Connection, sealed_rows: Counter[str]) -> Iterator[str]:
    query = sa.select(tables.seals, tables.batches.c.kind, tables.batches.c.recorded_at).outerjoin(tables.batches)
    position, previous = 0, seals.GENESIS
    for seal in connection.execute(query.order_by(tables.seals.c.position)).all():
        link = seals.link(previous, seal.position, seal.batch, seal.kind, seal.recorded_at, seal.contents)
        if seal.position != position + 1:
            yield f"The seal at position {position + 1} is missing."
        elif link != seal.hash or seal.encoding != seals.ENCODING:
            yield f"The seal at position {seal.position} does not follow from the one before it."
        else:
            for name, (rows, digest) in json.loads(seal.contents).items():
                sealed_rows[name] += rows
                if _digest(connection, tables.SEALED[name], seal.batch) != digest:
                    yield f"Position {seal.position} ({seal.kind}): rows of {name} were changed, added or removed."
        position, previous = seal.position, seal.hash
    if list(map(tuple, connection.execute(sa.select(tables.head)))) != [(position, previous)]:
        yield f"The head does not match the last seal, at position {position}: the chain's end was changed."


def _digest(connection: sa.Connection, table: sa.Table, batch: int) -> str | None:
    digest = seals.RowsDigest()
    query: sa.Select[Any] = table.select().where(tables.in_batch(table, batch)).order_by(table.c.id)
    try:
        for rows in bulk.stream(connection, query):
            digest.add(rows)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # SQLite lets a value of another type into any column
        return None
    return digest.hexdigest()


def _side_problems(connection: sa.Connection, kind: Kind) -> Iterator[str]:
    assert kind.side is not None
    query = sa.select(kind.side, kind.table.c.digest).outerjoin(kind.table, kind.table.c.id == kind.side.c.id)
    altered = 0
    for rows in bulk.stream(connection, query):
        matches = pc.equal(packing.digests(rows.drop_columns(["id", "digest"])), rows["digest"])
        altered += len(rows) - pc.sum(matches, min_count=0).as_py()
    if altered:
        yield f"{altered:,} rows of the table {kind.side.name} do not match their sealed digests."
    used = sa.select(sa.func.substr(kind.side.c.packed, 1, 8)).except_(sa.select(tables.layouts.c.id))
    if not altered and connection.execute(used).first():
        yield f"A layout that the table {kind.side.name} needs is missing."


def _layout_problems(connection: sa.Connection) -> Iterator[str]:
    for layout in connection.execute(sa.select(tables.layouts)):
        if not hashlib.sha256(layout.names.encode()).digest().startswith(layout.id):
            yield "The column names in the table layouts were changed."


def _count(connection: sa.Connection, table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table).where(*where)).scalar_one()
