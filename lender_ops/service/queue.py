"""Lets requests that arrive together share one commit."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from lender_ops.decisions.desk import A_GROUP, Desk
from lender_ops.decisions.requests import Request
from lender_ops.decisions.tokens import Credential
from lender_ops.errors import Busy, Unreachable

ONE_TRY_SECONDS = 0.03
PATIENCE_SECONDS = 1.0


class _Waiting(NamedTuple):
    request: Request
    token: Credential
    gives_up_at: float
    answered: asyncio.Future[bytes | Exception]


class DecisionQueue:
    """Nobody waits for a group to fill: a group is whoever came during the last commit.

    It commits on the event loop, as a hand-over to a thread costs as much as a decision. So that a locked ledger
    does not stall the loop, its desk should wait only `ONE_TRY_SECONDS`.
    """

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._waiting: deque[_Waiting] = deque()

    async def decide(self, request: Request, token: Credential) -> bytes:
        """Returns only once the decision is on disk."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit, loop)
        self._waiting.append(waiting := _Waiting(request, token, loop.time() + PATIENCE_SECONDS, loop.create_future()))
        if isinstance(answer := await waiting.answered, Exception):
            raise answer
        return answer

    def _decided(self, group: list[_Waiting]) -> Sequence[bytes | Exception]:
        try:
            return self._desk.decide([(each.request, each.token) for each in group])
        except Busy:
            raise
        except Exception as error:  # a fault that one request brings on must not fail the others
            return [error] if len(group) == 1 else [self._decided([each])[0] for each in group]

    def _commit(self, loop: asyncio.AbstractEventLoop) -> None:
        group = [self._waiting.popleft() for _ in range(min(len(self._waiting), A_GROUP))]
        answers: list[bytes | Exception] = []
        try:
            answers += self._decided(group)
        except Busy as error:
            self._waiting.extendleft(reversed(group))
            group = []
            while self._waiting and (isinstance(error, Unreachable) or self._waiting[0].gives_up_at <= loop.time()):
                group.append(self._waiting.popleft())
                answers.append(Busy(str(error)))
        for each, answer in zip(group, answers, strict=True):
            if not each.answered.done():
                each.answered.set_result(answer)
        if self._waiting:
            loop.call_later(0 if group else ONE_TRY_SECONDS / 3, self._commit, loop)
