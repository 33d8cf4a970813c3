"""The commands for servicing."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
lazy from pydantic_core import to_json

from lender_ops.cli.shell import Date, Encoding, Json, JsonLines, MapFile, Position, Sheet, opened

app = typer.Typer()


@app.command()
def servicing(
    context: typer.Context,
    date: Date = None,
    position: Position = None,
    reference: Annotated[str | None, Option(metavar="POLICY", help="The policy that the model will run under.")] = None,
    as_json: Json = False,
) -> None:
    """Test whether the score survives a change in collections."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.servicing(lender.servicing(date, position=position, reference=reference))


@app.command()
def assign(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE", help="A table of application_id, days_past_due, forbearance_owed.")],
    map_file: MapFile = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: JsonLines = False,
) -> None:
    """Assign accounts that have fallen behind to a split's policies. Safe to run again."""
    with opened(context, as_json) as (lender, output):
        output.progress("Assigning")
        answers = lender.assign(file, map_file, encoding=encoding, sheet=sheet)
        output.stop_progress()
        sys.stdout.buffer.writelines(to_json(each) + b"\n" for each in answers)
