"""The `shadow` commands, for Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from lender_ops.book.columns import last_day
from lender_ops.errors import Refused
from lender_ops.experiments.assessor import Assessor
from lender_ops.inference import plugins
from lender_ops.inference.corrections import Correction
from lender_ops.inference.learners import Model
from lender_ops.inference.placement import Placement, placement
from lender_ops.moments import date_of, day_of, given_date
from lender_ops.reporting.pages import shadow_report
from lender_ops.results import Unknown
from lender_ops.shadow import exports, frontier, transport_grid
from lender_ops.shadow.applicants import checked
from lender_ops.shadow.atlas import Atlas
from lender_ops.shadow.fit import TARGET, Fit
from lender_ops.shadow.generations import generations
from lender_ops.shadow.grading import Grader, lottery_of
from lender_ops.shadow.label import Label
from lender_ops.shadow.outputs import Frontier, Sample, WhatIf
from lender_ops.shadow.recipe import Recipe
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep, check_seed, on_one_thread
from lender_ops.shadow.transport_grid import Grids
from lender_ops.shadow.what_if import what_if
from lender_ops.shadow.world import simulate
from lender_ops.workflows import worlds
from lender_ops.workflows.csv_files import check_destination, write_csv
from lender_ops.workflows.workspace import Workspace

PathLike = str | os.PathLike[str]
_A_SAMPLE = rb'"application_id","applicant_id",.*\n"A0000001","P0000001",'
BUDGETS = (100, 300, 1_000)
_MOST_CELLS, _APPLICANTS = 50_000_000, range(1_000, 200_001)


class Shadow:
    """A `scenario` is a shipped one's name, or a file. Without it, the world is the fitted one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def fit(
        self, graph: PathLike | Mapping[str, Any] | None = None, date: date | str | None = None, *, seed: int = 0
    ) -> Fit:
        """Fits the world to the book, runs the fidelity gate, and keeps the fit for later commands and nights."""
        check_seed(seed)
        recipe = (
            Recipe.check(graph or {}, "The graph") if isinstance(graph, Mapping | None) else Recipe.read(Path(graph))
        )
        with self._workspace.book(given_date(date)) as book:
            fit, _ = worlds.new_fit(book, recipe, seed)
        worlds.store(self._workspace, fit)
        return replace(fit, report=self._published("fit", fit))

    def refresh(self, day: date) -> str:
        """Fits the world again as it was last fitted, and grades the corrections again if they were graded."""
        with self._workspace.book(day) as book:
            earlier = worlds.stored_fit(book.view, book.day)
            recipe, seed, atlas = (earlier.recipe, earlier.seed, earlier.atlas) if earlier else (Recipe(), 0, None)
            if earlier and earlier.date == day:
                return "The world was already fitted for this date."
            try:
                fit, _ = worlds.new_fit(book, recipe, seed)
            except Refused as error:
                if earlier:
                    raise
                return f"There is no world yet. {error}"
        worlds.store(self._workspace, replace(fit, atlas=atlas))  # the old grades stand if new ones are cut off
        self._published("fit", fit)
        if atlas:
            self.frontier(day, model=atlas.model, target=atlas.target, budgets=[*atlas.lotteries.values()], workers=1)
        return f"The fidelity gate says {fit.status}."

    def sample(
        self,
        out: PathLike,
        rows: int,
        date: date | str | None = None,
        *,
        scenario: PathLike | None = None,
        do: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> Sample:
        """Writes simulated applications as a tape that `import` reads. `do` sets columns for everyone."""
        check_seed(seed)
        check_destination(Path(out), _A_SAMPLE)
        if scenario is None:
            with worlds.fitted_world(self._workspace, given_date(date)) as (fit, world, book):
                label, scale, last = fit.world, book.score, last_day(book.applications.day)
                seen_until = np.fmax(book.reach, last) if last == last else np.nan
        else:
            (_, label, world), scale = self._world(scenario, date), None
            day = self._workspace.business_date(self._workspace.settings(), given_date(date))
            last = seen_until = float(day_of(day))
        if rows not in range(1, (most := _MOST_CELLS // (len(world.features) + 20)) + 1):
            raise Refused(f"--rows must be from 1 to {most:,} for this world.")
        made = simulate(world, date_of(np.nan_to_num(last)), seed, rows=rows, do=checked(world, do or {}))
        table = exports.under_own_names(exports.tape(made, scale, seen_until))
        if label.fidelity == "fail":
            table["world"] = "failed the fidelity gate"
        return Sample(label, rows, tuple(table.columns), write_csv(pa.Table.from_pandas(table), Path(out)))

    def frontier(
        self,
        date: date | str | None = None,
        *,
        scenario: PathLike | None = None,
        corrections: Mapping[str, Correction] | None = None,
        model: str = "logistic",
        target: float = TARGET,
        budgets: Sequence[int] = BUDGETS,
        applicants: int = 8_000,
        seeds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        dask: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Frontier:
        """Grades every correction as selection worsens, and places the lender. `corrections` adds your own."""
        sweep, kind = Sweep(seeds, seed, workers, dask, progress), _model(model)
        _check_size(applicants)
        if not 0 < target < 1:
            raise Refused("--target is a calibration error between 0 and 1. Five points are written 0.05.")
        if len(budgets) > 10 or not all(20 <= loans <= applicants for loans in budgets):
            raise Refused("Give up to ten budgets, each from 20 loans to the number of applicants.")
        grader = Grader(plugins.with_the_usual(corrections or {}), sorted(set(budgets)), kind, applicants)
        sweep.say("Making the world")
        fit, label, world = self._world(scenario, date)
        grader = grader.within_the_declines(world)
        curves = frontier.curves(world, grader, target, sweep)
        lotteries = {lottery_of(loans): loans for loans in grader.budgets}
        atlas = Atlas(kind, target, lotteries, frontier.the_map(world, grader, target, sweep))
        wall, lines = frontier.wall(world, grader, curves, target, sweep), generations(world, grader, sweep)
        placed: Placement | Unknown = Unknown("only a world that was fitted to your book can place it")
        if fit:
            sweep.say("Placing the lender")
            with self._workspace.book(given_date(date)) as book:
                book.drop_history()
                placed = on_one_thread(placement, Assessor(book), grader.corrections, kind, target)
            worlds.store(self._workspace, replace(fit, atlas=atlas))
            self._published("fit", fit)
        position = None if isinstance(placed, Unknown) else atlas.position(placed)
        currency = self._workspace.settings().currency
        found = Frontier(label, applicants, seeds, seed, currency, curves, atlas, wall, lines, placed, position)
        return replace(found, report=self._published("frontier", found, scenario))

    def what_if(
        self,
        do: Mapping[str, Any] | None = None,
        date: date | str | None = None,
        *,
        scenario: PathLike | None = None,
        applicants: int = 8_000,
        seeds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        dask: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> WhatIf:
        """Grades three ways to answer a what-if: for each entry of `do` in turn, or else for every feature."""
        sweep = Sweep(seeds, seed, workers, dask, progress)
        _check_size(applicants)
        _, label, world = self._world(scenario, date)
        found = WhatIf(
            label, applicants, seeds, seed, **vars(what_if(world, checked(world, do or {}), applicants, sweep))
        )
        self._workspace.publish("shadow-what-if.json", to_json(found).decode())  # for the quarterly pack
        return replace(found, report=self._published("what_if", found, scenario))

    def servicing(
        self,
        date: date | str | None = None,
        *,
        scenario: PathLike | None = None,
        loans: int = 50_000,
        seeds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        dask: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Grids:
        """Trains models under one collections policy and judges them under another. The servicing report shows it."""
        sweep, workspace = Sweep(seeds, seed, workers, dask, progress), self._workspace
        if loans not in _APPLICANTS:
            raise Refused(f"--loans must be from {_APPLICANTS[0]:,} to {_APPLICANTS[-1]:,}.")
        _, label, world = self._world(scenario, date)
        found, day = (
            transport_grid.grids(world, label, world.at_most(loans), sweep),
            workspace.business_date(workspace.settings(), given_date(date)),
        )
        with workspace.ledger.read() as view:
            position = view.position
        workspace.store(transport_grid.RUN, day, position, seed, transport_grid.STORED.dump_json(found))
        return replace(found, report=self._published("servicing", found, scenario))

    def _world(self, scenario: PathLike | None, asked: date | str | None) -> tuple[Fit | None, Label, Scenario]:
        if scenario is not None:
            world = Scenario.named(os.fspath(scenario))
            return None, Label(world.name, world.dials), world
        with worlds.fitted_world(self._workspace, given_date(asked)) as (fit, world, _):
            return fit, fit.world, world

    def _published(self, page: str, found: object, scenario: PathLike | None = None) -> str:
        name = f"shadow-{page.replace('_', '-')}{f'-{Path(scenario).stem}' if scenario else ''}.html"
        return str(self._workspace.publish(name, shadow_report(page, found, rehearsal=self._workspace.is_rehearsal)))


def _model(given: str) -> Model:
    if given.strip().lower() not in ("logistic", "trees"):
        raise Refused("--model must be logistic or trees.")
    return "trees" if given.strip().lower() == "trees" else "logistic"


def _check_size(applicants: int) -> None:
    if applicants not in _APPLICANTS:
        raise Refused(f"--applicants must be from {_APPLICANTS[0]:,} to {_APPLICANTS[-1]:,}.")
