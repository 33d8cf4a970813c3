"""Finds the table in a sheet or text file: its header, and which rows around and inside it are not data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.documents import name_key
from lender_ops.intake import cells
from lender_ops.intake.source import Piece
from lender_ops.stats import Ints

HEAD_ROWS = 60
_FOOTER_ROWS = 20
_TOTAL = r"^\s*(grand |sub[- ]?)?(totals?|sum|summe|gesamt)\s*:?\s*$"
_FOOTER = re.compile(
    r"^\W*((grand |sub[- ]?)?totals?|sum|count|average|mean|end|generated|exported|printed|created|run|page|"
    r"source|notes?|confidential|copyright|report|records?|rows?|trailer|\d[\d,. ]* (rows?|records?|loans?))\b|^\W+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    place: int
    names: list[str]
    known: int

    @property
    def merit(self) -> tuple[int, int]:
        return self.known, sum(map(bool, self.names))


def find_header(head: Sequence[Sequence[str]], wanted: set[str]) -> Header | None:
    """The row with most of the names we look for, or else the first wide row of words."""
    rows = [[cell.replace("\ufeff", "").strip() for cell in row] for row in head]
    candidates = [Header(i, row, len({name_key(cell) for cell in row} & wanted)) for i, row in enumerate(rows)]
    widest = max((each.merit[1] for each in candidates), default=0)
    if not widest:
        return None
    wide = [each for each in candidates if each.merit[1] >= 0.75 * widest]
    worded = [each for each in wide if not any(re.fullmatch(r"[-+$\d.,/: %]+", name) for name in each.names)]
    best = max(candidates, key=lambda each: each.merit)
    return best if best.known > 1 else max(worded[:1] or wide[:1], key=lambda each: each.merit)


def data_only(pieces: Iterator[Piece], header: Sequence[str]) -> Iterator[Piece]:
    """Drops empty rows, and moves totals, repeated headers and the footer to `skipped`."""
    held = None
    for piece in pieces:
        piece = _without_furniture(piece, header)
        if held is not None and len(piece.rows) <= _FOOTER_ROWS:
            piece = Piece(
                pa.concat_tables([held.cells, piece.cells]),
                np.concatenate([held.rows, piece.rows]),
                held.ragged | piece.ragged,
                held.skipped | piece.skipped,
            )
        elif held is not None:
            yield held
        held = piece
    if held is not None:
        yield _without_footer(held, sum(map(bool, header)))


def _without_furniture(piece: Piece, header: Sequence[str]) -> Piece:
    empty = np.arange(len(piece.rows))
    for column in piece.cells.columns:
        if len(empty):
            empty = empty[cells.as_text(column.take(empty).combine_chunks()).is_null().to_numpy(zero_copy_only=False)]
    first = piece.cells.column(0)
    named = next(place for place, name in enumerate(header) if name)
    totals = _places(pc.match_substring_regex(first, _TOTAL, ignore_case=True))
    echoes = [
        place
        for place in _places(pc.match_substring(piece.cells.column(named), header[named]))
        if [name_key(cell) for cell in _row(piece, place)] == [name_key(name) for name in header]
    ]
    return _skip(piece, [*totals, *echoes], also=empty)


def _without_footer(piece: Piece, width: int) -> Piece:
    footer = []
    for place in range(len(piece.rows) - 1, max(len(piece.rows) - 1 - _FOOTER_ROWS, -1), -1):
        filled = [cell for cell in _row(piece, place) if cell]
        label = filled[0]
        sparse = len(filled) <= max(width / 2, 1) or int(piece.rows[place]) in piece.ragged
        worded = bool(_FOOTER.match(label)) and not re.fullmatch(r"[A-Za-z]+[-_]?\d+", label)
        sentence = len(filled) == 1 and width > 1 and len(label.split()) > 2
        if not (re.match(_TOTAL, label, re.IGNORECASE) or (sparse and worded) or sentence):
            break
        footer.append(place)
    return _skip(piece, footer)


def _skip(piece: Piece, places: Sequence[int], also: Sequence[int] | Ints = ()) -> Piece:
    if not len(places) and not len(also):
        return piece
    skipped = {int(piece.rows[place]): _row(piece, place) for place in places}
    ragged = {row: found for row, found in piece.ragged.items() if row not in skipped}
    return Piece(piece.cells, piece.rows, ragged, piece.skipped | skipped).without(np.array([*places, *also], int))


def _row(piece: Piece, place: int) -> list[str]:
    return [(column[place].as_py() or "").replace("\0", "").strip() for column in piece.cells.columns]


def _places(mask: pa.ChunkedArray) -> list[int]:
    return list(np.flatnonzero(mask.fill_null(False).to_numpy()))
