"""What the approved book suggests about anyone's risk, and that suggestion recalibrated on the bought loans."""

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.outcomes import Outcomes
from lender_ops.experiments.design import Design
from lender_ops.results import Unknown
from lender_ops.stats import Z95, Floats, Mask
from lender_ops.stats.logistic import Logistic
from lender_ops.stats.ranking import MIN_OF_EACH

_FOLDS = 5
SAMPLE, _ROWS_AT_ONCE = 30_000, 50_000
_EFFECT_SPREAD, _LEVEL_SPREAD = 0.5, 1.5
_WITHOUT_A_BOOK = -1.5
_PRIORS: dict[str, tuple[list[float], list[float]]] = {
    # The centre and spread of the weight on the approved book's model, the score or refusal, the amount and the PD.
    "scored": ([1, 0, 0, 0], [0.5, 0.3, 0.2, 0.3]),
    "unscored": ([0.5, 0.5, 0, 0], [1, 1, 0.2, 0.3]),
}


def thinned(among: Mask, most: int) -> Mask:
    """At most so many, evenly spread, and the same ones each time."""
    places, kept = np.flatnonzero(among), np.zeros_like(among)
    kept[places if len(places) <= most else places[np.linspace(0, len(places) - 1, most).astype(int)]] = True
    return kept


class RiskModel:
    """Logistic models that no bought loan trains. Each is fitted when it is first needed."""

    def __init__(self, book: Book) -> None:
        self._book, self._applications = book, book.applications
        self._signs: Floats | None = None
        self.is_scored = 2 * np.isnan(book.applications.safety[book.sides[1]]).sum() <= book.sides[1].sum()

    @cached_property
    def _sample(self) -> tuple[Mask, Design, Floats]:
        rows = thinned(self._book.sides[0] | self._book.sides[1], SAMPLE)
        values = self.values(rows)
        return rows, (design := Design(values)), design.matrix(values)

    @cached_property
    def approved(self) -> Logistic | Unknown:
        """Of going bad, among the matured loans that the policy approved."""
        if isinstance(outcomes := self._book.outcomes(), Unknown):
            return outcomes
        rows, bad = self.training()
        if min(bad.sum(), (~bad).sum()) < MIN_OF_EACH:
            return Unknown(f"a model needs {MIN_OF_EACH} good and {MIN_OF_EACH} bad approved loans")
        return fitted_on(self.matrix(rows), bad)

    @cached_property
    def refusal(self) -> Logistic:
        """Of being declined. With no score, it is the nearest thing to one."""
        rows, _, matrix = self._sample
        return fitted_on(matrix, self._book.sides[1][rows])

    @property
    def has_inputs(self) -> bool:
        return self._sample[1].width > 1

    def matrix(self, among: Mask) -> Floats:
        return self._sample[1].matrix(self.values(among))

    def signs(self, among: Mask) -> Floats:
        """A row for each applicant: the log-odds of `approved`, how deep a decline they are, the amount and the PD."""
        applications = self._applications
        if self._signs is None:
            self._signs = np.full((len(applications), 2), np.nan)
        for rows in _pieces(among & np.isnan(self._signs[:, 0])):
            matrix, model = self.matrix(rows), self.approved
            self._signs[rows, 0] = _WITHOUT_A_BOOK if isinstance(model, Unknown) else model.log_odds(matrix)
            self._signs[rows, 1] = -applications.safety[rows] if self.is_scored else self.refusal.log_odds(matrix)
        pd = special.logit(np.clip(applications.pd[among], 1e-4, 1 - 1e-4))
        return np.column_stack([self._signs[among], np.log(applications.amount[among]), pd])

    def training(self) -> tuple[Mask, Mask]:
        """A sample of the matured loans that the policy approved, and which of those went bad."""
        book, outcomes = self._book, self._book.outcomes()
        assert isinstance(outcomes, Outcomes)
        rows = thinned(book.spread(outcomes.matured) & book.sides[0] & ~book.applications.in_a_draw, SAMPLE)
        return rows, book.spread(outcomes.bad)[rows]

    def values(self, among: Mask) -> pa.Table:
        """The score comes first."""
        applications, features = self._applications, self._book.features(among)
        own = [applications.safety[among], np.log(applications.amount[among]), applications.segment.filter(among)]
        return pa.table([*own, *features.columns], [str(n) for n in range(len(own) + features.num_columns)])


def fitted_on(matrix: Floats, outcome: Mask | Floats, counts: Floats | float = 1.0) -> Logistic:
    return Logistic.fit(matrix, outcome, np.append(10, np.full(matrix.shape[1] - 1, _EFFECT_SPREAD)), counts=counts)


def _pieces(among: Mask) -> Iterator[Mask]:
    piece = (among.cumsum() - 1) // _ROWS_AT_ONCE
    return (among & (piece == each) for each in range(int(piece[-1]) + 1 if len(piece) else 0))


class Signs(Protocol):
    @property
    def is_scored(self) -> bool: ...

    def signs(self, among: Mask) -> Floats: ...


class Recalibration:
    """Weighs a model's signs again on the bought loans. Masks and results have an entry for each application."""

    def __init__(self, model: Signs, among: Mask, bought: Mask, bad: Mask) -> None:
        """`bought` lies within `among`."""
        signs, self._among, self._known, self._bad = model.signs(among), among, bought[among], bad[among]
        stated = ~np.isnan(signs[self._known])
        centre = np.nansum(signs[self._known], axis=0) / np.maximum(stated.sum(axis=0), 1)
        signs = np.nan_to_num(signs - centre) * stated.any(axis=0)
        signs[:, 1:] /= np.where((spread := signs[self._known, 1:].std(axis=0)) > 1e-6, spread, np.inf)
        self.terms = np.column_stack([np.ones(len(signs)), np.clip(signs, -8, 8)])
        weights, spreads = _PRIORS["scored" if model.is_scored else "unscored"]
        self.prior = [_LEVEL_SPREAD, *spreads], [centre[0], *weights]
        self.fold = np.random.default_rng(0).integers(_FOLDS, size=len(among))

    def cross_fitted(self) -> Floats:
        """The PD with its low and high, as three rows. Each comes from a fit without the loans of its own fold."""
        found, fold = np.empty((3, len(self.terms))), self.fold[self._among]
        for each in range(_FOLDS):
            found[:, fold == each] = self._predicted(self._known & (fold != each), fold == each)
        return self._for_all(found)

    def best(self) -> Floats:
        """The same from every bought loan, except that none has a say in its own PD."""
        found = self.cross_fitted()[:, self._among]
        found[:, ~self._known] = self._predicted(self._known, ~self._known)
        return self._for_all(found)

    def _predicted(self, training: Mask, rows: Mask) -> Floats:
        fitted = Logistic.fit(self.terms[training], self._bad[training], *self.prior)
        reach = np.outer([0, -Z95, Z95], fitted.errors(self.terms[rows]))
        return np.asarray(special.expit(fitted.log_odds(self.terms[rows]) + reach))

    def _for_all(self, values: Floats) -> Floats:
        found = np.full((3, len(self._among)), np.nan)
        found[:, self._among] = values
        return found
