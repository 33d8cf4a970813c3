"""Prints what the service and its jobs do."""

import sys
from collections.abc import Sequence

from lender_ops.cli.terminal import Terminal
lazy from lender_ops.workflows.jobs import Job

_MOST_DONE = 30


class ServiceOutput(Terminal):
    def serving(self, url: str | None, has_tokens: bool) -> None:
        self.done({"url": url}, f"Serving at {url}. The console is at {url}/console" if url else "Running the jobs.")
        if not has_tokens:
            self.aside("Nobody has a token yet. Make one with `lender-ops token create NAME --role ROLE`.")
        sys.stdout.flush()

    def jobs(self, jobs: Sequence[Job], if_none: str) -> None:
        def row(job: Job) -> list[str]:
            started = f"{job.started_at:%Y-%m-%d %H:%M}" if job.started_at else ""
            return [job.name, str(job.date or ""), job.state, started, str(job.failures or ""), job.note or ""]

        self._begin({"jobs": jobs})
        shown = [job for place, job in enumerate(jobs) if place < _MOST_DONE or job.state != "done"]
        self._table(["Job", "For", "State", "Started (UTC)", ">Failures", "Note"], map(row, shown))
        self._say(*[if_none] * (not jobs), *[f"--json lists all {len(jobs):,}."] * (len(shown) < len(jobs)))
        self.failed = any(job.failures and job.state != "done" for job in jobs)
