"""The night: every monitor on one snapshot of the ledger, stored once and written as a report."""

import json
from dataclasses import replace
from datetime import date

from lender_ops.book.book import Book
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.evidence import evidence_map
from lender_ops.ledger import models, records
from lender_ops.ledger.view import View
from lender_ops.moments import date_of, day_of
from lender_ops.monitors.doubt import unless_failing
from lender_ops.monitors.outlook import outlook
from lender_ops.monitors.periods import Reference, reference_for
from lender_ops.reporting.night import STORED, Change, Night
from lender_ops.reporting.pages import nightly_report
from lender_ops.results import gravest
from lender_ops.scoring import card
from lender_ops.scoring.beside import Beside, beside
from lender_ops.scoring.challenger import Scorer
from lender_ops.shadow.fit import Tonight, tonight
from lender_ops.shadow.sweeps import on_one_thread
from lender_ops.workflows.alerts import Alerts
from lender_ops.workflows.erasing import Erasing
from lender_ops.workflows.expansion import with_memos
from lender_ops.workflows.gating import waived
from lender_ops.workflows.monitoring import Monitored
from lender_ops.workflows.plans import Plans
from lender_ops.workflows.servicing import stop_where_harmful, stored_test
from lender_ops.workflows.step_warning import warned_by
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace
from lender_ops.workflows.worlds import stored_fit

_KIND = "nightly"
_NO_SEED = 0  # a night draws nothing at random


def run_night(workspace: Workspace, asked: date | None, position: int | None, *, since: int | None = None) -> Night:
    """With a position, recomputes what a night would have said there, and stores nothing.

    A job gives `since`, the position at which it began, so that after a crash it keeps what it has already stored.
    """
    settings = workspace.settings(position)
    day = day_of(workspace.business_date(settings, asked))
    if position is None:
        Erasing(workspace).erase_what_is_due()
    with workspace.ledger.read(position) as view:
        key = records.RunKey(_KIND, day, records.inputs_position(view), _NO_SEED, code_version())
        stored = _stored(view, key, since) if position is None else None
        is_the_latest = position is None and day >= max(records.latest_days(view, _KIND, 1), default=day)
        fresh = None if stored else compute(Book(view, settings, day, workspace.folder), key.code_version)
    if fresh and position is None:
        stored = _store(workspace, key, fresh, since)
    night = STORED.validate_json(stored) if stored else fresh
    assert night
    stop_where_harmful(workspace, night.splits if position is None else ())
    if position is None and night.expansions:
        Plans(workspace).pause_where_due(night.expansions)
        night = replace(night, expansions=with_memos(workspace, warned_by(night.expansions, night.checks, night.date)))
    if is_the_latest:
        Alerts(workspace).follow_night(night.checks, night)
    name = f"nightly-{night.date}{'' if position is None else f'-at-{position}'}.html"
    return replace(night, report=str(workspace.publish(name, nightly_report(night))))


def _stored(view: View, key: records.RunKey, since: int | None) -> str | None:
    return records.stored_run(view, key) or (
        None if since is None else records.run_since(view, key.kind, key.business_day, since)
    )


def _store(workspace: Workspace, key: records.RunKey, night: Night, since: int | None) -> str:
    with workspace.ledger.write(records.RUN_BATCH, workspace.now()) as batch:
        if raced := _stored(View(batch.connection), key, since):
            return raced
        if isinstance(night.reference, Reference) and night.reference.origin == "chosen":
            records.freeze_reference(
                batch, day_of(night.reference.first), day_of(night.reference.last), key.business_day
            )
        result = STORED.dump_json(night).decode()
        records.store_run(batch, key, night.position, result)
    return result


def compute(book: Book, version: str) -> Night:
    view, settings, day = book.view, book.settings, book.day
    reference = reference_for(book, records.frozen_reference(view))
    found, assessor = Monitored(book, reference), Assessor(book)
    shadow = _in_the_shadow_world(assessor, found)
    checks = tuple(waived((*found.checks, *(shadow.checks if shadow else ())), found.standing.waivers))
    previous = json.loads(records.run_before(view, _KIND, day) or "{}")  # another release may have stored it
    before = {(check["monitor"], check["subject"]): check["status"] for check in previous.get("checks", ())}
    changes = (Change(c.monitor, c.subject, before.get((c.monitor, c.subject), c.status), c.status) for c in checks)
    return Night(
        status=gravest(check.status for check in checks),
        date=date_of(day),
        checks=checks,
        previous_date=date.fromisoformat(previous["date"]) if previous else None,
        changes=tuple(change for change in changes if change.before != change.now),
        applications=len(book.applications),
        loans=len(book.start),
        reference=reference,
        drift=found.drift,
        rates=found.rates,
        vintages=found.vintages,
        rolls=found.rolls,
        discrimination=found.discrimination,
        calibration=found.calibration,
        outlook=outlook(book),
        evidence=evidence_map(assessor),
        settings=settings,
        rehearsal=settings.rehearsal,
        position=view.position,
        head=view.hash,
        code_version=version,
        policy=found.standing.policy,
        lotteries=found.lotteries,
        expansions=found.expansions,
        shadow=shadow,
        fairness=found.fairness,
        challenger=_newest_challenger(book),
        reasons=found.reasons,
        splits=found.splits,
        servicing=stored_test(book),
    )


def _newest_challenger(book: Book) -> Beside | None:
    for name, stored in reversed(models.cards(book.view, book.day).items()):
        return beside(book, Scorer.of(models.stored(book.view, name)), card.STORED.validate_json(stored))
    return None


def _in_the_shadow_world(assessor: Assessor, found: Monitored) -> Tonight | None:
    if (fit := stored_fit(assessor.book.view, assessor.book.day)) is None:
        return None
    shadow = on_one_thread(tonight, fit, assessor)
    return replace(shadow, checks=(shadow.checks[0], *unless_failing(shadow.checks[1:], *found.outcome_feeds)))
