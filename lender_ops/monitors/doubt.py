"""Old or partial data can still show a problem, but it cannot show that there is none."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from lender_ops.results import Check


def unless_failing[Result](result: Result, *feeds: Check) -> Result:
    """If one of these data-health checks fails, every `pass` in the result becomes `insufficient`."""
    for feed in feeds:
        if feed.status == "fail":
            why = (
                f"the {feed.subject} feed has stopped"
                if feed.monitor == "freshness"
                else "too many loans lack a record"
            )
            result = _without_passes(result, f"Not judged: {why}.")
    return result


def _without_passes(part: Any, message: str) -> Any:
    if isinstance(part, tuple):
        return tuple(_without_passes(each, message) for each in part)
    if isinstance(part, Check):
        return replace(part, status="insufficient", message=message) if part.status == "pass" else part
    if not is_dataclass(part) or isinstance(part, type):
        return part
    changed = {field.name: _without_passes(getattr(part, field.name), message) for field in fields(part)}
    return replace(part, **changed | ({"status": "insufficient"} if changed.get("status") == "pass" else {}))
