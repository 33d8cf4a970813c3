"""When two spellings are one name or one id, and what a column's name suggests."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

NO_ID = ("null", "nan", "none", "n/a", "#n/a", "\\n")
INVISIBLE, ODD_SPACE = "[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]", "[\u00a0\u2007\u2009\u202f]"
"""What comes along with text that is pasted from a page."""
_WHOLE_WITH_A_POINT = re.compile(r"-?\d+\.0+")
_PROTECTED = r"(^|_)(sex|gender|race|ethnicity|age|marriage|marital|religion|nationality|disability)(_|$)"
_NOT_A_BORROWERS_AGE = r"(account|loan|business|vehicle|company|credit|file|trade).*age"


def label(value: Any) -> Any:
    """Spelt as an import spells it, so that a later file finds the same application."""
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", re.sub(ODD_SPACE, " ", re.sub(INVISIBLE, "", value)))
        text = value.strip()
        return text.partition(".")[0] if text.endswith("0") and _WHOLE_WITH_A_POINT.fullmatch(text) else text
    return str(value) if type(value) is int else value


def applicant_key(applicant_id: str) -> str:
    """What the spellings of one person's id share. Older ledgers hold ids that `label` would now spell otherwise."""
    return str(label(applicant_id)).lower()


@lru_cache(maxsize=8_192)
def name_key(name: str) -> str:
    """What two spellings of one name share: "Applied At " and "applied_at" have the same key."""
    return re.sub(rf"[\s_.-]+|{INVISIBLE}", "", unicodedata.normalize("NFKC", name)).casefold()


def words_of(name: str) -> str:
    """In lower case, and joined by underscores."""
    return re.sub(r"\W+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def looks_protected(name: str) -> bool:
    words = words_of(name)
    return bool(re.search(_PROTECTED, words)) and not re.search(_NOT_A_BORROWERS_AGE, words)
