"""Prints the evidence map, another policy's results and a replay's grades."""

from collections.abc import Sequence

from lender_ops.cli.expansion_output import ExpansionOutput
from lender_ops.cli.terminal import auc_span, percent, some, span
from lender_ops.experiments.groups import OBSERVED, Group, Money
from lender_ops.results import Unknown
lazy from lender_ops.experiments.evidence import Evidence
lazy from lender_ops.experiments.grading import ScoreGrade
lazy from lender_ops.experiments.replayed import Replayed
lazy from lender_ops.experiments.what_if import WhatIf


class EvidenceOutput(ExpansionOutput):
    def evidence(self, evidence: Evidence) -> None:
        self._begin(evidence)
        self._evidence(evidence)
        self._details(evidence.groups)
        self._grade("The score", evidence.score)
        if evidence.what_if:
            self._what_if(evidence.what_if)
        self._say(*(f"Wrote {path}" for path in evidence.files))

    def _evidence(self, evidence: Evidence) -> None:
        self._say(f"Evidence at {evidence.date}" + (f", bad within {evidence.horizon}" if evidence.horizon else ""))
        self._groups(evidence.groups)
        if evidence.horizon and (approved := evidence.approved).matured < approved.loans:
            self._say(f"Only {approved.matured:,} of the {approved.loans:,} loans approved by policy have matured.")
        if any(group.lower_bound for group in evidence.groups):
            self._say("The history has gaps that could hide a cured delinquency, so there may be more bads.")
        if undated := evidence.approved.undated_bads:
            self._say(
                f"{undated:,} bad loans have no date. They are counted, though they may have come after the horizon."
            )

    def _groups(self, groups: Sequence[Group]) -> None:
        rows = (
            [
                g.band, g.support + ", stale" * bool(g.stale), f"{g.applications:,}", f"{g.matured:,}", f"{g.bads:,}",
                percent(g.bad_rate), percent(g.low), percent(g.high),
            ]
            for g in groups
        )  # fmt: skip
        self._table(["Band", "Support", ">Applications", ">Matured", ">Bads", ">Bad rate", ">Low", ">High"], rows)
        notes = [(g.band, g.note) for g in groups if g.note != OBSERVED]
        notes += [(g.band, f"Stale: the {' and the '.join(g.stale)} changed since.") for g in groups if g.stale]
        notes += [(g.band, f"No profit: {g.money.reason}.") for g in groups if isinstance(g.money, Unknown)]
        for note in dict.fromkeys(note for _, note in notes):
            self._say(f"{some((band for band, its in notes if its == note), 8)}. {note}")

    def _details(self, groups: Sequence[Group]) -> None:
        self._table(
            [
                "Over the loans' life",
                "By",
                ">Money gone bad",
                ">Break-even",
                ">Loss per 100 lent",
                ">Profit per 100 lent",
            ],
            (
                [g.band, m.basis, span(m.bad_rate), percent(m.break_even), span(m.loss, ""), span(m.profit, "")]
                for g in groups
                if isinstance(m := g.money, Money)
            ),
        )
        self._table(
            ["Draws", ">Entrants", ">Assigned", ">Offered", ">Booked", ">Matured", ">Effective", ">Overlap", ">Chance"],
            (
                [
                    g.band, *(f"{n:,.0f}" for n in (t.entrants, t.assigned, t.offered, t.booked, t.matured)),
                    *((f"{t.effective_loans:,.0f}", f"{t.overlap:.0%}") if t.matured else ("-", "-")),
                    f"{t.lowest_probability:.2%} to {t.highest_probability:.2%}",
                ]
                for g in groups
                if (t := g.trial)
            ),
        )  # fmt: skip
        guessed = [(g.band, g.sensitivity) for g in groups if g.sensitivity]
        rows = (
            [
                band, f"{s.low:.1%} to {s.high:.1%}",
                "-" if s.profit is None else f"{100 * s.profit[0]:.1f} to {100 * s.profit[1]:.1f}",
                "-" if s.odds_to_lose is None else f"{s.odds_to_lose:.2f} times the modelled odds",
            ]
            for band, s in guessed
        )  # fmt: skip
        self._table(["Not evidence", ">Bad rate", ">Profit per 100 lent", ">Loses money at"], rows)
        if guessed:
            odds = f"{guessed[0][1].hidden_odds:g}"
            self._say(f"Those hold only if a model of approved loans is out by at most {odds} times in odds.")
        self._table(
            ["At other lenders (biased)", ">Outcomes", ">Bads", ">Bad rate"],
            ([g.band, f"{e.outcomes:,}", f"{e.bads:,}", span(e.bad_rate)] for g in groups if (e := g.elsewhere)),
        )

    def _grade(self, name: str, grade: ScoreGrade) -> None:
        if isinstance(grade.approved_auc, Unknown):
            return
        if isinstance(grade.auc, Unknown):
            wider = f"Among all applicants it is unidentified: {grade.auc.reason}."
        else:
            wider = f"With bought loans it is {auc_span(grade.auc)}, for {grade.covered:.0%} of applicants."
            if grade.mean_pd is not None:
                wider += f" Their mean PD is {grade.mean_pd:.1%}, and their bad rate {span(grade.bad_rate)}."
        self._say(f"{name} has an AUC of {auc_span(grade.approved_auc)} on approved loans. {wider}")

    def _what_if(self, found: WhatIf) -> None:
        left_out = f", leaving out {found.left_out:,} that lack a score" * bool(found.left_out)
        self._say("", f"With the cutoff {found.cutoff}, on {found.applicants:,} applicants{left_out}:", style="bold")
        self._groups(groups := [g for g in (found.kept, found.swapped_in, found.swapped_out) if g.applications])
        self._details(groups)
        rows = (
            [name, f"{p.approved:,}", *map(percent, (p.approval_rate, p.bad_rate, p.low, p.high)), span(p.profit, "")]
            for name, p in (("Current", found.before), ("Other", found.after))
        )
        self._table(["Policy", ">Approved", ">Rate", ">Bad rate", ">Low", ">High", ">Profit per 100 lent"], rows)
        for name, grade in (("The other score", found.score), ("The current one", found.current_score)):
            if grade:
                self._grade(name, grade)

    def replay(self, found: Replayed) -> None:
        self._begin(found)
        self._say(
            f"{found.name}, from {found.starts} to {found.ends}, behind a cutoff of {found.cutoff} that hides "
            f"{found.hidden:,} loans. With seed {found.seed} it bought {found.loans:,}, for {found.currency} "
            f"{found.principal:,.0f}." + f" It stopped: {found.stop_reason}" * bool(found.stop_reason)
        )
        rows = (
            [g.estimate.band, g.estimate.support, f"{g.estimate.matured:,}", percent(g.truth)]
            + [percent(each) for each in (g.estimate.bad_rate, g.estimate.low, g.estimate.high)]
            for g in (*found.bands, found.whole)[: len(found.bands) if found.expansion and found.bands else None]
        )
        self._table(["Band", "Support", ">Matured", ">Hidden truth", ">Our estimate", ">Low", ">High"], rows)
        groups = (each.estimate for each in found.bands or [found.whole])
        self._say(*(f"{group.band}. {group.note}" for group in groups if not group.is_identified))
        self._table(
            [f"Shortcuts for {found.whole.estimate.band}", ">Bad rate", ">Points off"],
            ([each.name, percent(each.bad_rate), f"{100 * each.error:+.1f}"] for each in found.shortcuts),
        )
        self._say(f"Without the plan, the band is {found.without_the_plan.support}.")
        if found.expansion:
            self._progress(found.expansion)
            truths = ", ".join(map(percent, found.true_bad_rates_by_money))
            if found.whole.truth is not None:
                self._say(f"In truth, the share of money that went bad in each opened band was: {truths}.")
        if sweep := found.sweep:
            error = "" if sweep.rmse is None else f" Its RMSE was {100 * sweep.rmse:.2f} points."
            self._say(f"Over {sweep.seeds:,} seeds, the 95% interval held the truth in {sweep.coverage:.1%}.{error}")
            if sweep.advanced is not None:
                self._say(
                    f"It advanced in {sweep.advanced:.1%}, wrongly in {sweep.wrongly_advanced:.1%}, and was paused in "
                    f"{sweep.paused:.1%}."
                )
        self._warn(found.warnings)
        self._say(f"Report: {found.report}")
