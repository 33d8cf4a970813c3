"""The commands for alerts."""

from typing import Annotated

import typer
from typer import Argument, Option

from lender_ops.cli.shell import By, Json, Token, opened

app = typer.Typer()
alerts_app = typer.Typer(
    no_args_is_help=True, help="List, acknowledge, assign and waive alerts. resolve-alert closes one."
)
app.add_typer(alerts_app, name="alerts")

Numbers = Annotated[list[int], Argument(metavar="N...")]


@alerts_app.command("list")
def list_(
    context: typer.Context,
    resolved: Annotated[bool, Option("--resolved", help="Include those that are resolved.")] = False,
    as_json: Json = False,
) -> None:
    """List the alerts, newest first."""
    with opened(context, as_json) as (lender, output):
        output.alerts(lender.alerts.listed(resolved=resolved))


@alerts_app.command()
def acknowledge(
    context: typer.Context,
    numbers: Numbers,
    by: By,
    note: Annotated[str | None, Option(metavar="TEXT")] = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Say that someone is dealing with these."""
    with opened(context, as_json) as (lender, output):
        output.alerts(lender.alerts.acknowledge(numbers, by, note=note, token=token))


@alerts_app.command()
def assign(
    context: typer.Context,
    numbers: Numbers,
    owner: Annotated[str, Option(metavar="NAME", help="A person, or a role.")],
    by: By,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Give these another owner."""
    with opened(context, as_json) as (lender, output):
        output.alerts(lender.alerts.assign(numbers, owner, by, token=token))


@alerts_app.command()
def waive(
    context: typer.Context,
    numbers: Numbers,
    until: Annotated[str, Option(metavar="YYYY-MM-DD", help="They open again after this day.")],
    reason: Annotated[str, Option(metavar="TEXT")],
    by: By,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Accept these for a time."""
    with opened(context, as_json) as (lender, output):
        output.alerts(lender.alerts.waive(numbers, until, reason, by, token=token))


@alerts_app.command()
def test(context: typer.Context, as_json: Json = False) -> None:
    """Send a test message to each address and webhook in the settings."""
    with opened(context, as_json) as (lender, output):
        output.done({"sent_to": (sent := lender.alerts.test())}, f"Sent to: {', '.join(sent)}.")


@app.command()
def resolve_alert(
    context: typer.Context,
    numbers: Numbers,
    note: Annotated[str, Option(metavar="TEXT", help="What was done about it.")],
    by: By,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Close alerts that have been dealt with."""
    with opened(context, as_json) as (lender, output):
        lender.resolve_alert(numbers, note, by, token=token)
        output.done({"resolved": numbers}, f"Resolved: {', '.join(map(str, numbers))}.")
