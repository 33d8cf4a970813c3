"""Marks the parts of a page that speak of protected groups, so that the console can leave them out."""

import re
from typing import Any

from markupsafe import escape

from lender_ops.fairness.withholding import WITHHELD, findings_in

_BEGIN, _END, _IS_MARKED = "<!--protected-->", "<!--/protected-->", "<!--marked-->\n"
_PART = re.compile(f"{_BEGIN}.*?{_END}", re.DOTALL)


def marked(page: str, result: Any) -> str:
    """Templates mark their own tables. This adds the findings, wherever they are quoted."""
    findings = [re.escape(str(escape(text))) for text in findings_in(result)]
    parts = re.compile("|".join([_PART.pattern, *findings]), re.DOTALL)
    return parts.sub(lambda found: found[0] if _BEGIN in found[0] else _BEGIN + found[0] + _END, page) + _IS_MARKED


def without_marked_parts(page: str) -> str | None:
    """None for a page that was never marked."""
    return _PART.sub(f'<span class="note">{WITHHELD}</span>', page) if page.endswith(_IS_MARKED) else None
