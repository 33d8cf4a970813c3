"""Builds a rehearsal workspace from the shadow world, and runs everything in it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd

from lender_ops.bundled import bundled
from lender_ops.errors import Refused
from lender_ops.experiments.evidence import Evidence
from lender_ops.intake.loading import ImportResult
from lender_ops.results import Check
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import World, simulate
from lender_ops.workflows.lender import Lender
from lender_ops.workflows.workspace import LEDGER_FILE, SETTINGS_FILE

_SEED = 1
_EXPORTS = {"originations.csv": exports.originations, "performance.csv": exports.performance}
_MISTAKE, _MISTAKE_MAP = "rescores.csv", "rescores.map.toml"
_OWN_SQLITE = ""  # never the database that the environment names, which may be a real ledger


@dataclass(frozen=True)
class Demo:
    workspace: str
    reports: tuple[str, ...]
    """A night before the planted problems began, and the latest night."""
    planted: tuple[str, ...]
    found: tuple[Check, ...]
    undone: str
    evidence: Evidence
    verified: bool


def run_demo(folder: Path, now: datetime | None, progress: Callable[[str], None]) -> Demo:
    settings = bundled("simulation") / "consumer.settings.toml"
    _clear_earlier_demo(folder, settings)
    (folder / "exports").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(settings, folder / SETTINGS_FILE)
    scenario = Scenario.shipped("consumer")
    now = now or datetime.now(UTC)
    last_date = (now.astimezone(UTC) if now.tzinfo else now).date() - timedelta(days=1)
    world = simulate(scenario, last_date, _SEED)
    with Lender.open(folder, now=now, database_url=_OWN_SQLITE) as lender:
        for name, export in _EXPORTS.items():
            progress(f"Generating and importing {name}")
            export(world).to_csv(folder / "exports" / name, index=False)
            lender.import_data(folder / "exports" / name)
        progress("Importing a wrong file, and undoing it")
        mistake = _import_by_mistake(lender, world, folder)
        lender.undo_import(mistake.number)
        progress("Running two nights")
        quiet = lender.nightly(last_date - timedelta(days=max(change.days_before_end for change in scenario.changes)))
        latest = lender.nightly(last_date)
        progress("Verifying the ledger")
        return Demo(
            workspace=str(folder.resolve()),
            reports=(quiet.report, latest.report),
            planted=tuple(change.story for change in scenario.changes),
            found=tuple(check for check in latest.checks if check.status in ("fail", "watch")),
            undone=f"Import {mistake.number} overwrote {mistake.restated:,} scores from another scale, and was undone.",
            evidence=latest.evidence,
            verified=lender.verify().ok,
        )


def _import_by_mistake(lender: Lender, world: World, folder: Path) -> ImportResult:
    """An untidy export of another model's scores, read with the map that `init --from` drafts for it."""
    path, latest = folder / "exports" / _MISTAKE, exports.originations(world).tail(500)
    table = pd.DataFrame({"Loan ID": latest["application_id"], "Risk Score": (100 * latest["pd"]).round(2)})
    path.write_text("Rescored applications\n\n" + table.to_csv(sep=";", decimal=",", index=False), encoding="utf-8")
    return lender.import_data(path, Lender.init(folder, path).map)


def _clear_earlier_demo(folder: Path, settings: Path) -> None:
    """Only a demo that nobody has edited or imported into is ours to replace."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    refusal = Refused(f"{folder} holds something other than an untouched demo. Name a new folder, or delete this one.")
    if not (folder / SETTINGS_FILE).is_file() or (folder / SETTINGS_FILE).read_bytes() != settings.read_bytes():
        raise refusal
    with Lender.open(folder, database_url=_OWN_SQLITE) as lender:
        sources = [record.source for record in lender.imports()]
        if sources != [*_EXPORTS, _MISTAKE][: len(sources)]:
            raise refusal
    for path in (*folder.glob(f"{LEDGER_FILE}*"), *folder.glob(_MISTAKE_MAP), *folder.glob("out/nightly-*.html")):
        path.unlink()
