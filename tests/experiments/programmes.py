"""Simulated three-year expansions of one band, judged every night. `benchmarks/expansion.py` runs thousands."""

from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import optimize, special

from lender_ops.decisions.plan_files import ERROR_RATE, MIN_VINTAGES
from lender_ops.decisions.plans import Hurdle
from lender_ops.experiments import step_rule
from tests.experiments.helpers import EXPANSION

MONTH, HORIZON, DAYS, FIRST_BAD = 365.25 / 12, 365, 1_096, 90
BREAK_EVEN = 0.15
DATES = {"starts": date(2020, 1, 1), "ends": date(2022, 12, 31), "max_amount": 200_000, "max_principal": 1e9}
LADDER = EXPANSION | DATES | {"cutoffs": [650], "shares": [1.0], "assume": {"bad_rate": 0.1}}
EVEN_TIMING = tuple(np.interp(np.linspace(0, HORIZON, 25), [FIRST_BAD, HORIZON], [0, 1]))


@dataclass(frozen=True)
class World:
    """`bad_rate` is the share of booked money that goes bad within the horizon, in the long run."""

    bad_rate: float = BREAK_EVEN
    loans_a_month: float = 100
    timing: float = 1
    """Under 1 brings defaults forward, and over 1 puts them off."""
    after_the_horizon: float = 0
    """Defaults in the second year, for each in the first."""
    monthly_payoff: float = 0
    take_up: float = 1
    larger_are_riskier: float = 0
    changing_chances: bool = False
    correlation: float = 0

    def applicants(self, rng, count, level, economy=0.0):
        """Every winner's fate, in days from booking. Those who take the loan are the riskier ones."""
        size, unseen = rng.standard_normal((2, count))
        risk = special.expit(level + self.larger_are_riskier * size + 0.5 * unseen)
        risk = special.ndtr((special.ndtri(risk) + np.sqrt(self.correlation) * economy) / np.sqrt(1 - self.correlation))
        luck = rng.random(count) / risk
        late = HORIZON * (1 + rng.random(count))
        bad_after = FIRST_BAD + (HORIZON - FIRST_BAD) * rng.random(count) ** (1 / self.timing)
        bad_after = np.select([luck < 1, luck < 1 + self.after_the_horizon], [bad_after, late], np.inf)
        paid_after = rng.exponential(MONTH / max(self.monthly_payoff, 1e-9), count)
        return {
            "amount": np.round(5_000 * np.exp(0.8 * size)),
            "takes": special.ndtr(0.6 * unseen + 0.8 * rng.standard_normal(count)) > 1 - self.take_up,
            "bad_after": np.where(bad_after < paid_after, np.floor(bad_after), np.inf),
            "paid_after": np.where(bad_after < paid_after, np.inf, np.ceil(np.minimum(paid_after, 2 * HORIZON))),
        }

    @cache  # noqa: B019  (there are few worlds, and each call takes half a second)
    def _in_the_long_run(self, level, age=HORIZON):
        rng, count = np.random.default_rng(0), 2_000_000
        people = self.applicants(rng, count, level, rng.standard_normal(count))
        return np.average(people["bad_after"] <= age, weights=people["amount"] * people["takes"])

    @cached_property
    def level(self):
        return optimize.brentq(lambda level: self._in_the_long_run(level) - self.bad_rate, -6, 1, xtol=2e-3)

    @cached_property
    def share_by_horizon(self):
        return round(self._in_the_long_run(self.level) / self._in_the_long_run(self.level, 2 * HORIZON), 4)

    def loans(self, seed):
        """In order of booking."""
        rng = np.random.default_rng(seed)
        rate = np.full(DAYS, self.loans_a_month / MONTH / self.take_up)
        if self.changing_chances:
            rate *= np.repeat(rng.permutation([0.2, 0.2, 0.6, 1, 2, 2] * 3), 61)[:DAYS]
        day = np.arange(DAYS).repeat(rng.poisson(rate))
        people = self.applicants(rng, len(day), self.level, rng.standard_normal())
        return pd.DataFrame(people | {"day": day})[people["takes"]]


def rule(log_sd=0.8):
    """The default settings."""
    margin = step_rule.stress_margin(BREAK_EVEN, 0.01, ERROR_RATE, np.exp(-(log_sd**2)))
    hurdle = Hurdle(
        break_even=BREAK_EVEN, stress_margin=margin, loan_size=5_000 * np.exp(1.5 * log_sd**2),
        loss_given_default=0.7, share_by_horizon=1, assumed_bad_rate=None,
    )  # fmt: skip
    return step_rule.Rule(hurdle, ERROR_RATE)


def matured(loans, earlier=False, credit=1.0):
    """With a look each night."""
    loans, nobody = loans[old := loans["day"] < DAYS - HORIZON], np.zeros(len(loans), bool)
    size, bad, look = loans["amount"].to_numpy(), loans["bad_after"].to_numpy() <= HORIZON, loans["day"].to_numpy()
    return step_rule.Matured(size, bad, nobody[old], look, (nobody | earlier)[old], credit)


def month_of_advance(loans, **earlier):
    ready = rule().high(matured(loans, **earlier)) < BREAK_EVEN
    ready[: int((MIN_VINTAGES - 1) * MONTH)] = False
    return (HORIZON + ready.argmax()) / MONTH if ready.any() else np.inf


def month_of_pause(loans):
    allowed = step_rule.allowed_by(np.arange(DAYS) / HORIZON, BREAK_EVEN, EVEN_TIMING)
    bad_on = (loans["day"] + loans["bad_after"])[loans["bad_after"] <= HORIZON].to_numpy(int)
    bads = np.bincount(bad_on, minlength=DAYS).cumsum()[:DAYS]
    alarms = step_rule.is_alarming(bads, np.convolve(np.bincount(loans["day"], minlength=DAYS), allowed)[:DAYS])
    return alarms.argmax() / MONTH if alarms.any() else np.inf


def as_a_tape(world, seed, first="2020-01-01"):
    """The same loans as a lender's finished book, with a score of 655, after half a year to plan on."""
    loans = pd.concat([world.loans(seed + 10**9).query("day < 180").eval("day = day - 180"), world.loans(seed)])
    loans = loans.reset_index()
    booked, bad = pd.Timestamp(first) + pd.to_timedelta(loans["day"], unit="D"), np.isfinite(loans["bad_after"])
    return pd.DataFrame(
        {
            "application_id": [f"L{number}" for number in range(len(loans))],
            "applied_at": booked,
            "booked_at": booked,
            "score": 655,
            "amount": loans["amount"],
            "as_of": "2026-12-31",
            "status": np.where(bad, "charged_off", "paid_off"),
            "status_at": booked + pd.to_timedelta(np.fmin(loans["bad_after"], loans["paid_after"]), unit="D"),
        }
    )
