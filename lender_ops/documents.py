"""What people and their programs write: settings, maps, plans, scenarios and requests."""

import json
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from lender_ops.errors import Refused
from lender_ops.names import INVISIBLE, ODD_SPACE

_TYPE_NAME = re.compile(r"(constrained-)?(float|int|str|bool)|(dict|function-\w+)\[.*")
_SHOWN, _MOST_FAULTS, _LONGEST = 80, 10, 5_000_000
_SLIPS = {
    "^```": "Remove the ``` lines that came with it when it was copied.",
    "[“”‘’„]": 'It has curly quotes, as a word processor types them. Use straight ones: ".',
    f"{INVISIBLE}|{ODD_SPACE}": "It has an invisible space, as pasted from a page. Type that line again.",
    r'"[^"]*\\': "Write a path with / between its folders, or put it in single quotes.",
    r"= *(True|TRUE|False|FALSE|[Yy]es|[Nn]o)$": "Write true or false, in lower case.",
    r"= *\d{1,4}[/.-]\d\d?[/.-]\d+$": "Write a date as 2027-01-31.",
    r"= *[\d.,]+ *%$": "Write a share as a fraction: 5% is 0.05.",
    r"= *([$€£].*|\.\d+|\d+([, ]\d+)+(\.\d+)?|[\d.]+ *[kKmM])$": "Write a plain number, such as 500000 or 0.05.",
    r"= *\[? *[^\W\d]": "Put text in quotes.",
    r"^\[[\w.]+\]$": "Give each [table] once, with all its lines under it.",
    r"^[\w .-]+:": "Put = between a name and its value.",
    r"^[\w.-]+ [^=]*\w *=": "Put a name that has spaces in quotes.",
}


class Document(BaseModel):
    """A misspelt key is an error, because ignoring it would silently apply a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.check(read_toml(path), str(path))

    @classmethod
    def check(cls, content: Mapping[str, Any], origin: str) -> Self:
        with explained(origin):
            return cls.model_validate(content)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = unicodedata.normalize("NFC", file.read(_LONGEST + 1))
        if len(text) > _LONGEST:
            raise Refused(f"{path} is longer than {_LONGEST:,} characters, which is the limit. Is it the right file?")
        return tomllib.loads(text)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise Refused(f"{path} is not in the UTF-8 encoding. Save it as UTF-8.") from error
    except RecursionError as error:
        raise Refused(f"{path} has brackets nested too deeply.") from error
    except ValueError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.rstrip().split("\n")[: int(number[1]) if number else None][-1].partition("#")[0].strip()
        advice = next((advice for slip, advice in _SLIPS.items() if re.search(slip, line)), "")
        raise Refused(f"{path} is not valid TOML: {error}. {advice}".strip()) from error


def refuse_repeated_keys(valid_json: str | bytes, origin: str) -> None:
    """A parser lets the last one win, which could turn a failed check into a pass."""
    try:
        _each_key_once(valid_json if isinstance(valid_json, str) else valid_json.decode())
    except KeyError as error:
        raise Refused(f"{origin}: the key {error.args[0][:_SHOWN]!r} is given twice.") from error


def _distinct(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise KeyError(Counter(name for name, _ in pairs).most_common(1)[0][0])


_each_key_once = json.JSONDecoder(object_pairs_hook=_distinct, parse_float=str, parse_int=str).decode


@contextmanager
def explained(origin: str) -> Iterator[None]:
    """Turns pydantic's faults into a refusal that names each one."""
    try:
        yield
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():  # a value that fits none of several types is one fault
            where = ".".join(str(part)[:_SHOWN] for part in fault["loc"] if not _TYPE_NAME.fullmatch(str(part)))
            faults.setdefault(where, f"{origin}: {_explain(where, fault)}")
        message = "\n".join(list(faults.values())[:_MOST_FAULTS])
        raise Refused(message.encode(errors="replace").decode()) from error


def _explain(where: str, fault: Mapping[str, Any]) -> str:
    match fault["type"]:
        case "extra_forbidden":
            return f"{where} is not a known key. Check its spelling, and what it stands under."
        case "missing":
            return f"{where} is required."
        case "value_error":
            return f"{where}{': ' if where else ''}{fault['ctx']['error']}"
        case "json_invalid":
            return f"it is not valid JSON ({fault['ctx']['error']})."
        case "model_type" if not where:
            return "it must be an object, with a name for each value."
        case "string_pattern_mismatch" if "x00" in fault["ctx"]["pattern"]:
            return f"{where} holds a control character."
    return f"{where} = {repr(fault['input'])[:_SHOWN]}: {fault['msg']}."
