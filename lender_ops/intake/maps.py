"""A map from a file's columns and codes to ours, and its binding to one file's header."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from lender_ops.documents import Document
from lender_ops.errors import Refused
from lender_ops.intake.dates import is_format
from lender_ops.intake.header import HEAD_ROWS
from lender_ops.ledger.columns import HIGHEST_RATE, NUMERIC, Column
from lender_ops.names import name_key

Value = bool | int | float | str | datetime | date
Days = Annotated[int, Field(ge=-3_650, le=3_650)]


class FileOptions(Document):
    encoding: str = "utf-8"
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None


class Map(Document):
    file: FileOptions = FileOptions()
    columns: dict[str, str] = Field(default_factory=dict)
    values: dict[str, dict[str, Value]] = Field(default_factory=dict)
    constants: dict[str, Value] = Field(default_factory=dict)
    missing: dict[str, list[Value]] = Field(default_factory=dict)
    formats: dict[str, str] = Field(default_factory=dict)
    scale: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    delay_days: dict[str, Days | dict[str, Days]] = Field(default_factory=dict)

    @classmethod
    def given(cls, mapping: str | os.PathLike[str] | Mapping[str, Any] | None) -> Map:
        return (
            cls.read(Path(mapping)) if isinstance(mapping, str | os.PathLike) else cls.check(mapping or {}, "The map")
        )

    def file_options(self, overrides: Mapping[str, str | None]) -> FileOptions:
        return self.file.model_copy(update={name: value for name, value in overrides.items() if value})

    def check_names(self, columns: Sequence[Column]) -> None:
        """A misspelt name would otherwise leave a column unread, or a code untranslated."""
        known = [column.name for column in columns]
        dates = [column.name for column in columns if column.type in ("date", "moment")]
        numbers = [column.name for column in columns if column.type in NUMERIC]
        for table in ("columns", "values", "constants", "missing", "formats", "scale", "delay_days"):
            for name in getattr(self, table):
                if name not in known:
                    raise Refused(
                        f"The map's [{table}] names {name!r}, which is not one of our columns{_hint(name, known)}. "
                        "Our name stands on the left, and a feature must be declared in lender-ops.toml."
                    )
                if name not in {"formats": dates, "delay_days": dates, "scale": numbers}.get(table, known):
                    raise Refused(f"The map's [{table}] does not apply to {name}, given the kind of value it holds.")
        for name, spelling in self.formats.items():
            if not is_format(spelling):
                raise Refused(f'The map\'s [formats] gives {name} {spelling!r}. Use codes as in "%d/%m/%Y" or "%Y%m".')
        statuses = next(column.choices for column in columns if column.name == "status")
        for name, delay in self.delay_days.items():
            if isinstance(delay, dict) and not set(delay) <= set(statuses):
                raise Refused(f"The map's [delay_days] for {name} must name statuses: {', '.join(statuses)}.")

    def header_keys(self, columns: Sequence[Column]) -> set[str]:
        """The names to look for when finding a file's header."""
        return {name_key(self.columns.get(column.name, column.name)) for column in columns} - {""}


@dataclass(frozen=True)
class Bound:
    """One of our columns, and where this file keeps it. `place` is None for a constant."""

    column: Column
    place: int | None
    heading: str


def bind(mapping: Map, columns: Sequence[Column], header: Sequence[str], source: str) -> list[Bound]:
    keys = [name_key(heading) for heading in header]
    bound = []
    for column in columns:
        theirs = mapping.columns.get(column.name, column.name)
        places = [place for place, key in enumerate(keys) if key and key == name_key(theirs)]
        if column.name in mapping.columns:
            places = [place for place in places if header[place].strip() == theirs] or places
        if len(places) > 1:
            raise Refused(
                f"{source} has {len(places)} columns named {theirs!r}. Remove all but one, or name one in the map."
            )
        if places and column.name in mapping.constants:
            raise Refused(
                f"{source} has a column {header[places[0]]!r}, and the map gives {column.name} a constant too. "
                f'Remove the constant, or ignore the column with {column.name} = "" under [columns].'
            )
        if places:
            bound.append(Bound(column, places[0], header[places[0]].strip()))
        elif column.name in mapping.constants:
            bound.append(Bound(column, None, column.name))
        elif theirs and column.name in mapping.columns:
            raise Refused(
                f"{source} has no column {theirs!r}, which the map reads as {column.name}{_hint(theirs, header)}. "
                f"Its columns are: {_listed(header)}."
            )
    # Another lender's outcome is never also ours, whatever its column is called.
    elsewhere = [each.place for each in bound if each.column.name == "bad_elsewhere"]
    bound = [each for each in bound if each.column.name != "bad" or each.place not in elsewhere]
    if not any(each.place is not None and each.column.name != "application_id" for each in bound):
        raise Refused(
            f"{source} has no column that we know how to read. Its columns are: {_listed(header)}. "
            "Give a map with --map; `lender-ops init DIR --from FILE` drafts one. "
            f"The header must be within the first {HEAD_ROWS} rows."
        )
    # A rate over 1 is a percentage by mistake, unless the loans are short or the map settles the unit.
    if "rate" in mapping.scale or any(each.column.name == "term_days" for each in bound):
        return [
            replace(b, column=replace(b.column, high=HIGHEST_RATE)) if b.column.stored == "rate" else b for b in bound
        ]
    return bound


def _hint(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def _listed(header: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in header[:30]) + (", …" if len(header) > 30 else "")
