"""An expansion's bound speaks of matured loans. The night says whether the next ones may differ."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from lender_ops.book.book import Book
from lender_ops.decisions.waivers import was_waived
from lender_ops.experiments.progress import Progress
from lender_ops.ledger import records
from lender_ops.monitors.drift import JOINT
from lender_ops.reporting.night import is_stale
from lender_ops.results import Check

_NAMES = {"performance": "{}", JOINT[0]: "drift in {}", "drift": "drift in {}"}
_MOST_NAMED = 12


def warned_by_the_latest_night(found: Iterable[Progress], book: Book) -> tuple[Progress, ...]:
    if not (stored := records.run_before(book.view, "nightly", book.day + 1)):
        return warned_by(found, (), None)
    night = json.loads(stored)
    return warned_by(found, [Check(**each) for each in night["checks"]], date.fromisoformat(night["date"]))


def warned_by(found: Iterable[Progress], checks: Sequence[Check], night: date | None) -> tuple[Progress, ...]:
    """Only a running plan is warned."""
    return tuple(
        replace(each, warning=" ".join(_sentences(checks, night, each.date)) or None) if each.check else each
        for each in found
    )


def _sentences(checks: Sequence[Check], night: date | None, today: date) -> Iterator[str]:
    if night is None:
        yield "No night has yet checked the book for drift or worse performance."
        return
    if is_stale(night, today):
        yield f"No night has checked the book since {night}."
    failed = [
        name.format(check.subject) + " (waived)" * was_waived(check)
        for monitor, name in _NAMES.items()
        for check in checks
        if check.monitor == monitor and (check.status == "fail" or was_waived(check))
    ]
    if failed:
        more = f", and {len(failed) - _MOST_NAMED} more" * (len(failed) > _MOST_NAMED)
        yield f"On the night of {night}, the whole book failed these checks: {', '.join(failed[:_MOST_NAMED])}{more}."
        yield "They do not block a step, but the band's next loans may be unlike its matured ones."
    judged = {check.monitor for check in checks if check.status != "insufficient"}
    if unjudged := [each for each in ("drift", "performance") if each not in judged]:
        yield f"The night of {night} could not judge {' or '.join(unjudged)}."
