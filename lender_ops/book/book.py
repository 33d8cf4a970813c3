"""Reads the book at one business date from one view of the ledger."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from lender_ops.book.applications import Applications, read_applications
from lender_ops.book.calendar import Horizon
from lender_ops.book.columns import any_in, floats, give_back_memory, least, places
from lender_ops.book.cutoffs import Cutoffs
from lender_ops.book.history import History, history_at
from lender_ops.book.lives import Lives, in_finished_vintages, lives_of
from lender_ops.book.outcomes import Outcomes
from lender_ops.book.performance import Performance, Statements
from lender_ops.book.regime import Regime
from lender_ops.book.scale import Bands, cutoff
from lender_ops.book.spells import Spells
from lender_ops.decisions.settling import lost_by
from lender_ops.decisions.standing import Standing
from lender_ops.ledger import log, merging, records
from lender_ops.ledger.kinds import APPLICATION, BOOKING, SERVICING
from lender_ops.ledger.view import View
from lender_ops.moments import DAYS_A_MONTH, date_of, end_of
from lender_ops.results import Unknown
from lender_ops.settings import Outcome, Score, Settings
from lender_ops.stats import Floats, Ints, Mask

NO_OUTCOME = Unknown("the settings have no [outcome] table to say what a bad loan is")
_FEWEST_BADS, _FEWEST_AT_AN_EDGE = 50, 5


class Book:
    """Arrays have one entry for each application or for each loan; `loans` picks the loans from the first kind."""

    def __init__(self, view: View, settings: Settings, day: int, folder: Path = Path()) -> None:
        """`folder` is where the files that the settings name are found."""
        self.view, self.folder = view, folder
        self.position = view.position
        self.settings = settings
        self.horizon = Horizon.of(settings.outcome) if settings.outcome else None
        stated = Statements(view)
        ends_at = end_of(date_of(day), settings.timezone)
        self.standing = Standing.of(view, ends_at)
        cutoffs, draws = Cutoffs(settings.score, self.standing, ends_at), log.draws(view, ends_at)
        applications, owner = read_applications(view, cutoffs, day, stated.ids, draws)
        self.unmatched_ids = stated.count_ids(owner == -2, day)
        self.score = cutoffs.latest
        """The settings' scale, with the cutoff in force."""
        self.bands = Bands.of(self.score, applications.safety, self._drawn_edges(applications))
        self._rows: Callable[[], tuple[Performance, Ints]] = cache(lambda: Statements(view).in_force(owner))
        """Read again for a copy of the book, which is rare. Kept, they would add a third to its memory."""
        give_back_memory()
        self._follow(day, applications, *stated.in_force(owner))
        give_back_memory()

    def _drawn_edges(self, applications: Applications) -> list[float]:
        edges = [
            edge
            for each in self.standing.lotteries.values()
            if self.score and each.plan.terms.score.has_the_scale_of(self.score)
            for edge in (each.top, *each.rates.floors)
        ]
        imported = applications.in_a_draw & applications.below_cutoff
        imported[applications.draws.application] = False
        tested = applications.safety[imported]
        # Only a score that many share is likely to be where an imported test ended.
        is_an_edge = np.count_nonzero(tested == (worst := tested.min(initial=np.inf))) >= _FEWEST_AT_AN_EDGE
        return edges + [float(worst)] * bool(is_an_edge and (applications.safety < worst).any())

    def _follow(self, day: int, applications: Applications, performance: Performance, owner: Ints) -> None:
        self.day, self.ends_at = day, end_of(date_of(day), self.settings.timezone)
        self.applications = applications
        self.loans = applications.is_loan
        self.start = applications.booked_or_applied[self.loans]
        self.band = self.bands.index(applications.safety)
        self.history = self._history_in(performance, owner)
        self.reach = self.history.reach
        """The last day that the servicer's records speak for."""

    def _history_in(self, performance: Performance, owner: Ints) -> History:
        of_a_loan = np.append(self.loans, [False, False])[owner] & performance.tells_of_the_outcome
        loan = (self.loans.cumsum(dtype=np.int32) - 1)[owner[of_a_loan]]
        tape_goes_on = bool((np.isnan(performance.as_of) & np.isnan(performance.status_on) & (owner == -1)).any())
        rows = performance.only(of_a_loan)
        return history_at(self.day, rows, loan, self.start, self.horizon, tape_goes_on)

    @cached_property
    def history(self) -> History:
        return self._history_in(*self._rows())

    def drop_history(self) -> None:
        """It is most of a book's memory. What evidence needs of it is kept, and it is made again if it is asked for."""
        _ = self.lives, self._fell_behind_on
        vars(self).pop("history", None)
        give_back_memory()

    def pretending(self, day: int, applications: Applications, kept: Mask, standing: Standing, score: Score) -> Book:
        """The book on an earlier day, had these applications been decided otherwise. Only its loans have a history."""
        other = self._fresh_copy()
        other.standing, other.score, other.bands = standing, score, Bands.of(score, applications.safety)
        place = np.append(np.where(kept, kept.cumsum() - 1, -1), [-2, -1]).astype(np.int32)
        other._rows = lambda: (self._rows()[0], place[self._rows()[1]])
        other._follow(day, applications.only(kept), *other._rows())
        other.drop_history()
        return other

    def under(self, outcome: Outcome | None) -> Book:
        """The same book by another definition of a bad loan."""
        if outcome == self.settings.outcome:
            return self
        other = self._fresh_copy()
        other.settings = self.settings.model_copy(update={"outcome": outcome})
        other.horizon = Horizon.of(outcome) if outcome else None
        other._follow(self.day, self.applications, *self._rows())
        return other

    def _fresh_copy(self) -> Book:
        other = copy(self)
        for name, member in vars(Book).items():
            if isinstance(member, cached_property):
                other.__dict__.pop(name, None)
        return other

    @property
    def has_cutoff(self) -> bool:
        return cutoff(self.score) is not None

    @cached_property
    def sides(self) -> tuple[Mask, Mask]:
        """Whom the policy approved and whom it declined, whatever an override or a draw then did."""
        applications = self.applications
        refused = applications.below_cutoff | applications.knocked_out | applications.hand_picked
        refused |= applications.in_a_draw & (np.isnan(applications.safety) | (not self.has_cutoff))
        declined = refused | (applications.declined & ~applications.override & ~applications.randomized)
        return ~declined & (applications.approved | applications.declined), declined

    @cached_property
    def regime(self) -> Regime:
        return Regime.of(self.applications, self.spells, self.settings.servicing.material_mix)

    @cached_property
    def _fell_behind_on(self) -> Floats:
        rows, found = self.history, np.full(len(self.applications), np.nan)
        late = rows.days_past_due > 0
        found[self.loans] = least(rows.loan[late], rows.day[late] - rows.days_past_due[late], len(self.start))
        return found

    @cached_property
    def spells(self) -> Spells:
        stated, logged = self.view.facts(SERVICING, SERVICING.fields), log.assignments(self.view, before=self.ends_at)
        return Spells(stated, logged, self.applications.ids, self.day, self._fell_behind_on)

    @cached_property
    def passed_over(self) -> Mask:
        """In a plan's band, and kept out of its draw by its terms, a closed draw or a correction."""
        draws, found = self.applications.draws, np.zeros(len(self.applications) + 1, bool)
        if len(draws.application):
            found[places(log.passed_over(self.view, self.ends_at), self.applications.ids)] = True
            found[np.append(draws.application, draws.corrected)] = True
        return found[:-1] & ~self.applications.in_a_draw

    def lent_and_lost(self, plan: str) -> tuple[int, int]:
        """By the dates of a plan's loans. Its budget goes by when the ledger heard, and a month's file comes late."""
        offers, loans = self._latest_standing.lotteries[plan].budget.offers, self.applications.ids.filter(self.loans)
        place = places(pa.chunked_array([list(offers)], pa.string()), loans)
        is_gone = any_in(self.history.loan, self.history.charged_off, len(loans))
        booked = [(offer, at) for offer, at in zip(offers.values(), place, strict=True) if at >= 0]
        lost = lost_by(self.view, [offer for offer, at in booked if is_gone[at]], self.day)
        return sum(offer.booked for offer, _ in booked), lost

    @cached_property
    def _latest_standing(self) -> Standing:
        return Standing.of(self.view)

    def spread(self, of_loans: Mask) -> Mask:
        """A mask of loans, as a mask of applications."""
        found = np.zeros(len(self.applications), bool)
        found[self.loans] = of_loans
        return found

    @cached_property
    def lives(self) -> Lives | Unknown:
        if self.settings.outcome is None or self.horizon is None:
            return NO_OUTCOME
        return lives_of(self.history, self.start, self.horizon, self.settings.outcome.bad_days_past_due)

    @cached_property
    def share_of_bads_by_horizon(self) -> float | None:
        """Measured on finished vintages, if they have enough bads."""
        if isinstance(lives := self.lives, Unknown):
            return None
        bad_by = lives.bad_by[in_finished_vintages(lives) & ~np.isnan(lives.bad_from)]
        return float(np.mean(bad_by <= lives.horizon.length)) or None if len(bad_by) >= _FEWEST_BADS else None

    @cached_property
    def usual_term_days(self) -> float | None:
        terms = self.view.facts(BOOKING, ["term_months", "term_days"])
        days = np.fmax(floats(terms["term_days"]), floats(terms["term_months"]) * DAYS_A_MONTH)
        return float(np.median(days[days > 0])) if (days > 0).any() else None

    def outcomes(self, age: int | None = None) -> Outcomes | Unknown:
        """At the horizon, unless a younger age is given."""
        if isinstance(self.lives, Unknown):
            return self.lives
        return Outcomes.at(self.lives, age or self.lives.horizon.length)

    def details(self, among: Mask, names: list[str]) -> pa.Table:
        """Fields of these applications that few analyses need, such as `applicant_id`."""
        ids = pa.table({"application_id": self.applications.ids.filter(among)})
        return merging.aligned(self.view.facts(APPLICATION, names, ids["application_id"]), ids, APPLICATION.key)

    def latest_run(self, kind: str) -> str | None:
        return records.latest_run(self.view, kind, self.day)

    def observed_answers(self) -> pa.Table:
        return log.observed(self.view, self.ends_at)

    def features(self, among: Mask, types: Mapping[str, str] | None = None) -> pa.Table:
        """By default the declared ones. Only these applications' rows are read, however long the history."""
        types = self.settings.feature_types if types is None else types
        if not types:
            return pa.table({})
        owner = self.applications.statement_owner
        wanted = np.append(among, [False, False])[owner]
        names = [APPLICATION.packed_column(value_type, name) for name, value_type in types.items()]
        stated = self.view.private(APPLICATION, self.applications.statement_ids.filter(wanted), names)
        place = (among.cumsum() - 1)[owner[wanted]]
        found = merging.latest_of_each(stated, place, int(among.sum())).rename_columns(list(types))
        del stated
        give_back_memory()
        return found
