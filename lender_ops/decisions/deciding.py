"""Decides requests inside one transaction, and logs each with all that went into it."""

import hashlib
from dataclasses import dataclass, field, replace

from pydantic_core import to_json

from lender_ops.decisions.budget import Entry, Offer
from lender_ops.decisions.draw import draw
from lender_ops.decisions.inputs import Inputs
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.lottery import Entrant, Lottery
from lender_ops.decisions.policy import Policy, Verdict, judge, safety_of
from lender_ops.decisions.requests import ANSWER, Answer, Request, WouldHave
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import log, tables
from lender_ops.ledger.columns import NO_KNOCKOUT
from lender_ops.ledger.imports import kind_of
from lender_ops.ledger.kinds import APPLICATION, DECISION
from lender_ops.ledger.pen import Turn
from lender_ops.moments import date_at, day_of, moment


@dataclass(frozen=True)
class Ticket:
    """What the lottery made of a decline."""

    lottery: Lottery | None = None
    rules: tuple[str, ...] = ()
    draw: float | None = None
    probability: float = 0.0
    amount: int = 0

    @property
    def won(self) -> bool:
        return self.draw is not None and self.draw < self.probability


_NO_TICKET = Ticket()
_GIVEN = ("checks", "reasons", "supersedes")
"""The inputs that no other table holds."""


@dataclass
class Deciding:
    turn: Turn
    standing: Standing
    inputs: Inputs
    keys: Keys
    earlier: dict[str, set[str]]
    _drawn: dict[float, tuple[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        now = self.turn.now
        self._policy, self._binding = self.standing.policy(now), self.standing.policy(now, binding=True)
        self._today = day_of(date_at(now, self.inputs.settings.timezone))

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
        also_required = settings.score.required_checks if settings.score else ()
        verdict = judge(request, policy, also_required)
        standby = self._standby_verdict(request, also_required) if policy.observe_only else None
        personal, protected = self.inputs.of_request(request)
        replaces = self._superseded(request) and not policy.observe_only

        self.standing.freeze_first_policy()
        self.standing.expire(self.turn.now)
        given_up = self._withdraw(request.supersedes) if replaces else None
        ticket = self._ticket(request, amount, policy, verdict, given_up)
        answer = self._answer(request, amount, policy, verdict, ticket)
        if standby:
            would = WouldHave(**{name: getattr(answer, name) for name in WouldHave.__annotations__})
            answer = self._answer(request, amount, self._binding or policy, standby, _NO_TICKET)
            answer = replace(answer, observe_only=True, would_have=would)
        salt = self.turn.state(APPLICATION, self._application(request, amount, policy), personal)
        if protected:
            self.turn.state(kind_of(next(iter(protected))), {"application_id": request.application_id}, protected)
        return self._log(request, caller, salt, answer, verdict, ticket)

    def _standby_verdict(self, request: Request, also_required: tuple[str, ...]) -> Verdict:
        """While a policy only observes, a caller who acts on the answer acts on the last binding one."""
        assert self._policy
        if self._binding is None or not self._binding.score.has_the_scale_of(self._policy.score):
            return Verdict("referred", ("observe_only",))
        return judge(request, self._binding, also_required)

    def _first_answer(self, request: Request) -> bytes:
        first = log.logged(self.turn, request.application_id)
        assert first
        if first.salt is None or first.request != _digest(first.salt, request):
            raise Conflict(
                f"{request.application_id} was already decided with other content. To correct an input, send a new "
                "application_id, and this one as supersedes."
            )
        return first.answer.encode()

    def _superseded(self, request: Request) -> bool:
        if request.supersedes is None:
            return False
        self.turn.flush()
        sql, values = log.history_query([request.supersedes])
        history = log.history(self.turn.rows(sql, *values), self.standing.withdrawn).get(request.supersedes)
        lottery = self.standing.lottery_of(request.supersedes)
        if not history or request.supersedes == request.application_id:
            raise Refused(f"supersedes names {request.supersedes}, which is not an earlier application.")
        if "booked" in history or (lottery and lottery.budget.offers[request.supersedes].booked):
            raise Conflict(f"supersedes names {request.supersedes}, which is already a loan.")
        first = log.logged(self.turn, request.supersedes)
        if first and first.applicant_id not in (None, request.applicant_id):
            raise Refused(f"supersedes names {request.supersedes}, which has another applicant_id.")
        return first is not None

    def _withdraw(self, application_id: str | None) -> tuple[Lottery, Offer] | None:
        """A corrected application replaces the first. Returns any test offer that was still open on that one."""
        assert application_id
        self.turn.state(DECISION, {"application_id": application_id, "decision": "withdrawn"})
        lottery = self.standing.lottery_of(application_id)
        if lottery is None or (offer := lottery.budget.offers[application_id]).state != "reserved":
            return None
        lottery.budget.enter(Entry("released", application_id, offer.amount, self.turn.now))
        return lottery, offer

    def _ticket(
        self, request: Request, amount: int, policy: Policy, verdict: Verdict, given_up: tuple[Lottery, Offer] | None
    ) -> Ticket:
        if not verdict.is_on_score_alone:
            return _NO_TICKET
        safety, now = safety_of(request, policy.score), self.turn.now
        assert safety is not None
        running = [each for each in self.standing.lotteries.values() if each.plan.state(now) == "active"]
        candidates = [given_up[0], *running] if given_up else running
        lottery = next((each for each in candidates if each.covers(safety, policy)), None)
        if lottery is None:
            return _NO_TICKET
        if rule := lottery.exclusion(request, amount, policy):
            return Ticket(lottery, (rule,))
        assert request.applicant_id
        numbers = self._numbers(request.applicant_id, lottery, policy.observe_only)
        if numbers is None:
            return Ticket(lottery, ("key_missing",))
        if any(self.standing.lotteries[name].budget.has_lent_to(number) for name, number in numbers.items()):
            return Ticket(lottery, ("has_test_loan",))
        entrant = Entrant(request.application_id, safety, amount, request.pd, numbers[lottery.plan.name])
        if lottery.flow is None:
            lottery.flow = log.last_flow(self.turn, lottery.plan.name) or (0.0, now)
        before = self._drawn.get(entrant.draw) or log.entry_with_draw(self.turn, entrant.draw)
        if before is None:
            probability = lottery.enter(entrant, now, observing=policy.observe_only)
            ticket = Ticket(lottery, () if probability else ("draw_closed",), entrant.draw, probability, amount)
        elif before[0] == request.supersedes:
            ticket = self._carried(lottery, entrant, before[1], given_up[1] if given_up else None)
        else:
            return Ticket(lottery, ("drawn_before",))
        if ticket.draw is not None:
            self._drawn[ticket.draw] = (request.application_id, ticket.probability)
        return ticket

    def _carried(self, lottery: Lottery, entrant: Entrant, probability: float, offer: Offer | None) -> Ticket:
        """A correction keeps the first draw and its chance, and can keep an open offer but not raise it."""
        if entrant.draw < probability:
            entrant = entrant._replace(amount=min(entrant.amount, offer.amount if offer else 0))
            if not entrant.amount or not lottery.fits(entrant.amount, entrant.pd):
                return Ticket(lottery, ("drawn_before",))
            lottery.reserve(entrant, self.turn.now)
        return Ticket(lottery, ("draw_carried",), entrant.draw, probability, entrant.amount)

    def _numbers(self, applicant_id: str, lottery: Lottery, observing: bool) -> dict[str, float] | None:
        """The person's number in this plan, and in each other that has made offers."""
        numbers = {}
        for name, each in self.standing.lotteries.items():
            if each is lottery or each.budget.offers:
                if (key := self.keys.of(each.plan)) is None:
                    message = f"Nobody is drawn until the secrets/{self.keys.path.name} of {name} is restored."
                    self.standing.alert("key_missing", name, None, message, self.turn.now)
                    return None
                numbers[name] = draw(key, applicant_id, observing=observing and each is lottery)
        return numbers

    def _answer(self, request: Request, amount: int, policy: Policy, verdict: Verdict, ticket: Ticket) -> Answer:
        settings, won = self.inputs.settings, ticket.won
        lottery = ticket.lottery if ticket.probability else None
        approved = won or verdict.decision == "approved"
        return Answer(
            application_id=request.application_id,
            decision="approved" if won else verdict.decision,
            route="lottery" if lottery else "policy",
            approval_probability=ticket.probability if lottery else float(approved),
            amount=(ticket.amount if won else amount) / settings.minor_units if approved else None,
            offer_expires_at=moment(lottery.expiry(self.turn.now)) if lottery and won else None,
            plan=lottery.plan.name if lottery else None,
            policy_version=policy.version,
            reasons=() if won else verdict.reasons,
            rules=verdict.rules + ticket.rules + (("won" if won else "lost",) if lottery else ()),
            rehearsal=settings.rehearsal,
        )

    def _application(self, request: Request, amount: int, policy: Policy) -> dict[str, object]:
        graded = policy.score.grades and request.score is not None and policy.score.safety(request.score)
        return {
            "application_id": request.application_id,
            "applied_on": self._today,
            "applied_at": self.turn.now,
            "amount": amount,
            "score": None if policy.score.grades else request.score,
            "grade": policy.score.written(graded) if isinstance(graded, float) else None,
            "score_version": request.score_version or policy.model,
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
