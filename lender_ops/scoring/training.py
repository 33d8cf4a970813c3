"""Trains a challenger on the book."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.experiments.demand import recent
from lender_ops.scoring import catalog
from lender_ops.scoring.blend import Engine
from lender_ops.scoring.challenger import Challenger, Scale
from lender_ops.scoring.encoding import Encoder, Encoding, summary_names
from lender_ops.scoring.examples import Examples
from lender_ops.scoring.fitting import Rehearsed, in_pieces, parts_of
from lender_ops.scoring.inputs import learned_encoding
from lender_ops.scoring.members import Loans, plain_logistic
from lender_ops.scoring.sides import pivot_of
from lender_ops.stats import Mask
from lender_ops.stats.sampling import thinned

_MOST_LOANS, _MOST_CELLS, _CELLS_A_FEATURE, _WIDEST = 150_000, 40_000_000, 12, 1_300
APPLICANTS, _PIVOT_LOANS = 20_000, 5_000
_FEWEST_BOUGHT, _FEWEST_APPLICANTS, _KNOTS = 30, 100, 199


class Training:
    def __init__(self, book: Book, selection: catalog.Selection, most_loans: int = _MOST_LOANS) -> None:
        self.book, self.selection, self.examples = book, selection, Examples.of(book)
        width = min(_CELLS_A_FEATURE * len(selection.features), _WIDEST)
        self.sample = sample = self.examples.at_most(min(most_loans, _MOST_CELLS // width))
        self.parts = parts_of(book.applications.day[sample.rows], sample.bad[sample.rows])
        self.table = self.features(sample.rows)

    def features(self, among: Mask) -> pa.Table:
        return self.book.features(among).select(self.selection.features)

    def rehearsed_without(self, dropped: Sequence[str]) -> Rehearsed:
        settings, table = self.book.settings, self.table.drop_columns(list(dropped))
        histories = catalog.histories_in(settings, table)
        summaries = summary_names(histories)
        banned = [name for name in summaries if settings.entry(name).ruling == "banned"]
        directions = catalog.directions(settings, [*table.column_names, *summaries])
        encoding, rows = learned_encoding(table, histories, directions, banned), self.sample.rows
        weight = self.sample.weight[rows] / self.sample.weight[rows].mean()
        loans = Loans(Encoder(encoding).of_table(table).columns, self.sample.bad[rows], weight)
        return Rehearsed(encoding, loans, self.sample.weight[rows] / self.examples.weight[rows], self.parts)

    @cached_property
    def rehearsed(self) -> Rehearsed:
        return self.rehearsed_without(())

    @cached_property
    def applicants(self) -> Mask:
        """A sample of those whom a score had to judge."""
        sides = self.book.sides
        return thinned((sides[0] | sides[1]) & ~self.book.applications.knocked_out, APPLICANTS)

    def challenger(self, name: str) -> Challenger:
        blend = self.rehearsed.final()
        engine = Engine(blend)
        return Challenger(
            name=name,
            blend=blend,
            wordings=catalog.wordings(self.book.settings, blend.encoding),
            funded=self._funded(blend.encoding),
            scale=self._scale(engine),
            pivots=self._pivots(engine),
        )

    def _pivots(self, engine: Engine) -> tuple[float, ...]:
        loans = self.table.filter(thinned(np.ones(len(self.table), bool), _PIVOT_LOANS))
        columns, missing, _ = engine.encoder.of_table(loans)
        parts = in_pieces(lambda piece: engine.contributions(piece, engine.encoder.ramps(piece)), columns)
        return tuple(
            pivot_of(number, columns[~missing[:, place], place], parts[~missing[:, place], place])
            for place, number in enumerate(engine.blend.encoding.numbers)
        )

    def _funded(self, encoding: Encoding) -> tuple[float, ...] | None:
        """Bought loans extend it down to their worst score, or with no score to all who were in their draw."""
        applications, bought, covered = self.book.applications, self.examples.bought, self.book.sides[0].copy()
        if bought.sum() >= _FEWEST_BOUGHT:
            worst = np.fmin.reduce(applications.safety[bought])
            covered |= applications.in_a_draw if np.isnan(worst) else applications.safety >= worst
        if (~covered & self.applicants).sum() < _FEWEST_APPLICANTS:
            return None
        encoder = Encoder(encoding)
        columns = encoder.of_table(self.features(self.applicants)).columns
        return tuple(plain_logistic(encoder, Loans(columns, covered[self.applicants], np.ones(len(columns)))).tolist())

    def _scale(self, engine: Engine) -> Scale | None:
        book, applications = self.book, self.book.applications
        scored = ~np.isnan(applications.safety) & ~applications.knocked_out
        latest = recent(book, scored)[0]
        rows = thinned(latest if latest.sum() >= 10 * _FEWEST_APPLICANTS else scored, APPLICANTS)
        if book.score is None or rows.sum() < _FEWEST_APPLICANTS:
            return None
        shares = np.arange(1, _KNOTS + 1) / (_KNOTS + 1)
        log_odds = np.quantile(in_pieces(engine.log_odds, engine.encoder.of_table(self.features(rows)).columns), shares)
        safeties = np.quantile(applications.safety[rows], 1 - shares)
        # Beyond the ends it goes on at its mean slope, or anyone worse than the book would get the book's worst score.
        beyond = 30 * np.ptp(safeties) / max(np.ptp(log_odds), 1e-6)
        return Scale(
            score=book.score,
            log_odds=(log_odds[0] - 30, *log_odds.tolist(), log_odds[-1] + 30),
            safeties=(safeties[0] + beyond, *safeties.tolist(), safeties[-1] - beyond),
        )
