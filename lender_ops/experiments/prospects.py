"""What a budget is likely to teach about a band, by the rule that will judge it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_of
from lender_ops.experiments.brief import Budget, Prospect
from lender_ops.experiments.demand import Demand
from lender_ops.experiments.step_rule import Rule
from lender_ops.moments import date_of
from lender_ops.results import Unknown
from lender_ops.stats import Floats

CHANCE = 0.8
DOUBT = 0.4
"""The spread of the true log-odds around the assumed ones: out by half as much again, one time in three."""
_LEAST_CHANCE = 0.2
_NORMAL, _ECONOMIES = (special.ndtri((np.arange(count) + 0.5) / count) for count in (400, 21))
_LOANS = np.geomspace(10, 1e6, 500)


@dataclass(frozen=True)
class Buying:
    """Loans bought at an even pace from a day, on top of any held already. `swing` is the design effect."""

    first_day: float
    loans: float
    loans_a_day: float
    swing: float = 1
    held: float = 0
    vintages: int = 1
    matured: int = 0
    seen: float = 0
    """How many of those held have matured, and their bad rate."""
    refill_days: float = 0
    """How long a full cap goes on lending what lapsed offers free."""


class Prospects:
    def __init__(self, book: Book, rule: Rule, demand: Demand, step: int) -> None:
        self._book, self._rule, self._hurdle = book, rule, rule.hurdle
        self._amount, self._a_day = float(demand.amount[step]), float(demand.a_day[step] * demand.take_up)
        self._sizes = demand.sizes * self._amount / demand.sizes.mean()
        self._evenness = float(self._sizes.mean() ** 2 / np.mean(self._sizes**2))
        self._seen = special.expit(special.logit(rule.hurdle.break_even) + np.linspace(-6, 6, 1_200))
        self._needed = rule.loans_for_a_verdict(self._sizes, self._seen)

    def of(self, band: str, buying: Buying, chance: float) -> Prospect | Unknown:
        hurdle, horizon = self._hurdle, self._book.horizon
        assert horizon
        if (guess := hurdle.assumed_bad_rate) is None:
            return Unknown("nothing suggests a bad rate. Give bad_rate under [assume] in the plan")
        if not self._a_day:
            return Unknown(f"nobody eligible has applied lately in {band}")
        truth, weight, pays, loses = self._futures(guess, buying)
        lasts = buying.loans / buying.loans_a_day + buying.refill_days
        too_brief = bool(np.ptp(month_of([buying.first_day, buying.first_day + lasts - 1])) + 1 < buying.vintages)
        pays, good = pays * (not too_brief), truth < hurdle.break_even
        right, wrong = (float(weight @ np.where(good, a, b)) for a, b in ((pays, loses), (loses, pays)))
        a_year = self._rule.profit(truth) * self._a_day * 365.25 * self._amount / self._book.settings.minor_units
        guess = float(weight @ truth) if buying.matured else guess
        more = self._rule.loans_for_a_verdict(self._sizes, np.array([guess]))[0] * buying.swing - buying.held
        matures, days = buying.first_day + horizon.days, max(more / buying.loans_a_day, 30 * (buying.vintages - 1))
        return Prospect(
            band=band,
            loans=buying.held + buying.loans,
            assumed_bad_rate=guess,
            break_even=hurdle.break_even,
            stress_margin=hurdle.stress_margin,
            verdict_on=date_of(matures + days) if more <= buying.loans and not too_brief else None,
            matured_on=date_of(matures + max(lasts, 0)),
            chance_right=right,
            chance_wrong=wrong,
            teaches_nothing=right < _LEAST_CHANCE,
            gain_a_year=float(weight @ (a_year * pays)),
            certain_gain_a_year=float(weight @ np.maximum(a_year, 0)),
            to_settle=self._budget(guess, buying, chance),
            months_needed=buying.vintages if too_brief else None,
        )

    def _futures(self, guess: float, buying: Buying) -> tuple[Floats, Floats, Floats, Floats]:
        """Long-run bad rates in kind and harsh economies, each with its weight and its chances of either verdict."""
        correlation = self._book.settings.monitoring.default_correlation
        truth = special.expit(special.logit(guess) + DOUBT * _NORMAL).repeat(len(_ECONOMIES))
        lived = special.ndtr(special.ndtri(truth) + np.sqrt(correlation) * np.tile(_ECONOMIES, len(_NORMAL)))
        fit = buying.seen * np.log(lived) + (1 - buying.seen) * np.log1p(-lived)
        loans = max(buying.held + buying.loans, buying.matured + 1)
        known = buying.matured / loans
        chances = self._chances(lived, np.array(loans / buying.swing), known, buying.seen)
        return truth, special.softmax(buying.matured * self._evenness * fit), *chances

    def _chances(self, rate: Floats, loans: Floats, known: float = 0, seen: float = 0) -> tuple[Floats, Floats]:
        """Of "pays" and of "loses" once all have matured. The share `known` already has, at the rate `seen`."""
        below, enough = self._seen < self._hurdle.break_even, self._needed <= loans[..., None]
        edges = (
            np.where(enough & below, self._seen, 0).max(axis=-1),
            np.where(enough & ~below, self._seen, 1).min(axis=-1),
        )
        centre = special.ndtri(rate)
        spread = np.sqrt(rate * (1 - rate) / (loans * (1 - known) * self._evenness) * 2 * np.pi * np.exp(centre**2))
        for_the_rest = (np.clip((edge - known * seen) / (1 - known), 0, 1) for edge in edges)
        pays, not_loses = (special.ndtr((special.ndtri(edge) - centre) / spread) for edge in for_the_rest)
        return pays, 1 - not_loses

    def _budget(self, guess: float, buying: Buying, chance: float) -> Budget | Unknown:
        break_even, (pays, loses) = self._hurdle.break_even, self._chances(np.array(guess), _LOANS)
        if not (enough := (pays if guess < break_even else loses) >= chance).any():
            return Unknown(f"a bad rate of {guess:.1%} is too near the break-even of {break_even:.1%}")
        loans = max(float(_LOANS[enough.argmax()]) * buying.swing - buying.held, 0)
        days = max(loans / self._a_day, 30.0 * (buying.vintages - 1) + 1)
        return Budget(chance, loans, loans * self._amount / self._book.settings.minor_units, days)


def warnings_about(found: Prospect | Unknown) -> list[str]:
    if isinstance(found, Unknown) or not found.teaches_nothing:
        return []
    if found.months_needed:
        return [
            f"This budget teaches next to nothing about whether {found.band} pays: a verdict needs loans from "
            f"{found.months_needed} calendar months, and it lends in fewer."
        ]
    return [
        f"This budget teaches next to nothing about whether {found.band} pays: its {found.loans:,.0f} loans give a "
        f"right verdict {found.chance_right:.0%} of the time."
    ]
