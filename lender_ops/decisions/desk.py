"""The transactions of deciding. Each reads the standing, changes it and writes, all under the ledger's head lock."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lender_ops.decisions import tokens
from lender_ops.decisions.deciding import Deciding
from lender_ops.decisions.inputs import Fact, Inputs, by_kind
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.requests import Request
from lender_ops.decisions.settling import settle
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Busy, Conflict, Refused
from lender_ops.ledger import log, tables
from lender_ops.ledger.database import Ledger
from lender_ops.ledger.drivers import Query
from lender_ops.ledger.pen import Turn

A_GROUP = 250
"""The most decisions in one transaction, which holds up other callers for some hundredths of a second."""


@dataclass(frozen=True)
class Posted:
    facts: int
    alerts: tuple[str, ...]
    """The alerts that these facts opened."""
    warnings: tuple[str, ...]


class Desk:
    """Any number of desks, in any number of processes, may share a ledger."""

    def __init__(self, ledger: Ledger, wait_seconds: float, keys: Keys, clock: Callable[[], int]) -> None:
        self.keys, self._ledger, self._pen, self._clock = keys, ledger, ledger.pen(wait_seconds), clock
        self._one_thread, self._wait_seconds = threading.Lock(), wait_seconds
        self._forget()

    def _forget(self) -> None:
        self._standing = Standing()
        self._inputs = Inputs(self._standing.settings)
        self._head: str | None = None
        self._other_marks: Sequence[Any] | None = None

    @contextmanager
    def turn(self, kind: str, first: Query | None = None) -> Iterator[tuple[Turn, Standing]]:
        if not self._one_thread.acquire(timeout=self._wait_seconds):
            raise Busy("The ledger is busy. Try again.")
        turn = None
        try:
            if self._other_marks is None:  # the long first read holds up nobody
                with self._ledger.read() as view:
                    self._standing, self._other_marks = Standing.of(view), ()
            with self._pen.turn(kind, self._clock, first) as turn:
                if turn.hash != self._head:
                    self._catch_up(turn)
                yield turn, self._standing
                for table, event in self._standing.to_write():
                    turn.record(table, event)
            self._head = turn.hash
        except BaseException:
            if turn:  # memory may be ahead of the ledger
                self._forget()
            raise
        finally:
            self._one_thread.release()

    def _catch_up(self, turn: Turn) -> None:
        standing, marks, journals = self._standing, log.marks(turn), len(tables.JOURNALS)
        if marks[journals:] != self._other_marks:
            standing.catch_up(turn.view())
            self._inputs, self._other_marks = Inputs(standing.settings), marks[journals:]
        for table, last in zip(tables.JOURNALS, marks, strict=False):
            if last > standing.number(table):
                standing.read(table, log.events_after(turn.view(), table, standing.number(table)))
        for lottery in standing.lotteries.values():
            lottery.flow = None

    def decide(self, asked: Sequence[tuple[Request, str | None]]) -> list[bytes | Refused]:
        """Each request comes with its caller's token, or with None from someone who has the workspace itself."""
        answers: list[bytes | Refused] = []
        with self.turn("decide", log.history_query([request.application_id for request, _ in asked])) as (
            turn,
            standing,
        ):
            earlier = log.history(turn.first_rows, standing.withdrawn)
            deciding = Deciding(turn, standing, self._inputs, self.keys, earlier)
            for request, token in asked:
                try:
                    answers.append(deciding.answer(request, token and tokens.holder(standing.tokens, token, "decide")))
                except Refused as refusal:
                    answers.append(refusal)
        return answers

    def post(self, given: Any, token: str | None) -> Posted:
        """All of the facts or none. Posting one again changes no budget."""
        pa.array([""])  # Arrow's first array takes half a second, which must not be spent holding the lock
        with self.turn("post") as (turn, standing):
            try:
                caller = token and tokens.holder(standing.tokens, token, "post facts")
                facts = self._inputs.facts(given)
                _refuse_strays(turn, standing, facts)
            except Refused as error:
                refusal = error  # raised outside, since nothing has changed that the desk must forget
            else:
                return _post(turn, standing, facts, caller)
        raise refusal

    def close(self) -> None:
        with self._one_thread:
            self._pen.close()


def _refuse_strays(turn: Turn, standing: Standing, facts: list[Fact]) -> None:
    """A mistyped id would lose a booking, and a raised offer would get around the cap."""
    new = {fact.application_id for fact in facts if fact.introduces_the_application}
    for fact in facts:
        name = fact.application_id
        if name not in new and not log.is_known(turn, name):
            raise Refused(
                f"The ledger holds no application {name}. Check the id, or send applied_at or decision with it."
            )
        if lottery := standing.lottery_of(name):
            offered = lottery.budget.offers[name].amount
            if fact.values.get("counteroffer_amount", 0) > offered:
                raise Conflict(f"The test offer on {name} is {standing.settings.money(offered)}, and cannot be raised.")


def _post(turn: Turn, standing: Standing, facts: list[Fact], caller: str | None) -> Posted:
    warnings = []
    for fact in facts:
        if fact.values.get("override"):
            fact.values.setdefault("override_by", caller)
            if lacking := [name for name in ("override_by", "override_reason") if not fact.values.get(name)]:
                warnings.append(f"The override of {fact.application_id} has no {' or '.join(lacking)}. Post that too.")
        for kind, (public, private) in by_kind(fact).items():
            turn.state(kind, public, private)
    offered = {fact.application_id for fact in facts if standing.lottery_of(fact.application_id)}
    alerts = settle(standing, turn.view(), offered, turn.now) if offered else ()
    return Posted(len(facts), alerts, tuple(warnings))
