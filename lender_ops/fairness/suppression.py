"""Makes a review safe to print and to store."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from lender_ops.fairness.findings import UNKNOWN, Review
from lender_ops.settings import Fairness


def for_reports(review: Review, settings: Fairness) -> Review:
    """Small cells go, and the figures beside them are rounded, so that subtraction does not bring them back."""
    least, hidden = settings.small_cell, dict[str, int]()
    small = [each for each in review.groups if (each.decided or each.applications) < least]
    for each in small:
        hidden[each.attribute] = hidden.get(each.attribute, 0) + 1
    thin = [(e.attribute, e.group) for e in small] + [(e.attribute, e.group) for e in review.stages if e.cases < least]
    blurred = {part for attribute, group in thin if group != UNKNOWN for part in attribute.split(" × ")}

    def rounded(row: Any, *counts: str) -> Any:
        if blurred.isdisjoint(row.attribute.split(" × ")):
            return row
        return replace(row, **{name: round(getattr(row, name), -1) for name in counts})

    shown = replace(
        review,
        groups=tuple(
            rounded(e, "applications", "decided") for e in review.groups if (e.decided or e.applications) >= least
        ),
        stages=tuple(rounded(each, "cases") for each in review.stages if each.cases >= least),
        same_risk=tuple(rounded(each, "loans") for each in review.same_risk if each.loans >= least),
        suppressed=hidden,
        rounded=tuple(sorted(blurred)),
    )
    found: Review = _as_printed(shown)
    return found


def _as_printed(part: Any) -> Any:
    """A rate at full precision gives away the counts behind it."""
    if isinstance(part, float):
        return round(part, 3)
    if isinstance(part, tuple):
        return tuple(map(_as_printed, part))
    if isinstance(part, dict):
        return {name: _as_printed(each) for name, each in part.items()}
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{each.name: _as_printed(getattr(part, each.name)) for each in fields(part)})
    return part
