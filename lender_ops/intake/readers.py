"""Reads one column's cells as one type of value, and says what is wrong with those it cannot."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.intake import cells, dates, numbers
from lender_ops.ledger.columns import NO, NO_KNOCKOUT, NOT_KNOCKED_OUT, PLACEHOLDERS, SOUNDS_LIKE_A_PASS, YES, Column
from lender_ops.names import NO_ID, name_key
from lender_ops.settings import HALF_A_MINOR_UNIT, Settings
from lender_ops.stats import Floats, Mask

NO_VALUE = pa.array(PLACEHOLDERS)
_TIME_UNITS = {
    "days": ("d", "day", "days", "dpd"),
    "months": ("mo", "mos", "mth", "mths", "month", "months"),
    "years": ("yr", "yrs", "year", "years"),
}
_SIGN_OWNERS = {
    "€": {"EUR"}, "£": {"GBP", "EGP"}, "¥": {"JPY", "CNY"}, "₹": {"INR"}, "₩": {"KRW"}, "us$": {"USD"}, "r$": {"BRL"}
}  # fmt: skip
_LONGEST_ID, _LONGEST_TEXT = 200, 10_000
_FORMULA_ERRORS = pa.array(["#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"])


@dataclass
class Read:
    """Stored columns by name, and for each remedy the cells that need it."""

    values: dict[str, pa.Array]
    faults: dict[str, Mask] = field(default_factory=dict)
    needs_convention: bool = False


def without_placeholders(text: pa.Array) -> pa.Array:
    """For values that are not text, "NA" and its like mean no value. In text they may be Namibia."""
    short = pc.less_equal(pc.binary_length(text), 4)
    if not pc.any(pc.is_in(pc.ascii_lower(text.filter(short)), NO_VALUE)).as_py():
        return text
    return pc.if_else(pc.is_in(pc.ascii_lower(text), NO_VALUE), None, text)


def read_label(column: Column, text: pa.Array) -> Read:
    text = cells.canonical(text)
    if column.type in ("flag", "choice"):
        return _read_word(column, text)
    read = _read_word(column, text) if column.type == "knockout" else Read({column.stored: text})
    if column.type == "id":
        read.values[column.stored] = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(NO_ID)), None, text)
        rounded = pc.match_substring_regex(text, r"^\d([.,]\d+)?[eE]\+\d+$")
        read.faults["is an id that a spreadsheet has rounded. Export the column as text"] = cells.mask(rounded)
    longest = _LONGEST_ID if column.type == "id" else _LONGEST_TEXT
    too_long = f"is longer than {longest:,} characters, which is the limit. Check the map"
    failed = f"is a formula's error. Correct it, or in the map list it for {column.name} under [missing]"
    read.faults[too_long] = cells.mask(pc.greater(pc.utf8_length(text), longest))
    read.faults[failed] = cells.mask(pc.is_in(text, _FORMULA_ERRORS))
    return read


def _read_word(column: Column, text: pa.Array) -> Read:
    distinct = text.dictionary_encode(null_encoding="encode")
    words = distinct.dictionary.to_pylist()
    meanings = _meanings(column)
    found = [word and meanings.get(word.casefold(), meanings.get(_word_key(column, word))) for word in words]
    if column.type == "knockout":
        # Any other word names the rule that refused the applicant, but "passed" would then mean its opposite.
        rules = [None if word and name_key(word) in SOUNDS_LIKE_A_PASS else word for word in words]
        found = [meaning or rule for rule, meaning in zip(rules, found, strict=True)]
    values = pa.array(found, pa.int64() if column.type == "flag" else pa.string()).take(distinct.indices)
    unknown = cells.mask(pc.and_(without_placeholders(text).is_valid(), values.is_null()))
    allowed = ", ".join(column.choices) or "1, 0, true, false, yes, no"
    allowed += ", or the name of a rule" * (column.type == "knockout")
    remedy = f"is not one of: {allowed}. Say what it means under [values.{column.name}] in the map"
    return Read({column.stored: values}, {remedy: unknown})


def _word_key(column: Column, word: str) -> str:
    return word if column.stored == "grade" else name_key(word)  # "A-" is not "A"


def _meanings(column: Column) -> dict[str, object]:
    if column.type == "flag":
        return dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)
    if column.type == "knockout":
        return dict.fromkeys(YES, "yes") | dict.fromkeys(NOT_KNOCKED_OUT, NO_KNOCKOUT)
    return {_word_key(column, choice.casefold()): choice for choice in column.choices}


def read_dates(column: Column, text: pa.Array, order: str | None, spelling: str | None, timezone: str) -> Read:
    found = dates.parse(text, order, timezone, spelling, month_end=column.name == "as_of")
    values = {column.stored: _whole(found.days)}
    if column.type == "moment":
        values[column.name] = _whole(found.instants)
    how = f"in the format {spelling}" if spelling else f"with the {order}" if order else "that we can read"
    doubt, choices = "the day or the month comes first", '"%d/%m/%Y" or "%m/%d/%Y"'
    if found.ambiguous.any() and dates.could_be_months(text):
        doubt, choices = "it is a month and year or a spreadsheet's day number", f'"%m%Y" or "{dates.SERIAL}"'
    unreadable = (
        f"is not a date {how}, between {dates.YEARS[0]} and {dates.YEARS[-1]}. Correct it, or in the map give "
        f"{column.name} its spelling under [formats] or list the value under [missing]"
    )
    ambiguous = (
        f"is ambiguous: nothing in the file shows whether {doubt}. Under [formats] in the map, set "
        f"{column.name} = {choices}"
    )
    return Read(values, {unreadable: found.unreadable, ambiguous: found.ambiguous}, bool(found.ambiguous.any()))


class NumberReader:
    """Remembers the column's unit from piece to piece, since a mix of units is an error."""

    def __init__(self, column: Column, settings: Settings, scale: float = 1, codes: tuple[float, ...] = ()) -> None:
        self._column, self._settings, self._scale, self._codes = column, settings, scale, codes
        self._unit: str | None = None

    @property
    def is_plain(self) -> bool:
        """No value has carried a unit so far."""
        return self._unit is None

    def read(self, text: pa.Array, decimal: str | None) -> Read:
        found = numbers.parse(text, decimal)
        name, mark = self._column.name, f' with "{decimal}" as the decimal mark' if decimal == "," else ""
        grades = " For letter grades, list them under [score] in lender-ops.toml." if name == "score" else ""
        faults = {
            f"is not a number{mark}.{grades} Correct it, or in the map list it for {name} under [missing] "
            f"or give its value under [values.{name}]": found.unreadable,
            "is ambiguous: nothing in the file shows which mark is the decimal one. Under [file] in the map, "
            'set decimal = "." or ","': found.ambiguous,
        }
        percent = np.zeros(len(text), bool)
        if found.units is not None:
            percent = cells.mask(pc.equal(found.units, "%"))
            faults |= self._unit_faults(found.units)
        if self._unit == "%" and self._column.name != "rate":
            mixed = "has no % sign, though other values in the column do. Write them all in the same way"
            faults[mixed] = ~percent & (np.abs(found.values) > 1) & ~np.isin(found.values, self._codes)
        read = self.check(found.values, percent)
        return Read(read.values, faults | read.faults, bool(found.ambiguous.any()))

    def check(self, values: Floats, percent: Mask | None = None) -> Read:
        column = self._column
        if self._codes:
            values = np.where(np.isin(values, self._codes), np.nan, values)
        if self._scale != 1:
            values = values * (self._scale if percent is None else np.where(percent, 1, self._scale))
        if column.type == "feature":
            return Read({column.stored: pa.array(values, from_pandas=True)})
        outside = (values < column.low) | (values > column.high)
        remedy = f"is outside the range {column.low:,.0f} to {column.high:,.0f}. Correct it, or in the map "
        if column.high == 1:
            remedy += f"set {column.name} = 0.01 under [scale] if these are percentages"
        else:
            remedy += f"list it for {column.name} under [missing]"
        if column.stored == "rate":
            remedy += " (or rate = 1, if it really is over 100% a year)"
            outside &= np.isinf(values) | (values < 0) | (True if percent is None else ~percent)
        faults, values = {remedy: outside}, np.where(outside, np.nan, values)
        if column.type == "number":
            return Read({column.stored: pa.array(values, from_pandas=True)}, faults)
        if column.type == "money":
            values = np.trunc(values * self._settings.minor_units + np.copysign(HALF_A_MINOR_UNIT, values))
        elif self._scale == 1:
            faults["is not a whole number. Correct it"] = np.abs(values - np.round(values)) > 1e-9
        return Read({column.stored: _whole(np.round(values))}, faults)

    def _unit_faults(self, units: pa.Array) -> dict[str, Mask]:
        wrong = []
        for written in pc.unique(units).to_pylist():
            unit = self._accepted(written) if written else None
            self._unit = self._unit or unit
            if written and (unit is None or unit != self._unit):
                wrong.append(written)
        own = self._settings.currency if self._column.type == "money" else self._unit
        remedy = f"has a unit that does not fit {self._column.name}{f' ({own})' if own else ''}. Write the plain number"
        return {remedy: cells.mask(pc.is_in(units, pa.array(wrong, pa.string())))}

    def _accepted(self, written: str) -> str | None:
        column, currency = self._column, self._settings.currency
        period = next((unit for unit, words in _TIME_UNITS.items() if written in words), None)
        is_sign = not re.fullmatch("[a-z]+|%", written) and "%" not in written
        # We cannot list every currency's signs, but these currencies have no others.
        fully_listed = {"EUR", "GBP"} if written == "$" else {"EUR", "GBP", "USD"}
        ours = is_sign and currency in _SIGN_OWNERS.get(written, {currency} - fully_listed)
        if column.type in ("money", "feature") and (ours or written == currency.lower()):
            return currency
        if column.type == "whole":
            scaled = self._scale != 1
            return period if period and (scaled or period in column.name) else None
        if column.type == "feature":
            return period or (written if written == "%" or is_sign else None)
        return written if written == "%" and column.type == "number" else None


def _whole(values: Floats) -> pa.Array:
    return pa.array(np.nan_to_num(values).astype(np.int64), mask=np.isnan(values))
