"""Recomputes every seal and every salted digest from the rows as they now stand."""

import json
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from lender_ops.errors import Refused
from lender_ops.ledger import bulk, erasures, packing, seals, tables
from lender_ops.ledger.kinds import Kind
from lender_ops.ledger.protected import ALL_KINDS
from lender_ops.ledger.view import View

_MAX_PROBLEMS = 20
_SEALS_AT_ONCE = 1_000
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
    """The earliest comes first."""
    unlogged: int = 0
    """Those of `erased` that no logged erasure accounts for."""


def verify(view: View, old_head: str | None = None) -> Verification:
    """A chain that was cut short or rebuilt is sound in itself. Only a seal that was kept elsewhere exposes it."""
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
    problems += [] if old_head is None else _head_problems(connection, old_head.strip().lower())
    shown = tuple(problems[:_MAX_PROBLEMS])
    return Verification(
        not problems,
        view.position,
        view.hash,
        sealed_rows.total(),
        max(erased, 0),
        shown,
        erasures.unlogged_deletions(connection) if erased else 0,
    )


def _chain_problems(connection: sa.Connection, sealed_rows: Counter[str]) -> Iterator[str]:
    in_bulk = sa.select(tables.seals.c.batch).where(tables.seals.c.encoding == seals.BY_COLUMNS)
    bulk_batches = sorted(connection.execute(in_bulk).scalars())
    position, previous = 0, seals.GENESIS
    # Small batches are read many at a time, and no import's rows lie among them.
    for _, run in groupby(_seals(connection), lambda s: (s.position // _SEALS_AT_ONCE, bisect(bulk_batches, s.batch))):
        links = list(run)
        small = _digests_by_rows(connection, [seal.batch for seal in links if seal.encoding == seals.BY_ROWS])
        for at, batch, encoding, contents, found, kind, recorded_at in links:
            if at != position + 1:
                yield f"The seal at position {position + 1} is missing."
            elif seals.link(encoding, previous, at, batch, kind, recorded_at, contents) != found:
                yield f"The seal at position {at} does not follow from the one before it."
            else:
                for name, (rows, digest) in json.loads(contents).items():
                    sealed_rows[name] += rows
                    by_rows = encoding == seals.BY_ROWS
                    if digest != (
                        small(name).get(batch) if by_rows else _digest(connection, tables.SEALED[name], batch)
                    ):
                        yield f"Position {at} ({kind}): rows of {name} were changed, added or removed."
            position, previous = at, found
    if list(map(tuple, connection.execute(sa.select(tables.head)))) != [(position, previous)]:
        yield f"The head does not match the last seal, at position {position}: the chain's end was changed."


def _head_problems(connection: sa.Connection, head: str) -> Iterator[str]:
    if not re.fullmatch("[0-9a-f]{16,64}", head):
        raise Refused("A seal is 64 hexadecimal digits. Give at least its first 16.")
    if not _count(connection, tables.seals, tables.seals.c.hash.startswith(head)) and head.strip("0"):
        yield f"The seal {head} is not in the chain. Its end was cut off, it was rewritten, or this is another ledger."


def _seals(connection: sa.Connection) -> Iterator[Any]:
    query = sa.select(tables.seals, tables.batches.c.kind, tables.batches.c.recorded_at).outerjoin(tables.batches)
    query = query.order_by(tables.seals.c.position).limit(_SEALS_AT_ONCE)
    found = connection.execute(query).all()
    while found:
        yield from found
        found = connection.execute(query.where(tables.seals.c.position > found[-1].position)).all()


def _digests_by_rows(connection: sa.Connection, batches: list[int]) -> Callable[[str], dict[int, str]]:
    @cache
    def of_table(name: str) -> dict[int, str]:
        table = tables.SEALED[name]
        query = table.select().where(tables.in_batch(table, min(batches), max(batches))).order_by(table.c.id)
        names = table.c.keys()
        stated = (
            {name: value for name, value in zip(names, row, strict=True) if value is not None}
            for row in connection.execute(query).all()
        )
        by_batch = groupby(stated, lambda row: row["id"] >> tables.LINE_BITS)
        return {batch: seals.digest_by_rows(list(rows)) for batch, rows in by_batch}

    return of_table


def _digest(connection: sa.Connection, table: sa.Table, batch: int) -> str | None:
    digest = seals.RowsDigest()
    query: sa.Select[Any] = table.select().where(tables.in_batch(table, batch)).order_by(table.c.id)
    try:
        for rows in bulk.stream(connection, query):
            digest.add(rows)
    except pa.ArrowInvalid, pa.ArrowTypeError:  # SQLite lets a value of another type into any column
        return None
    return digest.hexdigest()


def _side_problems(connection: sa.Connection, kind: Kind) -> Iterator[str]:
    assert kind.side is not None
    query = sa.select(kind.side, kind.table.c.digest).outerjoin(kind.table, kind.table.c.id == kind.side.c.id)
    altered: list[int] = []
    for rows in bulk.stream(connection, query):
        matches = pc.equal(packing.digests(rows.drop_columns(["id", "digest"])), rows["digest"])
        altered += rows["id"].filter(pc.invert(matches.fill_null(False))).to_pylist()
    if altered:
        first = connection.execute(
            sa.select(tables.seals.c.position).filter_by(batch=min(altered) >> tables.LINE_BITS)
        ).scalar()
        yield (
            f"{len(altered):,} rows of the table {kind.side.name} do not match their sealed digests, "
            f"from position {first}."
        )
    used = sa.select(sa.func.substr(kind.side.c.packed, 1, 8)).except_(sa.select(tables.layouts.c.id))
    if not altered and connection.execute(used).first():
        yield f"A layout that the table {kind.side.name} needs is missing."


def _layout_problems(connection: sa.Connection) -> Iterator[str]:
    for layout in connection.execute(sa.select(tables.layouts)):
        if packing.layout_id(layout.names) != layout.id:
            yield "The column names in the table layouts were changed."


def _count(connection: sa.Connection, table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table).where(*where)).scalar_one()
