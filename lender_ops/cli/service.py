"""The commands that run the service and its jobs."""

import threading
from enum import StrEnum
from typing import Annotated
lazy import webbrowser

import typer
from typer import Option

from lender_ops.cli.shell import Json, opened
lazy from lender_ops.service import scheduler, server

app = typer.Typer()
jobs_app = typer.Typer(no_args_is_help=True, help="List the scheduled jobs, or run them from cron.")
app.add_typer(jobs_app, name="jobs")


class Part(StrEnum):
    api = "api"
    scheduler = "scheduler"


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, Option(help="Anything but loopback needs TLS in front of it.")] = "127.0.0.1",
    only: Annotated[Part | None, Option(help="Run one part. The console goes with the API.")] = None,
    in_a_browser: Annotated[bool, Option("--open", help="Open the console in a browser.")] = False,
    as_json: Json = False,
) -> None:
    """Run the API, the console and the scheduler until interrupted."""
    with opened(context, as_json) as (lender, output):

        def announce(url: str) -> None:
            output.serving(url, bool(lender.tokens()))
            if in_a_browser:
                threading.Thread(target=webbrowser.open, args=[f"{url}/console"], daemon=True).start()

        if only == Part.scheduler:
            lender.workspace.settings()
            output.serving(None, True)
            scheduler.run(lender.workspace)
        else:
            server.serve(lender.workspace, host, port, announce, with_jobs=only is None)


@jobs_app.command("list")
def list_(context: typer.Context, as_json: Json = False) -> None:
    """List the jobs, newest first."""
    with opened(context, as_json) as (lender, output):
        output.jobs(lender.jobs.listed(), "No job has run yet.")


@jobs_app.command()
def run(context: typer.Context, as_json: Json = False) -> None:
    """Run every job that is due, send the alerts, and stop."""
    with opened(context, as_json) as (lender, output):
        output.jobs(lender.jobs.run(output.progress), "Nothing is due.")


@jobs_app.command()
def retry(context: typer.Context, as_json: Json = False) -> None:
    """Run the jobs that have failed now, and show any cause in full."""
    with opened(context, as_json) as (lender, output):
        lender.jobs.retry()
        output.jobs(lender.jobs.run(output.progress, in_full=True), "Nothing is due, or another process is running it.")


@app.command()
def move_to_postgres(
    context: typer.Context,
    url: Annotated[str, Option(envvar="LENDER_OPS_TARGET_URL", help="An empty PostgreSQL database.")],
    as_json: Json = False,
) -> None:
    """Move the ledger from SQLite to PostgreSQL, and verify it there."""
    with opened(context, as_json) as (lender, output):
        output.progress("Moving the ledger")
        found = lender.move_to_postgres(url)
        output.done(
            found,
            f"The ledger is on PostgreSQL, and verifies at position {found.position:,}. A copy is in {found.replaced}.",
            "Set LENDER_OPS_DATABASE_URL to that URL, and start the service again.",
        )
