"""The commands for tokens."""

from typing import Annotated

import typer
from typer import Argument, Option

from lender_ops.cli.shell import Json, opened

app = typer.Typer(no_args_is_help=True, help="Create, list and revoke tokens.")

Name = Annotated[str, Argument(metavar="NAME", help="A person, or a system.")]


@app.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[str, Option(help="origination, analyst, approver, auditor, fair_lending, admin or monitoring.")],
    as_json: Json = False,
) -> None:
    """Make a token. It is shown this once."""
    with opened(context, as_json) as (lender, output):
        token = lender.create_token(name, role)
        output.done({"token": token, "name": name, "role": role}, "Keep this token; it is not shown again.", token)


@app.command("list")
def list_(context: typer.Context, as_json: Json = False) -> None:
    """List who holds a token."""
    with opened(context, as_json) as (lender, output):
        held = lender.tokens()
        output.done({"tokens": held}, *[f"{each.name}: {each.role}" for each in held] or ["There are no tokens."])


@app.command()
def revoke(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Revoke all of a name's tokens, at once."""
    with opened(context, as_json) as (lender, output):
        output.done({"revoked": lender.revoke_tokens(name)}, f"{name} no longer has a token.")
