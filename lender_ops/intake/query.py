"""A query against the lender's own database."""

from pathlib import Path

import sqlalchemy as sa

from lender_ops.errors import Refused
from lender_ops.intake import cells
from lender_ops.intake.source import Source, numbered, rows_a_piece, table_of
from lender_ops.intake.spool import Spool

_READ_ONLY = {"sqlite": "PRAGMA query_only = ON", "postgresql": "SET TRANSACTION READ ONLY"}


def open_query(url: str, sql: str) -> Source:
    """Runs the query once and never commits. The source's name leaves out the URL, which may hold a password."""
    engine, spool = _engine(url), Spool()
    try:
        with engine.connect() as connection:
            if guard := _READ_ONLY.get(engine.dialect.name):
                connection.exec_driver_sql(guard)
            result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(sql)
            header = list(result.keys())
            for rows in result.partitions(rows_a_piece(len(header)) // 4 + 1):
                spool.add(table_of([cells.column_of(list(column)) for column in zip(*rows, strict=True)]))
    except sa.exc.SQLAlchemyError as error:
        raise Refused(f"The query failed: {getattr(error, 'orig', error)}") from error
    finally:
        engine.dispose()
    return Source("the query", header, lambda: numbered(spool), is_live=True)


def _engine(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise Refused(f"There is no database file {url.database}.")
        return sa.create_engine(url)
    except ImportError as error:
        raise Refused(f"The driver for this database is not installed: {error}.") from error
    except (sa.exc.ArgumentError, ValueError) as error:
        raise Refused("The source URL is not one that SQLAlchemy knows, such as postgresql://host/name.") from error
