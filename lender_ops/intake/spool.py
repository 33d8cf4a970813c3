"""Holds tables on disk between passes, so that memory does not grow with the file."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from weakref import finalize

import pyarrow as pa


class Spool:
    """The file has no name, so personal data is left behind by neither an error nor a kill."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed when the spool is dropped
        finalize(self, self._file.close)
        self._parts: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, table: pa.Table, group: int | None = None) -> None:
        """Tables added to the same group come back as one."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        start = self._file.seek(0, os.SEEK_END)
        self._parts[len(self) if group is None else group].append((start, self._file.write(sink.getvalue())))

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[pa.Table]:
        for group in sorted(self._parts):
            yield pa.concat_tables(self._read(*part) for part in self._parts[group]).combine_chunks()

    def _read(self, start: int, length: int) -> pa.Table:
        self._file.seek(start)
        return pa.ipc.open_stream(self._file.read(length)).read_all()
