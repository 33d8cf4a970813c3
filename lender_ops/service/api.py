"""The endpoints. A body is read only after its token is accepted, and only up to a limit."""

import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import fastapi
from fastapi import FastAPI, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import from_json, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from lender_ops.decisions import tokens
from lender_ops.decisions.assigning import Assignment, Behind
from lender_ops.decisions.inputs import fact_model
from lender_ops.decisions.posting import Posted
from lender_ops.decisions.requests import MOST_REQUEST_BYTES, Answer, Request
from lender_ops.decisions.standing import Token
from lender_ops.decisions.status import PlanStatus
from lender_ops.documents import explained
from lender_ops.errors import Busy, Conflict, Forbidden, Refused, Unauthorised
from lender_ops.ledger.columns import columns_for
from lender_ops.service.queue import ONE_TRY_SECONDS, PATIENCE_SECONDS, DecisionQueue
from lender_ops.workflows.plans import FullStatus, Plans
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace

_DECISIONS = "/v1/decisions"
_REFUSALS = (Refused, Busy, HTTPException, ClientDisconnect)
_MOST_FACT_BYTES = 1 << 21
_CODES = ((Unauthorised, 401), (Forbidden, 403), (Conflict, 409), (Refused, 422), (Busy, 503))
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_FAULTS: dict[int | str, dict[str, Any]] = {
    code: {"description": f'{meaning} The body is {{"error": "the cause"}}.'}
    for code, meaning in {
        401: "No valid token.",
        403: "The token's role may not do this.",
        409: "It contradicts the ledger.",
        413: "The body is too large.",
        422: "Bad input.",
        503: "The ledger is busy. Send the same request again.",
    }.items()
}


class _Api(FastAPI):
    """Answers decisions ahead of FastAPI's middleware and router, which cost about as much as deciding does."""

    decide: Callable[[fastapi.Request], Awaitable[Response]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != _DECISIONS or scope.get("method") != "POST":
            return await super().__call__(scope, receive, send)
        http = fastapi.Request(scope, receive)
        try:
            response = await self.decide(http)
        except _REFUSALS as error:
            response = await _refusal(http, error)
        await response(scope, receive, send)


def create_app(workspace: Workspace) -> FastAPI:
    settings, plans = workspace.settings(), Plans(workspace)
    decisions_desk, desk = workspace.desk(ONE_TRY_SECONDS), workspace.desk(PATIENCE_SECONDS)
    queue = DecisionQueue(decisions_desk)
    known: dict[str, Token] = {}

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        tidying = threading.Thread(target=workspace.ledger.keep_checkpointing, args=(stopping,), daemon=True)
        tidying.start()
        try:
            yield
        finally:
            stopping.set()
            tidying.join()
        decisions_desk.close()
        desk.close()

    # The interactive pages would load their scripts from another host.
    app = _Api(
        title="lender-ops", version=code_version(), lifespan=lifespan, docs_url=None, redoc_url=None, responses=_FAULTS
    )
    for fault in _REFUSALS:
        app.add_exception_handler(fault, _refusal)

    async def admitted(http: fastapi.Request, action: str, *, fresh: bool = False) -> str:
        """A remembered token may since have been revoked, so whatever writes checks it again under the lock."""
        nonlocal known
        scheme, _, token = http.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorised("There is no token. Send the header Authorization: Bearer TOKEN.")
        if fresh or tokens.digest(token) not in known:
            known = await run_in_threadpool(plans.tokens)
        tokens.holder(known, token, action)
        return token

    @app.post(_DECISIONS, responses={200: {"model": Answer}}, openapi_extra=_takes(Request.model_json_schema()))
    async def decide(http: fastapi.Request) -> Response:
        """Decides one application. The same request again returns the first answer."""
        token = await admitted(http, "decide")
        request = Request.from_json(await _body(http, MOST_REQUEST_BYTES), "The request")
        return _json(await queue.decide(request, token))

    app.decide = decide
    fact = fact_model(columns_for(settings)).model_json_schema()
    one_or_many = {"anyOf": [fact, {"type": "array", "items": fact}]}

    @app.post("/v1/facts", responses={200: {"model": Posted}}, openapi_extra=_takes(one_or_many))
    async def post_facts(http: fastapi.Request) -> Response:
        """Records bookings, withdrawals, counteroffers, overrides and performance, all or none."""
        token = await admitted(http, "post facts")
        try:
            facts = from_json(await _body(http, _MOST_FACT_BYTES))
        except ValueError as error:
            raise Refused(f"The facts are not valid JSON ({error}).") from error
        return _json(to_json(await run_in_threadpool(desk.post, facts, token)))

    @app.post(
        "/v1/assignments", responses={200: {"model": Assignment}}, openapi_extra=_takes(Behind.model_json_schema())
    )
    async def assign(http: fastapi.Request) -> Response:
        """Gives an account that has fallen behind its servicing policy. Asking again returns the first answer."""
        token, body = await admitted(http, "assign accounts"), await _body(http, MOST_REQUEST_BYTES)
        with explained("The account"):
            account = Behind.model_validate_json(body)
        return _json(to_json((await run_in_threadpool(desk.assign, [account], token))[0]))

    @app.get("/v1/status", responses={200: {"model": FullStatus}}, openapi_extra=_takes(None))
    async def status(http: fastapi.Request) -> Response:
        """The policy, the plans with their budgets, and the open alerts."""
        await admitted(http, "see the status", fresh=True)
        return _json(to_json(await run_in_threadpool(plans.status)))

    @app.post("/v1/plans/{name}/stop", responses={200: {"model": PlanStatus}}, openapi_extra=_takes(None))
    async def stop(http: fastapi.Request, name: str, reason: str | None = None) -> Response:
        """Stops a plan at once. Offers already made are honoured."""
        token = await admitted(http, "stop")
        return _json(to_json(await run_in_threadpool(plans.stop, name, None, token, reason)))

    @app.get("/healthz")
    async def health(_: fastapi.Request) -> Response:
        """Says that the process is answering. It does not read the ledger."""
        return _json(b'{"status":"ok"}')

    app.openapi().setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _takes(schema: dict[str, Any] | None) -> dict[str, Any]:
    body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}} if schema else {}
    return {"security": [{"token": []}], **body}


async def _body(http: fastapi.Request, most_bytes: int) -> bytes:
    """FastAPI's own limit answers in plain text, and does not say what the limit is."""
    body = bytearray()
    async for part in http.stream():
        body += part
        if len(body) > most_bytes:
            raise HTTPException(413, f"The body is too large: the limit is {most_bytes:,} bytes.")
    return bytes(body)


def _json(body: bytes, code: int = 200) -> Response:
    return Response(body, code, _HEADERS.get(code), "application/json")


async def _refusal(_: fastapi.Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json(to_json({"error": error.detail}), error.status_code)
    return _json(to_json({"error": str(error)}), next((code for kind, code in _CODES if isinstance(error, kind)), 400))
