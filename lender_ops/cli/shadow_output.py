"""Prints the results of the shadow world's commands."""

from lender_ops.cli.terminal import COLOURS, Terminal, percent, some
from lender_ops.results import Unknown
lazy from lender_ops.inference.placement import Placement
lazy from lender_ops.reporting import shadow_phrases as words
lazy from lender_ops.reporting.shadow_phrases import drill_cells, points, points_within, trusted
lazy from lender_ops.shadow.drilled import Drilled
lazy from lender_ops.shadow.dry_run import DryRun
lazy from lender_ops.shadow.fit import Fit
lazy from lender_ops.shadow.label import Label
lazy from lender_ops.shadow.outputs import Frontier, Sample, WhatIf


class ShadowOutput(Terminal):
    def fit(self, found: Fit) -> None:
        self._begin(found)
        self._world(found.world)
        self._say(
            f"It has {len(found.graph)} mechanisms, from {found.rows:,} applications. The order: {some(found.graph)}."
        )
        shown = [each for each in found.fidelity.checks if each.status != "pass" or each.monitor == "joint"]
        self._table(["Status", "Check", "Finding"], ([each.status, each.subject, each.message] for each in shown))
        self._say(f"{len(found.fidelity.checks) - len(shown)} other checks pass. The gate did not check:")
        self._say(*(f"  - {each}" for each in found.fidelity.not_checked), f"Report: {found.report}")
        self.failed = found.fidelity.status == "fail"

    def sample(self, found: Sample) -> None:
        self._begin(found)
        self._world(found.world)
        self._say(f"{found.rows:,} simulated applications are in {found.file}.")

    def frontier(self, found: Frontier) -> None:
        self._begin(found)
        self._world(found.world)
        self._say(
            f"Calibration error on the declined, in points, by severity. The target is {100 * found.map.target:g}."
        )
        self._table(
            ["Correction", *(f">{step.severity:g}" for step in found.curves[0].steps), "Holds to (seeds)"],
            (
                [c.correction, *(words.points(step.ece.value) for step in c.steps), words.frontiers(c)]
                for c in found.curves
            ),
        )
        self._say(words.wall(found.wall), words.narrowing(found.generations), "")
        self._say(*words.standing(found.placement, found.position, found.currency))
        self._trust(found.placement)
        self._say(f"Report: {found.report}")

    def _trust(self, found: Placement | Unknown) -> None:
        if not isinstance(found, Unknown):
            rows = ([each.band, f"{each.bought:,}", percent(each.covered), trusted(each)] for each in found.pools)
            self._table(["Band", ">Bought", ">Spoken for", "Corrections"], rows)

    def what_if(self, found: WhatIf) -> None:
        self._begin(found)
        self._world(found.world)
        self._say("Mean error in an applicant's change of PD, in points, with 95% intervals paired by seed.")
        groups = {"All": found.overall, "Effects that propagate": found.propagating}
        self._table(
            ["Questions", "Method", ">Error", ">More than g-computation's"],
            (
                [name, each.method, points(each.error.value, 2), points_within(each.excess, 2) if place else ""]
                for name, errors in groups.items()
                for place, each in enumerate(errors)
            ),
        )
        self._table(
            ["Set for everyone", ">True change", ">By g-computation", ">By overwriting"],
            (
                [
                    f"{q.feature} = {q.value}",
                    *(points(each, 2) for each in (q.true_effect.value, *q.mean_effects.values())),
                ]
                for q in found.questions
                if q.value is not None
            ),
        )
        self._say(f"Report: {found.report}")

    def dry_run(self, found: DryRun) -> None:
        self._begin(found)
        self._world(found.world)
        self._say(
            f"{found.name}: {found.seeds:,} runs in each world, in {found.currency}, as median (5% to 95%). "
            f"{found.band} breaks even at {found.break_even:.1%}."
        )
        self._table(
            [
                "World",
                ">Bad rate",
                ">Lent",
                ">Losses",
                ">Pays",
                f">{words.against(found)}",
                ">No verdict",
                "Half have one by",
            ],
            (
                [
                    *(each.world, percent(each.bad_rate), words.spread(each.principal), words.spread(each.losses)),
                    *(f"{share:.0%}" for share in each.verdicts.values()),
                    words.month(each.verdict_by[1]),
                ]
                for each in found.outlooks
            ),
        )
        self._say(words.beside_the_planner(found))
        self._say(words.ledger_check(found), style="" if found.matches else COLOURS["fail"])
        self._warn(found.warnings)
        self._say(f"Report: {found.report}")
        self.failed = not found.matches

    def drill(self, found: Drilled) -> None:
        self._begin(found)
        self._world(found.world)
        self._say(f"{found.seeds:,} runs of each fault, at {found.applications_a_day:,.0f} applications a day.")
        rows = ([each.status, each.fault, each.gate, *drill_cells(each)] for each in found.findings)
        self._table(["Status", "Fault", "Gate", ">Detected", ">Median delay", ">False alarms"], rows)
        self._say(*dict.fromkeys(each.note for each in found.findings if each.note))
        self._warn(found.warnings)
        self._say(f"Report: {found.report}")

    def _world(self, label: Label) -> None:
        self._say(label.sentence, style=COLOURS["fail"] if label.is_doubtful else "")
