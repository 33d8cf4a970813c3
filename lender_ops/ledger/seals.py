"""The encodings that seals cover. `docs/ledger.md` specifies them; a change needs a new number."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BY_COLUMNS, BY_ROWS = 1, 2
"""By columns is quick for an import, and by rows for one decision."""
GENESIS = "0" * 64


class RowsDigest:
    """Digests a table column by column, the same however its rows are split into pieces.

    Nulls contribute nothing, so a migration may add a column without resealing.
    """

    def __init__(self) -> None:
        self.rows = 0
        self._streams: dict[str, Any] = defaultdict(hashlib.sha256)

    def add(self, rows: pa.Table) -> None:
        lines = np.arange(self.rows, self.rows + len(rows))
        self.rows += len(rows)
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if column.null_count == len(rows):
                continue
            values = column.drop_null().combine_chunks()
            if pa.types.is_floating(values.type):
                words = (values.to_numpy() + 0.0).view(np.int64)  # SQLite drops the sign of -0.0
            elif pa.types.is_integer(values.type):
                words = values.to_numpy()
            else:
                words = pc.binary_length(values).to_numpy()
                self._streams[f"{name}/bytes"].update(joined_bytes(values))
            present = lines[column.is_valid().to_numpy()] if column.null_count else lines
            self._streams[name].update(np.column_stack([present, words]).astype("<i8", copy=False))

    def hexdigest(self) -> str:
        return _hash({name: stream.hexdigest() for name, stream in self._streams.items()})


def joined_bytes(values: pa.Array) -> memoryview:
    """The bytes of a text or binary array without nulls, end to end."""
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int32)
    return memoryview(data)[ends[values.offset] : ends[values.offset + len(values)]]


def describe(digests: Mapping[str, RowsDigest]) -> str:
    """A seal's contents: the number of rows and their digest, for each table that the batch wrote."""
    return canonical({name: [d.rows, d.hexdigest()] for name, d in digests.items() if d.rows})


def digest_by_rows(rows: Sequence[Mapping[str, Any]]) -> str:
    """The rows leave out their nulls, so here too a migration may add a column."""
    return _hash(rows)


def link(encoding: int, previous: str, position: int, batch: int, kind: str, recorded_at: int, contents: str) -> str:
    return _hash([encoding, previous, position, batch, kind, recorded_at, contents])


canonical = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), check_circular=False, default=lambda data: f"\\x{data.hex()}"
).encode


def _hash(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()
