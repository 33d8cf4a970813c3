"""The commands for plans."""

from typing import Annotated

import typer
from typer import Argument, Option

from lender_ops.cli.shell import By, Date, Json, PlanFile, Reason, Token, opened

app = typer.Typer()

PlanName = Annotated[str, Argument(metavar="PLAN_NAME")]
Step = Annotated[int | None, Option(metavar="N", help="Refuse unless the plan is still at this step.")]


@app.command()
def plan(
    context: typer.Context,
    file: PlanFile,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="Price it on the book at this date.")] = None,
    chance: Annotated[float, Option(help="Find the budget that settles the next band with this chance.")] = 0.8,
    as_json: Json = False,
) -> None:
    """Price a plan and write its one-page brief. Changes nothing."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.brief(lender.plan(file, date, chance=chance))


@app.command()
def propose(context: typer.Context, file: PlanFile, by: By, token: Token = None, as_json: Json = False) -> None:
    """Freeze a plan with its rates, for someone else to approve."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.proposal(lender.propose(file, by, token=token))


@app.command()
def approve(
    context: typer.Context,
    name: PlanName,
    by: By,
    legal_reference: Annotated[str | None, Option(metavar="TEXT", help="The legal sign-off, to keep with it.")] = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Approve someone else's proposal, exactly as it was proposed."""
    with opened(context, as_json) as (lender, output):
        output.plan(lender.approve(name, by, token=token, legal_reference=legal_reference))


@app.command()
def stop(
    context: typer.Context,
    name: PlanName,
    by: By,
    reason: Reason = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Stop a plan at once and for good. Offers already made are honoured."""
    with opened(context, as_json) as (lender, output):
        output.plan(lender.stop(name, by, token=token, reason=reason))


@app.command()
def advance(
    context: typer.Context, name: PlanName, by: By, step: Step = None, token: Token = None, as_json: Json = False
) -> None:
    """Take an expansion's next step, if today's evidence allows it."""
    with opened(context, as_json) as (lender, output):
        output.progress("Judging the step")
        output.advanced(lender.advance(name, by, token=token, step=step))


@app.command()
def resume(
    context: typer.Context,
    name: PlanName,
    by: By,
    reason: Reason = None,
    step: Step = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Lift an expansion's pause. Two people must each run this."""
    with opened(context, as_json) as (lender, output):
        output.plan(lender.resume(name, by, token=token, reason=reason, step=step))


@app.command()
def rollback(
    context: typer.Context,
    name: PlanName,
    by: By,
    reason: Reason = None,
    step: Step = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Take an expansion back one step. Loans and offers already made stand."""
    with opened(context, as_json) as (lender, output):
        output.plan(lender.rollback(name, by, token=token, reason=reason, step=step))


@app.command()
def memo(
    context: typer.Context,
    name: PlanName,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The business date. Default: today.")] = None,
    as_json: Json = False,
) -> None:
    """Write an expansion's one-page memo for the credit committee."""
    with opened(context, as_json) as (lender, output):
        output.progress("Reading the book")
        output.memo(lender.memo(name, date))


@app.command()
def replay(
    context: typer.Context,
    file: PlanFile,
    cutoff: Annotated[str | None, Option(metavar="SCORE", help="The pretend cutoff. Default: the policy's.")] = None,
    seeds: Annotated[int, Option(help="Repeat the draw this many times, for coverage and RMSE.")] = 1,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    date: Date = None,
    as_json: Json = False,
) -> None:
    """Hide a finished book's outcomes below a cutoff, run the plan on it, and grade the result."""
    with opened(context, as_json) as (lender, output):
        output.progress("Replaying")
        output.replay(lender.replay(file, date, cutoff=cutoff, seeds=seeds, seed=seed, progress=output.progress))


@app.command()
def status(context: typer.Context, as_json: Json = False) -> None:
    """Show the policy, plans, budgets and open alerts."""
    with opened(context, as_json) as (lender, output):
        output.status(lender.status())
