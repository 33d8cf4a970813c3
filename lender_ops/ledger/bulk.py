"""Moves whole Arrow tables into and out of SQL, by each driver's fastest route."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.dialects.postgresql import ARRAY

_ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary()}
_POSTGRES_TYPES = {int: "int8", float: "float8", str: "text", bytes: "bytea"}
_FETCH_ROWS = 20_000
_ROWS_PER_INSERT = 64


def arrow_type(column: sa.ColumnElement[Any]) -> pa.DataType:
    return _ARROW_TYPES[column.type.python_type]


def stream(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[pa.Table]:
    """Yields at least one table, so that an empty result still has its columns."""
    shape = pa.struct([(name, arrow_type(column)) for name, column in query.selected_columns.items()])
    with _cursor(connection, query) as cursor:
        while True:
            rows = cursor.fetchmany(_FETCH_ROWS)
            yield pa.Table.from_batches([pa.RecordBatch.from_struct_array(pa.array(rows, shape))])
            if len(rows) < _FETCH_ROWS:
                return


@contextmanager
def _cursor(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Any]:
    """PostgreSQL's driver holds a whole result unless the server keeps a cursor. Small writes go without."""
    is_small = connection.get_execution_options().get("isolation_level") == "AUTOCOMMIT"
    if connection.dialect.name != "postgresql" or is_small:
        with connection.execute(query) as result:
            yield result.cursor
        return
    driver: Any = connection.connection.driver_connection  # SQLAlchemy's own rows would triple the time
    compiled = query.compile(dialect=connection.dialect, compile_kwargs={"render_postcompile": True})
    with driver.cursor(f"rows_{uuid4().hex}", binary=True) as cursor:
        yield cursor.execute(str(compiled), compiled.params)


def fetch(connection: sa.Connection, query: sa.Select[Any]) -> pa.Table:
    return pa.concat_tables(stream(connection, query))


def among(connection: sa.Connection, column: sa.Column[Any], values: list[Any]) -> sa.ColumnElement[bool]:
    """`column IN values` as one parameter, however many values there are."""
    if connection.dialect.name == "postgresql":
        return column == sa.any_(sa.literal(values, ARRAY(column.type)))
    listed = sa.func.json_each(json.dumps(values)).table_valued("value")
    return column.in_(sa.select(listed.c.value))


def insert(connection: sa.Connection, table: sa.Table, rows: pa.Table) -> None:
    names = [name for name in rows.column_names if rows[name].null_count < len(rows)]
    if not names:
        return
    cells = np.empty((len(rows), len(names)), dtype=object)
    for place, name in enumerate(names):
        cells[:, place] = _objects(rows[name])
    target = f"{table.name} ({', '.join(map(connection.dialect.identifier_preparer.quote, names))})"
    if connection.dialect.name == "postgresql":
        cursor: Any = connection.connection.cursor()
        with cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([_POSTGRES_TYPES[table.c[name].type.python_type] for name in names])
            for row in cells.tolist():
                copy.write_row(row)
        return
    # SQLite spends more on starting a statement than on a row, so each statement carries many. OR FAIL
    # spares it a journal for undoing one statement; any error undoes the whole transaction anyway.
    marks = f"({', '.join('?' * len(names))})"
    whole = len(rows) - len(rows) % _ROWS_PER_INSERT
    for part, each in ((cells[:whole], _ROWS_PER_INSERT), (cells[whole:], 1)):
        if len(part):
            groups = list(map(tuple, part.reshape(-1, each * len(names)).tolist()))
            connection.exec_driver_sql(f"INSERT OR FAIL INTO {target} VALUES {', '.join([marks] * each)}", groups)


def _objects(column: pa.ChunkedArray) -> NDArray[Any]:
    """Python values, with None for null: NumPy alone would turn whole numbers with gaps into floats."""
    if not column.null_count:
        return np.asarray(column.to_numpy())
    values = np.full(len(column), None, dtype=object)
    values[column.is_valid().to_numpy()] = column.drop_null().to_numpy()
    return values
