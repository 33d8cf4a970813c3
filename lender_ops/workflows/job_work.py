"""What each job does. Any of them may be cut off and run again, and then stores nothing twice."""

from lender_ops.decisions import alerts
from lender_ops.errors import Busy, Refused, RefusedRows
from lender_ops.governance.quarter import Quarter
from lender_ops.ledger.jobs import Claim
from lender_ops.moments import date_of
from lender_ops.workflows import schedule
from lender_ops.workflows.workspace import Workspace
lazy from lender_ops.workflows.night import run_night
lazy from lender_ops.workflows.packs import Packs
lazy from lender_ops.workflows.pulling import Pull
lazy from lender_ops.workflows.sending import send
lazy from lender_ops.workflows.shadow import Shadow


def perform(workspace: Workspace, claim: Claim) -> str:
    """Returns what it did, in a line with no personal data."""
    kind, _, about = claim.name.partition(" ")
    match kind:
        case schedule.PULL:
            return Pull(workspace, about).run()
        case schedule.SEND:
            return send(workspace, about, claim)
        case schedule.NIGHT:
            return f"Its status is {run_night(workspace, date_of(claim.key), None, since=claim.position).status}."
        case schedule.PACK:
            quarter = Quarter.holding(date_of(claim.key + 1)).before
            return f"The pack for {quarter.name} has the status {Packs(workspace).quarterly(quarter.name).status}."
        case schedule.SHADOW:
            return Shadow(workspace).refresh(date_of(claim.key))
    with workspace.turn("expiry") as (_, standing, now):
        standing.expire(now)
        alerts.end_waivers(standing, now)
        return f"{sum(len(each.budget.unwritten) for each in standing.lotteries.values()):,} reservations expired."


def cause(error: Exception) -> str:
    """It is sealed in an alert, so it quotes neither a file's rows nor an unforeseen error, which may hold some."""
    if isinstance(error, RefusedRows):
        return f"{error.source} was refused. `lender-ops jobs retry` shows why."
    if isinstance(error, Refused | Busy):
        return str(error)
    return f"It ended with {type(error).__name__}. `lender-ops jobs retry` shows more."
