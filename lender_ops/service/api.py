"""The endpoints that a lender's systems call. A body is read only after its token is accepted, and only to a limit."""

from collections.abc import Awaitable, Callable
from typing import Any

import fastapi
from fastapi import FastAPI, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import from_json, to_json

from lender_ops.decisions.assigning import Assignment, Behind
from lender_ops.decisions.desk import Desk
from lender_ops.decisions.inputs import fact_model
from lender_ops.decisions.posting import Posted
from lender_ops.decisions.requests import MOST_REQUEST_BYTES, Answer, Request
from lender_ops.documents import explained, refuse_repeated_keys
from lender_ops.errors import Refused
from lender_ops.ledger.columns import columns_for
from lender_ops.service.context import Context, body_of, json_response
from lender_ops.service.queue import DecisionQueue

DECISIONS = "/v1/decisions"
Endpoint = Callable[[fastapi.Request], Awaitable[Response]]
_MOST_FACT_BYTES = 1 << 21


def add_routes(app: FastAPI, context: Context, queue: DecisionQueue, desk: Desk) -> Endpoint:
    """Returns the one that decides."""

    @app.post(DECISIONS, responses={200: {"model": Answer}}, openapi_extra=takes(Request.model_json_schema()))
    async def decide(http: fastapi.Request) -> Response:
        """Decides one application. The same request again returns the first answer."""
        who = await context.admitted(http, "decide", fresh=False)
        request = Request.from_json(await body_of(http, MOST_REQUEST_BYTES), "The request")
        return json_response(await queue.decide(request, who))

    fact = fact_model(columns_for(context.workspace.settings())).model_json_schema()
    one_or_many = {"anyOf": [fact, {"type": "array", "items": fact}]}

    @app.post("/v1/facts", responses={200: {"model": Posted}}, openapi_extra=takes(one_or_many))
    async def post_facts(http: fastapi.Request) -> Response:
        """Records bookings, withdrawals, counteroffers, overrides and performance, all or none."""
        who = await context.admitted(http, "post facts", fresh=False)
        facts = parsed(await body_of(http, _MOST_FACT_BYTES), "The facts are")
        return json_response(to_json(await run_in_threadpool(desk.post, facts, who)))

    @app.post(
        "/v1/assignments", responses={200: {"model": Assignment}}, openapi_extra=takes(Behind.model_json_schema())
    )
    async def assign(http: fastapi.Request) -> Response:
        """Gives an account that has fallen behind its servicing policy. Asking again returns the first answer."""
        who = await context.admitted(http, "assign accounts", fresh=False)
        with explained("The account"):
            account = Behind.model_validate_json(body := await body_of(http, MOST_REQUEST_BYTES))
        refuse_repeated_keys(body, "The account")
        return json_response(to_json((await run_in_threadpool(desk.assign, [account], who))[0]))

    return decide


def parsed(body: bytes, it_is: str) -> Any:
    try:
        found = from_json(body)
    except ValueError as error:
        raise Refused(f"{it_is} not valid JSON ({error}).") from error
    refuse_repeated_keys(body, "The body")
    return found


def takes(schema: dict[str, Any] | None = None) -> dict[str, Any]:
    body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}} if schema else {}
    return {"security": [{"token": []}], **body}
