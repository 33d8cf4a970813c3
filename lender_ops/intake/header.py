"""Finds the header of the table in a sheet or text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lender_ops.errors import Refused
from lender_ops.names import name_key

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
    return best if best.known > 1 else (worded or wide)[0]


def refuse_data_above(header: Header, head: Sequence[Sequence[str]], name: str) -> None:
    """Sorting a file moves its header down, and the rows above it would be skipped as titles."""
    below = [_shape(cell) for row in head[header.place + 1 : header.place + 2] for cell in row]
    for number, row in enumerate(head[: header.place], 1):
        alike = [shape for shape, cell in zip(below, row, strict=False) if shape and shape == _shape(cell)]
        if len(alike) >= max(2, 0.75 * sum(map(bool, below))) and "9" in "".join(alike):
            raise Refused(
                f"{name}, row {number} looks like data, but stands above the header in row {header.place + 1}. "
                "Move the header to the top, or remove the row."
            )


def _shape(cell: str) -> str:
    """What the values of one column tend to share: "LN-1,200.5" is "a-9"."""
    return re.sub(r"\d[\d.,]*", "9", re.sub(r"[^\W\d]+( [^\W\d]+)*", "a", cell.strip()))
