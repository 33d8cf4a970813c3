"""Reads a table of applications as requests, with the import's own readers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from lender_ops.decisions.requests import Request
from lender_ops.errors import Refused
from lender_ops.intake.applicants import parsed_rows
from lender_ops.intake.formats import open_source
from lender_ops.intake.maps import Map, bind
from lender_ops.ledger.columns import NO_KNOCKOUT, Column, columns_for
from lender_ops.names import name_key
from lender_ops.settings import Settings

_CHECK_HEADING = re.compile(r"checks?[\s_.:-]+(.+)|(.+?)[\s_.-]+check", re.IGNORECASE)
_CHECK = "check:"
_REFUSAL_WORDS = re.compile(
    r"fraud|legal|sanction|afford|identity|(?<![a-z])(kyc|aml|ofac|pep)(?![a-z])", re.IGNORECASE
)


class RequestTable:
    def __init__(
        self,
        origin: Path | pd.DataFrame,
        mapping: Any,
        options: dict[str, str | None],
        settings: Settings,
        *,
        needs_score: bool,
    ) -> None:
        self._settings, self._map = settings, Map.given(mapping)
        required = settings.score.required_checks if settings.score else ()
        columns = [c for c in columns_for(settings) if c.name in (*Request.model_fields, "knockout") or ":" in c.stored]
        columns += [Column("supersedes", "id"), Column("reasons", "text")]
        columns += [Column(name, "flag", _CHECK + name) for name in required]
        self._source = source = open_source(origin, self._map.file_options(options), self._map.header_keys(columns))
        known = {name_key(column.name) for column in columns}
        for heading in source.header:
            if (found := _CHECK_HEADING.fullmatch(heading.strip())) and name_key(heading) not in known:
                name = found[1] or found[2]
                name = next((each for each in required if name_key(each) == name_key(name)), name)
                columns.append(Column(heading, "flag", _CHECK + name))
        self._map.check_names([*columns_for(settings), *columns])
        self._bound = bind(self._map, columns, source.header, source.name)
        given = [each.column.stored if each.column.type == "flag" else each.column.name for each in self._bound]
        checks = [_CHECK + check for check in required] + [name for name in given if name.startswith(_CHECK)]
        for name in ("application_id", "amount", *["score"] * needs_score, *checks):
            if given.count(name) != 1 and (name.startswith(_CHECK) or name not in given):
                remedy = "It has several; keep one" if name in given else "Add it, or name it in a map"
                raise Refused(f"{source.name} needs one column {name.removeprefix(_CHECK)!r}. {remedy}.")
        source.id_place = next(each.place for each in self._bound if each.column.name == "application_id")
        used = {each.place for each in self._bound}
        self.ignored_columns = tuple(name for place, name in enumerate(source.header) if name and place not in used)
        if heading := next(filter(_REFUSAL_WORDS.search, self.ignored_columns), ""):
            raise Refused(
                f"{source.name} has a column {heading!r} that would be ignored, and it may hold refusals. If yes means "
                f"passed, rename it check_{heading}. If yes means refused, map it to knockout. Otherwise remove it."
            )

    def requests(self) -> Iterator[tuple[str, Request]]:
        for numbers, parsed in parsed_rows(self._source, self._bound, self._map, self._settings, "decided"):
            for number, row in zip(numbers.tolist(), parsed.to_pylist(), strict=True):
                where = f"{self._source.name}, row {number}"
                yield where, Request.check(self._request(row), where)

    def _request(self, row: dict[str, Any]) -> dict[str, Any]:
        request: dict[str, Any] = {"checks": {}, "features": {}}
        for name, value in row.items():
            if value is None:
                continue
            if name.startswith(_CHECK):
                request["checks"][name.removeprefix(_CHECK)] = bool(value)
            elif ":" in name:
                request["features"][name.split(":", 2)[2]] = value
            elif name == "reasons":
                request[name] = [reason.strip() for reason in re.split("[;|]", value) if reason.strip()]
            elif name != "knockout":
                request["score" if name == "grade" else name] = value
        if (knockout := row.get("knockout")) not in (None, NO_KNOCKOUT):
            request["checks"]["knockout" if knockout == "yes" else knockout] = False
        if "amount" in request:
            request["amount"] /= self._settings.minor_units
        return request
