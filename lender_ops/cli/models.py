"""The commands for fairness and the challenger."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lender_ops.cli.shell import By, Date, Encoding, Json, MapFile, Position, Sheet, Token, opened

app = typer.Typer()
model_app = typer.Typer(no_args_is_help=True, help="Train a challenger, score with it, and export its training set.")
app.add_typer(model_app, name="model")


def _names(typed: list[str] | None) -> list[str]:
    return [name.strip() for each in typed or () for name in each.split(",") if name.strip()]


@app.command()
def fairness(
    context: typer.Context,
    date: Date = None,
    position: Position = None,
    days: Annotated[int | None, Option(metavar="N", help="Only the book's latest N days. Default: all.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Judge this challenger's decisions instead.")] = None,
    alternatives: Annotated[bool, Option("--alternatives", help="Search for a less discriminatory model.")] = False,
    rows: Annotated[Path | None, Option(metavar="OUT.csv", help="Write each applicant's groups. Needs --by.")] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Someone with the role fair_lending.")] = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show disparities by group, whether they hold at the same risk, and proxies."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        found = lender.fairness(
            date, position=position, days=days, model=model, alternatives=alternatives, rows=rows, by=by, token=token,
            progress=output.progress,
        )  # fmt: skip
        output.fairness(found, lender.workspace.settings(position).fairness)


@app.command()
def waive(
    context: typer.Context,
    check: Annotated[str, Argument(metavar="CHECK", help="Such as fairness:sex:approval, fairness or drift:dti.")],
    until: Annotated[str, Option(metavar="YYYY-MM-DD", help="Its last day.")],
    reason: Annotated[str, Option(metavar="TEXT")],
    by: By,
    plan: Annotated[str | None, Option(metavar="PLAN_NAME", help="Only for this plan's gate.")] = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Set a finding aside for a time. It never clears a plan that you proposed."""
    with opened(context, as_json) as (lender, output):
        waiver = lender.waive(check, until, reason, by, plan=plan, token=token)
        output.done(waiver, waiver.sentence)


@model_app.command()
def train(
    context: typer.Context,
    date: Date = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: challenger-1, and so on.")] = None,
    features: Annotated[list[str] | None, Option(metavar="A,B", help="Only these. Default: all allowed.")] = None,
    without: Annotated[list[str] | None, Option(metavar="A,B", help="Leave these out.")] = None,
    as_json: Json = False,
) -> None:
    """Train a challenger on the matured loans, store it, and write its card."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.card(
            lender.model.train(
                date, name=name, features=_names(features), without=_names(without), progress=output.progress
            )
        )


@model_app.command()
def score(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE", help="A table of applicants' features.")],
    out: Annotated[Path, Option(metavar="OUT.csv")],
    model: Annotated[str | None, Option(metavar="NAME", help="Default: the newest.")] = None,
    contributions: Annotated[bool, Option("--contributions", help="Add each input's Shapley value.")] = False,
    map_file: MapFile = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Write each applicant's PD and reasons. Nothing is decided or logged."""
    with opened(context, as_json) as (lender, output):
        output.progress("Scoring")
        found = lender.model.score(
            file, out, map_file, model=model, contributions=contributions, encoding=encoding, sheet=sheet
        )
        doubt = f"{found.unsupported:,} are unlike the loans that it learnt from, so their PDs have no support."
        output.done(
            found, f"{found.model} scored {found.rows:,} rows into {found.file}.", *[doubt] * bool(found.unsupported)
        )


@model_app.command()
def export(
    context: typer.Context,
    out: Annotated[Path | None, Option(metavar="OUT.csv", help="Default: out/training-set.csv.")] = None,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Write the weighted training set, for your own tools."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        found = lender.model.export(out, date)
        output.done(found, f"{found.rows:,} matured loans are in {found.file}.")


@model_app.command()
def card(
    context: typer.Context,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Default: the newest.")] = None,
    as_json: Json = False,
) -> None:
    """Show a stored model's card, and write its page again."""
    with opened(context, as_json) as (lender, output):
        output.card(lender.model.card(name))


@model_app.command("list")
def list_(context: typer.Context, as_json: Json = False) -> None:
    """List the stored models."""
    with opened(context, as_json) as (lender, output):
        output.cards(lender.model.cards())
