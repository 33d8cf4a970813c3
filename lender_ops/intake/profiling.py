"""What each column of an unfamiliar file seems to hold."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.intake import cells, dates, numbers
from lender_ops.intake.readers import without_placeholders
from lender_ops.intake.source import Source
from lender_ops.stats import Floats

_MOST_DISTINCT = 2_000
_MOST_CODES = 3
_SAMPLE_ROWS = 20_000


@dataclass
class Profile:
    heading: str
    sample: pa.Array
    """The first rows, as text."""
    tally: Counter[str] = field(default_factory=Counter)
    """Counts of the values, which stop growing once there are plainly too many to be categories."""

    @property
    def is_varied(self) -> bool:
        return len(self.tally) >= _MOST_DISTINCT

    @property
    def _distinct(self) -> pa.Array:
        return without_placeholders(pa.array(list(self.tally), pa.string()))

    def number_codes(self) -> list[str] | None:
        """The few words, such as "Exempt", among a column of numbers. None if it is not such a column."""
        distinct = self._distinct
        unreadable = min((numbers.parse(distinct, mark).unreadable for mark in ".,"), key=np.count_nonzero)
        words: list[str] = distinct.filter(unreadable).to_pylist()
        coded = pc.any(pc.match_substring_regex(distinct, r"^0\d+$")).as_py()
        if coded or len(words) > _MOST_CODES or any(character.isdigit() for word in words for character in word):
            return None
        return words if len(distinct.drop_null()) > 2 * len(words) else None

    def numbers(self) -> Floats:
        readings = (numbers.parse(without_placeholders(self.sample), mark) for mark in ".,")
        return min(readings, key=lambda found: found.unreadable.sum()).values

    def holds_dates(self) -> bool:
        found = dates.parse(self._distinct, None, "UTC", None, False)
        return bool(self.tally and found.unreadable.mean() < 0.1)

    def dates_are_ambiguous(self) -> bool:
        return bool(dates.parse(self._distinct, None, "UTC", None, False).ambiguous.any()) and not dates.orders(
            self._distinct
        )


def profiles(source: Source) -> list[Profile]:
    found: list[Profile] = []
    for piece in source.pieces():
        for place, column in enumerate(piece.cells.columns):
            if place < len(found) and found[place].is_varied:
                continue
            if place == len(found):
                found.append(Profile(source.header[place], cells.as_text(column[:_SAMPLE_ROWS].combine_chunks())))
            plain = column if pa.types.is_floating(column.type) else cells.as_text(column.combine_chunks())
            values, counts = pc.value_counts(plain).flatten()  # numbers are slow to write, so each is written once
            for value, count in zip(
                cells.canonical(cells.as_text(values)).to_pylist(), counts.to_pylist(), strict=True
            ):
                if value is not None:
                    found[place].tally[value] += count
    return [profile for profile in found if profile.heading]
