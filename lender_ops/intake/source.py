"""What every file format and query is reduced to."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.stats import Ints

CELLS_A_PIECE, CHARACTERS_A_PIECE = 2_000_000, 12_000_000
MOST_ROWS, MOST_ROW_CHARACTERS = 20_000_000, 1_000_000


@dataclass(frozen=True)
class Piece:
    cells: pa.Table
    """Columns in the header's order."""
    rows: Ints
    """The row numbers that a user would see."""
    ragged: dict[int, list[str]] = field(default_factory=dict)
    """The cells of rows that do not have the header's width, by row number."""
    skipped: dict[int, list[str]] = field(default_factory=dict)
    """Totals, footers and repeated headers, by row number."""

    def without(self, places: Ints) -> Piece:
        keep = np.ones(len(self.rows), bool)
        keep[places] = False
        return Piece(self.cells.filter(keep), self.rows[keep], self.ragged, self.skipped)


@dataclass
class Source:
    name: str
    header: list[str]
    pieces: Callable[[], Iterator[Piece]]
    """May be called again, to read from the start."""
    points_by_default: bool = True
    """False for separators that are mostly used where the comma is the decimal mark."""
    is_live: bool = False
    """A query shows the present, so an answer that repeats an old one is still news."""
    id_place: int | None = None
    """The column of application ids, once a map has said which it is."""
    warnings: dict[str, None] = field(default_factory=dict)
    false_blanks: str | None = None
    """Why some blank cells may stand for values. An import warns of it, and nothing acts on such rows."""


def rows_a_piece(width: int) -> int:
    return max(CELLS_A_PIECE // max(width, 20), 1)


def table_of(columns: list[pa.Array]) -> pa.Table:
    return pa.table(columns, names=[str(place) for place in range(len(columns))])


def numbered(tables: Iterable[pa.Table]) -> Iterator[Piece]:
    rows = 0
    for table in tables:
        yield Piece(table, rows + np.arange(1, len(table) + 1))
        rows += len(table)


def refuse_if_too_long(name: str, rows: int) -> None:
    """An import keeps every row's id in memory."""
    if rows > MOST_ROWS:
        raise Refused(f"{name} has over {MOST_ROWS:,} rows, which is the limit for one import. Split it, as by year.")
