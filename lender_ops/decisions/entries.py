"""Gives each person one entry in a lottery, however often they apply or correct an application."""

from dataclasses import dataclass, field

from lender_ops.decisions.budget import Entry, Offer
from lender_ops.decisions.draw import draw
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.lottery import Entrant, Lottery
from lender_ops.decisions.policy import Policy, Verdict, safety_of
from lender_ops.decisions.requests import Request
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import log
from lender_ops.ledger.pen import Turn


@dataclass(frozen=True)
class Ticket:
    """What the lottery made of a decline."""

    lottery: Lottery | None = None
    rules: tuple[str, ...] = ()
    draw: float | None = None
    probability: float = 0.0
    offer: Offer | None = None


NO_TICKET = Ticket()


def likely_draws(requests: list[Request], lotteries: list[Lottery], keys: Keys, now: int) -> list[float]:
    """A guess made before the lock, so that they are looked up with it. A wrong guess only costs a query."""
    return [
        draw(key, request.applicant_id)
        for lottery in lotteries
        if lottery.plan.state(now) == "active" and (key := keys.of(lottery.plan))
        for request in requests
        if request.applicant_id and lottery.may_cover(request.score)
    ]


@dataclass
class Entries:
    turn: Turn
    standing: Standing
    keys: Keys
    unheld: set[float]
    """Draws that nobody held when this turn began, as far as they were looked up."""
    _drawn: dict[float, tuple[str, float]] = field(default_factory=dict)
    """The draws of this turn, which the ledger does not show yet."""

    def superseded(self, request: Request) -> str | None:
        """The application that it corrects, if that was decided here. Refuses a correction that cannot stand."""
        if request.supersedes is None:
            return None
        history = log.history_of(self.turn, request.supersedes, self.standing.withdrawn)
        lottery = self.standing.lottery_of(request.supersedes)
        if not history or request.supersedes == request.application_id:
            raise Refused(f"supersedes names {request.supersedes}, which is not an earlier application.")
        if "booked" in history or (lottery and lottery.budget.offers[request.supersedes].booked):
            raise Conflict(f"supersedes names {request.supersedes}, which is already a loan.")
        first = log.logged(self.turn, request.supersedes)
        if first and first.applicant_id not in (None, request.applicant_id):
            raise Refused(f"supersedes names {request.supersedes}, which has another applicant_id.")
        return request.supersedes if first else None

    def give_up(self, application_id: str) -> tuple[Lottery, Offer] | None:
        """Releases and returns any test offer that is still reserved on a corrected application."""
        lottery = self.standing.lottery_of(application_id)
        if lottery is None or (offer := lottery.budget.offers[application_id]).state != "reserved":
            return None
        lottery.budget.enter(Entry("released", application_id, offer.amount, self.turn.now))
        return lottery, offer

    def ticket(
        self, request: Request, amount: int, policy: Policy, verdict: Verdict, given_up: tuple[Lottery, Offer] | None
    ) -> Ticket:
        if not verdict.is_on_score_alone:
            return NO_TICKET
        safety, now = safety_of(request, policy.score), self.turn.now
        assert safety is not None
        running = [each for each in self.standing.lotteries.values() if each.plan.state(now) == "active"]
        candidates = [given_up[0], *running] if given_up else running
        lottery = next((each for each in candidates if each.covers(safety, policy)), None)
        if lottery is None:
            return NO_TICKET
        if rule := lottery.exclusion(request, amount, policy):
            return Ticket(lottery, (rule,))
        if lottery.is_paused_at(safety):
            return Ticket(lottery, ("paused",))
        assert request.applicant_id
        numbers = self._numbers(request.applicant_id, candidates, policy.observe_only)
        if numbers is None:
            return Ticket(lottery, ("key_missing",))
        if any(self.standing.lotteries[name].budget.has_lent_to(number) for name, number in numbers.items()):
            return Ticket(lottery, ("has_test_loan",))
        entrant = Entrant(request.application_id, safety, amount, request.pd, numbers[lottery.plan.name])
        if lottery.flow is None:
            lottery.flow = log.last_flow(self.turn, lottery.plan.name) or (0.0, now)
        before = self._holder(entrant.draw)
        takes_all = lottery.takes_all_at(safety)
        if before is None or (takes_all and not given_up):
            # Plans that run side by side are one chance, or a new score would buy a second.
            if not takes_all and any(self._holder(numbers[each.plan.name]) for each in running if each is not lottery):
                return Ticket(lottery, ("drawn_before",))
            probability = lottery.enter(entrant, now, observing=policy.observe_only)
            offer = lottery.budget.offers.get(request.application_id)
            ticket = Ticket(lottery, () if probability else ("draw_closed",), entrant.draw, probability, offer)
        elif before[0] == request.supersedes:
            ticket = self._carried(lottery, entrant, before[1], given_up[1] if given_up else None)
        else:
            return Ticket(lottery, ("drawn_before",))
        if ticket.draw is not None:
            self._drawn[ticket.draw] = (request.application_id, ticket.probability)
        return ticket

    def _holder(self, number: float) -> tuple[str, float] | None:
        return self._drawn.get(number) or (None if number in self.unheld else log.entry_with_draw(self.turn, number))

    def _carried(self, lottery: Lottery, entrant: Entrant, probability: float, offer: Offer | None) -> Ticket:
        """A correction keeps the first draw and its chance. It can keep an open offer, but not raise or renew it."""
        if entrant.draw < probability:
            entrant = entrant._replace(amount=min(entrant.amount, offer.amount if offer else 0))
            fits = lottery.fits(entrant.amount, entrant.pd, lottery.band(entrant.safety))
            if not offer or lottery.expiry(offer) <= self.turn.now or not fits:
                return Ticket(lottery, ("drawn_before",))
            lottery.reserve(entrant, self.turn.now, offer.held_until)
        carried = lottery.budget.offers.get(entrant.application_id)
        return Ticket(lottery, ("draw_carried",), entrant.draw, probability, carried)

    def _numbers(self, applicant_id: str, open_to: list[Lottery], observing: bool) -> dict[str, float] | None:
        """The person's number in these plans, and in each other that has made offers."""
        numbers = {}
        for name, each in self.standing.lotteries.items():
            if each in open_to or each.budget.offers:
                if (key := self.keys.of(each.plan)) is None:
                    message = f"Nobody is drawn until the secrets/{self.keys.path.name} of {name} is restored."
                    self.standing.alert("key_missing", name, None, message, self.turn.now)
                    return None
                numbers[name] = draw(key, applicant_id, observing=observing and each in open_to)
        return numbers
