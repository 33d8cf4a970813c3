"""Keeps figures about protected groups from readers who lack the fair-lending role."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from lender_ops.fairness.findings import MONITOR

WITHHELD = "The figures are for the fair-lending role."


def findings_in(result: Any) -> list[str]:
    """The sentences of every fairness check and gate within a result, longest first."""
    return sorted(set(filter(None, _findings(to_jsonable_python(result)))), key=len, reverse=True)


def _findings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if value.get("monitor") == MONITOR:
            yield value.get("message", "")
        if "rests_on" in value and value["status"] in ("watch", "waived"):
            yield from value.get("findings", ())
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _findings(each)


def without(value: Any, texts: Collection[str], in_their_place: str = WITHHELD) -> Any:
    """For JSON. Plans and their blockers quote the gate's findings, so these are sought in every string."""
    if isinstance(value, dict):
        kept = {key: without(each, texts, in_their_place) for key, each in value.items()}
        if value.get("monitor") == MONITOR:
            kept |= dict.fromkeys(kept.keys() & {"value", "low", "high"})
        return kept | ({"moves": []} if "rests_on" in value and "moves" in value else {})
    if isinstance(value, list):
        return [without(each, texts, in_their_place) for each in value]
    for text in texts if isinstance(value, str) else ():
        value = value.replace(text, in_their_place)
    return value


def withheld(result: Any) -> Any:
    """A result as JSON, less its figures about protected groups."""
    return without(plain := to_jsonable_python(result), findings_in(plain))
