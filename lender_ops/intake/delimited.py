"""CSV and its relatives, plain or gzipped."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lender_ops.errors import Refused
from lender_ops.intake import furniture
from lender_ops.intake.header import HEAD_ROWS, find_header, refuse_data_above
from lender_ops.intake.source import (
    CELLS_A_PIECE,
    CHARACTERS_A_PIECE,
    MOST_ROW_CHARACTERS,
    Piece,
    Source,
    rows_a_piece,
    table_of,
)
from lender_ops.intake.text_files import check_text, line_breaks, open_text
from lender_ops.stats import Ints

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2 * MOST_ROW_CHARACTERS
_DOS_END_OF_FILE = "\x1a"
_END = "\ue000end"  # added as a last row: if it does not come back as one, a quote was still open


def open_delimited(path: Path, encoding: str, wanted: set[str]) -> Source:
    check_text(path, encoding)
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))  # its default is below ours
    with open_text(path, encoding) as text:
        head = "".join(text.readlines(_HEAD_CHARACTERS)[:HEAD_ROWS])
    if head.count("\0") > len(head) / 4:
        raise Refused(f"{path.name} is not in the {encoding} encoding. Try --encoding utf-16-le.")
    found = {mark: find_header(_split(head, mark, path.name), wanted) for mark in _SEPARATORS}
    candidates = [(header, mark) for mark, header in found.items() if header]
    if not candidates:
        raise Refused(f"{path.name} is empty. The export may have failed.")
    header, separator = max(candidates, key=lambda each: each[0].merit)
    refuse_data_above(header, _split(head, separator, path.name), path.name)

    def pieces() -> Iterator[Piece]:
        with open_text(path, encoding) as text:
            blocks = _Blocks(text, source, separator, header.place + 1)
            for block in blocks:
                piece = furniture.data_only(block, source)
                blocks.refuse_if_cut_off(piece)
                yield piece

    source = Source(path.name, header.names, pieces, separator == ",")
    return source


class _Blocks:
    """Arrow parses a tidy block. The csv module parses one with uneven rows, which it can number."""

    def __init__(self, text: TextIO, source: Source, separator: str, rows_above: int) -> None:
        self._text, self._source, self._separator = text, source, separator
        self._width = len(source.header)
        self._named_width = max(place for place, name in enumerate(source.header, 1) if name)
        self._rows_read = rows_above
        self._ends_its_line = True
        list(islice(csv.reader(text, delimiter=separator, skipinitialspace=True), rows_above))

    def __iter__(self) -> Iterator[Piece]:
        while block := self._read():
            piece = self._parse(block)
            while piece is None and (more := self._rest_of_quote()):
                piece = self._parse(block := block + more)
            if piece is None:
                raise self._open_quote(self._rows_read + len(_split(block, self._separator, self._source.name)))
            self._rows_read += len(piece.rows)
            self._ends_its_line = block.endswith(("\n", "\r"))
            yield piece

    def refuse_if_cut_off(self, piece: Piece) -> None:
        name, last = self._source.name, piece.ragged.get(self._rows_read)
        skipped = piece.skipped.get(self._rows_read)
        if skipped and not furniture.says_it_is_a_footer(skipped):
            last = list(filter(None, skipped))  # a few words alone may be the start of a row
        if self._ends_its_line or not (last or self._rows_read in piece.rows[-1:]):
            return
        if last is not None and len(last) < self._named_width:
            raise Refused(
                f"{name} is cut off in the middle of row {self._rows_read}, which has {len(last)} of "
                f"{self._named_width} values. Copy or export it again."
            )
        unsure = f"{name} does not end with a line break. If it was cut off, its very last value may be incomplete."
        self._source.warnings[unsure] = None

    def _read(self) -> str:
        """Whole lines. Even an empty one becomes a row of the full width, so lines are counted as well."""
        step = min(rows_a_piece(self._width), CHARACTERS_A_PIECE)
        parts, lines = list[str](), 0
        while len(parts) * step < CHARACTERS_A_PIECE and lines * self._width < CELLS_A_PIECE:
            if not (part := self._text.read(step)):
                break
            parts.append(part)
            lines += line_breaks(part)
        return "".join([*parts, self._text.readline()]).removesuffix(_DOS_END_OF_FILE)

    def _rest_of_quote(self) -> str:
        """The lines up to the next with an unpaired quotation mark, if one comes within a row's length."""
        lines, characters = [], 0
        while characters <= MOST_ROW_CHARACTERS and (line := self._text.readline()):
            lines.append(line)
            characters += len(line)
            if line.count('"') % 2:
                return "".join(lines)
        return ""

    def _open_quote(self, row: int) -> Refused:
        return Refused(
            f"{self._source.name}, row {row}: a quotation mark opens and is never closed. The file is cut off, "
            "or the mark is a stray one. Export it again, or remove the mark."
        )

    def _parse(self, block: str) -> Piece | None:
        ending = "" if block.endswith(("\n", "\r")) else "\n"
        marked = f"{block}{ending}{_END}{self._separator * (self._width - 1)}\n"
        cells, ragged = self._by_arrow(marked), dict[int, list[str]]()
        if cells is None:
            cells, ragged = self._by_csv(marked)
        if cells.column(0)[-1].as_py() != _END:
            return None
        rows = self._rows_read + np.arange(1, len(cells))
        if '"' in block:
            self._refuse_swallowed_rows(cells, rows)
        return Piece(cells.slice(0, len(rows)), rows, ragged)

    def _by_arrow(self, block: str) -> pa.Table | None:
        if f'{self._separator} "' in block:
            return None
        names = [str(place) for place in range(self._width)]
        encoded = block.encode()
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(encoded),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(encoded) + 1),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _by_csv(self, block: str) -> tuple[pa.Table, dict[int, list[str]]]:
        rows, ragged = _split(block, self._separator, self._source.name, self._rows_read), {}
        for place, row in enumerate(rows):
            if len(row) != self._width:
                fits = len(row) >= self._named_width and not "".join(row[self._width :]).strip()
                if not fits and "".join(row).replace("\0", "").strip():
                    ragged[self._rows_read + place + 1] = row
                rows[place] = (row + [""] * self._width)[: self._width]
        columns = [pa.array([cell or None for cell in column], pa.string()) for column in zip(*rows, strict=True)]
        return table_of(columns), ragged

    def _refuse_swallowed_rows(self, cells: pa.Table, rows: Ints) -> None:
        """Two stray quotation marks in one column make one value of all the rows between them."""
        for column in cells.columns:
            for place in np.flatnonzero(pc.match_substring(column, "\n").fill_null(False).to_numpy()):
                if self._width > 2 and column[place].as_py().count(self._separator) == (
                    column[place].as_py().count("\n") * (self._width - 1)
                ):
                    raise self._open_quote(rows[place])


def _split(text: str, separator: str, name: str, rows_above: int = 0) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True):
            rows.append(row)
    except csv.Error as error:
        raise Refused(
            f"{name}, row {rows_above + len(rows) + 1}: {error}. A quotation mark is probably never closed; remove it."
        ) from error
    return rows
