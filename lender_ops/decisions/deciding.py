"""Decides requests inside one transaction, and logs each with all that went into it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from lender_ops.decisions.entries import NO_TICKET, Entries, Ticket
from lender_ops.decisions.inputs import Inputs
from lender_ops.decisions.policy import Policy, Verdict
from lender_ops.decisions.requests import ANSWER, Answer, Request, WouldHave
from lender_ops.decisions.scored import Judged, Scorer, assessed, judged
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import log, tables
from lender_ops.ledger.columns import NO_KNOCKOUT
from lender_ops.ledger.imports import kind_of
from lender_ops.ledger.kinds import APPLICATION, DECISION
from lender_ops.ledger.pen import Turn
from lender_ops.moments import date_at, day_of, moment

_GIVEN = ("checks", "reasons", "supersedes")
"""The inputs that no other table holds."""


@dataclass
class Deciding:
    turn: Turn
    standing: Standing
    inputs: Inputs
    entries: Entries
    earlier: dict[str, set[str]]
    requests: Sequence[Request]
    scorer: Callable[[str], Scorer]

    def __post_init__(self) -> None:
        now = self.turn.now
        self._policy, self._binding = self.standing.policy(now), self.standing.policy(now, binding=True)
        self._today = day_of(date_at(now, self.inputs.settings.timezone))
        self._assessed = {
            policy.version: assessed(self.requests, policy, self.inputs, self.scorer(policy.challenger))
            for policy in ((self._policy,) if self._binding is self._policy else (self._policy, self._binding))
            if policy and policy.challenger
        }

    def answer(self, request: Request, caller: str | None) -> bytes:
        """The answer as JSON. Every refusal comes before the first change."""
        settings, policy = self.inputs.settings, self._policy
        history = self.earlier.get(request.application_id, set())
        if "fell back" in history:
            raise Conflict(f"{request.application_id} was decided by your fallback, and that decision stands.")
        if "answered" in history:
            return self._first_answer(request)
        if policy is None:
            raise Refused("There is no policy yet. Give cutoff under [score] in lender-ops.toml.")
        if history and not policy.observe_only:
            raise Conflict(
                f"The ledger already holds a decision on {request.application_id}. Use a new application_id."
            )
        if not (amount := settings.in_minor_units(request.amount)):
            raise Refused(f"amount is less than the smallest unit of {settings.currency}.")
        found = self._judged(request, policy)
        standby = self._standby(request) if policy.observe_only else None
        personal, protected = self.inputs.of_request(request)
        replaced = self.entries.superseded(request)

        self.standing.freeze_first_policy()
        self.standing.expire(self.turn.now)
        given_up = self.entries.give_up(replaced) if replaced and not standby else None
        ticket = self.entries.ticket(found.request, amount, policy, found.verdict, given_up)
        answer = self._answer(found, amount, policy, ticket)
        if standby:
            would = WouldHave(**{name: getattr(answer, name) for name in WouldHave.__annotations__})
            answer = self._answer(standby, amount, self._binding or policy, NO_TICKET)
            answer = replace(answer, observe_only=True, would_have=would)
        elif replaced:  # a correction that costs a winner their offer is a veto, and the night counts it
            fate = "declined" if given_up and answer.decision == "declined" else "withdrawn"
            self.turn.state(DECISION, {"application_id": replaced, "decision": fate})
        about = {"application_id": request.application_id, "stands_for": tables.NOBODY if standby else None}
        application = self._application(request if standby else found.request, amount, policy)
        salt = self.turn.state(APPLICATION, about | application, personal)
        if protected:
            self.turn.state(kind_of(next(iter(protected))), about, protected)
        return self._log(request, caller, salt, answer, found.verdict, ticket)

    def _judged(self, request: Request, policy: Policy) -> Judged:
        assessment = self._assessed[policy.version].get(id(request)) if policy.challenger else None
        return judged(request, policy, self.inputs.settings, assessment)

    def _standby(self, request: Request) -> Judged:
        """While a policy only observes, a caller who acts on the answer acts on the last binding one."""
        assert self._policy
        if self._binding is None or not self._binding.score.has_the_scale_of(self._policy.score):
            return Judged(request, Verdict("referred", ("observe_only",)))
        return self._judged(request, self._binding)

    def _first_answer(self, request: Request) -> bytes:
        first = log.logged(self.turn, request.application_id)
        assert first
        if first.salt is None or first.request != _digest(first.salt, request):
            raise Conflict(
                f"{request.application_id} was already decided with other content. To correct an input, send a new "
                "application_id, and this one as supersedes."
            )
        return first.answer.encode()

    def _answer(self, found: Judged, amount: int, policy: Policy, ticket: Ticket) -> Answer:
        request, verdict, scored = found
        settings, lottery, offer = self.inputs.settings, ticket.lottery if ticket.probability else None, ticket.offer
        won = ticket.draw is not None and ticket.draw < ticket.probability
        approved = won or verdict.decision == "approved"
        return Answer(
            application_id=request.application_id,
            decision="approved" if won else verdict.decision,
            route=lottery.file.kind if lottery else "policy",
            approval_probability=ticket.probability if lottery else float(approved),
            amount=(offer.amount if offer else amount) / settings.minor_units if approved else None,
            offer_expires_at=moment(lottery.expiry(offer)) if lottery and offer else None,
            plan=lottery.plan.name if lottery else None,
            policy_version=policy.version,
            reasons=() if won else verdict.reasons,
            rules=verdict.rules + ticket.rules + (("won" if won else "lost",) if lottery else ()),
            rehearsal=settings.rehearsal,
            scored=scored,
        )

    def _application(self, request: Request, amount: int, policy: Policy) -> dict[str, object]:
        graded = policy.score.grades and request.score is not None and policy.score.safety(request.score)
        return {
            "applied_on": self._today,
            "applied_at": self.turn.now,
            "amount": amount,
            "score": None if policy.score.grades else request.score,
            "grade": policy.score.written(graded) if isinstance(graded, float) else None,
            "score_version": policy.version_of(request),
            "pricing_version": request.pricing_version,
            "pd": request.pd,
            "segment": request.segment,
        }

    def _log(
        self, request: Request, caller: str | None, salt: bytes, answer: Answer, verdict: Verdict, ticket: Ticket
    ) -> bytes:
        now, lottery, text = self.turn.now, ticket.lottery, ANSWER.dump_json(answer)
        if not answer.observe_only:
            referred = answer.decision == "referred"
            decided = {
                "application_id": request.application_id,
                "decision": answer.decision,
                "knockout": None if referred else verdict.knockout or NO_KNOCKOUT,
                "policy_version": answer.policy_version,
                "approval_probability": None if referred else answer.approval_probability,
            }
            self.turn.state(DECISION, decided)
        budgets = (
            [lottery] if lottery else [e for e in self.standing.lotteries.values() if e.plan.state(now) == "active"]
        )
        is_drawn = lottery is not None and ticket.draw is not None
        self.turn.record(
            tables.answers,
            {
                "application_id": request.application_id,
                "at": now,
                "caller": caller,
                "request": _digest(salt, request),
                "given": to_json({name: value for name in _GIVEN if (value := getattr(request, name))}).decode(),
                "answer": text.decode(),
                "observed": answer.observe_only or None,
                "plan": lottery.plan.name if lottery else None,
                "draw": ticket.draw,
                "probability": ticket.probability if is_drawn else None,
                "flow": lottery.flow_at(now) if lottery and is_drawn else None,
                "reserved": sum(each.budget.reserved for each in budgets),
                "booked": sum(each.budget.booked for each in budgets),
            },
        )
        self.earlier[request.application_id] = {"answered"}
        return text


def _digest(salt: bytes, request: Request) -> bytes:
    """Salted from the side table, so that it tells nothing of a person who has been erased."""
    return hashlib.sha256(salt + request.content()).digest()
