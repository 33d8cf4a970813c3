"""One write transaction: the rows it appends and the seal that ends it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from lender_ops.ledger import bulk, seals, tables
from lender_ops.moments import microseconds


class Batch:
    def __init__(self, connection: sa.Connection, kind: str, now: datetime) -> None:
        self.connection = connection
        self._kind = kind
        self._recorded_at = microseconds(now)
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
        self.record_all(table, [values])

    def record_all(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        names = {name for row in rows for name in row}
        self.append(table, pa.table({name: [row.get(name) for row in rows] for name in names}))

    @property
    def is_empty(self) -> bool:
        return not any(digest.rows for digest in self._digests.values())

    def lock_head(self) -> sa.Row[Any]:
        """From here to the commit, no decision is made and no other batch is sealed."""
        return self.connection.execute(sa.select(tables.head).with_for_update()).one()

    def seal(self) -> None:
        """The last step before commit. The head's row lock makes the chain's order the commit order."""
        contents = seals.describe(self._digests)
        head = self.lock_head()
        position = head.position + 1
        link = seals.link(seals.BY_COLUMNS, head.hash, position, self.number, self._kind, self._recorded_at, contents)
        self.connection.execute(
            tables.seals.insert().values(
                position=position, batch=self.number, encoding=seals.BY_COLUMNS, contents=contents, hash=link
            )
        )
        self.connection.execute(tables.head.update().values(position=position, hash=link))
