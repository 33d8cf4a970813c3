"""The CSV files that commands write for people to open."""

import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lender_ops.errors import Refused
from lender_ops.files import replacing
from lender_ops.intake.problems import FORMULA_STARTS, inert


def check_destination(path: Path, ours: bytes) -> None:
    """A file is replaced only if it is empty, or begins as the pattern of what we write there."""
    if path.suffix.lower() != ".csv" or not path.parent.is_dir() or path.is_dir():
        raise Refused(f"{path} must be a .csv file in a folder that exists.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(ours, file.read(1_000_000)):
                raise Refused(f"{path} already holds something else. Name another file, or delete that one.")


def write_csv(content: pa.Table | Iterable[pa.Table], path: Path) -> str:
    try:
        with replacing(path.resolve()) as draft, draft.open("wb") as file:
            for place, table in enumerate([content] if isinstance(content, pa.Table) else content):
                written = pa.table(list(map(_as_written, table.columns)), list(map(inert, table.column_names)))
                # Arrow writes stray bytes for an empty chunk at the start of a table.
                csv.write_csv(written.combine_chunks(), file, csv.WriteOptions(include_header=not place))
    except OSError as error:
        raise Refused(f"{path} cannot be written: {error.strerror or error}.") from error
    return str(path.resolve())


def _as_written(column: pa.ChunkedArray) -> pa.Array:
    """Times are dates, and no text can be taken for a formula."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.date32())
    if not (pa.types.is_dictionary(column.type) or column.type in (pa.string(), pa.large_string())):
        return column
    text = column.cast(pa.string()).combine_chunks()
    risky = pc.is_in(pc.utf8_slice_codeunits(text, 0, 1), pa.array(list(FORMULA_STARTS)))
    return pc.replace_with_mask(text, risky, pa.array(map(inert, text.filter(risky).to_pylist()), text.type))
