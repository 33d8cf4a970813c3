"""Bad rows: named in an error, or set aside in a file."""

import csv
import io
import json
import re
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import numpy as np
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.files import replacing
from lender_ops.intake import cells
from lender_ops.intake.source import Source
from lender_ops.stats import Ints

FORMULA_STARTS = "=+-@\t\r"
_SHOWN = 8
SET_ASIDE_HEADINGS = ["source_row", "problem", "read_as"]


@dataclass(frozen=True)
class _Group:
    rows: Ints
    heading: str | None
    remedy: str
    values: pa.Array | None

    def describe(self, place: int) -> str:
        if self.heading is None:
            return f"{self.remedy}."
        value = None if self.values is None else self.values[place].as_py()
        shown = "the empty cell" if value is None else repr(value[:60] + "…" * (len(value) > 60))
        return f"column {self.heading!r}: {shown} {self.remedy}."


class Problems:
    def __init__(self, source: Source, set_aside: Path | None) -> None:
        self._source, self._set_aside = source, set_aside
        self._groups: list[_Group] = []
        if set_aside and not set_aside.parent.is_dir():
            raise Refused(f"There is no folder {set_aside.parent} for the rows set aside.")

    def add(self, rows: Ints, heading: str | None, remedy: str, values: pa.Array | None = None) -> None:
        if len(rows):
            self._groups.append(_Group(rows, heading, remedy, values))

    def rows(self, since: int = 0) -> Ints:
        """The faulty rows among the problems found after the first `since`."""
        return np.unique(np.concatenate([np.empty(0, np.int64), *(group.rows for group in self._groups[since:])]))

    def __len__(self) -> int:
        return len(self._groups)

    def refuse_unless_setting_aside(self) -> None:
        if self._groups and not self._set_aside:
            raise self.refusal("Or import the good rows, and keep these in a file, with --set-aside FILE.csv.")

    def refusal(self, advice: str, undone: str = "imported") -> Refused:
        lines = [
            f"{self._source.name}, row {group.rows[0]}, {group.describe(0)}"
            + (
                f" The same goes for {len(group.rows) - 1:,} more, from row {group.rows[1]}."
                if len(group.rows) > 1
                else ""
            )
            for group in sorted(self._groups, key=lambda group: group.rows[0])[:_SHOWN]
        ]
        return Refused("\n".join([*lines, f"Nothing was {undone}. {advice}"]))

    def write_set_aside(self, settled: dict[str, str]) -> Path | None:
        """The rows as they came, with how their numbers and dates were read: a few rows cannot show that again."""
        if not self._set_aside or not self._groups:
            return None
        reasons: dict[int, str] = {}
        for group in self._groups:
            for place, row in enumerate(group.rows.tolist()):
                reasons[row] = f"{reasons.get(row, '')} {group.describe(place)}".strip()
        text, faulty, read_as = io.StringIO(), self.rows(), json.dumps(settled, ensure_ascii=False)
        writer = csv.writer(text)
        writer.writerow([*SET_ASIDE_HEADINGS, *map(inert, self._source.header)])
        for piece in self._source.pieces():
            chosen = np.isin(piece.rows, faulty)
            columns = [cells.as_text(c.combine_chunks()).to_pylist() for c in piece.cells.filter(chosen).columns]
            for row, *values in zip(piece.rows[chosen].tolist(), *columns, strict=True):
                writer.writerow([row, reasons[row], read_as, *map(inert, piece.ragged.get(row, values))])
        return _write_new(self._set_aside, text.getvalue().encode("utf-8-sig"))


def _write_new(wanted: Path, content: bytes) -> Path:
    """Takes the next free name, since a file of that name may hold rows that someone is still correcting."""
    names = chain([wanted], (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2)))
    path = next(name for name in names if not name.exists() or (name.is_file() and name.read_bytes() == content))
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path


def inert(text: str | None) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if text and text[0] in FORMULA_STARTS and not re.fullmatch(r"[-+][\d.,% ]*([eE][-+]?\d+)?", text):
        return f"'{text}"
    return text or ""
