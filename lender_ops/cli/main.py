"""The commands on the book. Heavy libraries load inside each command, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from lender_ops.cli import alerts, deciding, governance, models, plans, service, servicing, shadow, tokens
from lender_ops.cli.shell import (
    BAD_INPUT,
    Date,
    Encoding,
    Globals,
    Json,
    MapFile,
    Position,
    Sheet,
    opened,
    report,
    running,
)
from lender_ops.errors import Refused
lazy from lender_ops.workflows.demo import run_demo
lazy from lender_ops.workflows.lender import Lender

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def options(
    context: typer.Context,
    workspace: Annotated[Path, Option("--workspace", "-w", help="The workspace folder.")] = Path(),
    now: Annotated[str | None, Option(metavar="TIME", help="Stop the clock here. Rehearsals only.")] = None,
    show_traceback: Annotated[bool, Option("--traceback", help="Show where an unexpected error arose.")] = False,
) -> None:
    """Credit decisions, randomized approvals under a hard cap, and nightly monitors on a sealed ledger.

    Exit codes: 0 done, 1 done and a check fails, 2 bad input or a refused request, 3 anything else.
    """
    context.obj = Globals(workspace, now, show_traceback)


@app.command()
def demo(
    context: typer.Context, folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("demo"), as_json: Json = False
) -> None:
    """Build a rehearsal lender with planted problems, and run everything on it."""
    with running(context, as_json) as output:
        output.rehearsal = True
        output.demo(run_demo(folder, context.obj.now, output.progress))


@app.command()
def init(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="DIR")],
    sample: Annotated[Path | None, Option("--from", metavar="FILE", help="Draft settings and a map from it.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Write a new workspace's settings."""
    with running(context, as_json) as output:
        output.started(Lender.init(folder, sample, encoding=encoding, sheet=sheet), folder, sample)


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path | None, Argument(metavar="FILE", help="CSV, .csv.gz, Parquet, Excel or JSON Lines.")] = None,
    map_file: MapFile = None,
    query: Annotated[str | None, Option(metavar="SQL", help="Import this query's result, in place of FILE.")] = None,
    url: Annotated[str | None, Option(envvar="LENDER_OPS_SOURCE_URL", help="The database for --query.")] = None,
    as_of: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The export's date, if it has none.")] = None,
    set_aside: Annotated[Path | None, Option(metavar="OUT.csv", help="Keep bad rows here; import the rest.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    again: Annotated[bool, Option("--again", help="Apply it even if it looks already imported.")] = False,
    as_json: Json = False,
) -> None:
    """Load facts from a file or a query, all or none."""
    with opened(context, as_json) as (lender, output):
        shared: dict[str, Any] = {"as_of": as_of, "set_aside": set_aside, "again": again, "progress": output.progress}
        if file and not query:
            result = lender.import_data(file, map_file, encoding=encoding, sheet=sheet, **shared)
        elif query and url and not file:
            result = lender.import_query(url, query, map_file, **shared)
        else:
            raise Refused("Give either a FILE, or --query with the database in --url or LENDER_OPS_SOURCE_URL.")
        output.imported(result)


@app.command()
def imports(context: typer.Context, as_json: Json = False) -> None:
    """List the imports, with the numbers that undo-import takes."""
    with opened(context, as_json) as (lender, output):
        output.imports(lender.imports())


@app.command()
def undo_import(context: typer.Context, number: Annotated[int, Argument(metavar="N")], as_json: Json = False) -> None:
    """Withdraw one import, such as a wrongly mapped file."""
    with opened(context, as_json) as (lender, output):
        output.progress("Withdrawing the import")
        output.undone(lender.undo_import(number))


@app.command()
def nightly(context: typer.Context, date: Date = None, position: Position = None, as_json: Json = False) -> None:
    """Run every monitor for a business date, and write the report."""
    with opened(context, as_json) as (lender, output):
        output.progress("Running the night")
        output.night(lender.nightly(date, position=position))


@app.command()
def evidence(
    context: typer.Context,
    date: Date = None,
    position: Position = None,
    applicants: Annotated[Path | None, Option(metavar="OUT.csv", help="Write each declined applicant's PD.")] = None,
    hidden_odds: Annotated[float, Option(help="How far out, in odds, a model of approved loans may be.")] = 2.0,
    cutoff: Annotated[str | None, Option(metavar="SCORE", help="Also judge a policy with this cutoff.")] = None,
    scores: Annotated[Path | None, Option(metavar="FILE", help="Another score or pd, by application_id.")] = None,
    higher_is: Annotated[str | None, Option(metavar="safer|riskier", help="Which way that score runs.")] = None,
    swaps: Annotated[Path | None, Option(metavar="OUT.csv", help="Write whom that policy swaps in and out.")] = None,
    as_json: Json = False,
) -> None:
    """Show what is known about each score band, and what another cutoff or score would do."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        rival: dict[str, Any] = {"cutoff": cutoff, "scores": scores, "higher_is": higher_is, "swaps": swaps}
        output.evidence(
            lender.evidence(date, position=position, hidden_odds=hidden_odds, applicants=applicants, **rival)
        )


@app.command()
def verify(
    context: typer.Context,
    head: Annotated[str | None, Option(metavar="SEAL", help="From an old report. It must be in the chain.")] = None,
    as_json: Json = False,
) -> None:
    """Check the ledger against its chain of seals."""
    with opened(context, as_json) as (lender, output):
        output.progress("Recomputing the seals")
        output.verification(lender.verify(head))


app.add_typer(deciding.app)
app.add_typer(plans.app)
app.add_typer(models.app)
app.add_typer(servicing.app)
app.add_typer(shadow.app)
app.add_typer(governance.app)
app.add_typer(alerts.app)
app.add_typer(service.app)
app.add_typer(tokens.app, name="token")


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle threads spin
    # Looking for cycles among the libraries' objects, as they load and at exit, slows every short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if "--json" not in sys.argv:
        app(prog_name="lender-ops")
    try:
        sys.exit(app(prog_name="lender-ops", standalone_mode=False))
    except typer.TyperException as error:  # a fault in the command line itself
        report(getattr(error, "format_message", error.__str__)(), as_json=True)
        sys.exit(BAD_INPUT)
