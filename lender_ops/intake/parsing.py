"""Applies a map and the column readers to each piece of a source."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import Refused
from lender_ops.intake import cells, readers
from lender_ops.intake.conventions import Conventions
from lender_ops.intake.maps import Bound, Map, Value
from lender_ops.intake.problems import Problems
from lender_ops.intake.readers import NumberReader, Read
from lender_ops.intake.source import Piece
from lender_ops.intake.translations import Translations
from lender_ops.ledger.columns import NUMERIC
from lender_ops.moments import DAY
from lender_ops.settings import Settings


@dataclass(frozen=True)
class Parser:
    columns: Sequence[ColumnParser]
    mapping: Map

    def parse(self, piece: Piece, conventions: Conventions, problems: Problems) -> pa.Table:
        """The piece's rows under the ledger's column names. A faulty cell is reported and left null."""
        parsed: dict[str, pa.Array] = {}
        for column in self.columns:
            parsed |= column.parse(piece, conventions, problems)
        for column in self.columns:
            if (delay := self.mapping.delay_days.get(column.name)) is not None:
                _delay(parsed, column.bound, delay)
        return pa.table(parsed)


class ColumnParser:
    def __init__(self, bound: Bound, mapping: Map, settings: Settings) -> None:
        self.bound, self.name = bound, bound.column.name
        self._settings = settings
        self._spelling = mapping.formats.get(self.name)
        codes = mapping.missing.get(self.name, [])
        number_codes = tuple(float(code) for code in codes if isinstance(code, int | float))
        self._numbers = NumberReader(bound.column, settings, mapping.scale.get(self.name, 1), number_codes)
        translations: dict[str, Value] = {str(cells.spell(code)): "" for code in codes}
        translations |= mapping.values.get(self.name, {})
        self._only_number_codes = len(translations) == len(number_codes)
        self._theirs = Translations(bound.column, translations)
        self._ours = self._read_from_map(list(translations.values()), "values")
        if bound.place is None:
            self._constant = self._read_from_map([mapping.constants[self.name]], "constants")

    def parse(self, piece: Piece, conventions: Conventions, problems: Problems) -> dict[str, pa.Array]:
        if self.bound.place is None:
            return {name: pa.repeat(value[0], len(piece.rows)) for name, value in self._constant.items()}
        written = piece.cells.column(self.bound.place).combine_chunks()
        read = self._read_plain_numbers(written, conventions) or self._read_text(written, conventions)
        for remedy, faulty in read.faults.items():
            if faulty.any():
                problems.add(piece.rows[faulty], self.bound.heading, remedy, cells.as_text(written.filter(faulty)))
        return read.values

    def _read_plain_numbers(self, written: pa.Array, conventions: Conventions) -> Read | None:
        if self.bound.column.type not in NUMERIC or not self._only_number_codes:
            return None
        typed = pa.types.is_integer(written.type) or pa.types.is_float64(written.type)
        is_text = pa.types.is_string(written.type)
        if typed or (is_text and conventions.of(self.bound, written) == "." and self._numbers.is_plain):
            with suppress(pa.ArrowInvalid):
                return self._numbers.check(written.cast(pa.float64()).to_numpy(zero_copy_only=False))
        return None

    def _read_text(self, written: pa.Array, conventions: Conventions) -> Read:
        read = self._read_translated(written, conventions)
        if read.needs_convention and conventions.search_whole_file():
            return self._read_translated(written, conventions)
        return read

    def _read_translated(self, written: pa.Array, conventions: Conventions) -> Read:
        is_typed = self.bound.column.type in NUMERIC and not cells.is_text(written)
        convention = "." if is_typed else conventions.of(self.bound, written)
        text = cells.unguarded(cells.as_text(cells.with_decimal_commas(written) if convention == "," else written))
        if (translation := self._theirs.places(text, convention)) is not None:
            text = pc.if_else(translation.is_valid(), None, text)
        read = self._read(text, convention, self._spelling, self._numbers)
        if translation is not None:
            read.values = {
                name: pc.if_else(translation.is_valid(), self._ours[name].take(translation), values)
                for name, values in read.values.items()
            }
        return read

    def _read(self, text: pa.Array, convention: str | None, spelling: str | None, numbers: NumberReader) -> Read:
        column = self.bound.column
        if column.type in NUMERIC:
            return numbers.read(readers.without_placeholders(text), convention)
        if column.type in ("date", "moment"):
            stated = readers.without_placeholders(text)
            return readers.read_dates(column, stated, convention, spelling, self._settings.timezone)
        return readers.read_label(column, text)

    def _read_from_map(self, values: list[Value], table: str) -> dict[str, pa.Array]:
        """The map's own values are already in our units and spelling."""
        text = cells.as_text(pa.array([cells.spell(value) for value in values], pa.string()))
        column = self.bound.column
        read = self._read(text, "." if column.type in NUMERIC else None, None, NumberReader(column, self._settings))
        for remedy, faulty in read.faults.items():
            if faulty.any():
                value = values[int(faulty.argmax())]
                raise Refused(f"The map's [{table}] gives {self.name} {value!r}, which {remedy.split('. ')[0]}.")
        return read.values


def _delay(parsed: dict[str, pa.Array], bound: Bound, delay: int | dict[str, int]) -> None:
    column = bound.column
    if isinstance(delay, int):
        days = np.full(len(parsed[column.stored]), delay)
    elif "status" in parsed:
        place = pc.index_in(parsed["status"], pa.array(list(delay), pa.string())).fill_null(len(delay))
        days = np.array([*delay.values(), 0])[place.to_numpy()]
    else:
        raise Refused(f"The map's [delay_days] for {column.name} depends on status, which this file does not have.")
    parsed[column.stored] = pc.add(parsed[column.stored], days)
    if column.type == "moment":
        parsed[column.name] = pc.add(parsed[column.name], days * DAY)
