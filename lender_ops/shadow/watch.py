"""What a fitted world expected of loans that it had not seen, and whether the real ones kept to it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.book.outcomes import Outcomes
from lender_ops.monitors.periods import nightly_error_rate
from lender_ops.monitors.wording import cannot_judge
from lender_ops.results import Check, Unknown
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import cohort
from lender_ops.stats import Floats, Mask
from lender_ops.stats.calibration import binomial_p, binomial_p_lower, likely_range

MONITOR = "shadow"
_ROWS, _POINTS, _FEWEST_LOANS = 100_000, 20, 50


@dataclass(frozen=True)
class Curve:
    """The world's bad rate by score, and for those with none."""

    safety: tuple[float, ...]
    bad_rate: tuple[float, ...]
    overall: float

    @classmethod
    def of(cls, safety: Floats, risk: Floats) -> Curve:
        order = np.argsort(safety, kind="stable")[: np.count_nonzero(~np.isnan(safety))]
        parts = np.array_split(order, _POINTS) if len(order) >= _POINTS else []
        scores, rates = (tuple(float(each[part].mean()) for part in parts) for each in (safety, risk))
        return cls(scores, rates, float(risk.mean()))

    def at(self, safety: Floats) -> float:
        rates = np.interp(safety, self.safety, self.bad_rate) if self.safety else safety * np.nan
        return float(np.nan_to_num(rates, nan=self.overall).mean())


@dataclass(frozen=True)
class Expected:
    approved: Curve
    declined: Curve | None
    fitted_until: float
    """The day on which the newest loan that the world was fitted on began."""
    score_version: str | None


def expected_of(scenario: Scenario, book: Book) -> Expected:
    world, outcomes = cohort(scenario, scenario.at_most(_ROWS), 0), book.outcomes()
    assert isinstance(outcomes, Outcomes)
    books = np.isfinite(world.key.books_after_days) & ~world.decisions.knocked_out
    approved = world.decisions.approved & ~world.decisions.override
    above, below = (
        Curve.of(world.score[rows], world.key.risk[rows]) if rows.any() else None
        for rows in (books & approved, books & ~approved)
    )
    assert above
    newest = np.nan_to_num(last_day(book.start[outcomes.matured]), nan=book.day)
    return Expected(above, below, float(newest), book.applications.version_in_force)


def outcome_checks(expected: Expected, book: Book) -> Iterator[Check]:
    outcomes, applications = book.outcomes(), book.applications
    if isinstance(outcomes, Unknown) or applications.version_in_force != expected.score_version:
        yield cannot_judge(MONITOR, "approved loans", "the score has changed. Run `shadow fit` again")
        return
    newer = book.sides[0][book.loans] & (book.start > expected.fitted_until)
    yield _check(
        book, outcomes, "approved loans", expected.approved, newer, "The book has changed. Run `shadow fit` again."
    )
    if expected.declined and (bought := (applications.randomized & book.sides[1])[book.loans]).any():
        advice = "The world's dials do not describe your declines. Fit it again with others."
        yield _check(book, outcomes, "bought loans", expected.declined, bought, advice)


def _check(book: Book, outcomes: Outcomes, subject: str, curve: Curve, loans: Mask, advice: str) -> Check:
    bads = outcomes.bads(loans)
    if isinstance(bads, Unknown) or bads.trials < _FEWEST_LOANS:
        return cannot_judge(
            MONITOR, subject, f"it needs {_FEWEST_LOANS} matured loans that the world was not fitted on"
        )
    rate = curve.at(book.applications.safety[book.loans][loans & outcomes.matured])
    correlation = book.settings.monitoring.default_correlation
    chance = min(test(bads, rate, correlation) for test in (binomial_p, binomial_p_lower))
    low, high = likely_range(rate, bads.trials, correlation)
    message = (
        f"{bads.rate:.1%} of {bads.trials:,.0f} {subject} that the world was not fitted on went bad. "
        f"It expected {rate:.1%}, and {low:.1%} to {high:.1%} in most economies."
    )
    if chance < max(nightly_error_rate(book), 0.01) / 2:
        return Check(MONITOR, subject, "watch", f"{message} {advice}").showing(bads.estimate())
    return Check(MONITOR, subject, "pass", message).showing(bads.estimate())
