"""Reads the book at one business date from one view of the ledger."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from lender_ops.book import history
from lender_ops.book.applications import read_applications
from lender_ops.book.calendar import Horizon
from lender_ops.book.columns import floats
from lender_ops.book.cutoffs import Cutoffs
from lender_ops.book.lives import Lives, lives_of
from lender_ops.book.outcomes import Outcomes
from lender_ops.book.scale import Bands, cutoff
from lender_ops.decisions.standing import Standing
from lender_ops.ledger import log, merging
from lender_ops.ledger.kinds import APPLICATION, PERFORMANCE
from lender_ops.ledger.view import View
from lender_ops.moments import date_of, end_of
from lender_ops.results import Unknown
from lender_ops.settings import Settings
from lender_ops.stats import Mask

NO_OUTCOME = Unknown("the settings have no [outcome] table to say what a bad loan is")


class Book:
    """Arrays have one entry for each application or for each loan; `loans` picks the loans from the first kind."""

    def __init__(self, view: View, settings: Settings, day: int) -> None:
        self._view = view
        self.position = view.position
        self.settings = settings
        self.day = day
        self.horizon = Horizon.of(settings.outcome) if settings.outcome else None
        performance = view.facts(PERFORMANCE, history.FIELDS)
        self.ends_at = end_of(date_of(day), settings.timezone)
        self.standing = Standing.of(view, self.ends_at)
        cutoffs, draws = Cutoffs(settings.score, self.standing, self.ends_at), log.draws(view, self.ends_at)
        self.applications, owner = read_applications(view, cutoffs, day, performance["application_id"], draws)
        self.loans = self.applications.is_loan
        self.start = np.fmax(self.applications.booked_day, self.applications.day)[self.loans]
        # A row with only a balance does not say that the loan is good.
        of_a_loan = np.append(self.loans, [False, False])[owner] & merging.any_stated(performance, history.FIELDS)
        loan = (self.loans.cumsum() - 1)[owner[of_a_loan]]
        rows = performance.drop_columns("application_id").filter(of_a_loan)
        undated = ~merging.any_stated(performance, ["as_of", "status_on"])
        tape_goes_on = bool((undated & (owner == -1)).any())
        self.history = history.history_at(day, rows, loan, self.start, self.horizon, tape_goes_on)
        by_then = ~(floats(performance["as_of"]) > day)
        self.unmatched_ids = len(performance["application_id"].filter((owner == -2) & by_then).unique())
        self.bands = Bands.of(cutoffs.latest, self.applications.safety)
        self.band = self.bands.index(self.applications.safety)
        self.has_cutoff = cutoff(cutoffs.latest) is not None

    @cached_property
    def lives(self) -> Lives | Unknown:
        if self.settings.outcome is None or self.horizon is None:
            return NO_OUTCOME
        return lives_of(self.history, self.start, self.horizon, self.settings.outcome.bad_days_past_due)

    def outcomes(self, age: int | None = None) -> Outcomes | Unknown:
        """At the horizon, unless a younger age is given."""
        if isinstance(self.lives, Unknown):
            return self.lives
        return Outcomes.at(self.lives, age or self.lives.horizon.length)

    def details(self, among: Mask, names: list[str]) -> pa.Table:
        """Fields of these applications that few analyses need, such as `amount` and `applicant_id`."""
        ids = pa.table({"application_id": self.applications.ids.filter(among)})
        return merging.aligned(self._view.facts(APPLICATION, names, ids["application_id"]), ids, APPLICATION.key)

    def observed_answers(self) -> pa.Table:
        return log.observed(self._view, self.ends_at)

    def features(self, among: Mask) -> pa.Table:
        """The declared features of these applications. Only their rows are read, however long the history."""
        types = self.settings.feature_types
        if not types:
            return pa.table({})
        owner = self.applications.statement_owner
        wanted = np.append(among, [False, False])[owner]
        names = [APPLICATION.packed_column(value_type, name) for name, value_type in types.items()]
        stated = self._view.private(APPLICATION, self.applications.statement_ids.filter(wanted), names)
        place = (among.cumsum() - 1)[owner[wanted]]
        return merging.latest_of_each(stated, place, int(among.sum())).rename_columns(list(types))
