"""What the API and the console share: the workspace, its standing, its workers, and how they read and answer."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json, to_jsonable_python
from starlette.exceptions import HTTPException

from lender_ops.decisions import tokens
from lender_ops.decisions.standing import Standing, Token
from lender_ops.decisions.status import Status, status_of
from lender_ops.decisions.tokens import SignedIn
from lender_ops.errors import Blocked, Busy, Conflict, Forbidden, Refused, Unauthorised
from lender_ops.fairness.withholding import withheld, without
from lender_ops.service.workers import Lost, Workers
from lender_ops.workflows.plans import Plans
from lender_ops.workflows.tokens import Tokens
from lender_ops.workflows.workspace import Workspace

SEE, PROTECTED = "see the status", "see protected data"
_CODES = ((Unauthorised, 401), (Forbidden, 403), (Conflict, 409), (Refused, 422), (Busy, 503))
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_WORKERS, _MOST_WAITING, _IDLE_SECONDS = 2, 32, 600


class Context:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.plans, self.tokens = workspace, Plans(workspace), Tokens(workspace)
        self.workers = Workers(workspace, _WORKERS, _IDLE_SECONDS)
        self._room = asyncio.Semaphore(_MOST_WAITING)
        self._known: dict[str, Token] = {}
        self._standing, self._one_reader = Standing(), threading.Lock()

    async def admitted(self, http: Request, action: str, *, fresh: bool = True) -> SignedIn:
        """A remembered token may since have been revoked, so whatever writes checks it again under the lock."""
        scheme, _, token = http.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorised("There is no token. Send the header Authorization: Bearer TOKEN.")
        if (hashed := tokens.digest(token)) not in self._known or fresh:
            self._known = await run_in_threadpool(self.tokens.by_digest)
        http.state.who = who = tokens.signed_in(self._known, hashed)
        who.must(action)
        return who

    @contextmanager
    def standing(self) -> Iterator[Standing]:
        """Only what is new is read, and no writer waits for it."""
        with self._one_reader:
            with self.workspace.ledger.read() as view:
                self._standing.catch_up(view)
            yield self._standing

    def status(self) -> Status:
        with self.standing() as standing:
            return status_of(standing, self.workspace.at())

    def answer(self, who: SignedIn, result: Any) -> Response:
        """The document that `--json` prints, less what this role may not see."""
        shown = to_jsonable_python(result) if who.may(PROTECTED) else withheld(result)
        return json_response(to_json(shown | {"rehearsal": self.workspace.is_rehearsal}))

    async def of_plans[Result](self, method: Callable[..., Result], *arguments: Any) -> Result:
        """A method of `Plans` that reads the book."""
        return await self.in_a_worker(lambda workspace: method(Plans(workspace), *arguments))

    async def in_a_worker[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        if self._room.locked():
            raise Busy(f"{_MOST_WAITING} requests are already waiting to read the book. Try again.")
        try:
            async with self._room:
                return await asyncio.wrap_future(await run_in_threadpool(self.workers.submit, work, *arguments))
        except Lost as error:
            raise Busy("The process that did this was lost. It may have run out of memory. Try again.") from error


async def body_of(http: Request, most_bytes: int) -> bytes:
    """FastAPI's own limit answers in plain text, and does not say what the limit is."""
    body = bytearray()
    async for part in http.stream():
        body += part
        if len(body) > most_bytes:
            raise HTTPException(413, f"The body is too large: the limit is {most_bytes:,} bytes.")
    return bytes(body)


def json_response(body: bytes, code: int = 200) -> Response:
    return Response(body, code, _HEADERS.get(code), "application/json")


def refusal(http: Request, error: Exception) -> tuple[int, str]:
    """The status code, and the words that this caller may read."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    who, message = getattr(http.state, "who", None), str(error)
    if isinstance(error, Blocked) and not (who and who.may(PROTECTED)):
        message = without(message, sorted(error.findings, key=len, reverse=True))
    if isinstance(error, Busy) and not who:
        message = "The ledger is busy or out of reach. Try again."
    return next((code for kind, code in _CODES if isinstance(error, kind)), 400), message
