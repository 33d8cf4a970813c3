"""Prints fairness reviews and model cards."""

from collections.abc import Sequence

from lender_ops.cli.terminal import COLOURS, Terminal, auc_span, percent
from lender_ops.results import Unknown, by_gravity
lazy from lender_ops.fairness.findings import Review, Search
lazy from lender_ops.fairness.suppression import for_reports
lazy from lender_ops.scoring.card import Card
lazy from lender_ops.settings import Fairness

_SHOWN = 12


class ModelsOutput(Terminal):
    def fairness(self, found: Review, settings: Fairness) -> None:
        self._begin(found)
        shown, subject = for_reports(found, settings), f" under {found.model}" * bool(found.model)
        self._say(
            f"Fairness of {found.applications:,} applications{subject}: {found.status.upper()}",
            style=COLOURS[found.status],
        )
        rows = (
            [
                g.attribute, g.group + " (reference)" * g.is_reference, f"{g.applications:,}", percent(g.approval_rate),
                "-" if g.air is None or g.is_reference else f"{g.air:.2f} ({g.low:.2f} to {g.high:.2f})", g.status,
            ]
            for g in shown.groups
            if " × " not in g.attribute or g.status in ("fail", "watch")
        )  # fmt: skip
        self._table(["Attribute", "Group", ">Applications", ">Approved", ">Ratio", "Status"], rows)
        if hidden := sum(shown.suppressed.values()):
            self._say(
                f"Groups of under {settings.small_cell} are not shown ({hidden:,}), and counts beside them are rounded."
            )
        for each in shown.attributes:
            if each.match:
                self._say(
                    f"{each.attribute}: {each.match.surname:.0%} of surnames and {each.match.zip:.0%} of ZIP "
                    f"codes matched."
                )
        flagged = sorted((each for each in shown.proxies if each.status != "pass"), key=lambda each: -each.auc)
        self._table(
            ["Possible proxy", "For", ">AUC", ">Share of the gap", ">Adds AUC", "Status"],
            (
                [
                    p.feature,
                    f"{p.attribute} = {p.group}",
                    f"{p.auc:.2f}",
                    percent(p.drives),
                    "-" if p.adds_auc is None else f"{p.adds_auc:.3f}",
                    p.status,
                ]
                for p in flagged[:_SHOWN]
            ),
        )
        self._table(
            ["Status", "Check", "Finding"],
            ([c.status, c.subject, c.message] for c in sorted(found.checks, key=by_gravity)),
        )
        if found.alternatives:
            self._alternatives(found.alternatives)
        self._say(*[f"Each applicant's groups: {found.rows}"] * bool(found.rows), f"Report: {found.report}")
        self.failed = found.status == "fail"

    def _alternatives(self, found: Search | Unknown) -> None:
        if isinstance(found, Unknown):
            self._say(f"No search for alternatives: {found.reason}.")
            return
        rows = ([c.name, f"{c.auc:.3f}", f"{c.air:.2f}", "alternative" * c.is_alternative] for c in found.candidates)
        self._table(["Model", ">AUC", f">Ratio of {found.group}", ""], rows)
        self._say(found.message)

    def card(self, card: Card) -> None:
        self._begin(card)
        self._say(
            f"{card.name} learnt from {card.loans:,} matured loans: {card.bads:,} bad, "
            f"and {card.bought:,} bought at random."
        )
        test = (
            f"the {card.test_loans:,} latest loans"
            if card.out_of_time
            else f"{card.test_loans:,} loans held out at random"
        )
        rows = (
            [p.name, auc_span(p.auc), percent(p.ece), "" if p.weight is None else f"{p.weight:.2f}"]
            for p in card.performance
        )
        self._table([f"On {test}", ">AUC", ">Calibration error", ">Weight"], rows)
        self._table(
            ["Input", ">Importance", "Reason"],
            ([u.feature, percent(u.importance), u.reason] for u in card.inputs[:_SHOWN]),
        )
        self._table(["Left out", "Why"], list(card.left_out.items())[: 3 * _SHOWN])
        self._say(
            *(
                f"No support for {r.unsupported:.0%} of applicants in: {r.band}."
                for r in card.support
                if r.unsupported >= 0.5
            )
        )
        self._warn(card.warnings)
        self._say(f"Card: {card.report}", f'To put it live, propose a policy plan with model = "{card.name}".')

    def cards(self, cards: Sequence[Card]) -> None:
        self._begin({"models": cards})
        rows = ([c.name, str(c.date), f"{c.loans:,}", auc_span(c.performance[0].auc), c.digest] for c in cards)
        self._table(["Model", "Book of", ">Loans", ">AUC", "Digest"], rows)
        self._say(*["There is no model yet."] * (not cards))
