"""Stable ids for rows that come without any."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import Refused
from lender_ops.ledger.imports import ImportRecord
from lender_ops.ledger.kinds import APPLICATION
from lender_ops.ledger.packing import Layout

_DIGEST_BYTES = 10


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


def with_occurrence(prints: pa.ChunkedArray) -> pa.Array:
    """Identical rows are told apart by their order in the file."""
    joined = prints.combine_chunks()
    codes = joined.dictionary_encode().indices.to_numpy()
    occurrence = pd.Series(codes).groupby(codes).cumcount().to_numpy(np.int64) + 1
    return pc.binary_join_element_wise(joined, pa.array(occurrence).cast(pa.string()), "-")
