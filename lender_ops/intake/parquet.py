"""Parquet, in pieces sized by its own rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from lender_ops.errors import Refused
from lender_ops.intake.source import (
    CHARACTERS_A_PIECE,
    MOST_ROW_CHARACTERS,
    Source,
    numbered,
    refuse_if_too_long,
    rows_a_piece,
    table_of,
)

_SAMPLE_ROWS, _BYTES_A_PIECE = 16, 4 * CHARACTERS_A_PIECE


def open_parquet(path: Path) -> Source:
    with _opened(path) as file:
        header = file.schema_arrow.names
        refuse_if_too_long(path.name, file.metadata.num_rows)

    def tables() -> Iterator[pa.Table]:
        with _opened(path) as file:
            step = min(rows_a_piece(len(header)), _BYTES_A_PIECE // _bytes_a_row(file, path.name))
            for batch in file.iter_batches(step, use_threads=False):
                yield table_of(batch.columns)

    return Source(path.name, header, lambda: numbered(tables()))


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except MemoryError as error:
        raise Refused(f"{path.name} unpacks to more than memory holds. Export it without its longest text.") from error
    except (pa.ArrowException, OSError) as error:
        raise Refused(f"{path.name} is cut off, or is not a Parquet file. Copy or export it again.") from error


def _bytes_a_row(file: pq.ParquetFile, name: str) -> int:
    """The footer counts a repeated value once, so the first rows are weighed too."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    size: int = max((group.total_byte_size // group.num_rows for group in groups if group.num_rows), default=0)
    if size <= MOST_ROW_CHARACTERS and (sample := next(file.iter_batches(_SAMPLE_ROWS, use_threads=False), None)):
        plain = (each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in sample.columns)
        size = max(size, sum(each.nbytes for each in plain) // len(sample))
    if size > MOST_ROW_CHARACTERS:
        raise Refused(f"{name} has rows of over {MOST_ROW_CHARACTERS:,} bytes, which is the limit.")
    return max(size, 1)
