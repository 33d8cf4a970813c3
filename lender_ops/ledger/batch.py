"""One write transaction: the rows it appends and the seal that ends it."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from lender_ops.ledger import bulk, seals, tables

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Batch:
    def __init__(self, connection: sa.Connection, kind: str, now: datetime) -> None:
        self.connection = connection
        self._kind = kind
        self._recorded_at = (now - EPOCH) // timedelta(microseconds=1)
        opening = tables.batches.insert().values(kind=kind, recorded_at=self._recorded_at)
        self.number: int = connection.execute(opening.returning(tables.batches.c.id)).scalar_one()
        self._digests: dict[str, seals.RowsDigest] = defaultdict(seals.RowsDigest)

    def append(self, table: sa.Table, rows: pa.Table) -> pa.Array:
        """Writes the rows under this batch's seal, and returns their ids."""
        digest = self._digests[table.name]
        ids = pa.array((self.number << tables.LINE_BITS) + digest.rows + np.arange(len(rows)))
        typed = {name: rows[name].cast(bulk.arrow_type(table.c[name])) for name in rows.column_names}
        stored = pa.table({"id": ids, **typed})
        digest.add(stored)
        bulk.insert(self.connection, table, stored)
        return ids

    def record(self, table: sa.Table, /, **values: Any) -> None:
        self.append(table, pa.Table.from_pylist([values]))

    @property
    def is_empty(self) -> bool:
        return not any(digest.rows for digest in self._digests.values())

    def seal(self) -> None:
        """The last step before commit. The head's row lock makes the chain's order the commit order."""
        contents = seals.describe(self._digests)
        head = self.connection.execute(sa.select(tables.head).with_for_update()).one()
        position = head.position + 1
        link = seals.link(head.hash, position, self.number, self._kind, self._recorded_at, contents)
        self.connection.execute(
            tables.seals.insert().values(
                position=position, batch=self.number, encoding=seals.ENCODING, contents=contents, hash=link
            )
        )
        self.connection.execute(tables.head.update().values(position=position, hash=link))
