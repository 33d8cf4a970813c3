"""A client for the decision service that keeps lending when the service does not answer."""

import hashlib
import json
import os
import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Final, Self
from uuid import uuid4

import httpx
from pydantic_core import to_json

from lender_ops.decisions.policy import Policy, judge
from lender_ops.decisions.requests import ANSWER, Answer, Request, plain
from lender_ops.errors import Busy, Conflict, Forbidden, Refused, Unauthorised
from lender_ops.settings import Score

FALLBACK: Final = "fallback"
_REFUSALS = {401: Unauthorised, 403: Forbidden, 409: Conflict}


class Client:
    """`fallback` is your own `[score]` table. `pending` is a folder that outlives the process, and may be shared."""

    def __init__(
        self, url: str, token: str, *, fallback: Mapping[str, Any], pending: str | os.PathLike[str], timeout: float = 2
    ) -> None:
        self._policy = Policy(FALLBACK, Score.check(fallback, "The fallback"))
        if self._policy.score.cutoff is None:
            raise Refused("The fallback needs a cutoff.")
        self._pending = Path(pending)
        self._pending.mkdir(mode=0o700, parents=True, exist_ok=True)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._owes = bool(self.pending())
        self._reconciling: threading.Thread | None = None

    def decide(self, request: Mapping[str, Any]) -> Answer:
        """The service's answer, or else your cutoff's, with the route `fallback`. A refusal raises `Refused`."""
        asked = Request.of(request, "The request")
        record = self._pending / f"{hashlib.sha256(asked.application_id.encode()).hexdigest()}.json"
        if (kept := self._kept(record)) is not None:
            if Request.of(kept["request"], str(record)) != asked:
                raise Conflict(f"{asked.application_id} was already decided by the fallback, with other content.")
            return ANSWER.validate_python(kept["answer"])
        try:
            answer = ANSWER.validate_json(self._send("/v1/decisions", asked.model_dump_json()))
        except Busy:
            return self._fall_back(asked, record)
        if self._owes and not (self._reconciling and self._reconciling.is_alive()):
            self._reconciling = threading.Thread(target=self.reconcile, daemon=True)
            self._reconciling.start()
        return answer

    def post(self, facts: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Raises `Busy` if the service does not answer. Posting the same facts again is safe."""
        if self._owes:  # a booking must not arrive before the fallback decision that it follows
            self.reconcile()
        posted: dict[str, Any] = json.loads(self._send("/v1/facts", to_json(plain(facts))))
        return posted

    def pending(self) -> list[Path]:
        return sorted(self._pending.glob("*.json"))

    def reconcile(self) -> int:
        """Reports fallback decisions, which releases any offer that never reached you. Returns how many are left."""
        self._owes, refusal = False, None
        for record in self.pending():
            if (kept := self._kept(record)) is None:
                continue
            try:
                self._send("/v1/facts", to_json(_as_fact(kept)))
            except Busy:
                self._owes = True
                break
            except Refused as error:
                refusal = type(error)(f"{record} was refused, and is kept: {error}")
            else:
                record.unlink(missing_ok=True)
        if refusal:
            raise refusal
        return len(self.pending())

    def _send(self, path: str, body: str | bytes) -> bytes:
        try:
            response = self._http.post(path, content=body)
        except httpx.TransportError as error:
            raise Busy(f"The service did not answer ({type(error).__name__}).") from error
        if response.is_server_error or response.status_code in (408, 429):
            raise Busy(f"The service answered {response.status_code}.")
        if not response.is_success:
            is_ours = response.headers.get("content-type") == "application/json"
            cause = response.json().get("error") if is_ours else None
            raise _REFUSALS.get(response.status_code, Refused)(cause or f"The service answered {response.status_code}.")
        return response.content

    def _fall_back(self, asked: Request, record: Path) -> Answer:
        """On disk before it is returned, so that no decision of yours goes unreported."""
        verdict = judge(asked, self._policy)
        approved = verdict.decision == "approved"
        answer = Answer(
            asked.application_id, verdict.decision, FALLBACK, float(approved), asked.amount if approved else None,
            None, None, FALLBACK, verdict.reasons, verdict.rules,
        )  # fmt: skip
        draft = record.with_name(f".{uuid4().hex}")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            file.write(
                to_json({"request": asked, "answer": answer, "knockout": verdict.knockout, "at": datetime.now(UTC)})
            )
            file.flush()
            os.fsync(file)
        draft.replace(record)
        self._owes = True
        return answer

    @staticmethod
    def _kept(record: Path) -> dict[str, Any] | None:
        try:
            kept: dict[str, Any] = json.loads(record.read_bytes())
        except FileNotFoundError:
            return None
        return kept

    def close(self) -> None:
        if self._reconciling:
            self._reconciling.join()
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_fact(kept: dict[str, Any]) -> dict[str, Any]:
    inputs = {name: value for name, value in kept["request"].items() if name not in ("checks", "reasons", "supersedes")}
    return inputs | {
        "applied_at": kept["at"],
        "decision": kept["answer"]["decision"],
        "knockout": kept["knockout"],
        "policy_version": FALLBACK,
        "decided_by_fallback": True,
    }
