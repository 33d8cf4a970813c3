"""Writes a trained challenger's card."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
from scipy import special

from lender_ops.book.outcomes import Outcomes
from lender_ops.moments import date_of
from lender_ops.results import Estimate
from lender_ops.scoring.blend import MEMBERS
from lender_ops.scoring.card import Card, Performance, Reach, Use
from lender_ops.scoring.challenger import Scorer
from lender_ops.scoring.fitting import TEST, in_pieces
from lender_ops.scoring.sides import effect_of
from lender_ops.scoring.training import Training
from lender_ops.stats import Floats
from lender_ops.stats.calibration import expected_calibration_error
from lender_ops.stats.ranking import weighted_auc

_TOO_GOOD, _TOO_IMPORTANT, _POOR_ECE = 0.92, 0.6, 0.03
_RISKIEST = 0.8
_LISTED = 8
_ON_THEIR_SCALE = "It scores on your own scale, so that a cutoff approves about as many as it does now."
_ON_ITS_OWN = (
    "The book has no scores. Under a policy its score is the PD if higher is riskier, and otherwise points: 600 at "
    "odds of 50 to 1, and 20 more for each doubling."
)


class Describing:
    def __init__(self, training: Training, scorer: Scorer) -> None:
        self._training, self._scorer, self._book = training, scorer, training.book
        table = training.features(training.applicants)
        scores, (self._values, self._missing, _) = scorer.of_table(table), scorer.encoder.of_table(table)
        self._parts, self._unsupported = scores.contributions, ~scores.supported

    def card(self) -> Card:
        training, book, examples, model = self._training, self._book, self._training.examples, self._scorer.model
        assert book.horizon and book.settings.outcome
        days, tested = book.applications.day[examples.rows], training.parts.part == TEST
        performance, inputs = tuple(self._performance()), self._inputs()
        unused = [name for name in training.selection.features if name not in model.blend.encoding.features]
        late, horizon = book.settings.outcome.bad_days_past_due, book.horizon.describe(book.horizon.length)
        return Card(
            name=model.name,
            lender=book.settings.name,
            date=date_of(book.day),
            position=book.position,
            bad_means=f"{late} days late or charged off within {horizon}",
            loans=int(examples.rows.sum()),
            bads=int((examples.rows & examples.bad).sum()),
            bought=int(examples.bought.sum()),
            hand_picked=examples.hand_picked,
            fitted_on=len(tested),
            first=_date(float(np.fmin.reduce(days))),
            last=_date(float(np.fmax.reduce(days))),
            out_of_time=training.parts.is_by_date,
            test_loans=int(tested.sum()),
            test_from=_date(book.applications.day[training.sample.rows][tested].min())
            if training.parts.is_by_date
            else None,
            performance=performance,
            inputs=inputs,
            histories=model.blend.encoding.histories,
            left_out=training.selection.left_out | dict.fromkeys(unused, "it hardly varies, or is nearly always empty"),
            support=tuple(self._support()),
            scale=_ON_THEIR_SCALE if model.scale else _ON_ITS_OWN,
            servicing=book.spells.mix(examples.rows),
            warnings=tuple(self._warnings(performance[0], inputs)),
        )

    def _performance(self) -> Iterator[Performance]:
        rehearsed, tested = self._training.rehearsed, self._training.parts.part == TEST
        loans = rehearsed.loans.only(tested)

        def judged(name: str, log_odds: Floats, weight: float | None = None) -> Performance:
            pd, share = special.expit(log_odds), loans.weight / loans.weight.sum()
            brier, ece = float(share @ (pd - loans.bad) ** 2), expected_calibration_error(pd, loans.bad, share)
            return Performance(name, weighted_auc(pd, loans.bad, loans.weight), brier, ece, weight)

        yield judged("blend", in_pieces(rehearsed.engine.log_odds, loans.columns))
        for place, name in enumerate(MEMBERS):
            yield judged(name, rehearsed.alone(place)[tested], self._scorer.model.blend.weights[place])
        safety = self._book.applications.safety[self._training.sample.rows][tested]
        if (scored := ~np.isnan(safety)).mean() > 0.9:
            yield Performance(
                "your score", weighted_auc(-safety[scored], loans.bad[scored], loans.weight[scored]), None, None
            )

    def _inputs(self) -> tuple[Use, ...]:
        parts, scorer, sizes = self._parts, self._scorer, np.abs(self._parts).mean(axis=0)
        risky = parts[parts.sum(axis=1) >= np.quantile(parts.sum(axis=1), _RISKIEST)]
        first = np.bincount(risky.argmax(axis=1), minlength=len(sizes)) / len(risky)
        uses = []
        for place, (name, words) in enumerate(zip(scorer.inputs, scorer.model.wordings, strict=True)):
            entry, effect = self._book.settings.entry(name), self._effect(place)
            reason = words.low if effect == "higher is safer" else words.high
            share = float(sizes[place] / max(sizes.sum(), 1e-12))
            uses.append(
                Use(name, reason, entry.ruling or "allowed", entry.higher_is, effect, share, float(first[place]))
            )
        return tuple(sorted(uses, key=lambda use: -use.importance))

    def _effect(self, place: int) -> Any:
        if place >= len(self._scorer.encoder.medians):
            return "category"
        stated = ~self._missing[:, place]
        return effect_of(self._values[stated, place], self._parts[stated, place])

    def _support(self) -> Iterator[Reach]:
        book, examples, applicants = self._book, self._training.examples, self._training.applicants
        groups = {label: book.band == place for place, label in enumerate(book.bands.labels)}
        for label, among in (groups | dict(zip(("Approved", "Declined"), book.sides, strict=True))).items():
            if (among & applicants).any():
                loans, bought = (int((among & each).sum()) for each in (examples.rows, examples.bought))
                yield Reach(label, int(among.sum()), loans, bought, float(self._unsupported[among[applicants]].mean()))

    def _warnings(self, blend: Performance, inputs: tuple[Use, ...]) -> Iterator[str]:
        book, auc, outcomes = self._book, blend.auc, self._book.outcomes()
        if isinstance(auc, Estimate) and (
            auc.value > _TOO_GOOD or (inputs[0].importance > _TOO_IMPORTANT and len(inputs) > 4)
        ):
            yield (
                f"The AUC is {auc.value:.3f}, and {inputs[0].feature} has {inputs[0].importance:.0%} of "
                f"the weight. That "
                "often means a leak. Confirm that every feature was known when the person applied."
            )
        if isinstance(auc, Estimate) and auc.low <= 0.5:
            yield "On the test loans it ranks no better than chance. Do not put it live."
        if blend.ece and blend.ece > _POOR_ECE:
            yield (
                f"On the test loans its PDs were out by {blend.ece:.1%} on average. Review them before pricing on them."
            )
        if not book.sides[1].any():
            yield (
                "The book holds no declines, so nothing shows whom it never saw. "
                "It speaks only for people like those funded."
            )
        if isinstance(outcomes, Outcomes) and outcomes.may_be_understated(self._training.examples.rows[book.loans]):
            yield "Gaps in the history, or loans sold or lost from it, could hide bads. Its PDs may be too low."
        if stale := [each for each in book.regime.stale(self._training.examples.rows) if each != "score model"]:
            yield f"Many of its loans came under an earlier {' and '.join(stale)}."
        worded = [use for use in inputs if book.settings.entry(use.feature).reason]
        if mixed := [use.feature for use in worded if use.effect == "mixed" and use.first_reason > 0.01]:
            yield (
                f"Both high and low values count against applicants, "
                f"so check that the reason fits both: {_some(mixed)}."
            )
        if review := [use.feature for use in inputs if use.ruling == "under_review"]:
            yield f"These features are under review: {_some(review)}."
        if unworded := [use.feature for use in inputs if use not in worded]:
            yield (
                f"Reasons were made from these names. "
                f"Write plain ones in [catalog] before going live: {_some(unworded)}."
            )


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")


def _date(day: float) -> date | None:
    return None if np.isnan(day) else date_of(day)
