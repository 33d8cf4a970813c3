"""Loans that fall behind, and go bad or cure by the servicing that they get."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import optimize

from lender_ops.shadow import exports
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import cohort
from lender_ops.stats import Floats, Mask

REFERENCE, UNIFORM, IN_LOG_ODDS, BY_SEGMENT, STRAINED = (
    "reference",
    "uniform",
    "uniform in log-odds",
    "by segment",
    "strained",
)
SEGMENT = "served_apart"
_OF_FALLING_BEHIND, _OF_NOT_CURING = 0.75, 0.4
"""How a loan's log-odds of going bad bear on each of the two steps."""
STRESS = 0.6


@dataclass(frozen=True)
class Collections:
    behind: float = 0.15
    bad_if_behind: float = 0.35
    shortfall: float = 0.05
    """The mean rise in the bad rate of those who fall behind."""
    segment: float = 0.3
    segment_risk: float = 0.0
    """The log-odds that the segment adds by itself."""
    stress: float = 0.0


class Serviced:
    """Every loan's chances depend only on its record, so the oracle is a model that could in principle be learnt."""

    def __init__(self, scenario: Scenario, terms: Collections, rows: int, seed: int) -> None:
        world, self._terms, self._seed = (
            cohort(scenario.turned(hidden_confounding=0).but(servicing={}), rows, seed),
            terms,
            seed,
        )
        self.inside = noise(seed, "segment apart").random(rows) < terms.segment
        self.features = world.recorded[scenario.features].assign(
            **{SEGMENT: pd.Categorical(np.where(self.inside, "yes", "no"))}
        )
        odds = special.logit(world.key.risk) + terms.segment_risk * self.inside
        behind = _at_a_mean(_OF_FALLING_BEHIND * odds, terms.behind, np.ones(rows))
        bad = _at_a_mean(_OF_NOT_CURING * odds, terms.bad_if_behind, special.expit(behind))
        self.falls_behind = special.expit(behind + _OF_FALLING_BEHIND * terms.stress)
        self._bad_odds = bad + _OF_NOT_CURING * terms.stress
        self.behind = noise(seed, "behind").random(rows) < self.falls_behind

    def bad_if_behind(self, policy: str) -> Floats:
        """Every shortfall has the same mean. Strained collectors work the large balances, and leave the smallest."""
        base, terms = special.expit(self._bad_odds), self._terms
        if policy == IN_LOG_ODDS:
            mean = np.average(base, weights=self.falls_behind) + terms.shortfall
            return np.asarray(special.expit(_at_a_mean(self._bad_odds, mean, self.falls_behind)))
        size = self.features["amount"].rank(pct=True).to_numpy() if "amount" in self.features else 1.0 - self.inside
        hit = {REFERENCE: 0 * base, UNIFORM: 1 + 0 * base, BY_SEGMENT: self.inside, STRAINED: size < terms.segment}[
            policy
        ]
        return np.asarray(
            np.minimum(base + terms.shortfall * hit / (np.average(hit, weights=self.falls_behind) or 1), 1)
        )

    def risk(self, policy: str) -> Floats:
        return np.asarray(self.falls_behind * self.bad_if_behind(policy))

    def bad(self, policy: str) -> Mask:
        """The same luck under every policy."""
        return np.asarray(
            self.behind & (noise(self._seed, "cure").random(len(self.behind)) < self.bad_if_behind(policy))
        )

    def tape(self, policy: str, chance: Floats | float = 0.5, *, logged: bool = True) -> pd.DataFrame:
        """Those who fall behind get `policy`, under the name `new`, with this chance, and otherwise `old`."""
        gets = noise(self._seed, "arm").random(len(self.behind)) < chance
        return self.features.assign(
            application_id=exports.ids(np.arange(len(gets))),
            decision="approved",
            bad=np.where(gets, self.bad(policy), self.bad(REFERENCE)).astype(int),
            servicing_policy=pd.Series(np.where(gets, "new", "old")).where(self.behind),
            servicing_probability=np.where(
                self.behind & logged, np.where(gets, chance, 1 - np.asarray(chance)), np.nan
            ),
        )


def _at_a_mean(log_odds: Floats, mean: float, weights: Floats) -> Floats:
    return np.asarray(
        log_odds + optimize.brentq(lambda by: weights @ (special.expit(log_odds + by) - mean), -40, 40, xtol=1e-6)
    )
