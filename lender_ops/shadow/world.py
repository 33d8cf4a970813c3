"""Draws applicants, decisions and each loan's fate from a scenario."""

import zlib
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.moments import day_of
from lender_ops.shadow.scenario import Mechanism, Scenario, Variable
from lender_ops.stats import Floats, Ints, Mask

DAYS_A_MONTH = 365.25 / 12
BAD_DAYS_PAST_DUE = 60


@dataclass(frozen=True)
class AnswerKey:
    """What each applicant would do if funded. No real lender has this, and no estimator may read it."""

    bad_after_days: Floats
    """Infinite for a loan that would be paid off first."""
    paid_after_days: Floats
    books_after_days: Floats
    """Infinite for someone who would not take an offer."""


@dataclass(frozen=True)
class World:
    scenario: Scenario
    seed: int
    last_day: int
    day: Ints
    recorded: pd.DataFrame
    score: Floats
    pd: Floats
    knocked_out: Mask
    override: Mask
    approved: Mask
    probability: Floats
    """Of approval, in the lender's own test."""
    key: AnswerKey

    @property
    def booked_day(self) -> Floats:
        day = self.day + self.key.books_after_days
        return np.where(self.approved & (day <= self.last_day), day, np.nan)


def noise(seed: int, name: str) -> np.random.Generator:
    """Each node has its own stream, so changing one mechanism leaves all other noise frozen."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def simulate(scenario: Scenario, last_date: date, seed: int) -> World:
    last_day = day_of(last_date)
    days = np.arange(last_day - scenario.days + 1, last_day + 1)
    weights = np.array(scenario.weekday_weights)[(days + 3) % 7] / np.mean(scenario.weekday_weights)
    day = days.repeat(noise(seed, "volume").poisson(scenario.applications_a_day * weights))
    causes, recorded = _applicants(scenario, last_day - day, seed)

    def value(name: str, mechanism: Mechanism | Variable, base: float) -> Floats:
        return base + _effects(mechanism, causes, noise(seed, name).standard_normal(len(day)))

    def happens(name: str, chance: float | Floats) -> Mask:
        return noise(seed, f"{name} draw").random(len(day)) < chance

    policy, loans = scenario.policy, scenario.loans
    believed = value("model", scenario.model, scenario.model.base)
    score = np.round(policy.score_at_even_odds - policy.points_per_log_odds * believed)
    knocked_out = happens("knockout", policy.knockout_rate)
    near_miss = ~knocked_out & (score < policy.cutoff) & (score >= policy.cutoff - policy.override_depth)
    probability = np.full(len(day), np.nan)
    if test := scenario.earlier_test:
        in_band = (score < policy.cutoff) & (score >= test.worst_score) & (recorded["amount"] <= test.max_amount)
        probability[in_band & ~knocked_out & (day < last_day - test.days_before_end)] = test.probability
    override = near_miss & happens("override", policy.override_rate) & ~(won := happens("test", probability))
    approved = (~knocked_out & (score >= policy.cutoff)) | override | won
    takes = happens("take_up", special.expit(value("take_up", loans.take_up, loans.take_up.base)))
    fates = _fates(scenario, special.expit(value("risk", scenario.risk, scenario.risk.base)), seed)
    key = AnswerKey(*fates, np.where(takes, noise(seed, "booking").geometric(0.3, len(day)), np.inf))
    pd = special.expit(believed)
    return World(scenario, seed, last_day, day, recorded, score, pd, knocked_out, override, approved, probability, key)


def _effects(node: Mechanism | Variable, causes: dict[str, Floats], standard_noise: Floats) -> Floats:
    return np.asarray(node.noise * standard_noise + sum(size * causes[name] for name, size in node.causes.items()))


def _applicants(scenario: Scenario, days_before_end: Ints, seed: int) -> tuple[dict[str, Floats], pd.DataFrame]:
    causes: dict[str, Floats] = {}
    recorded, rows = pd.DataFrame(index=range(len(days_before_end))), len(days_before_end)
    for name, variable in scenario.variables.items():
        draws = noise(seed, name)
        if variable.levels:
            shares = np.array(list(variable.levels.values()))
            recorded[name] = draws.choice(list(variable.levels), rows, p=shares / shares.sum())
            causes |= {f"{name}={level}": np.asarray(recorded[name] == level, float) for level in variable.levels}
            continue
        standard, missing = (_effects(variable, causes, draws.standard_normal(rows)), np.full(rows, variable.missing))
        for change in scenario.changes:
            if name in change.shift or name in change.missing:
                touched = (days_before_end < change.days_before_end) * causes[change.where]
                standard = standard + touched * change.shift.get(name, 0)
                missing = np.maximum(missing, touched * change.missing.get(name, 0))
        causes[name] = standard
        if not variable.hidden:
            recorded[name] = np.where(draws.random(rows) < missing, np.nan, _as_recorded(variable, standard))
    return causes, recorded


def _as_recorded(variable: Variable, standard: Floats) -> Floats:
    spread = variable.spread * standard
    match variable.shape:
        case "log":
            values = variable.centre * np.exp(spread)
        case "share":
            values = special.expit(special.logit(variable.centre) + spread)
        case "count":
            values = np.maximum(variable.centre + spread, 0)
        case "plain":
            values = variable.centre + spread
    return np.asarray(np.round(values, variable.decimals))


def _fates(scenario: Scenario, risk: Floats, seed: int) -> tuple[Floats, Floats]:
    """Default and payoff race. No loan can be 60 days late before its first payment is that overdue."""
    loans = scenario.loans
    earliest, horizon = DAYS_A_MONTH + BAD_DAYS_PAST_DUE, loans.horizon_months * DAYS_A_MONTH
    hazards = noise(seed, "default").exponential(size=len(risk)) / -np.log1p(-risk)
    bad_after = np.floor(earliest + (horizon - earliest) * hazards ** (1 / loans.default_timing))
    early = noise(seed, "payoff").exponential(DAYS_A_MONTH / loans.monthly_payoff, len(risk))
    paid_after = np.ceil(np.minimum(early, loans.term_months * DAYS_A_MONTH))
    defaults = bad_after - BAD_DAYS_PAST_DUE < paid_after
    return np.where(defaults, bad_after, np.inf), np.where(defaults, np.inf, paid_after)
