"""What every command shares: its options, its workspace, and how errors become exit codes."""

import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lender_ops.errors import Busy, Refused
lazy from lender_ops.cli.output import Output
lazy from lender_ops.workflows.lender import Lender

FAILED_CHECK, BAD_INPUT, OTHER = 1, 2, 3

Json = Annotated[bool, Option("--json", help="Print one JSON document and nothing else.")]
JsonLines = Annotated[bool, Option("--json", help="Answers are JSON Lines with or without it.")]
Date = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The business date. Default: the last full day.")]
Position = Annotated[int | None, Option(help="Recompute from what the ledger held at this position.")]
MapFile = Annotated[Path | None, Option("--map", help="A TOML map from the file's names to ours.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252. Default: utf-8.")]
Sheet = Annotated[str | None, Option(help="The sheet to read, in a workbook with several tables.")]
PlanFile = Annotated[Path, Argument(metavar="PLAN", help="A plan's TOML file.")]
By = Annotated[str, Option(metavar="NAME", help="Who is doing this.")]
Reason = Annotated[str | None, Option(metavar="TEXT")]
Token = Annotated[str | None, Option(envvar="LENDER_OPS_TOKEN", help="That person's token. A rehearsal needs none.")]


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


def report(error: str, *, as_json: bool) -> None:
    print(f"Error: {error}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": error}))


@contextmanager
def running(context: typer.Context, as_json: bool) -> Iterator[Output]:
    try:
        with Output(as_json) as output:
            yield output
    except Exception as error:
        refused = isinstance(error, Refused)
        cause = getattr(error, "orig", error)  # the database's own words, without the statement
        message = str(error) if isinstance(error, Refused | Busy) else f"{type(cause).__name__}: {cause}"
        if context.obj.show_traceback:
            traceback.print_exc()
        report(message, as_json=as_json)
        raise typer.Exit(BAD_INPUT if refused else OTHER) from error
    if output.failed:
        raise typer.Exit(FAILED_CHECK)


@contextmanager
def opened(context: typer.Context, as_json: bool) -> Iterator[tuple[Lender, Output]]:
    with running(context, as_json) as output, Lender.open(context.obj.workspace, now=context.obj.now) as lender:
        output.rehearsal = lender.is_rehearsal
        yield lender, output
