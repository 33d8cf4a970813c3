"""Tells the rows of a sheet or text file that are not data: empty ones, totals, footers and repeated headers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import Refused
from lender_ops.intake import cells
from lender_ops.intake.source import Piece, Source
from lender_ops.names import name_key
from lender_ops.stats import Ints, Mask

_SUMMARY = r"\b(sub-?)?totals?\b|^(sum|summe|gesamt|average|avg|mean|median|count)\b"
_FOOTER = (
    r"^\W*(end|generated|exported|printed|created|run|page|source|notes?|confidential|copyright|report|records?|rows?"
    r"|trailer|\d[\d,. ]* (rows?|records?|loans?))\b"
)
_RULE = r"^[-=_*`~+ ]{3,}$"
_FIGURE = r"[^\w]*([\d\s.,']*\d)?[^\w]*"
_GAP = r"[\s_.-]"
_ID_LIKE = r"\S*\d\S*"
_LABEL_COLUMNS, _SIEVED_HEADINGS, _LONGEST_HEADING = 4, 30, 200


def data_only(piece: Piece, source: Source) -> Piece:
    """Drops empty rows, and moves the other furniture to `skipped`."""
    empty, skipped = _empty(piece), {}
    places = np.setdiff1d(_candidates(piece, source.header), empty)
    candidates = piece.cells.take(places).columns if len(places) else []
    columns = [cells.as_text(column.combine_chunks()).fill_null("").to_pylist() for column in candidates]
    for number, *row in zip(piece.rows[places].tolist(), *columns, strict=True):
        if _repeats_the_header(row, number, source) or _is_furniture(row, source):
            skipped[number] = row
    if not len(empty) and not skipped:
        return piece
    ragged = {row: found for row, found in piece.ragged.items() if row not in skipped}
    dropped = np.concatenate([empty, np.searchsorted(piece.rows, list(skipped))])
    return Piece(piece.cells, piece.rows, ragged, skipped).without(dropped)


def says_it_is_a_footer(row: Sequence[str]) -> bool:
    return bool(re.search(f"{_SUMMARY}|{_FOOTER}|{_RULE}", next(filter(None, row)), re.IGNORECASE))


def _repeats_the_header(row: list[str], number: int, source: Source) -> bool:
    """Exports joined end to end each bring a header, and the rows under another one would be misread."""
    keys, header = [name_key(cell) for cell in row], [name_key(name) for name in source.header]
    shared, first = {*keys} & {*header} - {""}, next(filter(None, header), "")
    if keys != header and first in shared and len(shared) > max(1, sum(map(bool, keys)) / 2):
        raise Refused(f"{source.name}, row {number} is another header, with other columns. Split the file there.")
    return keys == header


def _is_furniture(row: list[str], source: Source) -> bool:
    """A row with an id of its own is data whatever else it says: a borrower may be called Page, or Total Wine."""
    label, *others = filled = [cell for cell in row if cell]
    if all(re.match(_RULE, cell) for cell in filled):
        return True
    if source.id_place is not None and (own_id := row[source.id_place]):
        sums_the_ids = re.fullmatch(r"(grand |sub-?)?totals?:?", label, re.IGNORECASE)
        if re.fullmatch(_ID_LIKE, own_id) if own_id == label else not sums_the_ids:
            return False
    if re.search(_SUMMARY, label, re.IGNORECASE) and all(re.fullmatch(_FIGURE, cell) for cell in others):
        return True
    is_footer = len(filled) <= 2 and re.search(f"{_SUMMARY}|{_FOOTER}", label, re.IGNORECASE)
    return bool(is_footer or (not others and len(row) > 1 and len(label.split()) > 2))


def _empty(piece: Piece) -> Ints:
    places = np.arange(len(piece.rows))
    for column in piece.cells.columns:
        if len(places):
            places = places[cells.as_text(column.take(places).combine_chunks()).is_null().to_numpy(False)]
    return places


def _candidates(piece: Piece, header: Sequence[str]) -> Ints:
    """A quick sieve, so that only a few rows are looked at one by one."""
    label = pc.coalesce(*piece.cells.columns[:_LABEL_COLUMNS])
    names = [name for name in header if 0 < len(name) < _LONGEST_HEADING][:_SIEVED_HEADINGS]
    headings = "|".join(f"{_GAP}*".join(map(re.escape, re.sub(_GAP, "", name))) for name in names)
    filled = sum(column.is_valid().to_numpy() if column.null_count else 1 for column in piece.cells.columns)
    worded = _found(label, rf"{_SUMMARY}|{_RULE}") | _found(label, rf"^\W*({headings})\W*$")
    return np.flatnonzero(worded | ((filled <= 2) & _found(label, rf"{_FOOTER}|\S \S+ \S")))


def _found(text: pa.ChunkedArray, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, pattern, ignore_case=True).fill_null(True).to_numpy())
