"""Deciding, posting facts and assigning accounts, from Python and from files. They share one desk."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lender_ops.decisions.assigning import Assignment, Behind
from lender_ops.decisions.desk import A_GROUP, Desk
from lender_ops.decisions.inputs import Inputs
from lender_ops.decisions.policy import safety_of
from lender_ops.decisions.posting import Posted
from lender_ops.decisions.requests import ANSWER, MOST_REQUEST_BYTES, Answer, Rejection, Request, plain
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.intake.text_files import open_text
from lender_ops.ledger import log
from lender_ops.workflows.workspace import SettingsWatch, Workspace
lazy from lender_ops.intake.applicants import accounts_in
lazy from lender_ops.intake.requests import RequestTable

_WAIT_SECONDS = 60
_JSON_LINES = (".jsonl", ".ndjson", ".json")
Requests = Callable[[], Iterator[tuple[str, Request]]]
"""Reads from the start each time, and says where each request stands."""


@dataclass(frozen=True)
class CheckedBatch:
    """Each group is committed before it is yielded. After an interruption, run the whole batch again."""

    desk: Desk
    requests: Requests
    size: int
    ignored_columns: tuple[str, ...]

    def __iter__(self) -> Iterator[list[bytes | Rejection]]:
        unread = (request for _, request in self.requests())
        while group := list(islice(unread, A_GROUP)):
            answers = self.desk.decide([(request, None) for request in group])
            yield [
                Rejection(request.application_id, str(answer)) if isinstance(answer, Refused) else answer
                for request, answer in zip(group, answers, strict=True)
            ]


class Deciding:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._desk = workspace, workspace.desk(_WAIT_SECONDS)
        self._watch = SettingsWatch(workspace)

    def one(self, given: Mapping[str, Any]) -> Answer:
        (answer,) = self._ready().decide([(Request.of(given, "The request"), None)])
        if isinstance(answer, Refused):
            raise answer
        return ANSWER.validate_json(answer)

    def post(self, facts: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Posted:
        return self._ready().post(plain(facts), None)

    def batch(self, data: Any, mapping: Any, options: dict[str, str | None]) -> CheckedBatch:
        settings, ignored = self._workspace.settings(), tuple[str, ...]()
        data = Path(data) if isinstance(data, str | os.PathLike) else data
        if hasattr(data, "to_dict") and "checks" in data.columns:  # a DataFrame of requests
            data = [{n: value for n, value in row.items() if value == value} for row in data.to_dict("records")]
        requests: Requests
        if isinstance(data, Sequence):
            requests = partial(_listed, data)
        elif isinstance(data, Path) and data.name.lower().removesuffix(".gz").endswith(_JSON_LINES) and mapping is None:
            requests = partial(_json_lines, data, options["encoding"] or "utf-8")
        else:
            with self._workspace.ledger.read() as view:
                policy = Standing.of(view).policy(self._workspace.at())
            table = RequestTable(data, mapping, options, settings, needs_score=not (policy and policy.challenger))
            requests, ignored = table.requests, table.ignored_columns
        inputs, size = Inputs(settings), 0
        for where, request in requests():
            size += 1
            try:
                inputs.of_request(request)
                if settings.score:
                    safety_of(request, settings.score)
            except Refused as error:
                raise Refused(f"{where}: {error}") from error
        if not size:
            raise Refused("The batch holds no requests. The export may have failed.")
        return CheckedBatch(self._desk, requests, size, ignored)

    def assign(self, data: Any, mapping: Any, options: dict[str, str | None]) -> list[Assignment]:
        """Every row is checked before any is assigned. Forbearance in one row holds for all of that account's."""
        desk, given = self._ready(), [data] if isinstance(data, Mapping) else data
        rows: Iterable[tuple[str, Any]]
        if isinstance(given, Sequence) and not isinstance(given, str):
            rows = ((f"Account {number}", plain(each)) for number, each in enumerate(given, 1))
        else:
            table = Path(given) if isinstance(given, str | os.PathLike) else given
            rows = accounts_in(table, mapping, options, self._workspace.settings())
        if not (accounts := [Behind.check(row, where) for where, row in rows]):
            raise Refused("There is no account to assign. The export may have failed.")
        owed = {each.application_id for each in accounts if each.forbearance_owed}
        accounts = [each.model_copy(update={"forbearance_owed": each.application_id in owed}) for each in accounts]
        if len(accounts) > A_GROUP:  # the desk checks one group at a time
            with self._workspace.ledger.read() as view:
                for group in _groups(accounts, 40 * A_GROUP):
                    log.refuse_unless_loans(view, [each.application_id for each in group])
        return [answer for group in _groups(accounts, A_GROUP) for answer in desk.assign(group, None)]

    def _ready(self) -> Desk:
        """The desk decides by the settings in the ledger, so an edit is logged first."""
        self._watch.log_any_edit()
        return self._desk

    def close(self) -> None:
        self._desk.close()


def _groups(accounts: list[Behind], size: int) -> Iterator[list[Behind]]:
    return (accounts[start : start + size] for start in range(0, len(accounts), size))


def _listed(given: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, Request]]:
    for number, each in enumerate(given, 1):
        yield f"Request {number}", Request.of(each, f"Request {number}")


def _json_lines(path: Path, encoding: str) -> Iterator[tuple[str, Request]]:
    try:
        with open_text(path, encoding) as file:
            for number, line in enumerate(iter(lambda: file.readline(MOST_REQUEST_BYTES + 1), ""), 1):
                where = f"{path.name}, line {number}"
                if len(line) > MOST_REQUEST_BYTES:
                    raise Refused(f"{where} is longer than {MOST_REQUEST_BYTES:,} characters, which is the limit.")
                if (text := line.strip()) and text[0] + text[-1] != "{}":
                    raise Refused(
                        f"{where} is cut off, or is not JSON Lines, which has one whole request on each line."
                    )
                if text:
                    yield where, Request.from_json(line, where)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error
