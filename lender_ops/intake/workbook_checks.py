"""What must be known of a workbook before calamine loads it, and what calamine does not tell."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.parsers import expat

from lender_ops.errors import Refused

DAMAGE = (OSError, EOFError, ValueError, LookupError, RuntimeError, zipfile.BadZipFile, zlib.error, expat.ExpatError)
"""What zipfile and expat raise on a damaged archive."""
_LARGEST_FILE, _LARGEST_PART, _MOST_CELLS = 200_000_000, 500_000_000, 8_000_000
"""A sheet at these limits loads within 2 GB. Past what memory holds, calamine aborts the process."""
_CHUNK_BYTES = 1 << 22
_FILLED = rb'<c r="([A-Z]+)(\d+)"[^>/]*>'
_FILLED_COLUMN, _LAST_FILLED = re.compile(_FILLED.replace(rb"(\d+)", rb"\d+")), re.compile(rb"(?s).*" + _FILLED)
# A formula whose result is empty text is marked "str". One with no result at all is not.
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def check_workbook(path: Path) -> str | None:
    """Refuses one that is past a limit. Returns why some of its blanks may be false, if they may."""
    if path.stat().st_size > _LARGEST_FILE:
        raise Refused(f"{path.name} is over {_LARGEST_FILE // 10**6} MB, the limit for a workbook. Save it as CSV.")
    if path.suffix.lower() == ".xls" or not zipfile.is_zipfile(path):  # an .xls is not packed
        return None
    with zipfile.ZipFile(path) as archive:
        if any(part.file_size > _LARGEST_PART for part in archive.infolist()):
            raise Refused(
                f"{path.name} has a sheet that unpacks to over {_LARGEST_PART // 10**6} MB, the limit. Save it as CSV."
            )
        if "content.xml" in archive.namelist():
            _scan_open_document(archive, path.name)
        sheets = [part for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part)]
        uncalculated = [cell for part in sheets if (cell := _scan(archive, part, path.name))]
    if not uncalculated:
        return None
    return (
        f"{path.name} has formulas that were never calculated, such as in {uncalculated[0]}, and they read as blanks. "
        "Open it in a spreadsheet, and save it."
    )


def refuse_if_too_many_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > _MOST_CELLS:
        raise Refused(
            f"{name} has a sheet that reaches row {rows:,} and column {columns:,}, and the limit is {_MOST_CELLS:,} "
            "cells. Delete any stray cell far from the table, or save it as CSV."
        )


def _scan(archive: zipfile.ZipFile, part: str, name: str) -> str | None:
    """Returns a cell whose formula has no result.

    Calamine allocates the whole rectangle up to the furthest value. The size that a sheet declares is no guide to
    that, since it counts cells that are only formatted.
    """
    columns, uncalculated, tail = 0, None, b""
    with archive.open(part) as sheet:
        while chunk := sheet.read(_CHUNK_BYTES):
            chunk, tail = tail + chunk, chunk[-1_000:]
            if last := _LAST_FILLED.match(chunk):
                columns = max(columns, *map(_column_number, set(_FILLED_COLUMN.findall(chunk))))
                refuse_if_too_many_cells(name, int(last[2]), columns)
            if not uncalculated and b"<f" in chunk:
                uncalculated = _UNCALCULATED.search(chunk)
    return uncalculated[1].decode() if uncalculated else None


def _scan_open_document(archive: zipfile.ZipFile, name: str) -> None:
    """An `.ods` gives no cell's address. It says how often each row and cell repeats."""
    row = column = columns = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, columns
        if tag == "table:table":
            row = columns = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(each.startswith("office:") for each in attributes):  # a value, or its type
                refuse_if_too_many_cells(name, row, columns := max(columns, column))

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    with archive.open("content.xml") as content:
        parser.ParseFile(content)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
