"""Imports as the ledger knows them: written once, listed, and withdrawn by a later batch."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from lender_ops.errors import Refused
from lender_ops.ledger import erasures, merging, restating, tables
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.kinds import Kind
from lender_ops.ledger.protected import ALL_KINDS, ATTRIBUTES
from lender_ops.ledger.view import View
from lender_ops.moments import moment

MONEY = ("amount", "principal", "balance", "received")
protected_column = ATTRIBUTES.packed_column


@dataclass(frozen=True)
class ImportRecord:
    number: int
    source: str
    imported_at: datetime
    rows: int
    added: int
    undone: bool
    batch: int
    content: str
    id_fields: tuple[str, ...]
    ignored_columns: tuple[str, ...]


def listed(view: View) -> list[ImportRecord]:
    query = view.select(tables.imports, "id", "number", "source", "content", "id_fields", "summary")
    records = []
    for row in view.connection.execute(query.order_by(tables.imports.c.id)).all():
        batch = row.id >> tables.LINE_BITS
        when = sa.select(tables.batches.c.recorded_at).where(tables.batches.c.id == batch)
        summary = json.loads(row.summary)
        records.append(
            ImportRecord(
                number=row.number,
                source=row.source,
                imported_at=moment(view.connection.execute(when).scalar_one()),
                rows=summary["rows"],
                added=summary["added"],
                undone=batch in view.withdrawn,
                batch=batch,
                content=row.content,
                id_fields=tuple(json.loads(row.id_fields)),
                ignored_columns=tuple(summary.get("ignored_columns", ())),
            )
        )
    return records


def by_kind(rows: pa.Table) -> Iterator[tuple[Kind, NDArray[np.intp], pa.Table]]:
    """For each kind of fact that a file's rows state: which rows state it, and its columns of them."""
    for kind in ALL_KINDS:
        names = [name for name in rows.column_names if name in kind.fields or kind.is_private(name)]
        places = np.flatnonzero(merging.any_stated(rows, names))
        if len(places):
            keys = {k: rows[k] if k in rows.column_names else pa.nulls(len(rows), pa.int64()) for k in kind.key}
            facts = pa.table(keys | {name: rows[name] for name in names})
            yield kind, places, facts if len(places) == len(rows) else facts.take(places)


@lru_cache(maxsize=4_096)
def kind_of(column: str) -> Kind:
    return next(k for k in ALL_KINDS if column in k.fields or column in k.key or k.is_private(column))


class ImportWriter:
    """Writes one import piece by piece. All the rows of one application must come in the same piece."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._view = View(batch.connection)
        self._nothing_held = {
            kind for kind in ALL_KINDS if not batch.connection.execute(kind.table.select().limit(1)).first()
        }
        self._erased = pa.array(list(erasures.erased_among(self._view)), pa.string())
        self.added = self.restated = 0
        self.facts: Counter[str] = Counter()
        self.restated_kinds: Counter[str] = Counter()
        self.money_repeated: Counter[str] = Counter()
        """Amounts that several rows state for one fact, such as a principal on each month's row."""
        self._money_already_held: Counter[str] = Counter()

    def write(self, rows: pa.Table) -> None:
        added, restated = np.zeros((2, len(rows)), bool)
        rows = self._without_the_erased(rows)
        for kind, places, statements in by_kind(rows):
            codes = merging.key_codes(statements, kind.key)
            facts = merging.latest(statements, codes)
            money = [name for name in MONEY if name in facts.column_names]
            self.money_repeated.update({n: total(statements[n]) - total(facts[n]) for n in money})
            if kind in self._nothing_held:
                added[places] = True
            else:
                found = restating.compare(self._view, kind, facts)
                added[places] |= found.changed[codes]
                restated[places] |= found.restated[codes]
                self.restated_kinds[kind.name] += int(found.restated.sum())
                for name in money:
                    repeated = ~found.changed & facts[name].is_valid().to_numpy()
                    self._money_already_held[name] += total(found.held[name].filter(repeated))
                restating.note_repeats(self._batch, kind, facts.filter(~found.changed))
                facts = facts.filter(found.changed)
            restating.append_facts(self._batch, kind, facts)
            self.facts[kind.name] += len(facts)
        self.added += int(added.sum())
        self.restated += int(restated.sum())

    def _without_the_erased(self, rows: pa.Table) -> pa.Table:
        """Next month's tape must not bring a person's values back."""
        if not len(self._erased) or not pc.any(gone := pc.is_in(rows["application_id"], self._erased)).as_py():
            return rows
        is_private = (any(kind.is_private(name) for kind in ALL_KINDS) for name in rows.column_names)
        columns = [
            pc.if_else(gone, None, each) if blank else each
            for each, blank in zip(rows.columns, is_private, strict=True)
        ]
        return pa.table(columns, rows.column_names)

    def money_in_ledger(self, name: str) -> int:
        """The total of a money column for this import's facts, read back from the database."""
        table = kind_of(name).table
        query = sa.select(sa.func.sum(table.c[name])).where(tables.in_batch(table, self._batch.number))
        return int(self._batch.connection.execute(query).scalar() or 0) + self._money_already_held[name]

    def finish(
        self, source: str, content: str, id_fields: tuple[str, ...], mapping: str, summary: dict[str, Any]
    ) -> int:
        earlier: int = self._batch.connection.execute(
            sa.select(sa.func.count()).select_from(tables.imports)
        ).scalar_one()
        self._batch.record(
            tables.imports,
            number=earlier + 1,
            source=source,
            content=content,
            id_fields=json.dumps(id_fields),
            mapping=mapping,
            summary=json.dumps(summary),
        )
        return earlier + 1


def total(column: pa.ChunkedArray) -> int:
    return int(pc.sum(column, min_count=0).as_py())


def withdraw(batch: Batch, number: int) -> ImportRecord:
    """From this batch on, the ledger reads as if that import had never been made."""
    connection = batch.connection
    records = listed(View(connection))
    if not 1 <= number <= len(records):
        raise Refused(f"There is no import {number}. `lender-ops imports` lists them.")
    undone = records[number - 1]
    if undone.undone:
        raise Refused(f"Import {number} was already undone.")
    batch.record(tables.withdrawals, import_batch=undone.batch)
    kinds = {kind.name: kind for kind in ALL_KINDS}
    for later in (record for record in records[number:] if not record.undone):
        sealed_at = sa.select(tables.seals.c.position).where(tables.seals.c.batch == later.batch)
        before = View(connection, connection.execute(sealed_at).scalar_one() - 1)
        repeats = tables.repeats.select().where(tables.in_batch(tables.repeats, later.batch))
        for row in connection.execute(repeats.order_by(tables.repeats.c.id)).all():
            restating.restore_repeats(batch, kinds[row.kind], row.cells, later.batch, before)
    return undone
