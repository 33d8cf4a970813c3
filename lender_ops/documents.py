"""The TOML files that people write: settings, maps and scenarios."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from lender_ops.errors import Refused


def name_key(name: str) -> str:
    """What two spellings of one name share: "Applied At " and "applied_at" have the same key."""
    return re.sub(r"[\s_.\-\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


class Document(BaseModel):
    """A misspelt key is an error, because ignoring it would silently apply a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = tomllib.loads(unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise Refused(f"{path} cannot be read: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise Refused(f"{path} is not in the UTF-8 encoding. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise Refused(f"{path} is not valid TOML: {error}.") from error
        return cls.check(content, str(path))

    @classmethod
    def check(cls, content: Mapping[str, Any], origin: str) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise Refused("\n".join(f"{origin}: {_explain(fault)}" for fault in error.errors())) from error


def _explain(fault: Mapping[str, Any]) -> str:
    where = ".".join(str(part) for part in fault["loc"])
    match fault["type"]:
        case "extra_forbidden":
            return f"{where} is not a known key. Check its spelling and the [table] it stands under."
        case "missing":
            return f"{where} is required."
        case "value_error":
            return f"{where}{': ' if where else ''}{fault['ctx']['error']}"
    return f"{where} = {fault['input']!r}: {fault['msg']}."
