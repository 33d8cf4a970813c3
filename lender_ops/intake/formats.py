"""Opens a file or a DataFrame as a source, by the file's extension."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.intake import cells
from lender_ops.intake.delimited import open_delimited
from lender_ops.intake.json_lines import open_json_lines
from lender_ops.intake.maps import FileOptions
from lender_ops.intake.parquet import open_parquet
from lender_ops.intake.source import Source, numbered, rows_a_piece, table_of
from lender_ops.intake.workbooks import open_workbook
from lender_ops.ledger.columns import MAX_COLUMNS


def open_source(origin: Path | pd.DataFrame, options: FileOptions, wanted: set[str]) -> Source:
    source = _frame(origin) if isinstance(origin, pd.DataFrame) else _file(origin, options, wanted)
    if len(source.header) > MAX_COLUMNS:
        raise Refused(f"{source.name} has {len(source.header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    return source


def _file(path: Path, options: FileOptions, wanted: set[str]) -> Source:
    if not path.is_file():
        raise Refused(f"There is no file {path}.")
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".parquet" | ".pq":
            return open_parquet(path)
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            return open_workbook(path, options.sheet, wanted)
        case ".jsonl" | ".ndjson" | ".json":
            return open_json_lines(path, options.encoding, wanted)
        case ".zip":
            raise Refused(f"{path.name} is a ZIP archive. Unpack it, and import the files inside.")
    return open_delimited(path, options.encoding, wanted)


def _frame(frame: pd.DataFrame) -> Source:
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    step = rows_a_piece(frame.shape[1])

    def tables() -> Iterator[pa.Table]:
        for start in range(0, len(frame), step):
            yield table_of([cells.column_of(column) for _, column in frame.iloc[start : start + step].items()])

    return Source("the DataFrame", [str(name) for name in frame.columns], lambda: numbered(tables()))
