"""The commands of the shadow world."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from lender_ops.cli.shell import Date, Json, PlanFile, opened
from lender_ops.errors import Refused
lazy from lender_ops.inference.plugins import from_files

app = typer.Typer()
shadow_app = typer.Typer(no_args_is_help=True, help="Fit a causal world to the book, and grade corrections in it.")
app.add_typer(shadow_app, name="shadow")

Scenario = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="small-business, consumer, merchant or a file. Default: the fitted world."),
]
Today = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="Start from the book at this date. Default: today.")]
Do = Annotated[list[str] | None, Option(metavar="FEATURE=VALUE", help="Set a feature by surgery. Repeatable.")]
Applicants = Annotated[int, Option(help="The size of each cohort.")]
Seeds = Annotated[int, Option(help="How many seeds to run.")]
Seed = Annotated[int, Option(help="The seed, or the first of them.")]
Workers = Annotated[int | None, Option(help="Default: every core. Results do not depend on it.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]


@shadow_app.command()
def fit(
    context: typer.Context,
    graph: Annotated[Path | None, Option(metavar="FILE", help="A TOML file with your causal graph and dials.")] = None,
    seed: Seed = 0,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Fit the world to the book, and run the fidelity gate."""
    with opened(context, as_json) as (lender, output):
        output.progress("Fitting the world")
        output.fit(lender.shadow.fit(graph, date, seed=seed))


@shadow_app.command()
def sample(
    context: typer.Context,
    out: Annotated[Path, Argument(metavar="OUT.csv")],
    rows: Annotated[int, Option(help="How many applications.")] = 10_000,
    scenario: Scenario = None,
    do: Do = None,
    seed: Seed = 0,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Write simulated applications and their loans, as a tape."""
    with opened(context, as_json) as (lender, output):
        output.progress("Drawing the sample")
        output.sample(lender.shadow.sample(out, rows, date, scenario=scenario, do=_settings(do), seed=seed))


@shadow_app.command()
def frontier(
    context: typer.Context,
    scenario: Scenario = None,
    model: Annotated[str, Option(metavar="logistic|trees", help="What the corrections are built on.")] = "logistic",
    target: Annotated[float, Option(help="A correction holds up to this calibration error.")] = 0.05,
    budget: Annotated[list[int] | None, Option(metavar="LOANS", help="Repeatable. Default: 100, 300, 1000.")] = None,
    correction: Annotated[list[str] | None, Option(metavar="FILE.py:FUNCTION", help="Grade your own too.")] = None,
    applicants: Applicants = 8_000,
    seeds: Seeds = 10,
    seed: Seed = 0,
    workers: Workers = None,
    dask: Dask = None,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Find where each correction for missing outcomes fails, and where your book stands."""
    with opened(context, as_json) as (lender, output):
        asked: dict[str, Any] = {"scenario": scenario, "model": model, "target": target, "applicants": applicants}
        asked |= {"corrections": from_files(correction or ())} | ({"budgets": budget} if budget else {})
        sweep: dict[str, Any] = {"seeds": seeds, "seed": seed, "workers": workers, "dask": dask}
        output.frontier(lender.shadow.frontier(date, progress=output.progress, **asked, **sweep))


@shadow_app.command()
def what_if(
    context: typer.Context,
    do: Do = None,
    scenario: Scenario = None,
    applicants: Applicants = 8_000,
    seeds: Seeds = 10,
    seed: Seed = 0,
    workers: Workers = None,
    dask: Dask = None,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Grade overwriting a feature against g-computation, and against "no effect"."""
    with opened(context, as_json) as (lender, output):
        sweep: dict[str, Any] = {"seeds": seeds, "seed": seed, "workers": workers, "dask": dask}
        asked: dict[str, Any] = {"scenario": scenario, "applicants": applicants, "progress": output.progress}
        output.what_if(lender.shadow.what_if(_settings(do), date, **asked, **sweep))


@shadow_app.command()
def servicing(
    context: typer.Context,
    scenario: Scenario = None,
    loans: Annotated[int, Option(help="How many to train on.")] = 50_000,
    seeds: Seeds = 10,
    seed: Seed = 0,
    workers: Workers = None,
    dask: Dask = None,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Train models under one collections policy, and judge them under another."""
    with opened(context, as_json) as (lender, output):
        sweep: dict[str, Any] = {"seeds": seeds, "seed": seed, "workers": workers, "dask": dask}
        output.grids(lender.shadow.servicing(date, scenario=scenario, loans=loans, progress=output.progress, **sweep))


@app.command()
def dry_run(
    context: typer.Context,
    file: PlanFile,
    seeds: Seeds = 100,
    seed: Seed = 0,
    workers: Workers = None,
    dask: Dask = None,
    date: Today = None,
    as_json: Json = False,
) -> None:
    """Run a plan's future in good, break-even, bad and downturn worlds. Changes nothing."""
    with opened(context, as_json) as (lender, output):
        found = lender.dry_run(file, date, seeds=seeds, seed=seed, workers=workers, dask=dask, progress=output.progress)
        output.dry_run(found)


@app.command()
def drill(
    context: typer.Context,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="A drill, or a ground. Repeatable.")] = None,
    seeds: Seeds = 10,
    seed: Seed = 0,
    workers: Workers = None,
    dask: Dask = None,
    date: Today = None,
    as_json: Json = False,
) -> None:
    """Plant each kind of fault at your volume, and see how soon each gate notices. Changes nothing."""
    with opened(context, as_json) as (lender, output):
        sweep: dict[str, Any] = {"seeds": seeds, "seed": seed, "workers": workers, "dask": dask}
        output.drill(lender.drill(only or (), date, progress=output.progress, **sweep))


def _settings(typed: list[str] | None) -> dict[str, str]:
    pairs = [each.partition("=") for each in typed or ()]
    if not all(name and value for name, _, value in pairs) or len({name for name, *_ in pairs}) < len(pairs):
        raise Refused("--do is written FEATURE=VALUE, once for each feature.")
    return {name: value for name, _, value in pairs}
