"""Prints the servicing test, and the shadow world's grid."""

from lender_ops.cli.terminal import Terminal, percent, span
from lender_ops.results import Estimate
lazy from lender_ops.servicing.findings import Transport
lazy from lender_ops.shadow.transport_grid import Grids


class ServicingOutput(Terminal):
    def servicing(self, found: Transport) -> None:
        self._begin(found)
        self._say(f"Verdict: {found.verdict}", style="bold")
        self._say(
            found.message, found.advice, "", *(f"{question} {answer}" for question, answer in found.answers.items())
        )
        rows = (
            [
                c.policy, c.design, f"{c.accounts:,}", percent(c.targeting.overlap if c.targeting else None),
                span(c.effect.level if c.effect else None, ""),
                span(c.effect.gini_loss if c.effect and c.verdict != "unidentified" else None),
                c.verdict,
            ]
            for c in found.contrasts
        )  # fmt: skip
        self._table(
            [
                f"Against {found.reference}",
                "Design",
                ">Accounts",
                ">Overlap",
                ">Effect, points",
                ">Gini lost",
                "Verdict",
            ],
            rows,
        )
        grades = (
            [g.model, f"{g.auc:.4f}", percent(g.mean_pd), percent(g.swapped), f"{g.regret:.2f}"] for g in found.grades
        )
        self._table(
            [f"Under {found.reference}", ">AUC", ">Mean PD", ">Decided otherwise", ">Extra bads in 1,000"], grades
        )
        self._warn(found.warnings)
        self._say(f"Report: {found.report}")

    def grids(self, found: Grids) -> None:
        self._begin(found)
        self._say(found.world.sentence, "AUC lost under the reference policy, in thousandths:")
        rows = (
            [g.case, g.trained_under, *map(_thousandths, (g.logistic, g.trees, g.trees_lose_more))] for g in found.gaps
        )
        self._table(["Case", "Trained under", ">Logistic", ">Trees", ">Trees lose more by"], rows)
        self._say(f"Report: {found.report}")


def _thousandths(gap: Estimate) -> str:
    return f"{1e3 * gap.value:.1f} ({1e3 * gap.low:.1f} to {1e3 * gap.high:.1f})"
