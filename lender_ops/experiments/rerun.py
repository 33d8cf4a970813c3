"""Runs a plan over a real book's hidden applicants, judging each step on the book as it would then have stood."""

import numpy as np
import pyarrow.compute as pc

from lender_ops.book.columns import only
from lender_ops.decisions.plan_files import LendingFile
from lender_ops.decisions.plans import Terms
from lender_ops.experiments.expansion import Expansion
from lender_ops.experiments.hiding import Hiding
from lender_ops.experiments.programme import Arrival, Judgement, Programme, noon
from lender_ops.moments import DAY, day_of
from lender_ops.results import Unknown


def queue_of(hiding: Hiding, terms: Terms) -> list[Arrival]:
    """The hidden applicants of the plan's dates in order, with what each did when funded."""
    book, applications, file = hiding.real, hiding.real.applications, terms.file
    assert isinstance(file, LendingFile) and not isinstance(book.lives, Unknown)
    among = hiding.hidden & applications.between(day_of(file.starts), day_of(file.ends))
    order = np.argsort(applications.day[among], kind="stable")
    places, details = np.flatnonzero(among)[order], book.details(among, ["applicant_id"]).take(order)
    people = pc.coalesce(details["applicant_id"], applications.ids.take(places)).to_pylist()
    noons = {day: noon(day, book.settings.timezone) for day in set(applications.day[among])}
    times = [noons[day] for day in applications.day[places]]
    waited = np.nan_to_num(applications.booked_day - applications.day).clip(0, file.offer_days - 1)
    lost_on, lost = np.full((2, len(applications)), np.nan)
    lost_on[book.loans] = hiding.charged_off_on
    lost[book.loans] = np.maximum(applications.principal[book.loans] - np.nan_to_num(book.lives.received), 0)
    columns = (
        *(each[places] for each in (applications.safety, applications.amount, applications.pd)),
        np.array(times) + DAY * only(applications.is_loan, waited)[places],
        np.fmin(applications.principal, applications.amount)[places],
        np.maximum(lost_on, applications.day + waited)[places],
        lost[places],
    )
    return list(zip(places.tolist(), people, times, *(each.tolist() for each in columns), strict=True))


class Rerun(Programme):
    def __init__(self, hiding: Hiding, terms: Terms, seed: int) -> None:
        super().__init__(hiding.standing(), terms, seed, terms.starts_at)
        self._hiding = hiding

    def judged(self, day: int) -> Judgement:
        found = self.expansion(day).progress()
        return Judgement(None, True, found.grounds, found.ceiling) if found.ready else Judgement(found.pause)

    def expansion(self, day: int) -> Expansion:
        """The truth is read from the same records, so neither their gaps nor a feed's age holds a step back."""
        return Expansion(self._hiding.book(day, self.drawn, self.standing), self.lottery, (), gaps_matter=False)
