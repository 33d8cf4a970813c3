"""The commands that decide, and that look up decisions."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
lazy from pydantic_core import to_json

from lender_ops.cli.shell import BAD_INPUT, Date, Encoding, Json, JsonLines, MapFile, Sheet, opened

app = typer.Typer()


@app.command()
def decide(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE", help="JSON Lines of requests, or a table.")],
    map_file: MapFile = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: JsonLines = False,
) -> None:
    """Decide a batch, and print one answer a line. Safe to run again."""
    with opened(context, as_json) as (lender, output):
        output.progress("Checking the requests")
        batch = lender.checked_batch(file, map_file, encoding=encoding, sheet=sheet)
        output.stop_progress()
        if batch.ignored_columns:
            output.aside(f"Ignored columns: {', '.join(batch.ignored_columns[:40])}.")
        rejected = done = 0
        for group in batch:
            rejected += sum(not isinstance(each, bytes) for each in group)
            sys.stdout.buffer.writelines((each if isinstance(each, bytes) else to_json(each)) + b"\n" for each in group)
            sys.stdout.buffer.flush()
            if not sys.stdout.isatty():
                output.progress(f"Decided {(done := done + len(group)):,} of {batch.size:,}")
        if rejected:
            output.aside(f"Error: {rejected:,} of {batch.size:,} requests were refused. Their lines give the cause.")
    if rejected:
        raise typer.Exit(BAD_INPUT)


@app.command()
def audit(
    context: typer.Context,
    application_id: Annotated[str, Argument(metavar="APPLICATION_ID")],
    page: Annotated[bool, Option("--page", help="Also write a printable page.")] = False,
    as_json: Json = False,
) -> None:
    """Show one decision from its inputs to its outcome, and decide it again."""
    with opened(context, as_json) as (lender, output):
        output.audit(lender.audit(application_id, page=page))


@app.command()
def reconcile(context: typer.Context, date: Date = None, as_json: Json = False) -> None:
    """Compare observe-only answers with your own decisions."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.reconciliation(lender.reconcile(date))
