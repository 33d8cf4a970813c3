"""Puts the API and the console together, and times and logs each request."""

import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from lender_ops.errors import Busy, Refused
from lender_ops.service import api, staff_api
from lender_ops.service.api import DECISIONS, Endpoint, takes
from lender_ops.service.console import routes as console
from lender_ops.service.console.pages import CONSOLE, error_page
from lender_ops.service.context import Context, json_response, refusal
from lender_ops.service.metrics import Metrics
from lender_ops.service.queue import ONE_TRY_SECONDS, PATIENCE_SECONDS, DecisionQueue
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace

_REFUSALS = (Refused, Busy, HTTPException, ClientDisconnect)
_ROUTINE = ("/healthz", "/readyz", "/metrics", DECISIONS)
"""When these succeed, they are only counted. The ledger is the log of decisions."""
_FAULTS: dict[int | str, dict[str, Any]] = {
    code: {"description": f'{meaning} The body is {{"error": "the cause"}}.'}
    for code, meaning in {
        401: "No valid token.",
        403: "The token's role may not do this.",
        409: "It contradicts the ledger.",
        413: "The body is too large.",
        422: "Bad input.",
        503: "The ledger is busy or out of reach. Send the same request again.",
    }.items()
}
_log = logging.getLogger("lender_ops.requests")


class _App(FastAPI):
    """Answers decisions ahead of FastAPI's middleware and router, which cost about as much as deciding does."""

    decide: Endpoint
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        began, status, route = time.perf_counter(), 500, None

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if scope["path"] == DECISIONS and scope["method"] == "POST":
                http, route = Request(scope, receive), DECISIONS
                try:
                    response = await self.decide(http)
                except _REFUSALS as error:
                    response = await _refused(http, error)
                status = response.status_code
                await response(scope, receive, send)
            else:
                await super().__call__(scope, receive, noting)
        finally:  # the route's pattern, since a path or its query may name an application
            route, seconds = route or getattr(scope.get("route"), "path", "other"), time.perf_counter() - began
            self.metrics.observe(route, status, seconds)
            if status != 200 or route not in _ROUTINE:
                role = getattr(scope.get("state", {}).get("who"), "role", None)
                fields = {"route": route, "status": status, "ms": round(1_000 * seconds, 1), "role": role}
                _log.info("request", extra={"fields": fields})


def create_app(workspace: Workspace) -> FastAPI:
    context = Context(workspace)
    decisions_desk, desk = workspace.desk(ONE_TRY_SECONDS), workspace.desk(PATIENCE_SECONDS)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        tidying = threading.Thread(target=workspace.ledger.keep_checkpointing, args=(stopping,), daemon=True)
        tidying.start()
        with closing(decisions_desk), closing(desk), closing(context.workers):
            try:
                yield
            finally:
                stopping.set()
                tidying.join()

    # FastAPI's own description would need no token, and its pages would load their scripts from another host.
    app = _App(title="lender-ops", version=code_version(), lifespan=lifespan, openapi_url=None, responses=_FAULTS)
    for fault in _REFUSALS:
        app.add_exception_handler(fault, _refused)
    app.metrics, app.decide = Metrics(context), api.add_routes(app, context, DecisionQueue(decisions_desk), desk)
    staff_api.add_routes(app, context)
    console.add_routes(app, context)

    @app.get("/healthz")
    async def health() -> Response:
        """Says that the process is answering. It does not read the ledger."""
        return json_response(b'{"status":"ok"}')

    @app.get("/readyz")
    def ready() -> Response:
        """Says that the ledger can be read."""
        with workspace.ledger.read():
            return json_response(b'{"status":"ready"}')

    @app.get("/metrics", openapi_extra=takes())
    async def metrics(http: Request) -> Response:
        """For Prometheus."""
        await context.admitted(http, "read the metrics")
        return Response(await run_in_threadpool(app.metrics.text), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json", include_in_schema=False)
    async def description(http: Request) -> Response:
        await context.admitted(http, "read the API's description")
        return json_response(to_json(app.openapi()))

    app.openapi().setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


async def _refused(http: Request, error: Exception) -> Response:
    code, message = refusal(http, error)
    if http.scope["path"] == "/" or http.scope["path"].startswith(CONSOLE):
        return error_page(http, code, message)
    return json_response(to_json({"error": message}), code)
