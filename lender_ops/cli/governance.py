"""The commands for packs, erasure, backups and keys."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lender_ops.cli.shell import By, Json, Reason, Token, opened

app = typer.Typer()
report_app = typer.Typer(no_args_is_help=True, help="Write the quarterly pack, and check one against the ledger.")
app.add_typer(report_app, name="report")

Applicant = Annotated[str, Argument(metavar="APPLICANT_ID")]


@report_app.command()
def quarterly(
    context: typer.Context,
    quarter: Annotated[str, Argument(metavar="QUARTER", help="Such as 2026Q4.")],
    reissue: Annotated[bool, Option("--reissue", help="Compute a frozen pack afresh.")] = False,
    position: Annotated[int | None, Option(help="Freeze it at this position. Default: the head.")] = None,
    as_json: Json = False,
) -> None:
    """Write a quarter's governance pack, with its data and its fair-lending annex."""
    with opened(context, as_json) as (lender, output):
        output.progress("Writing the pack")
        output.issued(lender.report.quarterly(quarter, reissue=reissue, position=position))


@report_app.command()
def verify(
    context: typer.Context,
    pack: Annotated[
        str | None, Argument(metavar="[PACK]", help="A quarter, or a pack's page or folder. Default: the latest.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Recompute a pack from the ledger, and name any figure that differs."""
    with opened(context, as_json) as (lender, output):
        output.progress("Recomputing the pack")
        output.checked(lender.report.verify(pack))


@app.command()
def erase(context: typer.Context, applicant_id: Applicant, by: By, token: Token = None, as_json: Json = False) -> None:
    """Erase a person's id, features and protected data, now or when retention ends."""
    with opened(context, as_json) as (lender, output):
        output.progress("Erasing")
        found = lender.erase(applicant_id, by, token=token)
        left = [f"Still holds the id, so remove it yourself: {path}" for path in found.elsewhere]
        output.done(found, found.message, *(f"Also erased from: {path}" for path in found.scrubbed), *left)


@app.command()
def hold(
    context: typer.Context,
    applicant_id: Applicant,
    reason: Annotated[str, Option(metavar="TEXT")],
    by: By,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Put a person's data under a legal hold, which stops any erasure."""
    with opened(context, as_json) as (lender, output):
        held = lender.hold(applicant_id, reason, by, token=token)
        output.done({"held": held}, f"On hold: {', '.join(held)}.")


@app.command()
def release(
    context: typer.Context,
    applicant_id: Applicant,
    by: By,
    reason: Reason = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Lift a legal hold. The next night erases whatever has fallen due."""
    with opened(context, as_json) as (lender, output):
        released = lender.release(applicant_id, by, reason=reason, token=token)
        output.done({"released": released}, f"Released: {', '.join(released)}.")


@app.command()
def backup(context: typer.Context, as_json: Json = False) -> None:
    """Copy the ledger to one file in backups/."""
    with opened(context, as_json) as (lender, output):
        output.progress("Copying the ledger")
        found = lender.backup()
        output.done(
            found,
            f"Position {found.position} is in {found.file}.",
            "Keep lender-ops.toml, erasures.jsonl and secrets/ too.",
        )


@app.command()
def restore(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE")],
    replace: Annotated[
        bool, Option("--replace", help="Even if the ledger holds facts. It is backed up first.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a backup the ledger, and apply every erasure again."""
    with opened(context, as_json) as (lender, output):
        output.progress("Restoring")
        found = lender.restore(file, replace=replace)
        kept = [f"The ledger that was there is in {found.replaced}."] * bool(found.replaced)
        output.done(found, f"Restored position {found.position}, with {found.erased:,} applications erased.", *kept)


@app.command()
def export(
    context: typer.Context,
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="Default: a new folder in exports/.")] = None,
    protected: Annotated[bool, Option("--protected", help="With protected attributes. Needs --by.")] = False,
    by: Annotated[str | None, Option(metavar="NAME", help="Someone with the role fair_lending.")] = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Write every table of the ledger as Parquet."""
    with opened(context, as_json) as (lender, output):
        output.progress("Exporting")
        found = lender.export(folder, protected=protected, by=by, token=token)
        output.done(found, f"{sum(found.rows.values()):,} rows of {len(found.rows)} tables are in {found.folder}.")


@app.command()
def rotate_key(context: typer.Context, by: By, token: Token = None, as_json: Json = False) -> None:
    """Give future plans a new lottery secret. Approved ones keep theirs."""
    with opened(context, as_json) as (lender, output):
        retired = lender.rotate_key(by, token=token)
        output.done({"retired": retired}, f"The old secret is now {retired}. Copy secrets/ to every replica.")
