"""What the approved book suggests about anyone's risk."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.outcomes import Outcomes
from lender_ops.experiments.design import Design
from lender_ops.results import Unknown
from lender_ops.stats import Floats, Mask
from lender_ops.stats.logistic import Logistic, fitted_on
from lender_ops.stats.ranking import MIN_OF_EACH
from lender_ops.stats.sampling import pieces_of, thinned

SAMPLE = 30_000
_WITHOUT_A_BOOK = -1.5


class RiskModel:
    """Logistic models that no bought loan trains. Each is fitted when it is first needed."""

    def __init__(self, book: Book) -> None:
        self._book, self._applications = book, book.applications
        self._signs: Floats | None = None
        self.is_scored = bool(2 * np.isnan(book.applications.safety[book.sides[1]]).sum() <= book.sides[1].sum())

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
        for rows in pieces_of(among & np.isnan(self._signs[:, 0])):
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
