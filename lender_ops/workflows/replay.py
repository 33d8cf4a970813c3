"""`replay`: reads the book once, and writes only a report."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date

from lender_ops.decisions.plan_files import LendingFile, PlanFile
from lender_ops.errors import Refused
from lender_ops.experiments.replay import Replay
from lender_ops.experiments.replayed import Replayed
from lender_ops.reporting.pages import replay_report
from lender_ops.workflows.workspace import Workspace

_MOST_SEEDS = 10_000


def run_replay(
    workspace: Workspace,
    file: PlanFile,
    asked: date | None,
    cutoff: float | str | None,
    seeds: range,
    progress: Callable[[str], None] | None,
) -> Replayed:
    if not isinstance(file, LendingFile):
        raise Refused("Only a lottery or an expansion can be replayed. For another cutoff, see `evidence --cutoff`.")
    if not 1 <= len(seeds) <= _MOST_SEEDS:
        raise Refused(f"--seeds must be from 1 to {_MOST_SEEDS:,}.")
    with workspace.book(asked) as book:
        if book.score is None or (cutoff is None and book.score.cutoff is None):
            raise Refused("A replay needs a [score] table, and a pretend cutoff in --cutoff or in that table.")
        score = book.score if cutoff is None else book.score.with_cutoff(cutoff)
        found = Replay(book, file, score).result(seeds, progress or (lambda _: None))
    return replace(found, report=str(workspace.publish(f"replay-{file.name}.html", replay_report(found))))
