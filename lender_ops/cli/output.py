"""Prints the results of the commands on the book."""

import shlex
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from lender_ops.cli.evidence_output import EvidenceOutput
from lender_ops.cli.governance_output import GovernanceOutput
from lender_ops.cli.models_output import ModelsOutput
from lender_ops.cli.plans_output import PlansOutput
from lender_ops.cli.service_output import ServiceOutput
from lender_ops.cli.servicing_output import ServicingOutput
from lender_ops.cli.shadow_output import ShadowOutput
from lender_ops.cli.terminal import COLOURS, some
from lender_ops.results import GRAVEST_FIRST, Check, Unknown, by_gravity
lazy from lender_ops.intake.loading import ImportResult
lazy from lender_ops.ledger.imports import ImportRecord
lazy from lender_ops.ledger.verify import Verification
lazy from lender_ops.reporting.night import Night
lazy from lender_ops.reporting.pages import subjects_by_message
lazy from lender_ops.workflows.demo import Demo
lazy from lender_ops.workflows.starting import Started


class Output(PlansOutput, EvidenceOutput, ShadowOutput, ModelsOutput, ServicingOutput, GovernanceOutput, ServiceOutput):
    def demo(self, demo: Demo) -> None:
        self._begin(demo)
        self._say("Planted in this lender:", *(f"  - {story}" for story in demo.planted), "", "The latest night found:")
        self._checks(demo.found)
        self._evidence(demo.evidence)
        observed = demo.reconciliation
        self._say(
            "",
            f"Before going live it observed {observed.observed:,} decisions, and agreed with {observed.agreed:,}. "
            f"The lender's officers approved {observed.we_decline_they_approve:,} others by hand.",
        )
        self._plans(demo.status.plans)
        for expansion in demo.status.expansions:
            self._progress(expansion)
        self._say("", demo.undone)
        self._say(f"The ledger {'verifies' if demo.verified else 'does NOT verify'}.", "")
        titles = (
            "Report before the problems:",
            "The lottery's brief:",
            "Latest report:",
            "Committee memo:",
            "A replay:",
        )
        pages = [*zip(titles, (*demo.reports, demo.memo, demo.replay.report), strict=True)]
        pages += [(f"{title}:", path) for title, path in (demo.model_reports | demo.shadow_reports).items()]
        pages += [("The quarterly pack:", demo.pack), ("An audit:", demo.audit)]
        self._say(*(f"{title:28}{path}" for title, path in pages), "", "To try next:")
        program = "lender-ops" if shutil.which("lender-ops") else str(Path(sysconfig.get_path("scripts"), "lender-ops"))
        for command in (
            ["decide", str(Path(demo.workspace, "exports", "requests.jsonl"))],
            ["evidence", "--cutoff", "650"],
            ["advance", demo.status.expansions[0].plan.name, "--by", "credit officer"],
        ):
            self._say(f"  {shlex.join([program, '-w', demo.workspace, *command])}")
        self._say("", "Sign in to the console with one of these tokens:")
        self._say(*(f"  {name:22}{token}" for name, token in demo.tokens.items()), "", "To open the console:")
        self._say(f"  {shlex.join([program, '-w', demo.workspace, 'serve', '--open'])}")
        self.failed = not demo.verified

    def started(self, started: Started, folder: Path, sample: Path | None) -> None:
        self._begin(started)
        self._say(f"Settings: {started.settings}")
        if started.map:
            self._say(f"Map:      {started.map}")
            self._table(["Ours", "Read from"], started.columns.items())
            self._say(*(f"To confirm: {each}" for each in started.to_confirm), "")
        command = ["lender-ops", "-w", str(folder), "import", str(sample or "FILE")]
        self._say(f"Then run: {shlex.join(command + (['--map', started.map] if started.map else []))}")

    def imported(self, result: ImportResult) -> None:
        self._begin(result)
        if result.already_imported:
            self._say(f"These {result.rows:,} rows came with import {result.number}, so nothing was added.")
        else:
            restated = f" ({result.restated:,} restate earlier values)" * bool(result.restated)
            self._say(
                f"Import {result.number}: {result.rows:,} rows from {result.source}. "
                f"{result.added:,} added{restated}, {result.unchanged:,} unchanged."
            )
        if result.set_aside:
            self._say(f"{result.set_aside:,} bad rows were not imported, and are in {result.set_aside_file}.")
        amounts = (
            [t.column, *(f"{v:,.2f}" for v in (t.source, t.set_aside, t.repeated, t.ledger))] for t in result.totals
        )
        self._table(["Total", ">In the source", ">Set aside", ">Repeated on other rows", ">In the ledger"], amounts)
        if result.skipped_rows:
            self._say(f"Skipped as totals, footers or headers: rows {some(map(str, result.skipped_rows))}.")
        if result.ignored_columns:
            self._say(f"Ignored columns: {some(result.ignored_columns)}.")
        self._warn(result.warnings)

    def imports(self, records: Sequence[ImportRecord]) -> None:
        self._begin({"imports": records})
        rows = (
            [
                str(r.number),
                f"{r.imported_at:%Y-%m-%d %H:%M}",
                r.source,
                f"{r.rows:,}",
                f"{r.added:,}",
                "undone" * r.undone,
            ]
            for r in records
        )
        self._table([">Import", "When (UTC)", "Source", ">Rows", ">Added", ""], rows)
        self._say(*["Nothing has been imported yet."] * (not records))

    def undone(self, record: ImportRecord) -> None:
        self._begin(record)
        self._say(f"Import {record.number} ({record.source}, {record.rows:,} rows) is withdrawn.")

    def night(self, night: Night) -> None:
        self._begin(night)
        counts = ", ".join(f"{sum(c.status == status for c in night.checks)} {status}" for status in GRAVEST_FIRST)
        self._say(
            f"{night.settings.name}, {night.date}: {night.status.upper()} ({counts})", style=COLOURS[night.status]
        )
        if not isinstance(reference := night.reference, Unknown):
            frozen = " It is now frozen; [monitoring] reference in the settings overrides it." * (
                reference.origin == "chosen"
            )
            period = f"{reference.first} to {reference.last}, {reference.applications:,} applications"
            self._say(f"Reference period: {period}.{frozen}")
        self._checks([check for check in night.checks if check.status in ("fail", "watch")])
        lacking = subjects_by_message([check for check in night.checks if check.status == "insufficient"])
        self._table(["Insufficient", "Why"], ([some(subjects, 3), why] for why, subjects in lacking.items()))
        self._say(f"Report: {night.report}")
        self.failed = night.status == "fail"

    def verification(self, found: Verification) -> None:
        self._begin(found)
        self.failed = not found.ok
        if self.failed:
            self._say("The ledger does NOT verify.", *found.problems, style=COLOURS["fail"])
            return
        self._say(f"The ledger verifies: {found.rows:,} rows under {found.position:,} seals.", f"Head: {found.head}")
        if found.erased:
            self._say(f"The personal or protected values of {found.erased:,} facts have been erased.")
        self._warn(
            [f"{found.unlogged:,} of those were deleted by hand, and not by the erase command."] * bool(found.unlogged)
        )

    def _checks(self, checks: Sequence[Check]) -> None:
        ordered = sorted(checks, key=by_gravity)
        self._table(
            ["Status", "Monitor", "Subject", "Finding"], ([c.status, c.monitor, c.subject, c.message] for c in ordered)
        )
