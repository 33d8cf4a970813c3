"""Builds a rehearsal workspace from the shadow world, and runs everything in it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from lender_ops.bundled import bundled
from lender_ops.errors import Refused
from lender_ops.experiments.evidence import Evidence
from lender_ops.experiments.replayed import Replayed
from lender_ops.governance.quarter import Quarter
from lender_ops.intake.loading import ImportResult
from lender_ops.ledger import records
from lender_ops.moments import date_of
from lender_ops.monitors.observed import Reconciliation
from lender_ops.reporting.pages import render
from lender_ops.results import Check
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import World, simulate
from lender_ops.workflows.demo_live import LARGER_BOOKING, go_live
from lender_ops.workflows.demo_research import Research
from lender_ops.workflows.lender import Lender
from lender_ops.workflows.plans import FullStatus
from lender_ops.workflows.throwaway import Clock
from lender_ops.workflows.workspace import LEDGER_FILE, SETTINGS_FILE

_SEED, _LIVE_DAYS, _SETTLING_DAYS = 1, 90, 20
_PRETEND_CUTOFF, _MATURED = 700, timedelta(days=420)
_ORIGINATIONS, _PERFORMANCE, _LATEST = "originations.csv", "performance.csv", "latest-performance.csv"
_MISTAKE, _MISTAKE_MAP = "rescores.csv", "rescores.map.toml"
_STAFF = {"risk analyst": "analyst", "credit officer": "approver", "fair-lending officer": "fair_lending"}
_OWN_SQLITE = ""  # never the database that the environment names, which may be a real ledger


@dataclass(frozen=True)
class Demo:
    workspace: str
    reports: tuple[str, ...]
    """A night before the planted problems began, the lottery's brief, and the latest night."""
    planted: tuple[str, ...]
    found: tuple[Check, ...]
    undone: str
    evidence: Evidence
    reconciliation: Reconciliation
    status: FullStatus
    memo: str
    replay: Replayed
    shadow_reports: dict[str, str]
    model_reports: dict[str, str]
    pack: str
    audit: str
    verified: bool
    tokens: dict[str, str]
    """To sign in to the console with, by name."""


def run_demo(folder: Path, now: datetime | None, progress: Callable[[str], None]) -> Demo:
    settings = bundled("simulation") / "consumer.settings.toml"
    _clear_earlier_demo(folder, settings)
    (folder / "exports").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(settings, folder / SETTINGS_FILE)
    scenario = Scenario.shipped("consumer")
    now = now or datetime.now(UTC)
    last_date = (now.astimezone(UTC) if now.tzinfo else now).date() - timedelta(days=1)
    world = simulate(scenario, last_date, _SEED)
    progress("Generating and importing the history")
    table, goes_live = exports.originations(world), pd.Timestamp(last_date - timedelta(days=_LIVE_DAYS - 1))
    clock = Clock(goes_live.tz_localize(UTC))
    with Lender.open(folder, now=clock, database_url=_OWN_SQLITE) as lender, Research(lender, now) as research:
        _import(lender, table[table["applied_at"] < goes_live], folder / "exports" / _ORIGINATIONS)
        _import(lender, exports.performance(world).query("as_of < @goes_live"), folder / "exports" / _PERFORMANCE)
        tokens = {name: lender.create_token(name, role) for name, role in _STAFF.items()}
        live = go_live(lender, clock, table[table["applied_at"] >= goes_live], world.key.books_after_days, progress)
        clock.now = now
        progress("Importing the servicer's file")
        world = world.funding(world.decisions.approved | np.isin(table.index, live.winners))
        _import(lender, exports.performance(world).query("as_of >= @goes_live"), folder / "exports" / _LATEST)
        progress("Importing a wrong file, and undoing it")
        mistake = _import_by_mistake(lender, world, folder)
        lender.undo_import(mistake.number)
        progress("Fitting the shadow world")
        research.fit_and_rehearse(last_date)
        model_reports = _with_a_challenger(lender, progress)
        research.grade_corrections(progress)
        progress("Running two nights")
        quiet = lender.nightly(last_date - timedelta(days=max(change.days_before_end for change in scenario.changes)))
        latest = lender.nightly(last_date)
        progress("Replaying a lottery behind a stricter cutoff")
        pretence = folder / "plans" / "pretend.toml"
        pretence.write_text(render("demo/pretend.toml", starts=date_of(world.day[0]), ends=last_date - _MATURED))
        replay = lender.replay(pretence, cutoff=_PRETEND_CUTOFF)
        progress("Waiting for the dry-run and the drill")
        shadow_reports = research.reports()
        progress("Writing the quarterly pack")
        quarter = Quarter.holding(last_date)
        pack = lender.report.quarterly(
            (quarter.before if (last_date - quarter.first).days < _SETTLING_DAYS else quarter).name
        )
        progress("Verifying the ledger")
        return Demo(
            workspace=str(folder.resolve()),
            reports=(quiet.report, live.brief, latest.report),
            planted=(*(change.story for change in scenario.changes), LARGER_BOOKING),
            found=tuple(check for check in latest.checks if check.status in ("fail", "watch")),
            undone=f"Import {mistake.number} overwrote {mistake.restated:,} scores from another scale, and was undone.",
            evidence=latest.evidence,
            reconciliation=lender.reconcile(),
            status=lender.status(),
            memo=latest.expansions[0].memo,
            replay=replay,
            shadow_reports=shadow_reports,
            model_reports=model_reports,
            pack=pack.report,
            audit=lender.audit(exports.ids(np.array(live.winners))[0], page=True).report or "",
            verified=lender.verify().ok,
            tokens=tokens,
        )


def _with_a_challenger(lender: Lender, progress: Callable[[str], None]) -> dict[str, str]:
    plan = lender.workspace.folder / "plans" / "new-score.toml"
    plan.write_text(render("demo/challenger.toml"))
    card = lender.model.train(progress=progress)
    progress("Reviewing fairness")
    return {
        "The challenger's card": card.report,
        "Its proposal": lender.propose(plan, by="risk analyst").report,
        "The fairness review": lender.fairness(alternatives=True, progress=progress).report,
    }


def _import(lender: Lender, table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False)
    lender.import_data(path)


def _import_by_mistake(lender: Lender, world: World, folder: Path) -> ImportResult:
    """An untidy export of another model's scores, read with the map that `init --from` drafts for it."""
    path, latest = folder / "exports" / _MISTAKE, exports.originations(world).tail(500)
    table = pd.DataFrame({"Loan ID": latest["application_id"], "Risk Score": (100 * latest["pd"]).round(2)})
    path.write_text("Rescored applications\n\n" + table.to_csv(sep=";", decimal=",", index=False), encoding="utf-8")
    return lender.import_data(path, Lender.init(folder, path).map)


def _clear_earlier_demo(folder: Path, settings: Path) -> None:
    """Only a demo that nobody has edited or added to is ours to replace."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    refusal = Refused(f"{folder} holds something other than an untouched demo. Name a new folder, or delete this one.")
    if not (folder / SETTINGS_FILE).is_file() or (folder / SETTINGS_FILE).read_bytes() != settings.read_bytes():
        raise refusal
    with Lender.open(folder, database_url=_OWN_SQLITE) as lender:
        sources = [record.source for record in lender.imports()]
        with lender.workspace.ledger.read() as view:
            last_change = records.batch_kind(view, records.inputs_position(view))
        is_ours = sources == [_ORIGINATIONS, _PERFORMANCE, _LATEST, _MISTAKE][: len(sources)]
        if not is_ours or (_MISTAKE in sources and last_change not in ("import", "undo-import", "shadow")):
            raise refusal
    for path in (*folder.glob(f"{LEDGER_FILE}*"), *folder.glob(_MISTAKE_MAP), *folder.glob("out/*-????-??-??.html")):
        path.unlink()
