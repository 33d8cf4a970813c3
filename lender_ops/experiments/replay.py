"""Grades a plan's estimates against the outcomes that were hidden from it, beside the usual shortcuts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.columns import give_back_memory, last_day
from lender_ops.book.outcomes import Outcomes
from lender_ops.book.scale import Bands
from lender_ops.decisions.plan_files import ExpansionFile, LendingFile, band_of
from lender_ops.decisions.plans import Terms
from lender_ops.errors import Refused
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.design import Design
from lender_ops.experiments.groups import Group
from lender_ops.experiments.hiding import Drawn, Hiding
from lender_ops.experiments.planner import priced
from lender_ops.experiments.programme import month_ends
from lender_ops.experiments.replayed import Graded, Known, Replayed, Shortcut, Sweep
from lender_ops.experiments.rerun import Rerun, queue_of
from lender_ops.experiments.risk_model import SAMPLE, RiskModel
from lender_ops.moments import date_of, day_of, start_of
from lender_ops.results import Unknown
from lender_ops.settings import Score
from lender_ops.stats import Mask
from lender_ops.stats.logistic import fitted_on
from lender_ops.stats.sampling import thinned
from lender_ops.stats.surrogate import logistic_trend

_SNAPSHOTS = 12
_LEAST_PROPENSITY = 0.02


class Replay:
    def __init__(self, book: Book, file: LendingFile, score: Score) -> None:
        outcomes, applications = book.outcomes(), book.applications
        if isinstance(outcomes, Unknown):
            raise Refused(f"There is nothing to replay: {outcomes.reason}.")
        self._real, self._outcomes, self.hiding, self._warnings = book, outcomes, Hiding(book, score), list[str]()
        self._floor, self._top = band_of(file, score)
        in_band = self.hiding.hidden & self._between(book, self._floor, self._top) & book.spread(outcomes.matured)
        if not (in_band & ~np.isnan(applications.day + applications.amount)).any():
            raise Refused(
                "The plan's band holds no matured loan with a date and an amount. "
                "Give a stricter --cutoff, so that it holds loans that you really made."
            )
        if not (in_band & applications.between(day_of(file.starts), day_of(file.ends))).any():
            first, last = date_of(-last_day(-applications.day[in_band])), date_of(last_day(applications.day[in_band]))
            ends = max(last, date_of(book.day)) if isinstance(file, ExpansionFile) else last
            self._warnings.append(f"The plan's dates hold no matured loan, so it is run from {first} to {ends}.")
            file = file.model_copy(update={"starts": first, "ends": ends})
        self.terms = self._priced(file)
        self._queue = queue_of(self.hiding, self.terms)

    @cached_property
    def _blind(self) -> Book:
        return self.hiding.book(self._real.day, Drawn(), self.hiding.standing())

    @cached_property
    def _model(self) -> RiskModel:
        return RiskModel(self._blind)

    def _priced(self, file: LendingFile) -> Terms:
        """On the book as it then stood. If that is too thin to plan rates on, the plan waits for a later month."""
        first, timezone = day_of(file.starts), self._real.settings.timezone

        def on(day: int) -> Terms:
            book = self.hiding.book(day - 1, Drawn(), self.hiding.standing())
            terms, _ = priced(file.model_copy(update={"starts": date_of(day)}), book, start_of(date_of(day), timezone))
            self._warnings += (
                [f"No step can advance: {terms.judging.lack}."] if terms.judging and terms.judging.lack else []
            )
            return terms

        if file.probability is None:
            for day in (first, *(end + 1 for end in month_ends(first, min(day_of(file.ends), self._real.day))[:-1])):
                with suppress(Refused):
                    terms = on(day)
                    self._warnings += [f"The planner first had enough to go on by {date_of(day)}."] * (day > first)
                    return terms
        return on(first)

    def run(self, seed: int) -> tuple[Rerun, Assessor]:
        return (rerun := self._rerun(seed)), self._assessor(rerun)

    def _rerun(self, seed: int) -> Rerun:
        rerun = Rerun(self.hiding, self.terms, seed)
        rerun.through(self._queue, min(day_of(rerun.lottery.file.ends), self._real.day))
        return rerun

    def _assessor(self, rerun: Rerun) -> Assessor:
        return Assessor(self.hiding.book(self._real.day, rerun.drawn, rerun.standing), model=self._model)

    def graded(self, assessor: Assessor, floor: float, top: float) -> Graded:
        among = self._between(assessor.book, floor, top)
        truth = self._outcomes.bads(self._entrants(assessor, among)[self._real.loans])
        estimate = assessor.not_approved(Bands.label(self.hiding.score, floor, top), among)
        return Graded(estimate, None if isinstance(truth, Unknown) else truth.rate)

    def _entrants(self, assessor: Assessor, among: Mask) -> Mask:
        """In the real book."""
        found = self.hiding.kept.copy()
        found[self.hiding.kept] = among & assessor.book.applications.in_a_draw
        return found

    @staticmethod
    def _between(book: Book, floor: float, top: float) -> Mask:
        return (book.applications.safety >= floor) & (book.applications.safety < top)

    def _opened(self, rerun: Rerun) -> list[tuple[float, float]]:
        floors, ladder = rerun.lottery.rates.floors, rerun.lottery.ladder
        if ladder:
            floors = floors[: ladder.band + 1]
        return list(zip(floors, (self._top, *floors), strict=False))

    def _whole(self, rerun: Rerun, assessor: Assessor) -> Graded:
        """An expansion's later bands have other dates than its first, so the first is graded alone."""
        return self.graded(assessor, self._opened(rerun)[0 if rerun.lottery.ladder else -1][0], self._top)

    def _by_money(self, rerun: Rerun, assessor: Assessor) -> Iterator[float | None]:
        real, outcomes = self._real, self._outcomes
        for edges in self._opened(rerun) if rerun.lottery.ladder else ():
            rows = self._entrants(assessor, self._between(assessor.book, *edges))[real.loans] & outcomes.matured
            lent = real.applications.principal[real.loans][rows]
            yield float(np.average(outcomes.bad[rows], weights=lent)) if rows.any() else None

    def result(self, seeds: range, progress: Callable[[str], None]) -> Replayed:
        book, file, rerun = self._real, self.terms.file, self._rerun(seeds[0])
        assert isinstance(file, LendingFile)
        opened, budget = self._opened(rerun), rerun.lottery.budget
        floor = opened[0 if rerun.lottery.ladder else -1][0]
        # Each of these makes copies of the book, and lets them go before the two that stay are made.
        timeline = tuple(self._timeline(rerun, floor))
        expansion = rerun.expansion(min(day_of(file.ends), book.day)).progress() if rerun.lottery.ladder else None
        assessor, blind = self._assessor(rerun), Assessor(self._blind, model=self._model)
        whole = self._whole(rerun, assessor)
        return Replayed(
            name=file.name,
            kind=file.kind,
            lender=book.settings.name,
            currency=book.settings.currency,
            rehearsal=book.settings.rehearsal,
            position=book.position,
            seed=seeds[0],
            cutoff=self.hiding.score.written_cutoff,
            starts=file.starts,
            ends=file.ends,
            horizon=self._outcomes.lives.horizon.describe(self._outcomes.age),
            hidden=int((self.hiding.hidden & book.loans).sum()),
            loans=sum(offer.state == "booked" for offer in budget.offers.values()),
            principal=budget.booked / book.settings.minor_units,
            stop_reason=rerun.lottery.plan.stop_reason,
            whole=whole,
            bands=tuple(self.graded(assessor, *edges) for edges in opened) if len(opened) > 1 else (),
            without_the_plan=blind.not_approved(whole.estimate.band, self._between(self._blind, floor, self._top)),
            shortcuts=tuple(
                Shortcut(name, rate, rate - whole.truth)
                for name, rate in self._shortcuts(assessor, floor)
                if whole.truth is not None
            ),
            timeline=timeline,
            expansion=expansion,
            true_bad_rates_by_money=tuple(self._by_money(rerun, assessor)),
            sweep=self.sweep(seeds, progress) if len(seeds) > 1 else None,
            warnings=(*self._warnings, *_doubts(whole.estimate)),
        )

    def _shortcuts(self, assessor: Assessor, floor: float) -> Iterator[tuple[str, float]]:
        book = assessor.book
        band = self._between(book, floor, self._top) & book.applications.in_a_draw
        (rows, bad), safety = assessor.model.training(), book.applications.safety
        if not band.any():
            return
        if 0 < bad.sum() < len(bad):
            yield "The approved loans' own rate", float(bad.mean())
            asked, scored = thinned(band, SAMPLE), ~np.isnan(safety[rows])
            if scored.any():
                yield "The score's trend, extended", logistic_trend(safety[rows][scored], bad[scored], safety[asked])[0]
            if book.settings.feature_types:
                yield from self._by_features(book, rows, bad, asked)
        if (bought := band & assessor.trials.bought).any():
            yield "The bought loans, unweighted", float(assessor.trials.bad[bought].mean())

    def _by_features(self, book: Book, rows: Mask, bad: Mask, asked: Mask) -> Iterator[tuple[str, float]]:
        everyone = thinned(book.sides[0] | book.sides[1], SAMPLE)
        design = Design(values := self._unscored(everyone))
        matrix = design.matrix(values)
        del values  # on a wide book, each of these is a tenth of the memory
        give_back_memory()
        approval = fitted_on(matrix, book.sides[0][everyone])
        del matrix
        known = design.matrix(self._unscored(rows))
        give_back_memory()
        weights = 1 / np.maximum(special.expit(approval.log_odds(known)), _LEAST_PROPENSITY)
        plain, weighted = fitted_on(known, bad), fitted_on(known, bad, weights / weights.mean())
        del known
        unknown = design.matrix(self._unscored(asked))
        yield "A model of the approved loans' features", plain.mean(unknown)[0]
        yield "The same, with IPW and no lottery", weighted.mean(unknown)[0]

    def _unscored(self, among: Mask) -> pa.Table:
        """The score decided who was approved, so no weighting can be built on it."""
        return self._model.values(among).remove_column(0)

    def _timeline(self, rerun: Rerun, floor: float) -> Iterator[Known]:
        file, real = rerun.lottery.file, self._real
        last = min(int(min(day_of(file.ends), last_day(real.start)) + self._outcomes.lives.horizon.days) + 62, real.day)
        days = month_ends(day_of(file.starts), last)[::-1]
        return (self._known(rerun, floor, day) for day in days[:: len(days) // _SNAPSHOTS + 1][::-1])

    def _known(self, rerun: Rerun, floor: float, day: int) -> Known:
        book = self.hiding.book(day, rerun.drawn, rerun.standing)
        among, outcomes = self._between(book, floor, self._top), book.outcomes()
        assert isinstance(outcomes, Outcomes)
        group, bad = Assessor(book).best_supported("", among), outcomes.bad[among[book.loans]]
        so_far = float(bad.mean()) if len(bad) else None
        return Known(date_of(day), len(bad), group.matured, so_far, group.bad_rate, group.low, group.high)

    def sweep(self, seeds: range, progress: Callable[[str], None]) -> Sweep:
        grades, ladders = [], []
        for done, seed in enumerate(seeds):
            progress(f"Replaying seed {done + 1:,} of {len(seeds):,}")
            rerun, assessor = self.run(seed)
            grades.append(self._whole(rerun, assessor))
            if (ladder := rerun.lottery.ladder) and self.terms.judging:
                passed = (ladder.step + bool(rerun.lottery.plan.completed_at) - 1) // len(ladder.file.shares) + 1
                truths = zip(
                    list(self._by_money(rerun, assessor))[:passed], self.terms.judging.hurdles or (), strict=False
                )
                wrong = any((truth or 0) >= hurdle.break_even for truth, hurdle in truths)
                ladders.append((passed > 0, wrong, ladder.paused_from is not None))
        errors = np.array([each.error for each in grades if each.error is not None])
        advanced, wrongly, paused = np.mean(ladders, axis=0).tolist() if ladders else (None,) * 3
        return Sweep(
            seeds=len(seeds),
            loans=float(np.mean([each.estimate.loans for each in grades])),
            identified=len(errors) / len(grades),
            coverage=float(np.mean([each.covers and each.error is not None for each in grades])),
            bias=float(errors.mean()) if len(errors) else None,
            rmse=float(np.sqrt(np.mean(errors**2))) if len(errors) else None,
            advanced=advanced,
            wrongly_advanced=wrongly,
            paused=paused,
        )


def _doubts(group: Group) -> Iterator[str]:
    if group.trial is None:
        yield "Nobody was drawn. Check that the book has applicants within max_amount, and a pd if there is a max_pd."
    elif group.trial.effective_loans < group.trial.matured / 2:
        yield (
            f"Chances ran from {group.trial.lowest_probability:.2%} to {group.trial.highest_probability:.0%}, so "
            f"{group.trial.matured:,} loans are worth {group.trial.effective_loans:,.0f}. Where volume changes this "
            "much, a flat probability teaches more."
        )
