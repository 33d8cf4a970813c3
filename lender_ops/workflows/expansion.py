"""Joins an expansion's evidence with the monitors' gates."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from lender_ops.book.book import Book
from lender_ops.decisions import moves
from lender_ops.decisions.gate import blockers
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.status import status_of
from lender_ops.experiments.expansion import Expansion
from lender_ops.experiments.progress import Progress
from lender_ops.fairness.gate import gate_for_step
from lender_ops.fairness.people import People
from lender_ops.moments import end_of
from lender_ops.monitors import health
from lender_ops.monitors.lottery import Health, lottery_health
from lender_ops.reporting.pages import memo
from lender_ops.results import Check
from lender_ops.workflows.workspace import Workspace

_OF_THE_EXPERIMENT = ("winners", "balance", "vetoes")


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
