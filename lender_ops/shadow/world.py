"""Draws applicants, decisions and each loan's fate from a scenario."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.moments import day_of
from lender_ops.shadow.applicants import Applicants, Do, noise
from lender_ops.shadow.fates import fates
from lender_ops.shadow.scenario import OWN_OPINION, STRAIN, Scenario
from lender_ops.stats import Floats, Ints, Mask

DECISIONS = ("approved", "override", "declined", "knocked out")
"""The levels of a fitted world's `decision`, from the officers' best opinion to their worst."""
_USUAL_APPROVAL_RATE = 0.6
_ANY_DATE = date(2025, 12, 31)


@dataclass(frozen=True)
class AnswerKey:
    """What each applicant would do if funded. No real lender has this, and no estimator may read it."""

    causes: dict[str, Floats]
    take_up: Floats
    risk: Floats
    bad: Mask
    """The chance of going bad within the horizon unless paid off first, and whether they would."""
    bad_after_days: Floats
    """Infinite for a loan that would be paid off first."""
    paid_after_days: Floats
    books_after_days: Floats
    """Infinite for someone who would not take an offer."""


@dataclass(frozen=True)
class Decisions:
    knocked_out: Mask
    override: Mask
    approved: Mask
    probability: Floats
    """Of approval, in the lender's own test."""


@dataclass(frozen=True)
class World:
    scenario: Scenario
    seed: int
    last_day: int
    day: Ints
    recorded: pd.DataFrame
    score: Floats
    """Higher is safer. NaN in a world fitted to a book with no score."""
    pd: Floats
    decisions: Decisions
    servicing: Ints
    """The place of each one's policy among the scenario's, or -1."""
    key: AnswerKey

    @property
    def booked_day(self) -> Floats:
        day = self.day + self.key.books_after_days
        return np.where(self.decisions.approved & (day <= self.last_day), day, np.nan)

    def funding(self, approved: Mask) -> World:
        return replace(self, decisions=replace(self.decisions, approved=approved))


def decision_column(approved: Mask, override: Mask, knocked_out: Mask) -> pd.Categorical[str]:
    """`approved` is by the policy. Whoever is in none of the three was declined."""
    return pd.Categorical.from_codes(np.select([approved, override, knocked_out], [0, 1, 3], 2), pd.Index(DECISIONS))


def cohort(scenario: Scenario, rows: int, seed: int, do: Do | None = None) -> World:
    """Applicants in quiet times, for questions that need no calendar."""
    return simulate(scenario.but(changes=(), shock=None, earlier_test=None), _ANY_DATE, seed, rows=rows, do=do)


def simulate(scenario: Scenario, last_date: date, seed: int, *, rows: int | None = None, do: Do | None = None) -> World:
    """With `rows`, so many applicants are spread over the scenario's days, whatever its volume."""
    last_day, dials = day_of(last_date), scenario.dials
    day = arrivals(scenario, np.arange(last_day - scenario.days + 1, last_day + 1), seed, rows)
    people = Applicants(scenario, last_day - day, seed, do or {})
    unseen = people.effects(scenario.model.causes, people.unseen)
    believed = people.value("model", scenario.model) - unseen
    score, decisions = _by_the_policy(scenario, people, believed, last_day - day, seed)
    odds = people.value("risk", scenario.risk) + dials.hidden_confounding * people.causes[STRAIN]
    if dials.risk_below_cutoff or dials.cutoff_depth is not None:
        record = people.effects(scenario.model.causes, people.causes) - unseen
        record = (record - record.mean()) / (record.std() or 1)
        rate = float(np.mean(decisions.approved & ~decisions.override & np.isnan(decisions.probability)))
        rate = rate if 0.1 < rate < 0.9 else _USUAL_APPROVAL_RATE
        odds += dials.risk_below_cutoff * np.maximum(record - np.quantile(record, rate), 0)
        if (depth := dials.cutoff_depth) is not None:
            view = depth * record + np.sqrt(1 - depth**2) * people.judgement(
                noise(seed, "view").standard_normal(len(day))
            )
            nobody = np.zeros(len(day), bool)
            decisions = Decisions(nobody, nobody, view <= np.quantile(view, rate), np.full(len(day), np.nan))
    policy = np.full(len(day), -1)
    for place, (name, each) in enumerate(scenario.servicing.items()):
        taken = noise(seed, f"servicing {name}").random(len(day)) < each.share
        policy[taken & (last_day - day < (each.days_before_end or np.inf))] = place
    for place, (name, each) in enumerate(scenario.servicing.items()):
        odds += (policy == place) * people.value(name, each.effect)
    take_up = special.expit(people.value("take_up", scenario.loans.take_up))
    takes = noise(seed, "take_up draw").random(len(day)) < take_up
    books_after = np.where(takes, noise(seed, "booking").geometric(0.3, len(day)), np.inf)
    risk = special.expit(odds)
    key = AnswerKey(
        people.causes,
        take_up,
        risk,
        *fates(scenario.loans, risk, seed, scenario.shock, last_day - day),
        books_after,
    )
    recorded = people.recorded.drop(columns=list(OWN_OPINION), errors="ignore") if scenario.learned else people.recorded
    stated = people.recorded["pd"].to_numpy() if "pd" in scenario.learned else special.expit(believed)
    return World(scenario, seed, last_day, day, recorded, score, stated, decisions, policy, key)


def arrivals(scenario: Scenario, days: Ints, seed: int, rows: int | None = None) -> Ints:
    weights, draws = np.array(scenario.weekday_weights)[(days + 3) % 7], noise(seed, "volume")
    if rows is None:
        return days.repeat(draws.poisson(scenario.applications_a_day * (weights / np.mean(scenario.weekday_weights))))
    return days.repeat(draws.multinomial(rows, weights / weights.sum()))


def _by_the_policy(
    scenario: Scenario, people: Applicants, believed: Floats, days_before_end: Ints, seed: int
) -> tuple[Floats, Decisions]:
    policy, recorded, probability = scenario.policy, people.recorded, np.full(people.rows, np.nan)
    if policy is None:
        decision = recorded["decision"].cat.codes.to_numpy()
        score = recorded["score"].to_numpy() if "score" in recorded else probability
        return score, Decisions(decision == 3, decision == 1, decision <= 1, probability)

    def uniform(name: str) -> Floats:
        return noise(seed, f"{name} draw").random(people.rows)

    score = np.round(policy.score_at_even_odds - policy.points_per_log_odds * believed)
    knocked_out = uniform("knockout") < policy.knockout_rate
    below, won = ~knocked_out & (score < policy.cutoff), np.zeros(people.rows, bool)
    if test := scenario.earlier_test:
        in_band = below & (score >= test.worst_score) & (recorded["amount"].to_numpy() <= test.max_amount)
        probability[in_band & (days_before_end > test.days_before_end)] = test.probability
        won = uniform("test") < probability
    liked = people.judgement(special.ndtri(uniform("override"))) < special.ndtri(policy.override_rate)
    override = below & (score >= policy.cutoff - policy.override_depth) & liked & ~won
    return score, Decisions(knocked_out, override, (~knocked_out & ~below) | override | won, probability)
