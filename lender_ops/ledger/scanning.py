"""Reads whole columns of a large table. The database joins each into one text, and Arrow splits it again.

That takes about 0.6 as long as making a Python object for each cell, which is how a driver hands over rows.
"""

from collections.abc import Iterator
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
    return pa.concat_tables(_joined(connection, piece, is_postgres) for piece in _pieces(connection, query))


def _pieces(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[sa.Select[Any]]:
    identity, first = query.selected_columns["id"], 0
    following = sa.select(identity).order_by(identity).offset(_ROWS_AT_ONCE).limit(1)
    while (beyond := connection.execute(following.where(identity >= first)).scalar()) is not None:
        yield query.where(identity >= first, identity < beyond)
        first = beyond
    yield query.where(identity >= first)


def _joined(connection: sa.Connection, query: sa.Select[Any], needs_a_cast: bool) -> pa.Table:
    columns = list(query.selected_columns)
    cells = (sa.func.coalesce(sa.cast(each, sa.Text) if needs_a_cast else each, "") for each in columns)
    counts = query.with_only_columns(sa.func.count(), *map(sa.func.count, columns))
    joined = counts.add_columns(*(sa.func.aggregate_strings(each, _BETWEEN) for each in cells))
    answer: Any = connection.execute(joined).one()
    rows, answer = answer[0], answer[1:]
    found = {}
    for column, filled, text in zip(columns, answer, answer[len(columns) :], strict=False):
        values = pc.split_pattern(pa.array([text], pa.string()), _BETWEEN).flatten()
        if filled < rows:
            values = pc.if_else(pc.equal(values, ""), None, values)
        if (len(values), values.null_count) != (rows, rows - filled):  # some text holds our mark, or is empty
            return bulk.fetch(connection, query.order_by(query.selected_columns["id"]))
        found[column.name] = values.cast(bulk.arrow_type(column))
    ids = found["id"].to_numpy()
    return pa.table(found) if (ids[1:] > ids[:-1]).all() else pa.table(found).sort_by("id")
