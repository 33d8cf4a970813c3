"""The demo's simulations, with few seeds. Those that only write a page run in a second process meanwhile."""

from collections.abc import Callable
from concurrent.futures import Future
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Self

from joblib.externals import loky

from lender_ops.reporting.pages import render
from lender_ops.shadow.arrears import BY_SEGMENT, Collections, Serviced
from lender_ops.shadow.scenario import Scenario
from lender_ops.workflows.drill_servicing import settings_for
from lender_ops.workflows.lender import Lender
from lender_ops.workflows.throwaway import Clock, throwaway

_SEED, _SERVICED_LOANS, _NEXT_PLAN_DAYS = 1, 50_000, 100


class Research:
    def __init__(self, lender: Lender, now: datetime) -> None:
        self._lender, self._now, self._pool = lender, now, loky.ProcessPoolExecutor(1)
        self._done: dict[str, str] = {}
        self._under_way: dict[str, Future[str]] = {}

    def __enter__(self) -> Self:
        self._lender.workspace.settings()
        self._start("The servicing test", _servicing_test)
        self._start("What-ifs", lambda own: own.shadow.what_if(scenario="small-business", seeds=3, workers=1).report)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(kill_workers=True)

    def fit_and_rehearse(self, last_date: date) -> None:
        plan, starts = self._lender.workspace.folder / "plans" / "larger.toml", last_date + timedelta(_NEXT_PLAN_DAYS)
        plan.write_text(render("demo/larger.toml", starts=starts, ends=starts + timedelta(days=364)))
        self._done["The world's fidelity"] = self._lender.shadow.fit().report
        self._start("A dry-run", lambda own: own.dry_run(plan, seeds=20, workers=1).report)
        self._start("A drill", lambda own: own.drill(["shift", "feed-stops", "expansion"], seeds=2, workers=1).report)

    def grade_corrections(self, progress: Callable[[str], None]) -> None:
        found = self._lender.shadow.frontier(applicants=4_000, seeds=2, workers=1, progress=progress)
        self._done["Where corrections fail"] = found.report

    def reports(self) -> dict[str, str]:
        return self._done | {title: each.result() for title, each in self._under_way.items()}

    def _start(self, title: str, work: Callable[[Lender], str]) -> None:
        self._under_way[title] = self._pool.submit(_on_its_own, self._lender.workspace.folder, self._now, work)


def _on_its_own(folder: Path, now: datetime, work: Callable[[Lender], str]) -> str:
    with Lender.open(folder, now=now, database_url="") as lender:
        return work(lender)


def _servicing_test(lender: Lender) -> str:
    """The demo's own book is too small for it, so it runs on a larger lender's finished split."""
    world, workspace = Serviced(Scenario.shipped("consumer"), Collections(), _SERVICED_LOANS, _SEED), lender.workspace
    settings = settings_for(world, workspace.settings()).model_copy(update={"name": "A larger simulated lender"})
    with throwaway(settings, Clock(workspace.now())) as larger:
        larger.import_data(world.tape(BY_SEGMENT))
        larger.shadow.servicing(scenario="consumer", loans=20_000, seeds=4, workers=1)
        return str(workspace.publish("servicing.html", Path(larger.servicing().report).read_text("utf-8")))
