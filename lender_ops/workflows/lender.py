"""What the commands do, for Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, Self

lazy import pandas as pd

from lender_ops.decisions.assigning import Assignment
from lender_ops.decisions.audit import Audit
from lender_ops.decisions.plan_files import PlanFile, read_plan
from lender_ops.decisions.posting import Posted
from lender_ops.decisions.requests import ANSWER, Answer, Rejection
from lender_ops.decisions.settling import settle_import
from lender_ops.decisions.standing import Token
from lender_ops.decisions.status import PlanStatus
from lender_ops.decisions.waivers import Waiver
from lender_ops.errors import Refused
from lender_ops.experiments.progress import Progress
from lender_ops.files import PRIVATE
from lender_ops.ledger import imports
from lender_ops.ledger.imports import ImportRecord
from lender_ops.ledger.verify import Verification, verify
from lender_ops.moments import given_date
from lender_ops.workflows.alerts import Alerts
from lender_ops.workflows.deciding import CheckedBatch, Deciding
from lender_ops.workflows.plans import Advanced, FullStatus, Plans
from lender_ops.workflows.tokens import Tokens
from lender_ops.workflows.workspace import Now, Workspace, audit_page
lazy from lender_ops.experiments.brief import Brief
lazy from lender_ops.experiments.evidence import Evidence
lazy from lender_ops.experiments.replayed import Replayed
lazy from lender_ops.fairness.findings import Review
lazy from lender_ops.intake.loading import ImportResult
lazy from lender_ops.intake.maps import FileOptions
lazy from lender_ops.monitors.observed import Reconciliation, reconciliation
lazy from lender_ops.reporting.night import Night
lazy from lender_ops.reporting.pages import render
lazy from lender_ops.servicing.findings import Transport
lazy from lender_ops.shadow.drilled import Drilled
lazy from lender_ops.shadow.dry_run import DryRun
lazy from lender_ops.shadow.sweeps import Sweep
lazy from lender_ops.workflows.backups import Backup, Exported, Restored, back_up, export, move_to_postgres, restore
lazy from lender_ops.workflows.drill import run_drills
lazy from lender_ops.workflows.dry_run import run_dry
lazy from lender_ops.workflows.erasing import Erasing, Erasure
lazy from lender_ops.workflows.evidence import EvidenceOptions
lazy from lender_ops.workflows.fairness import FairnessOptions, run_fairness
lazy from lender_ops.workflows.importing import Importing
lazy from lender_ops.workflows.jobs import Jobs
lazy from lender_ops.workflows.models import Models
lazy from lender_ops.workflows.night import run_night
lazy from lender_ops.workflows.packs import Packs
lazy from lender_ops.workflows.plans import Proposal
lazy from lender_ops.workflows.replay import run_replay
lazy from lender_ops.workflows.servicing import run_servicing
lazy from lender_ops.workflows.shadow import Shadow
lazy from lender_ops.workflows.starting import Started, start

PathLike = str | os.PathLike[str]
MapLike = PathLike | Mapping[str, Any] | None
PlanLike = PathLike | Mapping[str, Any]
OnProgress = Callable[[str], None]


class Lender:
    """One workspace. Bad input raises `Refused`, and then nothing has been written."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._deciding = Deciding(workspace)
        self._plans = Plans(workspace)

    @classmethod
    def open(cls, path: PathLike = ".", *, now: Now = None, database_url: str | None = None) -> Self:
        """In a rehearsal, `now` is a time or a clock. `database_url` defaults to `LENDER_OPS_DATABASE_URL`."""
        url = os.environ.get("LENDER_OPS_DATABASE_URL") if database_url is None else database_url
        return cls(Workspace.open(Path(path), now, url))

    @staticmethod
    def init(
        path: PathLike, sample: PathLike | None = None, *, encoding: str | None = None, sheet: str | None = None
    ) -> Started:
        """Writes a new workspace's settings. With a sample file, drafts them and a map from it."""
        options = FileOptions(encoding=encoding or FileOptions().encoding, sheet=sheet)
        return start(Path(path), Path(sample) if sample else None, options)

    def import_data(
        self,
        data: PathLike | pd.DataFrame,
        map: MapLike = None,
        *,
        as_of: date | str | None = None,
        set_aside: PathLike | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        again: bool = False,
        progress: OnProgress | None = None,
    ) -> ImportResult:
        """Imports a file or a DataFrame, all or nothing. `map` is a TOML file, or the same content as a dict."""
        importing = Importing(self._workspace, map, set_aside, given_date(as_of), progress)
        return importing.from_data(data, {"encoding": encoding, "sheet": sheet}, again)

    def import_query(
        self,
        url: str,
        sql: str,
        map: MapLike = None,
        *,
        as_of: date | str | None = None,
        set_aside: PathLike | None = None,
        again: bool = False,
        progress: OnProgress | None = None,
    ) -> ImportResult:
        """Imports the result of a query against the lender's own database."""
        return Importing(self._workspace, map, set_aside, given_date(as_of), progress).from_query(url, sql, again)

    def imports(self) -> list[ImportRecord]:
        with self._workspace.ledger.read() as view:
            return imports.listed(view)

    def undo_import(self, number: int) -> ImportRecord:
        """Withdraws an import by a new fact. Values that later imports also stated stay."""
        with self._workspace.ledger.write("undo-import", self._workspace.now()) as batch:
            imports.withdraw(batch, number)
            settle_import(batch, self._workspace.at, undoing=True)
        return self.imports()[number - 1]

    def nightly(self, date: date | str | None = None, *, position: int | None = None) -> Night:
        """Runs every monitor for a business date, by default the last full day, and writes the report."""
        return run_night(self._workspace, given_date(date), position)

    def evidence(
        self,
        date: date | str | None = None,
        *,
        position: int | None = None,
        hidden_odds: float = 2.0,
        applicants: PathLike | None = None,
        cutoff: float | str | None = None,
        scores: PathLike | pd.DataFrame | None = None,
        higher_is: str | None = None,
        swaps: PathLike | None = None,
    ) -> Evidence:
        """What is known about each score band. With another `cutoff` or `scores`, also what that policy would do."""
        asked = EvidenceOptions(hidden_odds, _path(applicants), cutoff, scores, higher_is, _path(swaps))
        with self._workspace.book(given_date(date), position) as book:
            return asked.evidence(book)

    def decide(self, request: Mapping[str, Any]) -> Answer:
        """Decides one application, and logs it. The same request again returns the first answer."""
        return self._deciding.one(request)

    def decide_all(
        self,
        data: PathLike | pd.DataFrame | Sequence[Mapping[str, Any]],
        map: MapLike = None,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> list[Answer | Rejection]:
        """Checks every request, and then decides them in order. One that conflicts with the ledger is a `Rejection`."""
        batch = self.checked_batch(data, map, encoding=encoding, sheet=sheet)
        return [
            each if isinstance(each, Rejection) else ANSWER.validate_json(each) for group in batch for each in group
        ]

    def checked_batch(
        self,
        data: PathLike | pd.DataFrame | Sequence[Mapping[str, Any]],
        map: MapLike = None,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> CheckedBatch:
        """For a batch too large to hold: iterating over it decides a group at a time, and yields answers as JSON."""
        return self._deciding.batch(data, map, {"encoding": encoding, "sheet": sheet})

    def post(self, facts: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Posted:
        """Records later facts under the import's column names, all or none, and settles any test offer."""
        return self._deciding.post(facts)

    def audit(self, application_id: str, *, page: bool = False) -> Audit:
        """One decision from its inputs to its outcome, and whether deciding it again gives the same answer."""
        workspace = self._workspace
        with workspace.auditor() as auditor:
            found = auditor.audit(application_id)
        if not page:
            return found
        html = render("audit.html", found=found, lender=workspace.settings().name, rehearsal=self.is_rehearsal)
        return replace(found, report=str(workspace.publish(audit_page(found.application_id), html, PRIVATE)))

    def reconcile(self, date: date | str | None = None) -> Reconciliation:
        """Compares observe-only answers with the lender's own decisions."""
        with self._workspace.book(given_date(date)) as book:
            return reconciliation(book)

    def plan(self, plan: PlanLike, date: date | str | None = None, *, chance: float = 0.8) -> Brief:
        """Prices a plan file, or the same content as a dict, and writes its brief. The ledger gains no plan."""
        return self._plans.price(_plan(plan), given_date(date), chance)

    def propose(self, plan: PlanLike, by: str | None = None, *, token: str | None = None) -> Proposal:
        """Freezes the plan with the planner's rates. Outside a rehearsal, `token` must be that of `by`."""
        return self._plans.propose(_plan(plan), by, token)

    def approve(
        self, name: str, by: str | None = None, *, token: str | None = None, legal_reference: str | None = None
    ) -> PlanStatus:
        return self._plans.approve(name, by, token, legal_reference)

    def stop(
        self, name: str, by: str | None = None, *, token: str | None = None, reason: str | None = None
    ) -> PlanStatus:
        """At once, and for good. Offers already made are honoured."""
        return self._plans.stop(name, by, token, reason)

    def advance(
        self, name: str, by: str | None = None, *, token: str | None = None, step: int | None = None
    ) -> Advanced:
        """Takes an expansion's next step. `Conflict` says why not, if it is not ready or is no longer at `step`."""
        return self._plans.advance(name, by, token, step)

    def resume(
        self,
        name: str,
        by: str | None = None,
        *,
        token: str | None = None,
        reason: str | None = None,
        step: int | None = None,
    ) -> PlanStatus:
        """Lifts a pause, once two people have called it."""
        return self._plans.resume(name, by, token, reason, step)

    def rollback(
        self,
        name: str,
        by: str | None = None,
        *,
        token: str | None = None,
        reason: str | None = None,
        step: int | None = None,
    ) -> PlanStatus:
        """Takes an expansion back one step. Loans and offers already made stand."""
        return self._plans.roll_back(name, by, token, reason, step)

    def memo(self, name: str, date: date | str | None = None) -> Progress:
        """An expansion's evidence, by default today's, and its one-page memo for the credit committee."""
        return self._plans.memo(name, given_date(date))

    def replay(
        self,
        plan: PlanLike,
        date: date | str | None = None,
        *,
        cutoff: float | str | None = None,
        seeds: int = 1,
        seed: int = 0,
        progress: OnProgress | None = None,
    ) -> Replayed:
        """Hides the outcomes below a cutoff, runs the plan on the book, and grades it. The ledger gains nothing."""
        return run_replay(self._workspace, _plan(plan), given_date(date), cutoff, range(seed, seed + seeds), progress)

    @property
    def shadow(self) -> Shadow:
        """`fit`, `sample`, `frontier`, `what_if` and `servicing`."""
        return Shadow(self._workspace)

    def dry_run(
        self,
        plan: PlanLike,
        date: date | str | None = None,
        *,
        seeds: int = 100,
        seed: int = 0,
        workers: int | None = None,
        dask: str | None = None,
        progress: OnProgress | None = None,
    ) -> DryRun:
        """Runs a plan's future in good and bad worlds that are fitted to the book. The ledger gains nothing."""
        return run_dry(self._workspace, _plan(plan), given_date(date), Sweep(seeds, seed, workers, dask, progress))

    def drill(
        self,
        only: Sequence[str] = (),
        date: date | str | None = None,
        *,
        seeds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        dask: str | None = None,
        progress: OnProgress | None = None,
    ) -> Drilled:
        """Plants faults in the fitted world, and measures every gate. The ledger gains nothing."""
        names = [only] if isinstance(only, str) else only
        return run_drills(self._workspace, names, given_date(date), Sweep(seeds, seed, workers, dask, progress))

    def fairness(
        self,
        date: date | str | None = None,
        *,
        position: int | None = None,
        days: int | None = None,
        model: str | None = None,
        alternatives: bool = False,
        rows: PathLike | None = None,
        by: str | None = None,
        token: str | None = None,
        progress: OnProgress | None = None,
    ) -> Review:
        """Disparities and proxies, of your decisions or of those that `model` would make. `rows` needs its own role."""
        asked = FairnessOptions(days, model, alternatives, _path(rows), by, token, progress)
        return run_fairness(self._workspace, asked, given_date(date), position)

    def waive(
        self,
        check: str,
        until: date | str,
        reason: str,
        by: str | None = None,
        *,
        plan: str | None = None,
        token: str | None = None,
    ) -> Waiver:
        """Sets a finding aside to the end of a date: for one plan's gate, or else for every gate and night."""
        if (last_day := given_date(until)) is None:
            raise Refused("A waiver needs a last day.")
        return self._plans.waive(check, last_day, reason, plan, by, token)

    @property
    def model(self) -> Models:
        """`train`, `score`, `scores`, `export`, `card` and `cards`."""
        return Models(self._workspace)

    def servicing(
        self, date: date | str | None = None, *, position: int | None = None, reference: str | None = None
    ) -> Transport:
        """Whether the score survives a change in collections. `reference` is the policy that it will run under."""
        return run_servicing(self._workspace, given_date(date), position, reference)

    def assign(
        self,
        accounts: PathLike | pd.DataFrame | Sequence[Mapping[str, Any]],
        map: MapLike = None,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> list[Assignment]:
        """Gives accounts that have fallen behind their policies in the running split, and logs each."""
        return self._deciding.assign(accounts, map, {"encoding": encoding, "sheet": sheet})

    def resolve_alert(
        self, number: int | Sequence[int], note: str, by: str | None = None, *, token: str | None = None
    ) -> None:
        self.alerts.act(number, "resolve", by, token, note)

    @property
    def alerts(self) -> Alerts:
        """`listed`, `acknowledge`, `assign`, `waive` and `test`."""
        return Alerts(self._workspace)

    @property
    def jobs(self) -> Jobs:
        """`listed`, `run` and `retry`."""
        return Jobs(self._workspace)

    def status(self) -> FullStatus:
        self._workspace.settings()
        return self._plans.status()

    def create_token(self, name: str, role: str) -> str:
        """The token is shown this once."""
        return Tokens(self._workspace).create(name, role)

    def revoke_tokens(self, name: str) -> int:
        return Tokens(self._workspace).revoke(name)

    def tokens(self) -> list[Token]:
        return list(Tokens(self._workspace).by_digest().values())

    @property
    def workspace(self) -> Workspace:
        return self._workspace

    def verify(self, head: str | None = None) -> Verification:
        """`head` is a seal from an old report, which must still be in the chain."""
        with self._workspace.ledger.read() as view:
            return verify(view, head)

    @property
    def report(self) -> Packs:
        """`quarterly` and `verify`."""
        return Packs(self._workspace)

    def erase(self, applicant_id: str, by: str | None = None, *, token: str | None = None) -> Erasure:
        """What must still be retained is erased by the first night after it may be."""
        return self._erasing().erase(applicant_id, by, token)

    def hold(
        self, applicant_id: str, reason: str, by: str | None = None, *, token: str | None = None
    ) -> tuple[str, ...]:
        return self._erasing().hold(applicant_id, "held", reason, by, token)

    def release(
        self, applicant_id: str, by: str | None = None, *, reason: str | None = None, token: str | None = None
    ) -> tuple[str, ...]:
        return self._erasing().hold(applicant_id, "released", reason, by, token)

    def _erasing(self) -> Erasing:
        return Erasing(self._workspace)

    def backup(self) -> Backup:
        return back_up(self._workspace)

    def restore(self, file: PathLike, *, replace: bool = False) -> Restored:
        """Stop every other process that has the ledger open first."""
        found = restore(self._workspace, Path(file), replace=replace)
        self._deciding.close()
        self._deciding = Deciding(self._workspace)
        return found

    def move_to_postgres(self, url: str) -> Restored:
        """For good. Afterwards, open the workspace with that URL."""
        return move_to_postgres(self._workspace, url)

    def export(
        self,
        folder: PathLike | None = None,
        *,
        protected: bool = False,
        by: str | None = None,
        token: str | None = None,
    ) -> Exported:
        return export(self._workspace, _path(folder), by, token, protected=protected)

    def rotate_key(self, by: str | None = None, *, token: str | None = None) -> str:
        """Returns the path of the retired secret."""
        return self._plans.rotate_key(by, token)

    @property
    def is_rehearsal(self) -> bool:
        return self._workspace.is_rehearsal

    def close(self) -> None:
        self._deciding.close()
        self._workspace.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _plan(given: PlanLike) -> PlanFile:
    return read_plan(given if isinstance(given, Mapping) else Path(given))


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)
