"""Lets requests that arrive together share one commit."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from lender_ops.decisions.desk import A_GROUP, Desk
from lender_ops.decisions.requests import Request
from lender_ops.errors import Busy, Refused


class DecisionQueue:
    """Nobody waits for a group to fill: a group is whoever came during the last commit."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._waiting: deque[tuple[Request, str, asyncio.Future[bytes | Exception]]] = deque()
        self._worker = ThreadPoolExecutor(1, "decisions")
        self._draining: asyncio.Task[None] | None = None

    async def decide(self, request: Request, token: str) -> bytes:
        """Returns only once the decision is on disk."""
        answered = asyncio.get_running_loop().create_future()
        self._waiting.append((request, token, answered))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        answer: bytes | Exception = await answered
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            group = [self._waiting.popleft() for _ in range(min(len(self._waiting), A_GROUP))]
            asked = [(request, token) for request, token, _ in group]
            answers: list[bytes | Refused] | list[Exception]
            try:
                answers = await asyncio.get_running_loop().run_in_executor(self._worker, self._desk.decide, asked)
            except Exception as error:
                if isinstance(error, Busy):  # those behind would only wait as long again
                    group += self._waiting
                    self._waiting.clear()
                answers = [error] * len(group)
            for (_, _, answered), answer in zip(group, answers, strict=True):
                if not answered.done():
                    answered.set_result(answer)
        self._draining = None

    def close(self) -> None:
        self._worker.shutdown()
