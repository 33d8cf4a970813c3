"""A challenger as the ledger stores it, and all that it says of an applicant."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from lender_ops.decisions.scored import MOST_REASONS, Assessment
from lender_ops.documents import Document
from lender_ops.errors import Refused
from lender_ops.scoring.blend import ROWS_AT_ONCE, Blend, Engine, Vector
from lender_ops.scoring.encoding import Encoded
from lender_ops.settings import Score
from lender_ops.stats import Floats, Ints, Mask

LEAST_FUNDED = 0.2
"""With fewer than this share of an applicant's like among those who could be funded, a PD has no support."""
_LEAST_SHARE, _LEAST_WEIGHT = 0.1, 0.03
"""Of the first reason's weight, and in log-odds. Below either, a factor is no principal reason."""
_POINTS_TO_DOUBLE, _POINTS_AT_EVEN_ODDS = 20, 487.123  # 600 at odds of 50 to 1


class Wording(Document):
    high: str
    low: str
    missing: str


class Scale(Document):
    """Puts log-odds on the lender's own scale, so that each cutoff approves as many applicants as it did."""

    score: Score
    log_odds: Vector
    safeties: Vector


class Challenger(Document):
    format: Literal[1] = 1
    name: str
    blend: Blend
    wordings: tuple[Wording, ...]
    funded: Vector | None
    """A constant and a weight for each ramp: the log-odds of being like those who could be funded."""
    scale: Scale | None
    pivots: Vector | None = None
    """For each number, the value above which its reason is the `high` one. A model without them uses the medians."""


@dataclass(frozen=True)
class Scores:
    log_odds: Floats
    contributions: Floats
    reasons: Ints
    """Places in the scorer's `texts`, strongest first, with -1 for none. The first is always there."""
    missing: Mask
    outside: Mask
    """For each input: it was needed and is missing; its value is unlike any in training."""
    unfunded: Mask

    @property
    def supported(self) -> Mask:
        return ~(self.unfunded | (self.missing | self.outside).any(axis=1))

    @property
    def pd(self) -> Floats:
        return _chance(self.log_odds)


class Scorer:
    def __init__(self, model: Challenger) -> None:
        self.model, self.engine, self.inputs = model, Engine(model.blend), model.blend.encoding.inputs
        self.encoder = self.engine.encoder
        worded = np.array([[each.low, each.high, each.missing] for each in model.wordings], object)
        texts, self._text = np.unique(worded.reshape(-1), return_inverse=True)
        self.texts: list[str] = texts.tolist()
        self._pivots = self.encoder.medians if model.pivots is None else np.array(model.pivots)
        self._first_texts = 3 * np.arange(len(self.inputs))
        self._funded = np.array(model.funded or [np.inf] + [0.0] * len(self.encoder.ramp_column))
        self._least_funded = np.log(LEAST_FUNDED / (1 - LEAST_FUNDED)) - self._funded[0]
        self._knots = np.array([model.scale.log_odds, model.scale.safeties]) if model.scale else None

    @classmethod
    def of(cls, stored: str) -> Scorer:
        return cls(Challenger.model_validate_json(stored))

    @property
    def feature_types(self) -> dict[str, Literal["number", "text"]]:
        encoding = self.model.blend.encoding
        numeric = encoding.numeric_features
        return {name: "number" if name in numeric else "text" for name in encoding.features}

    def ready(self) -> Scorer:
        """With its tables built, so that no decision waits for them."""
        _ = self.engine.base
        return self

    def log_odds(self, table: pa.Table) -> Floats:
        """Without reasons, which is quicker."""
        return np.concatenate([self.engine.log_odds(each.columns) for each in self.pieces(table)] or [np.empty(0)])

    def refers(self, table: pa.Table) -> Mask:
        """Whom it would not approve without a person's look, whatever their score."""
        found = ((each.missing & self.encoder.needed | each.outside).any(axis=1) for each in self.pieces(table))
        return np.concatenate([np.empty(0, bool), *found])

    def pieces(self, table: pa.Table) -> Iterator[Encoded]:
        for start in range(0, len(table), 40 * ROWS_AT_ONCE):
            block = self.encoder.of_table(table.slice(start, 40 * ROWS_AT_ONCE))
            for first in range(0, len(block.columns), ROWS_AT_ONCE):
                yield Encoded._make(each[first : first + ROWS_AT_ONCE] for each in block)

    def of_table(self, table: pa.Table) -> Scores:
        found = (vars(self.scores(each)).values() for each in self.pieces(table))
        return Scores(*map(np.concatenate, zip(*found, strict=True)))

    def scores(self, rows: Encoded) -> Scores:
        ramps = self.encoder.ramps(rows.columns)
        parts = self.engine.contributions(rows.columns, ramps)
        return Scores(
            parts.sum(axis=1) + self.engine.base, parts, self._reasons(rows, parts), rows.missing & self.encoder.needed,
            rows.outside, ramps @ self._funded[1:] < self._least_funded,
        )  # fmt: skip

    def _reasons(self, rows: Encoded, parts: Floats) -> Ints:
        """Inputs that share their words are one reason."""
        side, numbers, texts = 2 * rows.missing, len(self.encoder.medians), len(self.texts)
        side[:, :numbers] += (rows.columns[:, :numbers] > self._pivots) & ~rows.missing[:, :numbers]
        each_row = np.arange(len(parts))[:, None]
        places = (self._text.take(side + self._first_texts) + texts * each_row).reshape(-1)
        weights = np.bincount(places, parts.reshape(-1), texts * len(parts))
        weights[weights == 0] = -1e9
        ranked = np.argsort(-weights.reshape(-1, texts), axis=1, kind="stable")[:, :MOST_REASONS]
        ranked_weights = weights.take(ranked + texts * each_row)
        ranked[:, 1:][ranked_weights[:, 1:] <= np.maximum(_LEAST_SHARE * ranked_weights[:, :1], _LEAST_WEIGHT)] = -1
        return ranked

    def check_scale(self, score: Score) -> None:
        own = self.model.scale
        if (own and not own.score.has_the_scale_of(score)) or (score.grades and not own):
            raise Refused(
                f"{self.model.name} cannot give scores on the scale under [score]. Train a model again, on a book that "
                "holds such scores."
            )

    def safety(self, log_odds: Floats, score: Score) -> Floats:
        """Where the book had no scores, a riskier-is-higher score is the PD, and any other is in points."""
        self.check_scale(score)
        if self._knots is not None:
            found = np.interp(log_odds, *self._knots)
        elif score.higher_is == "riskier":
            found = -_chance(log_odds)
        else:
            found = _POINTS_AT_EVEN_ODDS - _POINTS_TO_DOUBLE / np.log(2) * log_odds
        return np.asarray(np.clip(found.round(), 1 - len(score.grades), 0) if score.grades else found.round(6))

    def __call__(self, rows: Sequence[Mapping[str, Any]], score: Score) -> list[Assessment]:
        found, assessments = self.scores(self.encoder.of_rows(rows)), []
        flagged = set(np.nonzero(found.missing | found.outside)[0].tolist())
        figures = found.pd, self.safety(found.log_odds, score), found.reasons, found.unfunded
        for row, (pd, safety, reasons, unfunded) in enumerate(zip(*(each.tolist() for each in figures), strict=True)):
            mark = score.written(safety) if score.grades else score.safety(safety) + 0.0
            faults = (self._named(found.missing[row]), self._named(found.outside[row])) if row in flagged else ((), ())
            assessments.append(Assessment(mark, pd, tuple(self.texts[i] for i in reasons if i >= 0), unfunded, *faults))
        return assessments

    def _named(self, inputs: Mask) -> tuple[str, ...]:
        return tuple(self.inputs[each] for each in np.flatnonzero(inputs))


def _chance(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
