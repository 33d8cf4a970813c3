"""Joins an expansion's evidence with the monitors' gates."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from lender_ops.book.book import Book
from lender_ops.decisions import moves
from lender_ops.decisions.gate import blockers
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.status import status_of
from lender_ops.experiments.expansion import Expansion
from lender_ops.experiments.progress import Progress
from lender_ops.fairness.gate import gate_for_step
from lender_ops.fairness.people import People
from lender_ops.ledger import records
from lender_ops.moments import end_of
from lender_ops.monitors import health
from lender_ops.monitors.lottery import Health, lottery_health
from lender_ops.reporting.pages import memo
from lender_ops.results import Check
from lender_ops.workflows.workspace import Workspace

_OF_THE_EXPERIMENT = ("winners", "balance", "vetoes")
_MOST_NAMED = 5


def progress_of(
    book: Book,
    feeds: tuple[Check, Check] | None = None,
    draws: Sequence[Health] | None = None,
    people: People | None = None,
) -> tuple[Progress, ...]:
    """Of each approved expansion. The night passes the checks that it already has."""
    ladders = [each for each in book.standing.lotteries.values() if each.ladder]
    if not ladders:
        return ()
    feeds = feeds or (health.performance_freshness(book), health.coverage(book))
    draws = lottery_health(book, status_of(book.standing, book.ends_at - 1)) if draws is None else draws
    found, now = [], book.ends_at - 1
    for lottery in ladders:
        objections, gate = list(_objections(lottery.plan.name, *feeds, draws)), None
        if lottery.plan.state(now) == "active":
            gate = gate_for_step(book, lottery, people)
            objections += blockers(gate, book.standing, lottery.plan, now)
        found.append(replace(Expansion(book, lottery, objections).progress(), fairness=gate))
    return tuple(found)


def progress_since_the_night(book: Book) -> tuple[Progress, ...]:
    """Judged afresh, and warned by the latest night that was stored for the book's date or before."""
    if not (stored := records.run_before(book.view, "nightly", book.day + 1)):
        return _warned(progress_of(book), "No night has yet checked the book for drift or worse performance.")
    night = json.loads(stored)
    return warned_by(progress_of(book), [Check(**each) for each in night["checks"]], date.fromisoformat(night["date"]))


def warned_by(found: Iterable[Progress], checks: Sequence[Check], night: date) -> tuple[Progress, ...]:
    """The bound speaks of matured loans. These checks say that the next applicants, or the times, may be different."""
    failing = [each.subject for each in checks if (each.monitor, each.status) == ("performance", "fail")]
    failing += [f"drift in {each.subject}" for each in checks if (each.monitor, each.status) == ("drift", "fail")]
    if not failing:
        return tuple(found)
    more = f", and {len(failing) - _MOST_NAMED} more" * (len(failing) > _MOST_NAMED)
    return _warned(
        found,
        f"On the night of {night}, the whole book failed these checks: {', '.join(failing[:_MOST_NAMED])}{more}. "
        "They do not block a step, but the band's next loans may be unlike its matured ones.",
    )


def _warned(found: Iterable[Progress], warning: str) -> tuple[Progress, ...]:
    return tuple(replace(each, warning=warning) if each.check else each for each in found)


def _objections(name: str, freshness: Check, coverage: Check, draws: Sequence[Health]) -> Iterator[str]:
    if freshness.status != "pass":
        yield f"The data is not fresh. {freshness.message}"
    if coverage.status == "fail":
        yield coverage.message
    for check in (check for each in draws if each.plan.name == name for check in each.checks):
        if check.status == "fail" and check.subject.endswith(_OF_THE_EXPERIMENT):
            yield f"The draw fails a check. {check.message}"


def with_memos(workspace: Workspace, found: Iterable[Progress]) -> tuple[Progress, ...]:
    settings = workspace.settings()
    return tuple(
        replace(each, memo=str(workspace.publish(f"memo-{each.plan.name}-{each.date}.html", memo(each, settings))))
        for each in found
    )


def pause_where_due(standing: Standing, found: Iterable[Progress], now: int) -> None:
    """A finding about a past date does not undo what two people have since accepted."""
    for each in found:
        lottery, seen_until = standing.lotteries[each.plan.name], end_of(each.date, standing.settings.timezone)
        assert lottery.ladder
        due = each.pause
        if due and due.band <= lottery.ladder.band and lottery.ladder.resumed_at.get(due.band, 0) < seen_until:
            moves.pause(standing, lottery, due.band, due.reason, now, loses=due.loses)
