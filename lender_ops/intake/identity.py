"""Stable ids for rows that come without any."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import Refused
from lender_ops.intake.spool import Spool
from lender_ops.ledger import imports, merging
from lender_ops.ledger.imports import ImportRecord
from lender_ops.ledger.kinds import APPLICATION
from lender_ops.ledger.packing import Layout
from lender_ops.ledger.view import View

_DIGEST_BYTES = 10
_TELLING_APART = {
    **dict.fromkeys(["booked_on", "principal", "term_months", "term_days", "rate", "decision"], "ascending"),
    **dict.fromkeys(["charged_off", "bad", "worst_days_past_due", "days_past_due"], "descending"),
    **dict.fromkeys(["status_on", "bad_on"], "ascending"),
}
_COINCIDENCE_ROWS = 20
_LOOKS, _MOSTLY = ("applied_on", "amount", "score", "grade"), 0.5


def id_fields(available: Sequence[str], earlier: Sequence[ImportRecord], source: str) -> tuple[str, ...]:
    """The first file without ids fixes the fields. Otherwise declaring one more feature would double the book."""
    fields = sorted(name for name in available if name in APPLICATION.fields or APPLICATION.is_private(name))
    first = next((record for record in earlier if record.id_fields and not record.undone), None)
    if not fields:
        raise Refused(
            f"{source} has no application_id column, and no application fields to make ids from. "
            "Name the id column under [columns] in the map."
        )
    if first is None:
        return tuple(fields)
    if lacking := [name.split(":")[-1] for name in first.id_fields if name not in fields]:
        raise Refused(
            f"{source} has no application_id column, and lacks {', '.join(lacking)}, from which import "
            f"{first.number} made its ids. Its rows could not be matched, and would be counted twice. Supply those "
            f"columns as they were declared then, or run `lender-ops undo-import {first.number}` first."
        )
    return first.id_fields


def fingerprints(fields: pa.Table) -> pa.Array:
    blobs = Layout.of(fields).pack(fields).to_numpy(zero_copy_only=False)
    return pa.array([hashlib.blake2b(blob, digest_size=_DIGEST_BYTES).hexdigest() for blob in blobs], pa.string())


def numbered(prints: pa.ChunkedArray, spool: Spool, source: str) -> pa.ChunkedArray:
    """Identical applications are numbered by what became of them, so that the tape's order does not matter.

    The worst loan comes first. A loan that has gone bad stays bad, and so keeps its number on later tapes.
    """
    kept = {*_TELLING_APART, *imports.MONEY, "status", "as_of", "applied_on"}
    rows = pa.concat_tables(piece.select([n for n in piece.column_names if n in kept]) for piece in spool)
    rows = rows.append_column("print", prints)
    _refuse_rows_that_are_not_loans(rows, source)
    if "status" in rows.column_names:
        rows = rows.append_column("charged_off", pc.equal(rows["status"], "charged_off"))
    keys = [(name, order) for name, order in _TELLING_APART.items() if name in rows.column_names]
    order = pc.sort_indices(rows, keys).to_numpy() if keys else np.arange(len(rows))
    codes, occurrence = merging.key_codes(rows, ["print"])[order], np.empty(len(rows), np.int64)
    occurrence[order] = pd.Series(codes).groupby(codes).cumcount() + 1
    return pc.binary_join_element_wise(prints, pa.array(occurrence).cast(pa.string()), "-")


def _refuse_rows_that_are_not_loans(rows: pa.Table, source: str) -> None:
    """Without ids every row becomes a loan, so monthly rows and an unlabelled total would too."""
    if not len(rows):
        return
    first, last = rows.take([0, len(rows) - 1]).to_pylist()
    stands_out = len(rows) > _COINCIDENCE_ROWS or any(last[n] is None and first[n] is not None for n in last)
    for name in imports.MONEY:
        if stands_out and len(rows) > 2 and last.get(name) and 2 * last[name] == imports.total(rows[name]):
            raise Refused(f"The last row of {source} is the total of {name}, not a loan. Remove that row.")
    if "as_of" in rows.column_names:
        loans, months = (merging.key_codes(rows, key).max() + 1 for key in (["print"], ["print", "as_of"]))
        if months > 1.5 * loans:
            raise Refused(
                f"{source} seems to have a row for each loan and month, but has no application_id to join "
                "them on. Name the id column under [columns] in the map."
            )


def refuse_lookalikes(view: View, spool: Spool, source: str) -> None:
    """Generated ids match neither real ones nor those of a re-saved file, and the book would silently double."""
    available = next(iter(spool)).column_names
    names = [name for name in _LOOKS if name in available]
    if "applied_on" not in names or len(names) < 2:
        return
    stated = pa.concat_tables(piece.select(["application_id", *names]) for piece in spool)
    held = view.facts(APPLICATION, names)
    new = stated.filter(pc.invert(pc.is_in(stated["application_id"], held["application_id"].combine_chunks())))
    absent = held.filter(pc.invert(pc.is_in(held["application_id"], stated["application_id"].combine_chunks())))
    codes = merging.key_codes(pa.concat_tables([absent, new]), names)
    alike = int((codes[len(absent) :] <= codes[: len(absent)].max(initial=-1)).sum())
    if alike > _MOSTLY * len(stated):
        raise Refused(
            f"{alike:,} rows of {source} look like applications that the ledger holds under other ids, and would be "
            "counted twice. Did you leave out --map, or has the file been saved in another way? If it replaces an "
            "earlier import, run `lender-ops undo-import N` first. If they are other applications, add --again."
        )
