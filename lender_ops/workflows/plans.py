"""What people do to plans, alerts and tokens."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from lender_ops.decisions import approvals, pacing, tokens
from lender_ops.decisions.desk import Desk
from lender_ops.decisions.plans import PlanFile, Terms
from lender_ops.decisions.standing import Standing, Token
from lender_ops.decisions.status import PlanStatus, Status, plan_status, status_of
from lender_ops.errors import Refused
from lender_ops.ledger import log, tables
from lender_ops.ledger.database import WAIT_FOR_WRITER_SECONDS
from lender_ops.workflows.workspace import Workspace

if TYPE_CHECKING:
    from lender_ops.experiments.brief import Brief

_LONGEST_NOTE = 1_000


@dataclass(frozen=True)
class Proposal(PlanStatus):
    report: str = ""
    """The brief for the approver, which carries the proposal's digest."""
    warnings: tuple[str, ...] = ()


class Plans:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def price(self, file: PlanFile, asked: date | None) -> "Brief":
        return self._published(self._priced(file, asked)[1], f"plan-{file.name}.html")

    def propose(self, file: PlanFile, by: str | None, token: str | None) -> Proposal:
        self._workspace.settings()
        tokens.actor(self._standing(), by, token, "propose")  # before the planner's work, and again with the lock
        terms, brief = self._priced(file, None)
        with self._turn("plan") as (_, standing, now):
            plan = approvals.propose(standing, terms, tokens.actor(standing, by, token, "propose"), now)
            found = plan_status(standing, plan, now)
        name = f"proposal-{plan.name}.html"
        if plan.terms == terms:
            self._published(replace(brief, digest=plan.digest, proposed_by=plan.proposed_by), name)
        return Proposal(**vars(found), report=str(self._workspace.report(name)), warnings=brief.warnings)

    def approve(self, name: str, by: str | None, token: str | None, legal_reference: str | None) -> PlanStatus:
        self._workspace.settings()
        with self._turn("plan") as (desk, standing, now):
            who = tokens.actor(standing, by, token, "approve")
            plan = approvals.approve(standing, desk.keys, name, who, _note(legal_reference), now)
            return plan_status(standing, plan, now)

    def stop(self, name: str, by: str | None, token: str | None, reason: str | None) -> PlanStatus:
        with self._turn("plan") as (_, standing, now):
            who, plan = tokens.actor(standing, by, token, "stop"), standing.plan_named(name)
            standing.stop(plan, who, _note(reason), now)
            standing.expire(now)
            return plan_status(standing, plan, now)

    def resolve_alerts(self, numbers: Iterable[int], note: str, by: str | None, token: str | None) -> None:
        with self._turn("alert") as (_, standing, now):
            who = tokens.actor(standing, by, token, "resolve an alert")
            for number in dict.fromkeys(numbers):
                if number not in standing.alerts:
                    raise Refused(f"Alert {number} is not open. `lender-ops status` lists those that are.")
                standing.note(tables.alerts, event="resolved", alert=number, by=who, message=_note(note), at=now)

    def status(self) -> Status:
        return status_of(self._standing(), self._workspace.at())

    def create_token(self, name: str, role: str) -> str:
        self._workspace.settings()
        with self._turn("token") as (_, standing, now):
            return tokens.create(standing, name, role, now)

    def revoke_tokens(self, name: str) -> int:
        with self._turn("token") as (_, standing, now):
            return tokens.revoke(standing, name, now)

    def tokens(self) -> dict[str, Token]:
        standing = Standing()
        with self._workspace.ledger.read() as view:
            standing.read(tables.tokens, log.events_after(view, tables.tokens, 0))
        return standing.tokens

    def _standing(self) -> Standing:
        with self._workspace.ledger.read() as view:
            return Standing.of(view)

    @contextmanager
    def _turn(self, kind: str) -> Iterator[tuple[Desk, Standing, int]]:
        with closing(self._workspace.desk(WAIT_FOR_WRITER_SECONDS)) as desk, desk.turn(kind) as (turn, standing):
            yield desk, standing, turn.now

    def _priced(self, file: PlanFile, asked: date | None) -> tuple[Terms, "Brief"]:
        from lender_ops.experiments.planner import priced

        workspace = self._workspace
        with workspace.book(asked or workspace.today(workspace.settings())) as book:
            return priced(file, book, min(workspace.at(), book.ends_at))

    def _published(self, brief: "Brief", name: str) -> "Brief":
        from lender_ops.reporting.pages import render

        return replace(
            brief,
            report=str(
                self._workspace.publish(
                    name, render("plan.html", brief=brief, fastest=pacing.FASTEST, highest=pacing.HIGHEST_PROBABILITY)
                )
            ),
        )


def _note(text: str | None) -> str | None:
    if text and (len(text) > _LONGEST_NOTE or not " ".join(text.split()).isprintable()):
        raise Refused(f"A note or reference takes at most {_LONGEST_NOTE:,} printable characters.")
    return text
