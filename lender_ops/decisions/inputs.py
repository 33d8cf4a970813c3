"""Turns a request, or a posted fact, into the ledger's rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, TypeAdapter, create_model

from lender_ops.decisions.requests import Features, Id, Request, Text
from lender_ops.documents import Document, explained
from lender_ops.errors import Refused
from lender_ops.ledger.columns import (
    HIGHEST_RATE,
    NO_KNOCKOUT,
    NOT_KNOCKED_OUT,
    SOUNDS_LIKE_A_PASS,
    Column,
    columns_for,
)
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.imports import kind_of
from lender_ops.ledger.kinds import APPLICATION, Kind
from lender_ops.moments import day_of, microseconds
from lender_ops.names import label, name_key
from lender_ops.settings import Settings

MOST_FACTS = 1_000
_MAY_BE_FEATURES = ("amount", "score", "pd", "segment", "score_version", "pricing_version")


@dataclass(frozen=True)
class Fact:
    """One application's values, under the ledger's names."""

    application_id: str
    values: Row

    @property
    def introduces_the_application(self) -> bool:
        return not self.values.keys().isdisjoint(("applied_on", "amount", "decision", "decided_by_fallback"))


class Inputs:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._columns = columns_for(settings)
        packed = [column for column in self._columns if ":" in column.stored]
        self._packed = {name_key(column.name): column for column in reversed(packed)}
        self._packed |= {name_key(c.name): c for c in packed if APPLICATION.is_private(c.stored)}
        self._also_features = [name for name in _MAY_BE_FEATURES if name_key(name) in self._packed]
        self._place = lru_cache(maxsize=8_192)(self._find_place)
        self._facts: TypeAdapter[Any] | None = None

    def of_request(self, request: Request) -> tuple[Row, Row]:
        """Its personal values, and its protected ones. A feature that is not declared is kept too."""
        features = {name: getattr(request, name) for name in self._also_features} | request.features
        personal, protected = self._private(features)
        return {"applicant_id": request.applicant_id} | personal, protected

    def _private(self, features: Mapping[str, Any]) -> tuple[Row, Row]:
        personal: Row = {}
        protected: Row = {}
        for name, value in features.items():
            if value is None:
                continue
            stored, is_number, is_protected = self._place(name, type(value) is not float)
            if not is_number:
                value = label(str(value).lower() if type(value) is bool else str(value))
            (protected if is_protected else personal)[stored] = value + 0.0 if is_number else value
        return personal, protected

    def _find_place(self, name: str, is_text: bool) -> tuple[str, bool, bool]:
        if (column := self._packed.get(name_key(name))) is None:
            return APPLICATION.packed_column("text" if is_text else "number", name), not is_text, False
        if is_text and column.type == "feature":
            raise Refused(f"features.{name} is declared numeric, so it must be a number or null.")
        return column.stored, column.type == "feature", not APPLICATION.is_private(column.stored)

    def facts(self, given: Any, origin: str = "The facts") -> list[Fact]:
        """Takes one object or a list of them."""
        listed = given["facts"] if isinstance(given, dict) and given.keys() == {"facts"} else given
        listed = listed if isinstance(listed, list) else [listed]
        if not 0 < len(listed) <= MOST_FACTS:
            raise Refused(f"{origin}: send from 1 to {MOST_FACTS:,} at a time. For more, import a file.")
        self._facts = self._facts or TypeAdapter(fact_model(self._columns))
        facts = []
        for number, each in enumerate(listed, 1):
            where = f"{origin}, number {number}" if len(listed) > 1 else origin
            with explained(where):
                checked = self._facts.validate_python(each)
            facts.append(self._stored(checked, where))
        return facts

    def _stored(self, checked: Any, where: str) -> Fact:
        personal, protected = self._private(checked.features)
        values = personal | protected
        for place, column in enumerate(self._columns):
            if (value := getattr(checked, f"c{place}")) is None or value == "":
                continue
            if isinstance(value, datetime):
                zone = ZoneInfo(self.settings.timezone)
                value = value.astimezone(zone) if value.tzinfo else value.replace(tzinfo=zone)
                if column.type == "moment":
                    values[column.name] = microseconds(value)
            if isinstance(value, date):
                value = day_of(value.date() if isinstance(value, datetime) else value)
            values[column.stored] = self.settings.in_minor_units(value) if column.type == "money" else value
        if values.get("rate", 0) > 1 and "term_days" not in values:
            raise Refused(f"{where}: rate is a yearly fraction, so 14.9% is 0.149.")
        application_id = values.pop("application_id")
        if not values:
            raise Refused(f"{where}: it names {application_id!r}, and states nothing about it.")
        return Fact(application_id, values)


def by_kind(fact: Fact) -> dict[Kind, tuple[Row, Row]]:
    """For each kind of fact that these values state, its public and its private part."""
    parts: dict[Kind, tuple[Row, Row]] = {}
    for name, value in fact.values.items():
        kind = kind_of(name)
        parts.setdefault(kind, ({"application_id": fact.application_id}, {}))[kind.is_private(name)][name] = value
    return {kind: part for kind, part in parts.items() if part[1] or part[0].keys() - set(kind.key)}


class _WithFeatures(Document):
    model_config = ConfigDict(strict=True)

    features: Features = Field(default_factory=dict)


def fact_model(columns: list[Column]) -> type[Document]:
    """The import's columns, as typed JSON."""
    fields: dict[str, Any] = {
        f"c{place}": (Id, Field(alias=column.name))
        if column.name == "application_id"
        else (_type_of(column) | None, Field(default=None, alias=column.name))
        for place, column in enumerate(columns)
    }
    return create_model("Fact", __base__=_WithFeatures, **fields)


def _type_of(column: Column) -> Any:
    match column.type:
        case "id":
            return Id
        case "text":
            return Annotated[Text, BeforeValidator(label)]
        case "knockout":
            return Annotated[Text, BeforeValidator(_knockout)]
        case "choice":
            spelt = {choice.lower(): choice for choice in column.choices}
            return Annotated[Literal[column.choices], BeforeValidator(lambda v: spelt.get(label(str(v)).lower(), v))]
        case "flag":
            return Annotated[bool, BeforeValidator(lambda value: bool(value) if value in (0, 1) else value)]
        case "date" | "moment":
            return Annotated[datetime | date, PlainValidator(_when, json_schema_input_type=datetime | date)]
        case "whole":
            whole = BeforeValidator(lambda value: int(value) if type(value) is float and value.is_integer() else value)
            return Annotated[int, Field(ge=int(column.low), le=int(column.high)), whole]
    return Annotated[float, Field(ge=column.low, le=HIGHEST_RATE if column.stored == "rate" else column.high)]


def _knockout(value: Any) -> Any:
    word = label(int(value) if type(value) is bool else value)
    if str(word).lower() in SOUNDS_LIKE_A_PASS:
        raise ValueError(f"{word!r} would be taken for the name of the rule that refused. For a pass, send false.")
    return NO_KNOCKOUT if str(word).lower() in NOT_KNOCKED_OUT else "yes" if word == "1" else word


def _when(value: Any) -> date:
    text = str(value).strip() if isinstance(value, str | date) else ""
    try:
        when = (datetime if len(text) > len("2027-01-15") else date).fromisoformat(text)
    except ValueError as error:
        raise ValueError("write it as 2027-01-15 or 2027-01-15T09:30:00Z.") from error
    if not 1901 <= when.year <= 2100:
        raise ValueError("the year must be from 1901 to 2100.")
    return when
