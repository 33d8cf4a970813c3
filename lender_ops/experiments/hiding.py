"""A finished book as it would have looked behind a stricter cutoff, with only some of the rest funded."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from lender_ops.book import scale
from lender_ops.book.book import Book
from lender_ops.book.columns import least, only
from lender_ops.book.draws import Draws
from lender_ops.decisions.standing import Standing
from lender_ops.settings import Score


@dataclass
class Drawn:
    """What a plan did with the hidden applicants, who are named by their place in the real book."""

    plan: str = ""
    places: list[int] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    wins: list[bool] = field(default_factory=list)
    passed_over: list[int] = field(default_factory=list)


class Hiding:
    def __init__(self, book: Book, score: Score) -> None:
        self.real, self.score, applications = book, score, book.applications
        self._below = applications.safety < (scale.cutoff(score) or 0.0)
        self.hidden = self._below & applications.approved & ~applications.knocked_out
        # Nobody knows how the truly declined would have done, so no draw can reveal it.
        self.kept = self.hidden | ~self._below
        gone = book.history.charged_off
        self.charged_off_on = least(book.history.loan[gone], book.history.day[gone], len(book.start))
        """For each real loan."""
        book.drop_history()

    def standing(self) -> Standing:
        standing = Standing()
        standing.settings = self.real.settings.model_copy(update={"score": self.score})
        return standing

    def book(self, day: int, drawn: Drawn, standing: Standing) -> Book:
        real, places = self.real.applications, np.array(drawn.places, np.int64)
        probability, won = np.full(len(real), np.nan), np.zeros(len(real), bool)
        probability[places], won[places] = drawn.chances, drawn.wins
        approved = np.where(self._below, won, real.approved)
        is_loan = real.is_loan & approved & ~(real.booked_day > day)
        plan = pa.chunked_array([pa.repeat(drawn.plan, len(places))])
        applications = replace(
            real,
            approved=approved,
            declined=np.where(self._below, ~won, real.declined),
            override=real.override & ~self._below,
            probability=probability,
            fell_back=real.fell_back & False,
            draws=Draws(places, plan, probability[places], won[places], places[:0]),
            below_cutoff=self._below,
            booked_day=only(is_loan, real.booked_day),
            principal=np.where(is_loan, real.principal, real.amount),
            is_loan=is_loan,
        )
        kept, passed_over = self.kept & ~(real.day > day), probability == 0
        passed_over[drawn.passed_over] = True
        book = self.real.pretending(day, applications, kept, standing, self.score)
        book.passed_over = passed_over[kept]
        return book
