"""The night: every monitor on one snapshot of the ledger, stored once and written as a report."""

import json
from dataclasses import replace
from datetime import date

from lender_ops.book.book import Book
from lender_ops.decisions.status import status_of
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.evidence import evidence_map
from lender_ops.ledger import records
from lender_ops.ledger.view import View
from lender_ops.moments import DAY, date_of, day_of
from lender_ops.monitors import health
from lender_ops.monitors.calibration import calibration
from lender_ops.monitors.discrimination import discrimination
from lender_ops.monitors.doubt import unless_failing
from lender_ops.monitors.drift import nightly_drift
from lender_ops.monitors.lottery import lottery_health, standing_checks
from lender_ops.monitors.observed import observed_checks
from lender_ops.monitors.outlook import outlook
from lender_ops.monitors.periods import Reference, reference_for
from lender_ops.monitors.rates import decision_rates
from lender_ops.monitors.rolls import roll_rates
from lender_ops.monitors.vintages import vintages
from lender_ops.reporting.night import STORED, Change, Night
from lender_ops.reporting.pages import nightly_report
from lender_ops.results import gravest
from lender_ops.settings import Settings
from lender_ops.workflows.expansion import progress_of, with_memos
from lender_ops.workflows.plans import Plans
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace

_KIND = "nightly"
_SHOWN_FOR = 90 * DAY  # after an expansion is over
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
    if position is None and night.expansions:
        Plans(workspace).pause_where_due(night.expansions)
        night = replace(night, expansions=with_memos(workspace, night.expansions))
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
    coverage, rates = health.coverage(book), decision_rates(book, reference)
    volume, drift, rate_checks = unless_failing(
        (health.volume(book), nightly_drift(book, reference), rates.checks), applications_feed
    )
    on_outcomes = vintages(book, reference), roll_rates(book), discrimination(book, reference), calibration(book)
    (by_vintage, rolls, ranking, calibrated), overrides = unless_failing(
        (on_outcomes, rates.override_outcomes), performance_feed, coverage
    )
    standing = status_of(book.standing, book.ends_at - 1)
    lotteries = lottery_health(book, standing)
    recent = [name for name, plan in book.standing.plans.items() if book.ends_at - plan.over_at < _SHOWN_FOR]
    judged = progress_of(book, (performance_feed, coverage), lotteries)
    expansions = tuple(each for each in judged if each.plan.name in recent)
    checks = (
        *standing_checks(standing),
        *(each.check for each in expansions if each.check),
        *(check for lottery in lotteries for check in lottery.checks),
        *observed_checks(book),
        *(applications_feed, performance_feed, volume, coverage, *health.unmatched(book)),
        *(*by_vintage.checks, *rolls.checks, ranking.check, calibrated.check, overrides),
        *rate_checks,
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
        rates=replace(rates, checks=rate_checks, override_outcomes=overrides),
        vintages=by_vintage,
        rolls=rolls,
        discrimination=ranking,
        calibration=calibrated,
        outlook=outlook(book),
        evidence=evidence_map(Assessor(book)),
        settings=settings,
        rehearsal=settings.rehearsal,
        position=view.position,
        head=view.hash,
        code_version=version,
        policy=standing.policy,
        lotteries=lotteries,
        expansions=expansions,
    )
