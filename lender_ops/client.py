"""A client for the decision service that keeps lending when the service does not answer."""

import hashlib
import json
import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Final, Self

import httpx
from pydantic_core import ValidationError, to_json

from lender_ops.decisions.policy import Policy, judge
from lender_ops.decisions.requests import ANSWER, Answer, Request, plain
from lender_ops.errors import Busy, Conflict, Forbidden, Refused, Unauthorised
from lender_ops.files import replacing
from lender_ops.settings import Score

FALLBACK: Final = "fallback"
_REMEMBERED_OFFERS = 10_000
_log = logging.getLogger(__name__)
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
        self._offers: OrderedDict[str, tuple[Request, Answer]] = OrderedDict()
        """So that asking again during an outage does not take back a lottery's offer."""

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
        except Busy, ValidationError:
            earlier_request, earlier = self._offers.get(asked.application_id, (asked, None))
            if earlier_request != asked:
                raise Conflict(f"{asked.application_id} was already decided with other content.") from None
            return earlier or self._fall_back(asked, record)
        if answer.offer_expires_at:
            self._offers[asked.application_id] = asked, answer
            if len(self._offers) > _REMEMBERED_OFFERS:
                self._offers.popitem(last=False)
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
        self._owes = False
        for record in self.pending():
            if (kept := self._kept(record)) is None:
                continue
            try:
                self._report(_as_fact(kept), kept["request"]["supersedes"])
            except Busy:
                self._owes = True
                break
            except Refused as error:
                _log.error("%s is not reconciled, and stays in %s: %s", kept["answer"]["application_id"], record, error)
            else:
                record.unlink(missing_ok=True)
        return len(self.pending())

    def _report(self, fact: dict[str, Any], supersedes: str | None) -> None:
        """The decision was made, so inputs that the service would have refused must not keep it out of the ledger."""
        replaced = [{"application_id": supersedes, "decision": "withdrawn"}] if supersedes else []
        try:
            self._send("/v1/facts", to_json([fact, *replaced]))
        except Refused as error:
            self._send("/v1/facts", to_json([fact | {"features": {}, "score": None}, *replaced]))
            _log.warning("%s was reconciled without its score and features: %s", fact["application_id"], error)

    def _send(self, path: str, body: str | bytes) -> bytes:
        try:
            response = self._http.post(path, content=body)
        except httpx.TransportError as error:
            raise Busy(f"The service did not answer ({type(error).__name__}).") from error
        is_ours = response.headers.get("content-type") == "application/json"
        if response.is_client_error and response.status_code not in (408, 429):
            cause = response.json().get("error") if is_ours else None
            raise _REFUSALS.get(response.status_code, Refused)(cause or f"The service answered {response.status_code}.")
        if not (response.is_success and is_ours):
            raise Busy(f"The service gave no answer (status {response.status_code}).")
        return response.content

    def _fall_back(self, asked: Request, record: Path) -> Answer:
        """On disk before it is returned, so that no decision of yours goes unreported."""
        verdict = judge(asked, self._policy)
        approved = verdict.decision == "approved"
        answer = Answer(
            asked.application_id, verdict.decision, FALLBACK, float(approved), asked.amount if approved else None,
            None, None, FALLBACK, verdict.reasons, verdict.rules,
        )  # fmt: skip
        with replacing(record) as draft, draft.open("wb") as file:
            file.write(
                to_json({"request": asked, "answer": answer, "knockout": verdict.knockout, "at": datetime.now(UTC)})
            )
            file.flush()
            os.fsync(file)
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
