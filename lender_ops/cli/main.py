"""The commands. Heavy libraries load inside them, so that `--help` is quick."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from lender_ops.errors import Refused

if TYPE_CHECKING:
    from lender_ops.cli.output import Output
    from lender_ops.workflows.lender import Lender

FAILED_CHECK, BAD_INPUT, OTHER = 1, 2, 3
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
Date = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The business date. Default: the last full day.")]
Position = Annotated[int | None, Option(help="Recompute from what the ledger held at this position.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252. Default: utf-8.")]
Sheet = Annotated[str | None, Option(help="The sheet to read, in a workbook with several tables.")]


@dataclass(frozen=True)
class Globals:
    workspace: Path
    now_text: str | None
    show_traceback: bool

    @property
    def now(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self.now_text) if self.now_text else None
        except ValueError as error:
            raise Refused(f"--now {self.now_text!r} is not a time. Write it as 2027-01-15T09:30.") from error


@app.callback()
def options(
    context: typer.Context,
    workspace: Annotated[Path, Option("--workspace", "-w", help="The workspace folder.")] = Path(),
    now: Annotated[str | None, Option(metavar="TIME", help="Stop the clock here. Rehearsals only.")] = None,
    show_traceback: Annotated[bool, Option("--traceback", help="Show where an unexpected error arose.")] = False,
) -> None:
    """A ledger, nightly monitors and an evidence map for a lender's credit policy.

    Exit codes: 0 done, 1 done and a check fails, 2 bad input or a refused request, 3 anything else.
    """
    context.obj = Globals(workspace, now, show_traceback)


@contextmanager
def _running(context: typer.Context, as_json: bool) -> Iterator["Output"]:
    from lender_ops.cli.output import Output

    try:
        with Output(as_json) as output:
            yield output
    except Exception as error:
        refused = isinstance(error, Refused)
        cause = getattr(error, "orig", error)  # the database's own words, without the statement
        message = str(error) if refused else f"{type(cause).__name__}: {cause}"
        if context.obj.show_traceback:
            traceback.print_exc()
        print(f"Error: {message}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": message}))
        raise typer.Exit(BAD_INPUT if refused else OTHER) from error
    if output.failed:
        raise typer.Exit(FAILED_CHECK)


@contextmanager
def _lender(context: typer.Context, as_json: bool) -> Iterator[tuple["Lender", "Output"]]:
    from lender_ops.workflows.lender import Lender

    with _running(context, as_json) as output, Lender.open(context.obj.workspace, now=context.obj.now) as lender:
        output.rehearsal = lender.is_rehearsal
        yield lender, output


@app.command()
def demo(
    context: typer.Context, folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("demo"), as_json: Json = False
) -> None:
    """Build a rehearsal lender with planted problems, and run everything on it."""
    with _running(context, as_json) as output:
        from lender_ops.workflows.demo import run_demo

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
    with _running(context, as_json) as output:
        from lender_ops.workflows.lender import Lender

        output.started(Lender.init(folder, sample, encoding=encoding, sheet=sheet), folder, sample)


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path | None, Argument(metavar="FILE", help="CSV, .csv.gz, Parquet, Excel or JSON Lines.")] = None,
    map_file: Annotated[Path | None, Option("--map", help="A TOML map from the file's names to ours.")] = None,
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
    with _lender(context, as_json) as (lender, output):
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
    with _lender(context, as_json) as (lender, output):
        output.imports(lender.imports())


@app.command()
def undo_import(context: typer.Context, number: Annotated[int, Argument(metavar="N")], as_json: Json = False) -> None:
    """Withdraw one import, such as a wrongly mapped file."""
    with _lender(context, as_json) as (lender, output):
        output.progress("Withdrawing the import")
        output.undone(lender.undo_import(number))


@app.command()
def nightly(context: typer.Context, date: Date = None, position: Position = None, as_json: Json = False) -> None:
    """Run every monitor for a business date, and write the report."""
    with _lender(context, as_json) as (lender, output):
        output.progress("Running the night")
        output.night(lender.nightly(date, position=position))


@app.command()
def evidence(context: typer.Context, date: Date = None, position: Position = None, as_json: Json = False) -> None:
    """Show what is known about each score band."""
    with _lender(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.evidence(lender.evidence(date, position=position))


@app.command()
def verify(context: typer.Context, as_json: Json = False) -> None:
    """Check the ledger against its chain of seals."""
    with _lender(context, as_json) as (lender, output):
        output.progress("Recomputing the seals")
        output.verification(lender.verify())


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle threads spin
    app(prog_name="lender-ops")
