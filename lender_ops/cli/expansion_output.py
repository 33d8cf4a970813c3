"""Prints what a plan may teach, and how far an expansion has come."""

from lender_ops.cli.terminal import Terminal, percent, span
from lender_ops.experiments.brief import Prospect, Rung
from lender_ops.experiments.progress import Progress
from lender_ops.reporting.phrases import expected_verdict, prospect_sentences
from lender_ops.results import Unknown


class ExpansionOutput(Terminal):
    def memo(self, found: Progress) -> None:
        self._begin(found)
        self._progress(found)
        self._say(f"Memo: {found.memo}")

    def _progress(self, found: Progress) -> None:
        step = found.plan.step
        assert step
        self._say("", f"{found.plan.name}, step {step.number} of {step.of}: {found.step}", style="bold")
        rows = (
            [
                band.band, "paused" if band.paused else f"{100 * band.share:g}%", f"{band.committed:,.0f}",
                f"{band.cap:,.0f}", f"{band.loans:,}", f"{band.matured:,}", span(band.bad_rate),
                percent(band.break_even), band.verdict,
            ]
            for band in found.bands
        )  # fmt: skip
        headings = [
            "Band",
            ">Share",
            ">Used",
            ">Cap",
            ">Loans",
            ">Matured",
            ">Money gone bad",
            ">Break-even",
            "Verdict",
        ]
        self._table(headings, rows)
        looks = found.band.looks[::-1][:: len(found.band.looks) // 6 + 1][::-1]
        self._table(
            ["Matured by", ">Loans", ">Money gone bad", ">Low", ">High"],
            ([str(at.date), f"{at.loans:,}", *map(percent, (at.bad_rate, at.low, at.high))] for at in looks),
        )
        self._table(["Date", "Move", "At", "By"], ([str(m.date), m.move, m.to, m.by or ""] for m in found.history))
        self._say(*(f"{band.band}: {note}" for band in found.bands for note in band.notes))
        if found.ready:
            self._say(f"Ready for {found.next_step}. {found.grounds}", style="green")
        elif found.check:
            self._say(f"Not ready for {found.next_step}:", *(f"  - {each}" for each in found.blockers))
        self._say(*filter(None, [expected_verdict(found.band)]))
        self._say(*filter(None, [found.warning]), style="yellow")

    def _rungs(self, rungs: tuple[Rung, ...]) -> None:
        rows = (
            [
                (band := rung.so_far).band, f"{band.cap:,.0f}", percent(band.break_even), percent(band.stress_margin),
                f"{band.earlier_loans:,}", "-" if rung.loans_a_month is None else f"{rung.loans_a_month:,.0f}",
                f"{band.verdict} already" if band.verdict != "undecided" else str(rung.verdict_on or "not expected"),
            ]
            for rung in rungs
        )  # fmt: skip
        self._table(
            ["Band", ">Cap", ">Break-even", ">Stress margin", ">Earlier loans", ">Loans a month", "Verdict"], rows
        )
        self._say(*(f"{rung.so_far.band}: {note}" for rung in rungs for note in rung.so_far.notes))

    def _prospect(self, found: Prospect | Unknown | None, currency: str) -> None:
        self._say(*prospect_sentences(found, currency))
