"""The night: every monitor on one snapshot of the ledger, stored once and written as a report."""

import json
from dataclasses import replace
from datetime import date

from lender_ops.book.book import Book
from lender_ops.book.calendar import date_of, day_of
from lender_ops.experiments.evidence import evidence_map
from lender_ops.ledger import records
from lender_ops.ledger.view import View
from lender_ops.monitors import health
from lender_ops.monitors.calibration import calibration
from lender_ops.monitors.discrimination import discrimination
from lender_ops.monitors.drift import Drift, nightly_drift
from lender_ops.monitors.outlook import outlook
from lender_ops.monitors.periods import Reference, reference_for
from lender_ops.monitors.rates import decision_rates
from lender_ops.monitors.rolls import roll_rates
from lender_ops.monitors.vintages import vintages
from lender_ops.reporting.night import STORED, Change, Night
from lender_ops.reporting.pages import nightly_report
from lender_ops.results import Check, gravest
from lender_ops.settings import Settings
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace

_KIND = "nightly"
_NO_SEED = 0  # a night draws nothing at random


def run_night(workspace: Workspace, asked: date | None, position: int | None) -> Night:
    """With a position, recomputes what a night would have said there, and stores nothing."""
    settings = workspace.settings(position)
    day = day_of(workspace.business_date(settings, asked))
    with workspace.ledger.read(position) as view:
        key = records.RunKey(_KIND, day, records.inputs_position(view), _NO_SEED, code_version())
        stored = records.stored_run(view, key) if position is None else None
        fresh = None if stored else _compute(view, settings, day, key.code_version)
    if fresh and position is None:
        stored = _store(workspace, key, fresh)
    night = STORED.validate_json(stored) if stored else fresh
    assert night
    name = f"nightly-{night.date}{'' if position is None else f'-at-{position}'}.html"
    return replace(night, report=str(workspace.publish(name, nightly_report(night))))


def _store(workspace: Workspace, key: records.RunKey, night: Night) -> str:
    with workspace.ledger.write(records.RUN_BATCH, workspace.now()) as batch:
        if raced := records.stored_run(View(batch.connection), key):
            return raced
        if isinstance(night.reference, Reference) and night.reference.origin == "chosen":
            records.freeze_reference(
                batch, day_of(night.reference.first), day_of(night.reference.last), key.business_day
            )
        result = STORED.dump_json(night).decode()
        records.store_run(batch, key, night.position, result)
    return result


def _compute(view: View, settings: Settings, day: int, version: str) -> Night:
    book = Book(view, settings, day)
    reference = reference_for(book, records.frozen_reference(view))
    applications_feed, performance_feed = (health.applications_freshness(book), health.performance_freshness(book))
    drift, rates = nightly_drift(book, reference), decision_rates(book, reference)
    if applications_feed.status == "fail":
        drift = _stale_drift(drift, applications_feed)
    by_vintage, rolls = vintages(book, reference), roll_rates(book)
    ranking, calibrated = discrimination(book, reference), calibration(book)
    on_outcomes: tuple[Check, ...]
    on_outcomes = (*by_vintage.checks, *rolls.checks, ranking.check, calibrated.check, rates.override_outcomes)
    coverage = health.coverage(book)
    on_outcomes = tuple(_unless_stale(_unless_stale(check, performance_feed), coverage) for check in on_outcomes)
    checks = (
        applications_feed,
        performance_feed,
        _unless_stale(health.volume(book), applications_feed),
        coverage,
        *health.unmatched(book),
        *on_outcomes,
        *(_unless_stale(check, applications_feed) for check in rates.checks),
        *drift.checks,
    )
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
        drift=drift,
        rates=rates,
        vintages=by_vintage,
        rolls=rolls,
        discrimination=ranking,
        calibration=calibrated,
        outlook=outlook(book),
        evidence=evidence_map(book, view.position),
        settings=settings,
        rehearsal=settings.rehearsal,
        position=view.position,
        head=view.hash,
        code_version=version,
    )


def _unless_stale(check: Check, feed: Check) -> Check:
    """Old or partial data can still show a problem, but it cannot show that there is none."""
    if feed.status == "fail" and check.status == "pass":
        why = f"the {feed.subject} feed has stopped" if feed.monitor == "freshness" else "too many loans lack a record"
        return replace(check, status="insufficient", message=f"Not judged: {why}.")
    return check


def _stale_drift(drift: Drift, feed: Check) -> Drift:
    checks = tuple(_unless_stale(check, feed) for check in drift.checks)
    columns = tuple(replace(c, status="insufficient") if c.status == "pass" else c for c in drift.columns)
    return replace(drift, status=gravest(check.status for check in checks), checks=checks, columns=columns)
