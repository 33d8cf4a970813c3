"""A result as named figures, and as flat tables that hold every one of them."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lender_ops.intake.problems import inert

_ABSENT = "(absent)"
_NAMING = ("band", "grade", "vintage", "month", "name", "figure", "subject", "group", "feature", "policy", "text")
_KEYED = ("groups",)
"""Objects whose keys are names from the data, and so are rows."""


@dataclass(frozen=True)
class Difference:
    figure: str
    stated: Any
    found: Any


def differences(stated: Any, found: Any, path: str = "") -> Iterator[Difference]:
    """Of two JSON values. A path gives each row's name beside its place."""
    if isinstance(stated, dict) and isinstance(found, dict):
        for key in stated | found:
            yield from differences(stated.get(key, _ABSENT), found.get(key, _ABSENT), f"{path}.{key}".lstrip("."))
    elif isinstance(stated, list) and isinstance(found, list) and len(stated) == len(found):
        for place, (one, other) in enumerate(zip(stated, found, strict=True)):
            name = next(
                (f" {one[key]}" for key in _NAMING if isinstance(one, dict) and isinstance(one.get(key), str)), ""
            )
            yield from differences(one, other, f"{path}[{place}{name[:40]}]")
    elif not (
        stated == found
        or (type(stated) is type(found) is float and math.isclose(stated, found, rel_tol=1e-7, abs_tol=1e-10))
    ):
        yield Difference(
            path, *(f"{len(each)} entries" if isinstance(each, list | dict) else each for each in (stated, found))
        )


def csv_files(content: dict[str, Any]) -> dict[str, bytes]:
    """One for each list of rows, and `other` for the rest. `within` names a row's parent in another table."""
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def cells(value: Any, table: str, column: str, within: str) -> dict[str, Any]:
        name = re.sub(r"[^a-z0-9_.]", "_", f"{table}.{column}".strip(".").lower())[:120]
        if isinstance(value, dict) and column.endswith(_KEYED):
            value = [
                {"name": key} | (each if isinstance(each, dict) else {"value": each}) for key, each in value.items()
            ]
        if isinstance(value, dict):
            return {
                k: v
                for key, each in value.items()
                for k, v in cells(each, table, f"{column}.{key}".lstrip("."), within).items()
            }
        if not isinstance(value, list):
            return {column: value}
        for place, each in enumerate(value):
            rows, row = tables[name], {"within": within, "row": place} if within else {"row": place}
            rows.append(
                row
                | cells(each if isinstance(each, dict) else {"value": each}, name, "", f"{within}/{place}".lstrip("/"))
            )
        return {}

    tables["other"] = [{"figure": name, "value": value} for name, value in cells(content, "", "", "").items()]
    return {f"{name.removeprefix('night.')}.csv": _as_csv(rows) for name, rows in tables.items()}


def _as_csv(rows: list[dict[str, Any]]) -> bytes:
    text, names = io.StringIO(), list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(text)
    writer.writerow(map(inert, names))
    writer.writerows(
        [inert(value) if isinstance(value := row.get(name), str) else value for name in names] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")
