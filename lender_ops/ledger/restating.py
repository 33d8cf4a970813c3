"""Appends the facts that are new or restated, and remembers which were only repeated."""

import os
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa
from numpy.typing import NDArray

from lender_ops.ledger import bulk, merging, packing, tables
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.kinds import Kind
from lender_ops.ledger.view import View


@dataclass(frozen=True)
class Comparison:
    held: pa.Table
    """What was in force, row for row."""
    changed: NDArray[np.bool_]
    restated: NDArray[np.bool_]


def compare(view: View, kind: Kind, stated: pa.Table, up_to_batch: int | None = None) -> Comparison:
    names = [name for name in stated.column_names if name not in kind.key]
    held = held_for(view, kind, stated, names, up_to_batch)
    filled_in, restated = np.zeros((2, len(stated)), bool)
    for name in names:
        filled_in |= pc.and_(stated[name].is_valid(), held[name].is_null()).to_numpy()
        restated |= merging.differs(stated[name], held[name])
    return Comparison(held, filled_in | restated, restated)


def held_for(view: View, kind: Kind, keys: pa.Table, names: list[str], up_to_batch: int | None = None) -> pa.Table:
    """The values in force for each row of `keys`."""
    where = []
    for name in kind.key[1:]:  # one month's file need not be compared with every earlier month
        if not keys[name].null_count:
            span = pc.min_max(keys[name]).as_py()
            where.append(kind.table.c[name].between(span["min"], span["max"]))
    held = view.facts(kind, names, keys["application_id"], *where, up_to_batch=up_to_batch)
    return merging.aligned(held, keys, kind.key)


def append_facts(batch: Batch, kind: Kind, facts: pa.Table, stands_for: int | None = None) -> None:
    if not len(facts):
        return
    private = [name for name in facts.column_names if kind.is_private(name)]
    public = facts.drop_columns(private)
    if stands_for is not None:
        public = public.append_column("stands_for", pa.repeat(stands_for, len(facts)))
    if kind.side is None or not private:
        batch.append(kind.table, public)
        return
    side = _side_rows(batch, kind, facts.select(private))
    ids = batch.append(kind.table, public.append_column("digest", packing.digests(side)))
    bulk.insert(batch.connection, kind.side, side.append_column("id", ids))


def _side_rows(batch: Batch, kind: Kind, private: pa.Table) -> pa.Table:
    own = [name for name in kind.side_fields if name in private.column_names]
    layout = packing.Layout.of(private.drop_columns(own))
    known = sa.select(tables.layouts.c.id).where(tables.layouts.c.id == layout.id)
    if batch.connection.execute(known).first() is None:
        batch.connection.execute(tables.layouts.insert().values(id=layout.id, names=layout.to_json()))
    return pa.table(
        {
            "salt": packing.cut(os.urandom(packing.SALT_BYTES * len(private)), packing.SALT_BYTES),
            **{n: private[n] if n in own else pa.nulls(len(private), pa.string()) for n in kind.side_fields},
            "packed": layout.pack(private),
        }
    )


def note_repeats(batch: Batch, kind: Kind, facts: pa.Table) -> None:
    """Keeps which cells this batch vouched for, so they survive the undoing of the import that brought them."""
    if not len(facts):
        return
    cells = {n: facts[n] if n in kind.key else facts[n].is_valid() for n in facts.column_names}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(cells), sink, compression="zstd", use_dictionary=False)
    batch.record(tables.repeats, kind=kind.name, cells=sink.getvalue().to_pybytes())


def restore_repeats(batch: Batch, kind: Kind, cells: bytes, speaker: int, before: View) -> None:
    """Writes again, in `speaker`'s name, whatever it repeated that no standing import before it still says."""
    mask = pq.ParquetFile(pa.BufferReader(cells)).read(use_threads=False)
    names = [name for name in mask.column_names if name not in kind.key]
    then = held_for(before, kind, mask, names)
    stated = mask.select(kind.key)
    for name in names:
        stated = stated.append_column(name, pc.if_else(mask[name], then[name], None))
    lost = compare(View(batch.connection), kind, stated, up_to_batch=speaker).changed
    append_facts(batch, kind, stated.filter(lost), stands_for=speaker)
