"""Dates and times as people write them, without guessing which of 03/04 is the month."""

import calendar
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.moments import DAY, day_of
from lender_ops.stats import Floats, Mask

DAY_FIRST, MONTH_FIRST = "day first", "month first"
SERIAL = "serial"
"""The format of a spreadsheet's day numbers, for the few that could be something else."""
YEARS = range(1901, 2101)  # databases write 1900-01-01 for "no date"
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_PARTS = (
    r"^(?P<day>.*?)(?:[t ,:]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
)


@dataclass(frozen=True)
class Dates:
    days: Floats
    instants: Floats
    """Microseconds in UTC, where a time of day was given."""
    unreadable: Mask
    ambiguous: Mask


def parse(text: pa.Array, order: str | None, timezone: str, spelling: str | None, month_end: bool) -> Dates:
    """A month with no day means its first day, or with `month_end` its last."""
    distinct = text.dictionary_encode(null_encoding="encode")
    values = distinct.dictionary
    stated = values.is_valid().to_numpy(zero_copy_only=False)
    if spelling and spelling != SERIAL:
        values = pa.array([_respell(value, spelling) for value in values.to_pylist()], pa.string())
    elif pc.all(pc.match_substring_regex(values, r"^1\d{12}$")).as_py():  # milliseconds, as JSON often has
        moments = values.cast(pa.int64()).cast(pa.timestamp("ms", "UTC")).cast(pa.string())
        values = pc.replace_substring(moments, " 00:00:00.000Z", "")
    parts = _split(values)
    day_texts = parts["day"].dictionary_encode()
    readings = np.array([_readings(day, month_end) for day in day_texts.dictionary.to_pylist()]).reshape(-1, 2)
    day_first, month_first = readings[day_texts.indices.to_numpy()].T
    ambiguous = (day_first != month_first) & ~np.isnan(np.fmin(day_first, month_first)) & (order is None)
    if not spelling and could_be_months(values):
        ambiguous = stated
    days = np.where(ambiguous, np.nan, day_first if order == DAY_FIRST else month_first)
    days, instants = _with_times(days, parts, timezone)
    place = distinct.indices.to_numpy()
    return Dates(days[place], instants[place], (stated & np.isnan(days) & ~ambiguous)[place], ambiguous[place])


def is_format(spelling: str) -> bool:
    """Whether a date written in this format reads back with its year and month."""
    with suppress(ValueError, re.error):
        written = datetime(2025, 11, 23, tzinfo=UTC).strftime(spelling)
        return f"{datetime.strptime(written, spelling):%Y%m}" == "202511" or spelling == SERIAL  # noqa: DTZ007
    return False


def could_be_months(text: pa.Array) -> bool:
    """32025 is a spreadsheet's day in 1987, and also March 2025 without its leading zero."""
    return bool(pc.all(pc.match_substring_regex(text, r"^[2-6](199\d|20[0-3]\d)$")).as_py())


def orders(text: pa.Array) -> Counter[str]:
    """How many dates can be read in only one order, by that order."""
    readings = [_readings(day, False) for day in pc.unique(_split(pc.unique(text))["day"]).to_pylist()]
    return Counter(DAY_FIRST if np.isnan(b) else MONTH_FIRST for a, b in readings if np.isnan(a) != np.isnan(b))


def _split(text: pa.Array) -> dict[str, pa.Array]:
    tidy = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    parts = pc.extract_regex(tidy, _PARTS)
    return {field.name: part.fill_null("") for field, part in zip(parts.type, parts.flatten(), strict=True)}


def _respell(value: str | None, spelling: str) -> str | None:
    if value is None:
        return None
    if re.fullmatch("(%[dmyY]){3}", spelling) and value.isdigit():  # 1112025 is 01112025, less its leading zero
        value = value.zfill(8 if "%Y" in spelling else 6)
    try:
        moment = datetime.strptime(value.strip(), spelling)  # noqa: DTZ007 - the workspace's zone applies
    except ValueError:  # a spreadsheet's typed dates arrive in ISO form, whatever the text beside them
        return value if re.match(r"\d{4}-\d\d-\d\d", value) and not spelling.startswith("%Y-%d") else None
    return moment.isoformat() if re.search("%[djFxc]", spelling) else moment.strftime("%Y-%m")


def _with_times(days: Floats, parts: dict[str, pa.Array], timezone: str) -> tuple[Floats, Floats]:
    """A time with an offset belongs to the business day it falls on; one without is already local."""
    hour, minute, second = (
        pc.if_else(pc.equal(parts[name], ""), "0", parts[name]).cast(pa.float64()).to_numpy()
        for name in ("hour", "minute", "second")
    )
    half = parts["half"].to_numpy(zero_copy_only=False)
    days = np.where((hour > np.where(half == "", 23, 12)) | (minute > 59) | (second >= 61), np.nan, days)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    clock = np.round((hour * 3600 + minute * 60 + second) * 1e6)
    zones = parts["zone"].dictionary_encode()
    offset = np.array([_offset(zone) for zone in zones.dictionary.to_pylist()])[zones.indices.to_numpy()]
    written = days * DAY + clock
    instants = written - offset
    zoned, local = ~np.isnan(instants), np.isnan(offset) & (clock > 0) & ~np.isnan(days)
    there = _index(instants[zoned]).tz_localize("UTC").tz_convert(timezone).tz_localize(None)
    days[zoned] = there.to_numpy().astype(np.int64) // DAY
    placed = _index(written[local]).tz_localize(
        timezone, ambiguous=np.ones(local.sum(), bool), nonexistent="shift_forward"
    )
    instants[local] = placed.tz_convert(None).to_numpy().astype(np.int64)
    return days, instants


def _index(microseconds: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(microseconds.astype(np.int64).astype("datetime64[us]"))


def _offset(zone: str) -> float:
    if zone[:1] not in ("+", "-"):
        return 0.0 if zone else np.nan
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * 60e6 * (-1 if zone[0] == "-" else 1)


@lru_cache(maxsize=100_000)
def _readings(text: str, month_end: bool) -> tuple[float, float]:
    """The day when read day first and when read month first. NaN is no valid date."""
    if found := re.fullmatch(r"(\d\d?)([-/. ])\s?(\d\d?)\2\s?(\d{4})|(\d\d?)([/.])(\d\d?)\6(\d\d)", text):
        first, _, second, year = (group for group in found.groups() if group)
        return _day(year, second, first), _day(year, first, second)
    day = _only_reading(text, month_end)
    return day, day


def _only_reading(text: str, month_end: bool) -> float:
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):
        return day_of(_SPREADSHEET_DAY_ZERO + timedelta(days=int(text[:5])))
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(st|nd|rd|th)\b|(?<=\d{6})\.0$", "", text)
    for pattern in (
        r"(?P<year>\d{4})[-/. ](?P<month>\d\d?|[a-z]{3,})(?:[-/. ](?P<day>\d\d?))?",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)?",
        r"(?P<month>\d\d?)[-/.](?P<year>\d{4})(?P<day>)",
        r"(?:(?P<day>\d\d?)[-/. ]*)?(?P<month>[a-z]{3,})[-/., ']*(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,})[-/. ]+(?P<day>\d\d?)[-/, ]+(?P<year>\d{4}|\d\d)",
    ):
        if found := re.fullmatch(pattern, text):
            return _day(found["year"], found["month"], found["day"] or ("last" if month_end else "1"))
    return np.nan


def _day(year: str, month: str, day: str) -> float:
    full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 69 else 1900)
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    number = int(month) if month.isdigit() else next(named, 0)
    with suppress(ValueError):
        if full_year in YEARS:
            last = calendar.monthrange(full_year, number)[1]
            return day_of(date(full_year, number, last if day == "last" else int(day)))
    return np.nan
