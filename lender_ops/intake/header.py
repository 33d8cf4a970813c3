"""Finds the header of the table in a sheet or text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lender_ops.documents import name_key

HEAD_ROWS = 60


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
