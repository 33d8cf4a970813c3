"""Opens a file or a DataFrame as a source, by the file's extension."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lender_ops.documents import name_key
from lender_ops.errors import Refused
from lender_ops.intake import cells, furniture
from lender_ops.intake.delimited import open_delimited, open_text, read_line
from lender_ops.intake.header import HEAD_ROWS, find_header
from lender_ops.intake.maps import FileOptions
from lender_ops.intake.source import Piece, Source, refuse_if_too_long, rows_a_piece, table_of
from lender_ops.intake.spool import Spool
from lender_ops.ledger.columns import MAX_COLUMNS

_JSON_LINES_A_PIECE, _LARGEST_WORKBOOK = 20_000, 200_000_000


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
            return _parquet(path)
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            return _workbook(path, options.sheet, wanted)
        case ".jsonl" | ".ndjson" | ".json":
            return _json_lines(path, options.encoding)
        case ".zip":
            raise Refused(f"{path.name} is a ZIP archive. Unpack it, and import the files inside.")
    return open_delimited(path, options.encoding, wanted)


def numbered(tables: Iterator[pa.Table]) -> Iterator[Piece]:
    rows = 0
    for table in tables:
        yield Piece(table, rows + np.arange(1, len(table) + 1))
        rows += len(table)


def _frame(frame: pd.DataFrame) -> Source:
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    step = rows_a_piece(frame.shape[1])

    def tables() -> Iterator[pa.Table]:
        for start in range(0, len(frame), step):
            yield table_of([cells.column_of(column) for _, column in frame.iloc[start : start + step].items()])

    return Source("the DataFrame", [str(name) for name in frame.columns], lambda: numbered(tables()))


def _parquet(path: Path) -> Source:
    damaged = f"{path.name} is cut off, or is not a Parquet file. Copy or export it again."
    try:
        header = pq.read_schema(path).names
        refuse_if_too_long(path.name, pq.read_metadata(path).num_rows)
    except (pa.ArrowException, OSError) as error:
        raise Refused(damaged) from error

    def tables() -> Iterator[pa.Table]:
        try:
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
                for batch in file.iter_batches(rows_a_piece(len(header)), use_threads=False):
                    yield table_of(batch.columns)
        except (pa.ArrowException, OSError) as error:
            raise Refused(damaged) from error

    return Source(path.name, header, lambda: numbered(tables()))


def _workbook(path: Path, sheet: str | None, wanted: set[str]) -> Source:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError as error:
        raise Refused("Reading spreadsheets needs the `excel` extra. Install it, or save as CSV.") from error
    if path.stat().st_size > _LARGEST_WORKBOOK:  # it is read whole
        raise Refused(f"{path.name} is over {_LARGEST_WORKBOOK // 10**6} MB, the limit for a workbook. Save it as CSV.")
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = [n for n in workbook.sheet_names if sheet is None or n.casefold() == sheet.casefold()]
            if not names:
                raise Refused(f"{path.name} has no sheet {sheet!r}. It has: {', '.join(workbook.sheet_names)}.")
            opened = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            sheets = {each.name: each.to_python(skip_empty_area=False, preserve_errors=True) for each in opened}
    except (CalamineError, OSError) as error:
        raise Refused(f"{path.name} cannot be read as a workbook ({error}). Save or export it again.") from error
    heads = {n: [[cells.spell(v) or "" for v in row] for row in rows[:HEAD_ROWS]] for n, rows in sheets.items()}
    headers = {name: header for name, head in heads.items() if (header := find_header(head, wanted))}
    headers = {name: header for name, header in headers.items() if header.known > 1} or headers
    if not headers:
        raise Refused(f"{path.name} is empty. The export may have failed.")
    if len(headers) > 1:
        raise Refused(f"{path.name} has tables on several sheets: {', '.join(headers)}. Choose one with --sheet.")
    name, header = headers.popitem()
    rows, step = sheets[name], rows_a_piece(len(header.names))

    def pieces() -> Iterator[Piece]:
        for start in range(header.place + 1, len(rows), step):
            block = rows[start : start + step]
            columns = [
                pa.array([cells.spell(cell) or None for cell in column], pa.string())
                for column in zip(*block, strict=True)
            ]
            yield furniture.data_only(Piece(table_of(columns), start + np.arange(1, len(block) + 1)), source)

    source = Source(path.name, header.names, pieces)
    if unread := [other for other, content in sheets.items() if other != name and content]:
        source.warnings[f"Only the sheet {name} was read, and not: {', '.join(unread)}."] = None
    return source


def _json_lines(path: Path, encoding: str) -> Source:
    """Any line may bring a new key, so the header is known only once the whole file is spooled."""
    spool, header = Spool(), dict[str, None]()
    records = _records(path, encoding)
    while block := list(islice(records, _JSON_LINES_A_PIECE)):
        refuse_if_too_long(path.name, block[-1][0])
        names = {name: None for _, record in block for name in record}
        header |= names
        if len(header) > MAX_COLUMNS:
            raise Refused(f"{path.name} has over {MAX_COLUMNS:,} different keys, which is the limit.")
        columns = [cells.column_of([record.get(name) for _, record in block]) for name in names]
        spool.add(pa.table([pa.array([line for line, _ in block]), *columns], names=["\0line", *names]))
    if not header:
        raise Refused(f"{path.name} is empty. The export may have failed.")

    def pieces() -> Iterator[Piece]:
        for table in spool:
            found = dict(zip(table.column_names, table.columns, strict=True))
            columns = [found.get(name, pa.nulls(len(table), pa.string())) for name in header]
            yield Piece(table_of(columns), table.column(0).to_numpy())

    return Source(path.name, list(header), pieces)


def _records(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    spellings: dict[str, str] = {}
    first_spellings: dict[str, str] = {}
    with open_text(path, encoding) as text:
        for number, line in enumerate(iter(lambda: read_line(text, path.name), ""), 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = "is not valid JSON" if line.endswith(("\n", "\r")) else "is cut off, or is not valid JSON"
                raise Refused(
                    f"{path.name}, line {number} {cause} ({error}). JSON Lines has one whole object on each line."
                ) from error
            if not isinstance(record, dict):
                raise Refused(f"{path.name}, line {number} is not an object. JSON Lines has one on each line.")
            if isinstance(record.get("features"), dict):
                record = record.pop("features") | record
            for name in record.keys() - spellings.keys():  # "Amount" on one line is "amount" on another
                spellings[name] = first_spellings.setdefault(name_key(name), name)
            named = {spellings[name]: value for name, value in record.items()}
            yield number, named if len(named) == len(record) else record
