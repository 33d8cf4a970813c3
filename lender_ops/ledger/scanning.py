"""Reads whole columns of a large table. The database joins each into one text, and Arrow splits it again.

That takes about 0.6 as long as making a Python object for each cell, which is how a driver hands over rows.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from lender_ops.ledger import bulk

_ROWS_AT_ONCE = 20_000
"""Even of the longest text that an import takes, these join into less than either database's limit of 1 GB."""
_BETWEEN = "\x1f"


def scan(connection: sa.Connection, query: sa.Select[Any]) -> pa.Table:
    """What `bulk.fetch` gives for a query of one table and its `id`, in the order of that."""
    is_postgres = connection.dialect.name == "postgresql"
    exact_as_text = (int, str, float) if is_postgres else (int, str)
    if any(column.type.python_type not in exact_as_text for column in query.selected_columns):
        return bulk.fetch(connection, query.order_by(query.selected_columns["id"]))
    pieces = list(_pieces(connection, query))
    with ThreadPoolExecutor(1) as asking:  # the database joins the next piece while this one is split
        answers = asking.map(lambda piece: connection.execute(_joined(piece, is_postgres)).one(), pieces, buffersize=2)
        tables = [_split(query, answer) for answer in answers]
    return pa.concat_tables(
        bulk.fetch(connection, piece.order_by(piece.selected_columns["id"])) if table is None else table
        for piece, table in zip(pieces, tables, strict=True)
    )


def _pieces(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[sa.Select[Any]]:
    identity, first = query.selected_columns["id"], 0
    following = sa.select(identity).order_by(identity).offset(_ROWS_AT_ONCE).limit(1)
    while (beyond := connection.execute(following.where(identity >= first)).scalar()) is not None:
        yield query.where(identity >= first, identity < beyond)
        first = beyond
    yield query.where(identity >= first)


def _joined(query: sa.Select[Any], needs_a_cast: bool) -> sa.Select[Any]:
    """Asks for the number of rows, then how many fill each column, and then each column's text."""
    columns = list(query.selected_columns)
    cells = (sa.func.coalesce(sa.cast(each, sa.Text) if needs_a_cast else each, "") for each in columns)
    counts = query.with_only_columns(sa.func.count(), *map(sa.func.count, columns))
    return counts.add_columns(*(sa.func.aggregate_strings(each, _BETWEEN) for each in cells))


def _split(query: sa.Select[Any], answer: Sequence[Any]) -> pa.Table | None:
    """None if some text holds our mark, or is empty."""
    columns, rows, found = query.selected_columns, answer[0], {}
    for column, filled, text in zip(columns, answer[1:], answer[1 + len(columns) :], strict=False):
        values = pc.split_pattern(pa.array([text], pa.string()), _BETWEEN).flatten()
        if filled < rows:
            values = pc.if_else(pc.equal(values, ""), None, values)
        if (len(values), values.null_count) != (rows, rows - filled):
            return None
        found[column.name] = values.cast(bulk.arrow_type(column))
    ids = found["id"].to_numpy()
    return pa.table(found) if (ids[1:] > ids[:-1]).all() else pa.table(found).sort_by("id")
