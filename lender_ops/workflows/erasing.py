"""`erase`, `hold` and `release`, and the erasures that fall due in the night."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from lender_ops.decisions import tokens
from lender_ops.decisions.standing import Standing
from lender_ops.errors import Refused
from lender_ops.files import replacing
from lender_ops.governance.retention import kept_until
from lender_ops.ledger import erasures, tables
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.erasures import Erasures
from lender_ops.ledger.view import View
from lender_ops.names import applicant_key, label
from lender_ops.workflows import scrubbing
from lender_ops.workflows.plans import checked_note
from lender_ops.workflows.workspace import Workspace

LIST_FILE = "erasures.jsonl"
"""A copy of the ledger's log of erasures, for a restore after the ledger is lost."""
_ANOTHERS = "it was corrected to another applicant id. If that is the same person, erase that id"


@dataclass(frozen=True)
class Kept:
    application_id: str
    until: date | None
    why: str


@dataclass(frozen=True)
class Erasure:
    erased: tuple[str, ...]
    kept: tuple[Kept, ...]
    """Unless they are now someone else's, these are erased by the first night after they may be."""
    message: str
    scrubbed: tuple[str, ...] = ()
    elsewhere: tuple[str, ...] = ()
    """Files in the workspace that still hold the person's id."""


class Erasing:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._settings = workspace, workspace.settings()

    def erase(self, applicant_id: str, by: str | None, token: str | None) -> Erasure:
        with self._workspace.ledger.write("erasure", self._workspace.now()) as batch:
            view = View(batch.connection)
            who, person = tokens.actor(Standing.of(view), by, token, "erase"), label(applicant_id)
            named = erasures.applications_of(view, person)
            owners = erasures.owners(view, named)
            others = [name for name in named if name in owners and owners[name] != applicant_key(person)]
            self._note(batch, "requested", names := [name for name in named if name not in others], who)
            erased, kept, aside = self._erase_due(batch, names)
            if not kept:
                aside += scrubbing.from_set_aside(self._workspace, view, "applicant_id", [person])
        scrubbed = tuple(dict.fromkeys((*aside, *self._finish())))
        if not named and not aside:
            raise Refused("The ledger holds no application by that applicant. They may already have been erased.")
        elsewhere = () if kept else scrubbing.holding(self._workspace, person)
        message = _message(erased, kept, others) or "The person was only in rows that were set aside."
        kept += [Kept(name, None, _ANOTHERS) for name in others]
        return Erasure(tuple(erased), tuple(kept), message, scrubbed, elsewhere)

    def hold(
        self, applicant_id: str, event: str, reason: str | None, by: str | None, token: str | None
    ) -> tuple[str, ...]:
        """`event` is `held` or `released`. Returns the person's applications."""
        if event == "held" and not (reason or "").strip():
            raise Refused("A hold needs a reason.")
        if _names(checked_note(reason) or "", applicant_id):
            raise Refused("The reason is sealed for good, so leave the person's id out of it.")
        with self._workspace.ledger.write("hold", self._workspace.now()) as batch:
            view = View(batch.connection)
            who, names = (
                tokens.actor(Standing.of(view), by, token, "hold"),
                erasures.applications_of(view, label(applicant_id)),
            )
            if not names or (event == "released" and Erasures.of(view).held.keys().isdisjoint(names)):
                raise Refused(
                    "That applicant is under no hold."
                    if names
                    else "The ledger holds no application by that applicant."
                )
            self._note(batch, event, names, who, reason)
        self._finish()
        return tuple(names)

    def erase_what_is_due(self) -> None:
        with self._workspace.ledger.read() as view:
            log = Erasures.of(view)
        if log.pending:
            with self._workspace.ledger.write("erasure", self._workspace.now()) as batch:
                self._erase_due(batch, list(Erasures.of(View(batch.connection)).pending))
        if log.pending or log.unscrubbed:
            self._finish()

    def apply_again(self, known: list[Row]) -> int:
        """After a restore: logs the events that the backup lacks, and counts what it erases again."""
        with self._workspace.ledger.write("erasure", self._workspace.now()) as batch:
            held = {json.dumps(each, sort_keys=True) for each in Erasures.of(View(batch.connection)).events}
            if lacking := [e for e in known if json.dumps(e, sort_keys=True) not in held and e["event"] != "scrubbed"]:
                batch.record_all(tables.erasures, lacking)
            erased = list(Erasures.of(View(batch.connection)).erased)
            if erased and erasures.delete_values(batch.connection, erased) and not lacking:
                self._note(batch, "erased", erased, None)
        self._finish()
        return len(erased)

    def _note(self, batch: Batch, event: str, names: Iterable[str], by: str | None, note: str | None = None) -> None:
        shared = {"at": self._workspace.at(), "request": batch.number, "event": event, "by": by, "note": note}
        if rows := [shared | {"application_id": name} for name in names]:
            batch.record_all(tables.erasures, rows)

    def _erase_due(self, batch: Batch, names: list[str]) -> tuple[list[str], list[Kept], list[str]]:
        """A hold on one application covers all that were asked for with it. Also returns the files that changed."""
        view, today, due, kept = View(batch.connection), self._workspace.today(self._settings), [], []
        log = Erasures.of(view)
        on_hold = {event["request"] for name, event in log.pending.items() if name in log.held}
        owners = erasures.owners(view, names)
        for name in names:
            until, request = kept_until(view, name, self._settings), log.pending[name]["request"]
            asked_for = erasures.owners(view, [name], request).get(name, "")
            if owners.get(name, asked_for) != asked_for:
                kept.append(Kept(name, None, _ANOTHERS))
            elif request in on_hold:
                kept.append(Kept(name, None, "it is under a legal hold"))
            elif until is None:
                kept.append(
                    Kept(
                        name,
                        None,
                        f"its loan has not closed, and {self._settings.retention.months} months must pass after that",
                    )
                )
            elif today <= until:
                kept.append(Kept(name, until, f"it must be retained until {until}"))
            else:
                due.append(name)
        # Before the ledger forgets who they are.
        people = {owners[name] for name in due if name in owners} - {owners.get(each.application_id) for each in kept}
        aside = list(scrubbing.from_set_aside(self._workspace, view, "applicant_id", people))
        erasures.delete_values(batch.connection, due)
        self._note(batch, "erased", due, None)
        return due, kept, aside

    def _finish(self) -> tuple[str, ...]:
        """It can be run again, so an erasure that was interrupted is finished by the next, or by the night."""
        workspace = self._workspace
        with workspace.ledger.read() as view:
            log = Erasures.of(view)
        if log.events:
            with replacing(workspace.folder / LIST_FILE) as draft:
                draft.write_text("".join(json.dumps(each) + "\n" for each in log.events), encoding="utf-8")
        if not log.unscrubbed:
            return ()
        scrubbed = tuple(scrubbing.scrub(workspace, log.unscrubbed))
        with workspace.ledger.write("erasure", workspace.now()) as batch:
            self._note(batch, "scrubbed", sorted(log.unscrubbed), None)
        return scrubbed


def _names(text: str, applicant_id: str) -> bool:
    key = applicant_key(applicant_id)
    return bool(key and re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", applicant_key(text)))


def _message(erased: list[str], kept: list[Kept], others: list[str]) -> str:
    done = [f"The person's values were erased from: {', '.join(erased)}."] * bool(erased)
    done += [f"{name} is kept, because {_ANOTHERS}." for name in others]
    waiting = [f"{each.application_id} is kept, because {each.why}." for each in kept]
    return " ".join(
        [*done, *waiting, *["The request is logged, and the night will erase them when it may."] * bool(kept)]
    )
