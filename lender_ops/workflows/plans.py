"""What people do to plans, and to the secret that they draw with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from lender_ops.decisions import approvals, moves, tokens
from lender_ops.decisions.gate import NOT_ASSESSED, Gate, cleared
from lender_ops.decisions.plan_files import PlanFile
from lender_ops.decisions.plans import Terms
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.status import PlanStatus, Status, plan_status, status_of
from lender_ops.decisions.tokens import Credential
from lender_ops.decisions.waivers import Waiver
from lender_ops.errors import Blocked, Conflict, Refused
from lender_ops.experiments.progress import Progress
from lender_ops.fairness.withholding import findings_in
from lender_ops.ledger import tables
from lender_ops.workflows import gating
from lender_ops.workflows.workspace import Workspace
lazy from lender_ops.book.book import Book
lazy from lender_ops.experiments.brief import Brief
lazy from lender_ops.experiments.planner import priced
lazy from lender_ops.reporting.pages import plan_brief
lazy from lender_ops.workflows.expansion import pause_where_due, progress_of, with_memos
lazy from lender_ops.workflows.step_warning import warned_by_the_latest_night

_LONGEST_NOTE = 1_000


@dataclass(frozen=True)
class Proposal(PlanStatus):
    report: str = ""
    """The brief for the approver, which carries the proposal's digest."""
    warnings: tuple[str, ...] = ()
    gate: Gate | None = None
    """What the fairness gate would say today."""


@dataclass(frozen=True)
class FullStatus(Status):
    expansions: tuple[Progress, ...] = ()
    """Those that are running, judged on the book as it now stands."""


@dataclass(frozen=True, kw_only=True)
class Advanced(PlanStatus):
    warning: str | None
    """As in its memo."""


class Plans:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def price(self, file: PlanFile, asked: date | None, chance: float) -> Brief:
        return self._published(self._gated(file, asked, chance=chance)[1], f"plan-{file.name}.html")

    def preview(self, file: PlanFile) -> Brief:
        """The planner's figures alone: no gate is run, and no page is written."""
        with self._workspace.untouched_book(None) as book:
            return _priced(file, book, min(self._workspace.at(), book.ends_at))[1]

    def propose(self, file: PlanFile, by: str | None, token: Credential) -> Proposal:
        self._workspace.settings()
        tokens.actor(self._standing(), by, token, "propose")  # before the planner's work, and again with the lock
        terms, brief = self._gated(file, None)
        with self._workspace.turn("plan") as (_, standing, now):
            plan = approvals.propose(standing, terms, tokens.actor(standing, by, token, "propose"), now)
            found = plan_status(standing, plan, now)
        name = f"proposal-{plan.name}.html"
        if plan.terms == terms:
            self._published(replace(brief, digest=plan.digest, proposed_by=plan.proposed_by), name)
        report = str(self._workspace.report(name))
        return Proposal(**vars(found), report=report, warnings=brief.warnings, gate=brief.fairness)

    def approve(self, name: str, by: str | None, token: Credential, legal_reference: str | None) -> PlanStatus:
        """The gate runs on today's book, outside the lock. If plans or settings change meanwhile, it is void."""
        settings, judged, gate = self._workspace.settings(), self._standing(), NOT_ASSESSED
        plan = approvals.approvable(judged, name, tokens.actor(judged, by, token, "approve"), self._workspace.at())
        if settings.protected or plan.terms.challenger or plan.terms.file.kind == "servicing":
            with self._workspace.book(self._today()) as book:
                gate = gating.gate_for(plan.terms, book, self._workspace.at())
        with self._workspace.turn("plan") as (desk, standing, now):
            who = tokens.actor(standing, by, token, "approve")
            plan = approvals.approvable(standing, name, who, now)
            has_moved = gate.checks and standing.number(tables.plan_events) != judged.number(tables.plan_events)
            if has_moved or standing.settings != settings:
                raise Conflict("The plans or settings have changed since the fairness gate ran. Try again.")
            clearance = cleared(gate, standing, plan, now)
            approvals.approve(standing, desk.keys, name, who, checked_note(legal_reference), clearance, now)
            return plan_status(standing, plan, now)

    def waive(
        self, check: str, until: date, reason: str, plan: str | None, by: str | None, token: Credential
    ) -> Waiver:
        self._workspace.settings()
        with self._workspace.ledger.read() as view:
            known = list(gating.latest_checks(view))
        with self._workspace.turn("waiver") as (_, standing, now):
            who, grounds = tokens.actor(standing, by, token, "waive"), " ".join((checked_note(reason) or "").split())
            return gating.waive(standing, known, Waiver(check.strip(), plan, who, grounds, until), now)

    def stop(self, name: str, by: str | None, token: Credential, reason: str | None) -> PlanStatus:
        with self._workspace.turn("plan") as (_, standing, now):
            who, plan = tokens.actor(standing, by, token, "stop"), standing.plan_named(name)
            standing.stop(plan, who, checked_note(reason), now)
            standing.expire(now)
            return plan_status(standing, plan, now)

    def advance(self, name: str, by: str | None, token: Credential, step: int | None = None) -> Advanced:
        """Judged afresh on today's book. If any plan moves meanwhile, or is not at `step`, the judgement is void."""
        today, judged = self._today(), self._standing()
        lottery = moves.running(judged, name, self._workspace.at(), step)[0]
        moves.refuse_the_proposer(lottery, tokens.actor(judged, by, token, "advance"))
        with self._workspace.book(today) as book:
            found = next((each for each in _judged(book) if each.plan.name == lottery.plan.name), None)
        if found is None or found.plan.step != plan_status(judged, lottery.plan, book.ends_at - 1).step:
            raise Conflict(f"{lottery.plan.name} has moved since the time given in --now, or just this moment.")
        with self._workspace.turn("plan") as (_, standing, now):
            who = tokens.actor(standing, by, token, "advance")
            pause_where_due(standing, [found], now)
            if found.ready:
                if any(standing.number(each) != judged.number(each) for each in (tables.plan_events, tables.alerts)):
                    raise Conflict("The plans or alerts have changed since this step was judged. Try again.")
                assert found.fairness
                clearance = cleared(found.fairness, standing, standing.plan_named(name), now)
                grounds = " ".join(filter(None, (found.grounds, found.warning)))
                moves.advance(standing, name, who, grounds, found.ceiling, clearance, now)
                return Advanced(**vars(plan_status(standing, standing.plan_named(name), now)), warning=found.warning)
        message = "\n".join([f"{found.plan.name} is not ready for {found.next_step}.", *found.blockers])
        raise Blocked(message, findings_in(found))

    def resume(
        self, name: str, by: str | None, token: Credential, reason: str | None, step: int | None = None
    ) -> PlanStatus:
        with self._workspace.turn("plan") as (_, standing, now):
            who = tokens.actor(standing, by, token, "resume")
            moves.running(standing, name, now, step)
            moves.resume(standing, name, who, checked_note(reason), now)
            return plan_status(standing, standing.plan_named(name), now)

    def roll_back(
        self, name: str, by: str | None, token: Credential, reason: str | None, step: int | None = None
    ) -> PlanStatus:
        with self._workspace.turn("plan") as (_, standing, now):
            who = tokens.actor(standing, by, token, "stop")
            moves.running(standing, name, now, step)
            moves.roll_back(standing, name, who, checked_note(reason), now)
            return plan_status(standing, standing.plan_named(name), now)

    def pause_where_due(self, found: Sequence[Progress]) -> None:
        if any(each.pause for each in found):
            with self._workspace.turn("plan") as (_, standing, now):
                pause_where_due(standing, found, now)

    def status(self) -> FullStatus:
        """Only a running expansion makes it read the book."""
        found = FullStatus(**vars(status_of(self._standing(), self._workspace.at())))
        if not found.is_expanding:
            return found
        return replace(found, expansions=tuple(each for each in self._progress(self._today()) if each.check))

    def memo(self, name: str, asked: date | None) -> Progress:
        plan = self._standing().plan_named(name)
        if not (found := [each for each in self._progress(asked or self._today()) if each.plan.name == plan.name]):
            raise Refused(f"{plan.name} is not an expansion that was approved by that date.")
        return with_memos(self._workspace, found)[0]

    def _progress(self, asked: date) -> tuple[Progress, ...]:
        with self._workspace.book(asked) as book:
            return _judged(book)

    def _today(self) -> date:
        return self._workspace.today(self._workspace.settings())

    def rotate_key(self, by: str | None, token: Credential) -> str:
        self._workspace.settings()
        with self._workspace.turn("key") as (desk, standing, now):
            who, retired = tokens.actor(standing, by, token, "rotate the key"), desk.keys.rotate()
            standing.note(tables.plan_events, event="key rotated", by=who, at=now)
        return str(retired)

    def _standing(self) -> Standing:
        with self._workspace.ledger.read() as view:
            return Standing.of(view)

    def _gated(self, file: PlanFile, asked: date | None, **options: float) -> tuple[Terms, Brief]:
        with self._workspace.book(asked or self._today()) as book:
            now = min(self._workspace.at(), book.ends_at)
            terms, brief = _priced(file, book, now, **options)
            return terms, replace(brief, fairness=gating.gate_for(terms, book, now))

    def _published(self, brief: Brief, name: str) -> Brief:
        return replace(brief, report=str(self._workspace.publish(name, plan_brief(brief))))


def _priced(file: PlanFile, book: Book, now: int, **options: float) -> tuple[Terms, Brief]:
    terms, brief = priced(gating.with_its_model(file, book.view), book, now, **options)
    return gating.with_its_challenger(terms, brief, book, now)


def checked_note(text: str | None) -> str | None:
    if text and (len(text) > _LONGEST_NOTE or not " ".join(text.split()).isprintable()):
        raise Refused(f"A note or reference takes at most {_LONGEST_NOTE:,} printable characters.")
    return text


def _judged(book: Book) -> tuple[Progress, ...]:
    return warned_by_the_latest_night(progress_of(book), book)
