"""The transactions of deciding. Each reads the standing, changes it and writes, all under the ledger's head lock."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from lender_ops.decisions import tokens
from lender_ops.decisions.assigning import Assigning, Assignment, Behind
from lender_ops.decisions.deciding import Deciding
from lender_ops.decisions.entries import Entries, likely_draws
from lender_ops.decisions.inputs import Inputs
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.posting import Posted, post, refuse_strays
from lender_ops.decisions.requests import Request
from lender_ops.decisions.scored import Scorer
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.tokens import Credential
from lender_ops.errors import Busy, Refused
from lender_ops.ledger import log, models, tables
from lender_ops.ledger.database import Ledger
from lender_ops.ledger.drivers import Query
from lender_ops.ledger.pen import Turn
from lender_ops.ledger.view import View

A_GROUP = 250
"""The most decisions in one transaction, which holds up other callers for some hundredths of a second."""


class Desk:
    """Any number of desks, in any number of processes, may share a ledger."""

    def __init__(
        self, ledger: Ledger, wait_seconds: float, keys: Keys, clock: Callable[[], int], load: Callable[[str], Scorer]
    ) -> None:
        """`load` makes a stored challenger ready to score."""
        self._load, self._scorers = load, dict[str, Scorer]()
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
                    if first and (policy := self._standing.policy(self._clock())) and policy.challenger:
                        self._scorer(policy.challenger, lambda: view)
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

    def _scorer(self, name: str, view: Callable[[], View]) -> Scorer:
        if name not in self._scorers:
            self._scorers[name] = self._load(models.stored(view(), name))
        return self._scorers[name]

    def decide(self, asked: Sequence[tuple[Request, Credential]]) -> list[bytes | Refused]:
        """Each request comes with its caller's token, or with None from someone who has the workspace itself."""
        answers: list[bytes | Refused] = []
        requests = [request for request, _ in asked]
        draws = likely_draws(requests, list(self._standing.lotteries.values()), self.keys, self._clock())
        with self.turn("decide", log.history_query([r.application_id for r in requests], draws)) as (turn, standing):
            entries = Entries(turn, standing, self.keys, set(draws) - log.held_draws(turn.first_rows))
            earlier, scorer = log.history(turn.first_rows, standing.withdrawn), partial(self._scorer, view=turn.view)
            deciding = Deciding(turn, standing, self._inputs, entries, earlier, requests, scorer)
            for request, token in asked:
                try:
                    answers.append(deciding.answer(request, _caller(standing, token, "decide")))
                except Refused as refusal:
                    answers.append(refusal)
        return answers

    def post(self, given: Any, token: Credential) -> Posted:
        """All of the facts or none. Posting one again changes no budget."""
        pa.array([""])  # Arrow's first array takes half a second, which must not be spent holding the lock
        with self.turn("post") as (turn, standing):
            try:
                caller = _caller(standing, token, "post facts")
                facts = self._inputs.facts(given)
                refuse_strays(turn, standing, facts)
            except Refused as error:
                refusal = error  # raised outside, since nothing has changed that the desk must forget
            else:
                return post(turn, standing, facts, caller)
        raise refusal

    def assign(self, accounts: Sequence[Behind], token: Credential) -> list[Assignment]:
        """All of them or none. An account that comes again gets its first answer."""
        pa.array([""])
        with self.turn("assign") as (turn, standing):
            try:
                caller = _caller(standing, token, "assign accounts")
                assigning = Assigning(turn, standing, self.keys, accounts)
            except Refused as error:
                refusal = error
            else:
                return [assigning.assign(each, caller) for each in accounts]
        raise refusal

    def close(self) -> None:
        with self._one_thread:
            self._pen.close()


def _caller(standing: Standing, token: Credential, action: str) -> str | None:
    return tokens.holder(standing.tokens, token, action) if token else None
