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
from lender_ops.settings import Settings

_FIRST_LOOK_ROWS = 2_000
_DATES = ("date", "moment")
_CONVENTIONS = {True: (".", ","), False: (dates.DAY_FIRST, dates.MONTH_FIRST)}


class Conventions:
    """A column's own values decide. Failing that the other columns do, if they all agree."""

    def __init__(self, source: Source, bound: Sequence[Bound], mapping: Map, settings: Settings, first: Piece) -> None:
        self._source, self._mapping = source, mapping
        self._bound = [
            each
            for each in bound
            if each.place is not None
            and each.column.type in (*NUMERIC, *_DATES)
            and each.column.name not in mapping.formats
        ]
        self._has_thousandths = settings.minor_units == 1_000
        self._evidence = self._gather([first.cells.slice(0, _FIRST_LOOK_ROWS)])
        self._doubted: set[Bound] = set()
        self._searched = False
        self._recorded = _recorded(source, first)

    def of(self, bound: Bound, cells_at_hand: pa.Array | None = None) -> str | None:
        numeric = bound.column.type in NUMERIC
        if numeric and self._mapping.file.decimal:
            return self._mapping.file.decimal
        if (recorded := self._recorded.get(bound.heading)) in _CONVENTIONS[numeric]:
            return recorded
        if own := self._evidence.get(bound):
            return own.most_common(1)[0][0]
        if not numeric:  # two systems may feed one export, so look through the column itself first
            return self._agreed(_DATES) if self._searched else None
        mark = self._agreed(NUMERIC) or ("." if self._source.points_by_default else None)
        vouched = self._agreed(["money"]) == mark or (self._has_thousandths and self._agreed(NUMERIC))
        if mark and bound.column.type == "money" and not vouched:
            # No loan is for 1.200 dollars, so only other sums of money can vouch for that reading.
            if cells_at_hand is not None and _has_three_digits_after(mark, cells_at_hand):
                self._doubted.add(bound)
            return None if bound in self._doubted else mark
        return mark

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

    def _agreed(self, types: Sequence[str]) -> str | None:
        found = {each for bound, counts in self._evidence.items() if bound.column.type in types for each in counts}
        return found.pop() if len(found) == 1 else None

    def _gather(self, pieces: Iterable[pa.Table], only: Sequence[Bound] | None = None) -> dict[Bound, Counter[str]]:
        evidence: dict[Bound, Counter[str]] = {each: Counter() for each in (self._bound if only is None else only)}
        for piece in pieces:
            for each, found in evidence.items():
                column = piece.column(each.place).combine_chunks()
                if each.column.type in NUMERIC:
                    found.update(numbers.decimal_marks(cells.written_text(column)))
                else:
                    found.update(dates.orders(cells.as_text(column)))
        return evidence


def _has_three_digits_after(mark: str, column: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells.written_text(column), rf"[{mark}]\d{{3}}")).as_py())


def _recorded(source: Source, first: Piece) -> dict[str, str]:
    """A file of rows set aside says how its source was read."""
    if source.header[: len(SET_ASIDE_HEADINGS)] == SET_ASIDE_HEADINGS and len(first.rows):
        with suppress(ValueError, TypeError):
            return dict(json.loads(first.cells.column(len(SET_ASIDE_HEADINGS) - 1)[0].as_py()))
    return {}
