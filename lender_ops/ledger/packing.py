"""Packs each row's private values into one blob, and digests it with a salt.

A blob is its layout's 8-byte id, the numbers as little-endian doubles (NaN for none), then each text
behind a NUL byte (empty for none). Text is stored in the row, so deleting the row leaves no trace of it.
"""

import hashlib
import json
import math
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.ledger.seals import joined_bytes

SALT_BYTES = 16
_ID_BYTES = 8
_NUL = pa.scalar(b"\0")


@dataclass(frozen=True)
class Layout:
    numbers: tuple[str, ...]
    texts: tuple[str, ...]

    @classmethod
    def of(cls, values: pa.Table) -> Self:
        texts = sorted(field.name for field in values.schema if pa.types.is_string(field.type))
        return cls(tuple(sorted(set(values.column_names) - set(texts))), tuple(texts))

    @classmethod
    def from_json(cls, names: str) -> Self:
        return cls(*map(tuple, json.loads(names)))

    def to_json(self) -> str:
        return json.dumps([self.numbers, self.texts])

    @property
    def id(self) -> bytes:
        return layout_id(self.to_json())

    def pack(self, values: pa.Table) -> pa.Array:
        matrix = np.empty((len(values), 1 + len(self.numbers)), "<f8")
        matrix.view("<i8")[:, 0] = np.frombuffer(self.id, "<i8")
        for place, name in enumerate(self.numbers, 1):
            matrix[:, place] = values[name].to_numpy() + 0.0
        texts = [values[name].fill_null("").cast(pa.binary()).combine_chunks() for name in self.texts]
        fixed = cut(matrix.tobytes(), matrix.shape[1] * 8)
        return pc.binary_join_element_wise(fixed, *texts, _NUL)

    def pack_one(self, stored_id: bytes, values: Mapping[str, Any]) -> bytes:
        numbers = struct.pack(f"<{len(self.numbers)}d", *[values.get(name, math.nan) for name in self.numbers])
        return b"\0".join([stored_id + numbers, *[values.get(name, "").encode() for name in self.texts]])

    def unpack(self, blobs: pa.Array) -> dict[str, pa.Array]:
        width = _ID_BYTES + 8 * len(self.numbers)
        fixed = joined_bytes(pc.binary_slice(blobs, 0, width))
        matrix = np.frombuffer(fixed, "<f8").reshape(len(blobs), -1).T.copy()
        values = {name: pa.array(matrix[i], from_pandas=True) for i, name in enumerate(self.numbers, 1)}
        if self.texts:
            tails = pc.binary_replace_slice(blobs, 0, width + 1, b"")
            cells = pc.split_pattern(tails, b"\0").flatten().cast(pa.string())
            for place, name in enumerate(self.texts):
                text = cells.take(np.arange(place, len(cells), len(self.texts)))
                values[name] = pc.if_else(pc.equal(text, ""), None, text)
        return values


def layout_id(names: str) -> bytes:
    return hashlib.sha256(names.encode()).digest()[:_ID_BYTES]


def unpack(blobs: pa.Array, layout_of: Callable[[bytes], Layout]) -> pa.Table:
    """The values of blobs in any mix of layouts, in the blobs' order."""
    ids = pc.binary_slice(blobs, 0, _ID_BYTES).dictionary_encode()
    if len(ids.dictionary) == 1:
        return pa.table(layout_of(ids.dictionary[0].as_py()).unpack(blobs))
    places = [np.flatnonzero(ids.indices.to_numpy() == code) for code in range(len(ids.dictionary))]
    parts = [
        pa.table({"place": place, **layout_of(its_id).unpack(blobs.take(place))})
        for its_id, place in zip(ids.dictionary.to_pylist(), places, strict=True)
    ]
    return pa.concat_tables(parts, promote_options="default").sort_by("place").drop_columns("place")


def cut(data: bytes, width: int) -> pa.Array:
    """Equal lengths of `data`, as a binary array."""
    pieces = pa.Array.from_buffers(pa.binary(width), len(data) // width, [None, pa.py_buffer(data)])
    return pieces.cast(pa.binary())


def digests(side_rows: pa.Table) -> pa.Array:
    """SHA-256 of each side row's columns, in the table's order and joined by NUL bytes."""
    parts = [column.cast(pa.binary()).fill_null(b"") for column in side_rows.columns]
    messages = pc.binary_join_element_wise(*parts, _NUL).to_numpy()
    sha256 = hashlib.sha256
    return cut(b"".join([sha256(message).digest() for message in messages]), 32)
