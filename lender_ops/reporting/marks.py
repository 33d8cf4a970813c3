"""Marks in a page for the console: the parts that speak of protected groups, and the terms that it is about."""

import re
from hashlib import sha256
from typing import Any

from markupsafe import escape

from lender_ops.decisions.plan_files import PlanFile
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


def of_terms(file: PlanFile) -> str:
    """Two plans may share a name until one is proposed."""
    return f"<!--terms {sha256(file.model_dump_json().encode()).hexdigest()}-->\n"
