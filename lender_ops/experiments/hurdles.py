"""The break-even that a band must beat, and the timing of defaults that its young loans are held to."""

from collections.abc import Iterator

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.lives import Lives, in_finished_vintages
from lender_ops.book.outcomes import incidence, timing_is_known
from lender_ops.decisions.plans import Hurdle
from lender_ops.experiments.demand import Demand
from lender_ops.experiments.economics import break_even, economics_at
from lender_ops.experiments.money import cash_returns
from lender_ops.experiments.step_rule import stress_margin
from lender_ops.results import Unknown
from lender_ops.settings import Score
from lender_ops.stats import Mask
from lender_ops.stats.shares import Share

_POINTS_IN_A_BAND, _TIMING_STEPS = 20, 24
_FEWEST_BADS_FOR_TIMING, _FEWEST_FINISHED, _FEWEST_FINISHED_BADS = 50, 100, 10


def hurdle_for(
    book: Book, score: Score, edges: tuple[float, float], error_rate: float, share_if_unknown: float | None = None
) -> Hurdle | Unknown:
    """At the band's least profitable score. `with_demand` adds the loans' size and their assumed bad rate."""
    if book.horizon is None:
        return Unknown("the settings have no [outcome] table")
    economics = economics_at(book, score, np.linspace(*edges, _POINTS_IN_A_BAND, endpoint=False), share_if_unknown)
    if isinstance(economics, Unknown):
        return economics
    if isinstance(economics.margin, Unknown):
        return economics.margin
    loss, share = economics.loss_given_default, economics.share_of_bads_by_horizon
    rates = break_even(economics.margin, loss, share)
    worst = int(rates.argmin())
    if not 0 < rates[worst] < share[worst]:
        return Unknown("[economics] needs a margin and a loss_given_default above 0")
    return Hurdle(
        break_even=rates[worst],
        stress_margin=stress_margin(rates[worst], book.settings.monitoring.default_correlation, error_rate),
        loan_size=1,
        loss_given_default=loss[worst],
        share_by_horizon=share[worst],
        assumed_bad_rate=None,
    )


def with_demand(book: Book, hurdle: Hurdle, error_rate: float, demand: Demand, step: int) -> Hurdle:
    guess = None if demand.bad_rate is None else float(demand.bad_rate[step])
    size, correlation = (
        float(demand.amount_squared[step] / demand.amount[step]),
        book.settings.monitoring.default_correlation,
    )
    margin = stress_margin(hurdle.break_even, correlation, error_rate, float(demand.amount[step] / size))
    return hurdle.model_copy(update={"loan_size": size, "assumed_bad_rate": guess, "stress_margin": margin})


def tightened(book: Book, hurdle: Hurdle, today: Hurdle | Unknown, counted: Mask) -> tuple[float, str | None]:
    """The approved break-even, or a lower one with its cause. Nothing can raise it."""
    found: list[tuple[float, str | None]] = [(hurdle.break_even, None)]
    if isinstance(today, Hurdle) and today.break_even < hurdle.break_even * 0.999:
        found.append((today.break_even, "today's economics are worse than those approved"))
    if not isinstance(book.lives, Unknown):
        found += _by_its_own_loans(book, book.lives, hurdle, counted)
    return min(found, key=lambda each: each[0])


def _by_its_own_loans(book: Book, lives: Lives, hurdle: Hurdle, counted: Mask) -> Iterator[tuple[float, str]]:
    bad, by_horizon = ~np.isnan(lives.bad_from), lives.bad_from <= lives.horizon.length
    early, share = Share.of(by_horizon, bad & counted[book.loans]), hurdle.share_by_horizon
    if early.trials and early.rate < share and early.estimate().high < share:
        share = early.rate
        cause = f"{1 - share:.0%} of the band's bads have come after the horizon"
        yield hurdle.break_even * share / hurdle.share_by_horizon, cause
    finished = counted & book.spread(in_finished_vintages(lives) & ~np.isnan(lives.received))
    gain, lent = cash_returns(book, finished), book.applications.principal[finished]
    went_bad = bad[finished[book.loans]]
    if (~went_bad).sum() >= _FEWEST_FINISHED and went_bad.sum() >= _FEWEST_FINISHED_BADS:
        margin, loss = (float(np.average(gain[rows], weights=lent[rows])) for rows in (~went_bad, went_bad))
        cause = f"the band's finished loans earned {margin:.1%} when good, and lost {-loss:.1%} when bad"
        yield float(break_even(margin, max(-loss, 0), share)), cause


def default_timing(book: Book) -> tuple[float, ...]:
    """The approved book's, but never slower than an even spread from the first day on which a loan can be bad."""
    outcomes, outcome = book.outcomes(), book.settings.outcome
    if isinstance(outcomes, Unknown) or outcome is None:
        return ()
    ages, lives = np.linspace(0, 1, _TIMING_STEPS + 1), outcomes.lives
    first_due = 30 * (lives.horizon.unit == "months")
    timing = np.interp(ages, [min((first_due + outcome.bad_days_past_due) / lives.horizon.days, 0.9), 1], [0, 1])
    known = outcomes.matured & book.sides[0][book.loans]
    if (known & outcomes.bad).sum() >= _FEWEST_BADS_FOR_TIMING and timing_is_known(lives):
        curve = incidence(lives, known, lives.horizon.length)
        timing = np.maximum(timing, np.interp(ages * lives.horizon.length, np.arange(len(curve)), curve / curve[-1]))
    return tuple(timing.round(4).tolist())
