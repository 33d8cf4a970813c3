"""Settles a file's decimal mark and date order from the evidence in its own values."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.intake import cells, dates, numbers
from lender_ops.intake.maps import Bound, Map
from lender_ops.intake.problems import SET_ASIDE_HEADINGS
from lender_ops.intake.source import Piece, Source
from lender_ops.ledger.columns import NUMERIC

_FIRST_LOOK_ROWS = 2_000
_CONVENTIONS = {True: (".", ","), False: (dates.DAY_FIRST, dates.MONTH_FIRST)}


class Conventions:
    """A column's own values decide. Failing that the other columns do, if they all agree."""

    def __init__(self, source: Source, bound: Sequence[Bound], mapping: Map, first: Piece) -> None:
        self._source, self._mapping = source, mapping
        self._bound = [
            each
            for each in bound
            if each.place is not None
            and each.column.type in (*NUMERIC, "date", "moment")
            and each.column.name not in mapping.formats
        ]
        self._first = first.cells.slice(0, _FIRST_LOOK_ROWS)
        self._evidence = self._gather([self._first])
        self._searched = False
        self._recorded = _recorded(source, first)

    def of(self, bound: Bound) -> str | None:
        numeric = bound.column.type in NUMERIC
        if numeric and self._mapping.file.decimal:
            return self._mapping.file.decimal
        if (recorded := self._recorded.get(bound.heading)) in _CONVENTIONS[numeric]:
            return recorded
        own = self._evidence.get(bound, Counter())
        if own:
            return "." if self._source.points_are_exact and own["."] else own.most_common(1)[0][0]
        if not numeric and not self._searched:
            return None  # two systems may feed one export, so look through the column itself first
        others = {c for b, found in self._evidence.items() if (b.column.type in NUMERIC) == numeric for c in found}
        if len(others) == 1 and not (self._source.points_are_exact and numeric):
            return others.pop()
        return "." if numeric and self._source.points_by_default and not self._may_be_thousands(bound) else None

    def settled(self) -> dict[str, str]:
        """By heading."""
        return {each.heading: found for each in self._bound if (found := self.of(each))}

    def search_whole_file(self) -> bool:
        """Reads to the end for evidence, once. Returns whether that was done just now."""
        if self._searched:
            return False
        self._searched = True
        undecided = [each for each in self._bound if not self._evidence[each]]
        self._evidence |= self._gather((piece.cells for piece in self._source.pieces()), undecided)
        return True

    def _may_be_thousands(self, bound: Bound) -> bool:
        """No loan is for 1.200 dollars, so that spelling is not taken on trust."""
        if bound.column.type != "money" or self._source.points_are_exact:
            return False
        return bool(pc.any(pc.match_substring(cells.as_text(self._column(self._first, bound)), ".")).as_py())

    def _gather(self, pieces: Iterable[pa.Table], only: Sequence[Bound] | None = None) -> dict[Bound, Counter[str]]:
        evidence: dict[Bound, Counter[str]] = {each: Counter() for each in (self._bound if only is None else only)}
        for piece in pieces:
            for each, found in evidence.items():
                column = self._column(piece, each)
                if each.column.type not in NUMERIC:
                    found.update(dates.orders(cells.as_text(column)))
                elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                    found.update(numbers.decimal_marks(cells.as_text(column), self._source.points_are_exact))
        return evidence

    @staticmethod
    def _column(piece: pa.Table, bound: Bound) -> pa.Array:
        return piece.column(bound.place).combine_chunks()


def _recorded(source: Source, first: Piece) -> dict[str, str]:
    """A file of rows set aside says how its source was read."""
    if source.header[: len(SET_ASIDE_HEADINGS)] == SET_ASIDE_HEADINGS and len(first.rows):
        with suppress(ValueError, TypeError):
            return dict(json.loads(first.cells.column(len(SET_ASIDE_HEADINGS) - 1)[0].as_py()))
    return {}
