"""What the ledger held at one position."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from lender_ops.errors import Refused
from lender_ops.ledger import bulk, merging, packing, scanning, seals, tables
from lender_ops.ledger.kinds import Kind

_SIDE_ROWS_AT_ONCE = 10_000


class View:
    def __init__(self, connection: sa.Connection, position: int | None = None) -> None:
        self.connection = connection
        head: int = connection.execute(sa.select(tables.head.c.position)).scalar() or 0
        if position is not None and not 0 <= position <= head:
            raise Refused(f"The ledger has no position {position}. Its head is at {head}.")
        self.position = head if position is None else position
        self._pinned = position is not None
        self._layouts: dict[bytes, packing.Layout] = {}

    @property
    def hash(self) -> str:
        query = sa.select(tables.seals.c.hash).where(tables.seals.c.position == self.position)
        return self.connection.execute(query).scalar() or seals.GENESIS

    def select(self, table: sa.Table, *names: str) -> sa.Select[Any]:
        """A query on a sealed table that sees nothing written after this position."""
        query: sa.Select[Any] = sa.select(*(table.c[name] for name in names))
        if not self._pinned:
            return query
        sealed = sa.select(tables.seals.c.batch).where(tables.seals.c.position <= self.position).correlate(None)
        return query.where(table.c.id.bitwise_rshift(sa.literal(tables.LINE_BITS, sa.Integer)).in_(sealed))

    @cached_property
    def withdrawn(self) -> list[int]:
        """The batches of imports that were undone."""
        return list(self.connection.execute(self.select(tables.withdrawals, "import_batch")).scalars())

    def statements(
        self, kind: Kind, names: Sequence[str], *where: sa.ColumnElement[bool], up_to_batch: int | None = None
    ) -> pa.Table:
        """Every statement that was not withdrawn, oldest first, with its `id`."""
        # Fetching a null costs as much as fetching a value, and most books leave most columns empty.
        wanted = [*names, "stands_for"]
        filled = wanted if where else self._ever_filled(kind, wanted)
        query = self.select(kind.table, "id", *filled)
        if where:
            rows = bulk.fetch(self.connection, query.where(*where))
        elif self._pinned:  # a scan would list the sealed batches again for each of its pieces
            rows = bulk.fetch(self.connection, query.order_by(kind.table.c.id))
        else:
            rows = scanning.scan(self.connection, query)
        nulls = cache(partial(pa.nulls, len(rows)))
        for name in set(wanted) - set(filled):
            rows = rows.append_column(name, nulls(bulk.arrow_type(kind.table.c[name])))
        ids = rows["id"].to_numpy()
        speaker = ids >> tables.LINE_BITS
        if "stands_for" in filled:
            speaker = pc.coalesce(rows["stands_for"], pa.array(speaker)).to_numpy()
        standing = ~np.isin(speaker, [tables.NOBODY, *self.withdrawn], kind="sort")
        if up_to_batch is not None:
            standing &= speaker <= up_to_batch
        rows = rows.select(["id", *names])
        if standing.all() and (speaker[1:] >= speaker[:-1]).all() and (ids[1:] > ids[:-1]).all():
            return rows
        order = np.lexsort((ids, speaker))
        return rows.take(order[standing[order]])

    def facts(
        self,
        kind: Kind,
        names: Sequence[str],
        application_ids: pa.ChunkedArray | None = None,
        *where: sa.ColumnElement[bool],
        up_to_batch: int | None = None,
    ) -> pa.Table:
        """The values in force, one row for each key. `names` may include private values."""
        if application_ids is not None:
            listed = application_ids.unique().to_numpy(zero_copy_only=False).tolist()
            where = (*where, bulk.among(self.connection, kind.table.c.application_id, listed))
        public = [*kind.key, *(name for name in names if not kind.is_private(name))]
        rows = self.statements(kind, public, *where, up_to_batch=up_to_batch)
        if private := [name for name in names if kind.is_private(name)]:
            values = self.private(kind, rows["id"], private)
            rows = pa.table([*rows.columns, *values.columns], [*rows.column_names, *private])
        return merging.latest(rows.drop_columns("id"), merging.key_codes(rows, kind.key))

    def private(self, kind: Kind, ids: pa.ChunkedArray, names: Sequence[str]) -> pa.Table:
        """The private values of these statements, in their order. Erased values are null."""
        assert kind.side is not None
        shape = pa.schema([(name, pa.float64() if ":number:" in name else pa.string()) for name in names])
        parts = [shape.empty_table()]
        columns = [
            kind.side.c[name] for name in ("id", "packed", *kind.side_fields) if name in ("id", "packed", *names)
        ]
        for start in range(0, len(ids), _SIDE_ROWS_AT_ONCE):
            wanted = ids.slice(start, _SIDE_ROWS_AT_ONCE)
            chosen = bulk.among(self.connection, kind.side.c.id, wanted.to_numpy().tolist())
            found = bulk.fetch(self.connection, sa.select(*columns).where(chosen))
            values = dict(zip(found.column_names, found.columns, strict=True))
            if len(found):
                unpacked = packing.unpack(found["packed"].combine_chunks(), self.layout)
                values.update(zip(unpacked.column_names, unpacked.columns, strict=True))
            part = pa.table([values.get(f.name, pa.nulls(len(found), f.type)) for f in shape], schema=shape)
            parts.append(part if found["id"].equals(wanted) else part.take(pc.index_in(wanted, found["id"])))
        return pa.concat_tables(parts)

    def private_values(self, kind: Kind, statement_id: int) -> dict[str, Any]:
        """Every private value of one statement, declared in the settings or not."""
        assert kind.side is not None
        row = self.connection.execute(kind.side.select().filter_by(id=statement_id)).mappings().first()
        if row is None:
            return {}
        unpacked = packing.unpack(pa.array([row["packed"]]), self.layout)
        return {name: row[name] for name in kind.side_fields} | {n: v[0] for n, v in unpacked.to_pydict().items()}

    def layout(self, layout_id: bytes) -> packing.Layout:
        if layout_id not in self._layouts:
            query = sa.select(tables.layouts.c.names).where(tables.layouts.c.id == layout_id)
            self._layouts[layout_id] = packing.Layout.from_json(self.connection.execute(query).scalar_one())
        return self._layouts[layout_id]

    def _ever_filled(self, kind: Kind, names: list[str]) -> list[str]:
        """Each look stops at the first row that fills another column, so only the last reads the whole table."""
        empty = [kind.table.c[name] for name in names]
        while empty:
            query = sa.select(*empty).where(sa.or_(*(column.is_not(None) for column in empty))).limit(1)
            if (row := self.connection.execute(query).first()) is None:
                break
            empty = [column for column, value in zip(empty, row, strict=True) if value is None]
        return [name for name in names if name not in {column.name for column in empty}]


class RememberingView(View):
    """Reads each whole column once, for a caller that builds the book at many dates."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._read: dict[tuple[str, ...], pa.Table] = {}

    def statements(
        self, kind: Kind, names: Sequence[str], *where: sa.ColumnElement[bool], up_to_batch: int | None = None
    ) -> pa.Table:
        if where or up_to_batch is not None:
            return super().statements(kind, names, *where, up_to_batch=up_to_batch)
        if (key := (kind.table.name, *names)) not in self._read:
            self._read[key] = super().statements(kind, names)
        return self._read[key]
