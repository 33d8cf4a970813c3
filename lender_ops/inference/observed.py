"""What a lender has: everyone's record and decision, and outcomes only for the loans that it made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from lender_ops.book.book import Book
from lender_ops.experiments.design import Design
from lender_ops.inference.learners import Model, calibrated, uncalibrated
from lender_ops.stats import Floats, Mask

APART = " (feature)"
_OURS = ("amount", "segment", "score", "pd", "took", "strain", "term_months", "rate", "principal")


def recorded_in(book: Book, among: Mask) -> pd.DataFrame:
    """The segment, features and amount of these applications, less any that none of them has."""
    applications, features = book.applications, book.features(among)
    columns = {"segment": applications.segment.filter(among).to_pandas()}
    for name in features.column_names:
        columns[name + APART if name in _OURS else name] = features[name].to_pandas()
    columns["amount"] = pd.Series(applications.amount[among] / book.settings.minor_units)
    return pd.DataFrame(columns).replace([np.inf, -np.inf], np.nan).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class Observed:
    features: pd.DataFrame
    approved: Mask
    bad: Floats
    """1 or 0, and NaN for anyone who has no matured loan."""
    model: Model = "logistic"
    later: Observed | None = None
    """Another cohort under the same policy."""
    day: Floats | None = None

    @cached_property
    def _values(self) -> pa.Table:
        return _table(self.features)

    @cached_property
    def design(self) -> Design:
        return Design(self._values)

    @cached_property
    def x(self) -> Floats:
        """A constant, standardised numbers, flags for gaps, and common levels."""
        return self.design.matrix(self._values)

    def matrix(self, features: pd.DataFrame) -> Floats:
        return self.design.matrix(_table(features))

    @cached_property
    def known(self) -> Mask:
        return self.approved & ~np.isnan(self.bad)

    def predicted(self, rows: Mask, labels: Floats, weights: Floats | None = None) -> Floats:
        """Everyone's PD, from a model of these rows. `labels` and `weights` have an entry for everyone."""
        own, found = self.x[rows], np.empty(len(rows))
        predict = calibrated(self.model, own, labels[rows], None if weights is None else weights[rows])
        found[rows] = predict(own)  # fitting has already predicted these
        if not rows.all():
            found[~rows] = predict(self.x[~rows])
        return found

    @cached_property
    def pd(self) -> Floats:
        """From the approved loans alone."""
        return self.predicted(self.known, self.bad)

    @cached_property
    def propensity(self) -> Floats:
        """The chance of approval, as far as the features tell it."""
        return uncalibrated(self.model, self.x, self.approved.astype(float))(self.x)

    @cached_property
    def linear_odds(self) -> Floats:
        """Two columns: the log-odds of going bad and of being declined, by logistic models whatever `model` is."""
        if self.model == "logistic":
            bad, approved = self.pd, self.propensity
        else:
            bad = uncalibrated("logistic", self.x[self.known], self.bad[self.known])(self.x)
            approved = uncalibrated("logistic", self.x, self.approved.astype(float))(self.x)
        return np.asarray(special.logit(np.clip(np.column_stack([bad, 1 - approved]), 1e-12, 1 - 1e-12)))

    is_scored = False

    def signs(self, among: Mask) -> Floats:
        """As `evidence` would have them, for a book with no score."""
        return np.column_stack([self.linear_odds[among], np.full((among.sum(), 2), np.nan)])


def _table(features: pd.DataFrame) -> pa.Table:
    columns = (pa.array(column, from_pandas=True) for _, column in features.items())
    typed = (each.cast(pa.float64() if _is_number(each.type) else pa.string(), safe=False) for each in columns)
    return pa.table(list(typed), [str(place) for place in range(features.shape[1])])


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))
