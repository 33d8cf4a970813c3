"""The one table of a workbook."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy from python_calamine import CalamineSheet, CalamineWorkbook

from lender_ops.errors import Refused
from lender_ops.intake import cells, furniture
from lender_ops.intake.header import HEAD_ROWS, Header, find_header, refuse_data_above
from lender_ops.intake.source import Piece, Source, rows_a_piece, table_of
from lender_ops.intake.workbook_checks import DAMAGE, check_workbook, refuse_if_too_many_cells


def open_workbook(path: Path, sheet_name: str | None, wanted: set[str]) -> Source:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError as error:
        raise Refused(
            'Save it as CSV, or install the `excel` extra: pip install ".[excel]" in the project\'s folder.'
        ) from error
    try:
        false_blanks = check_workbook(path)
        with CalamineWorkbook.from_path(path) as workbook:
            sheet, header, unread = _find_table(workbook, sheet_name, wanted, path.name)
    except (CalamineError, *DAMAGE) as error:
        raise Refused(
            f"{path.name} cannot be read as a workbook ({error}). Save or export it again. "
            "If it is really text, give it the extension .csv."
        ) from error

    def pieces() -> Iterator[Piece]:
        above = header.place + 1
        rows = islice(_rows(sheet), above, None)
        while block := list(islice(rows, rows_a_piece(len(header.names)) // 4 + 1)):
            columns = [
                pa.array([cells.spell_cell(cell) or None for cell in column], pa.string())
                for column in zip(*block, strict=True)
            ]
            yield furniture.data_only(Piece(table_of(columns), above + np.arange(1, len(block) + 1)), source)
            above += len(block)

    source = Source(path.name, header.names, pieces, false_blanks=false_blanks)
    if unread:
        source.warnings[f"Only the sheet {sheet.name} was read, and not: {', '.join(unread)}."] = None
    return source


def _find_table(
    workbook: CalamineWorkbook, chosen: str | None, wanted: set[str], file: str
) -> tuple[CalamineSheet, Header, list[str]]:
    """The sheet, its header, and the names of other sheets that hold something."""

    @lru_cache(maxsize=1)  # a sheet is loaded whole, so they are not all kept
    def load(name: str) -> CalamineSheet:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        refuse_if_too_many_cells(file, sheet.height, sheet.width)
        return sheet

    names = [name for name in workbook.sheet_names if chosen is None or name.casefold() == chosen.casefold()]
    if not names:
        raise Refused(f"{file} has no sheet {chosen!r}. It has: {', '.join(workbook.sheet_names)}.")
    heads = {n: [[cells.spell(v) or "" for v in row] for row in islice(_rows(load(n)), HEAD_ROWS)] for n in names}
    headers = {name: header for name, head in heads.items() if (header := find_header(head, wanted))}
    headers = {name: header for name, header in headers.items() if header.known > 1} or headers
    if not headers:
        raise Refused(f"{file} is empty. The export may have failed.")
    if len(headers) > 1:
        raise Refused(f"{file} has tables on several sheets: {', '.join(headers)}. Choose one with --sheet.")
    name, header = headers.popitem()
    refuse_data_above(header, heads.pop(name), file)
    return load(name), header, [other for other, head in heads.items() if head]


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """From the sheet's first row, even if that is empty."""
    return sheet.iter_rows(preserve_errors=True) if sheet.height else iter(())
