"""The applicants whom a plan may meet, in worlds where its band is as good or as bad as we choose."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import optimize

from lender_ops.decisions.plan_files import LendingFile, band_of
from lender_ops.decisions.plans import Terms
from lender_ops.errors import Refused
from lender_ops.experiments.demand import Demand
from lender_ops.moments import day_of
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.fates import fates
from lender_ops.shadow.scenario import Mechanism, Scenario, Shock
from lender_ops.shadow.world import AnswerKey, Decisions, World, arrivals, cohort
from lender_ops.stats import Floats, Mask

GOOD, BAD, DOWNTURN, DOWNTURN_AFTER_DAYS = 0.6, 1.6, 2.5, 91
"""Bad rates as multiples of break-even; and how much a downturn multiplies a good band's hazard, and from when."""
_POOL_ROWS, _FEWEST_IN_THE_BAND, _MOST_ARRIVALS = 200_000, 30, 1_000_000
_RESCALINGS = 8
"""Each one makes up for the amounts that the last pushed against the ceiling."""


@dataclass(frozen=True)
class Weather:
    name: str
    bad_rate: float
    """The share of the next band's money that goes bad within the horizon, in the long run and with no downturn."""
    has_downturn: bool = False


def weathers(break_even: float, assumed: float | None) -> list[Weather]:
    good, bad = GOOD * break_even, min(BAD * break_even, (1 + break_even) / 2)
    planned = [Weather("as planned", assumed)] if assumed else []
    return [
        *planned,
        Weather("good", good),
        Weather("break-even", break_even),
        Weather("bad", bad),
        Weather("downturn", good, True),
    ]


@dataclass(frozen=True)
class Pool:
    """A large sample of the people whom a plan could draw. Each run resamples it."""

    scenario: Scenario
    """With only their volume, and none of the fitted mechanisms."""
    score: Floats
    amount: Floats
    pd: Floats
    odds: Floats
    take_up: Floats
    in_the_next_band: Mask

    @classmethod
    def of(cls, scenario: Scenario, terms: Terms, demand: Demand, share_by_horizon: float) -> Self:
        """The world holds the mix of all its years. Each step's volume and mean amount are set to the recent ones."""
        file, world = terms.file, cohort(scenario, scenario.at_most(_POOL_ROWS), 0)
        assert isinstance(file, LendingFile) and terms.rates
        if demand.a_day.sum() * (file.ends - file.starts).days > _MOST_ARRIVALS:
            raise Refused(f"A dry-run takes up to {_MOST_ARRIVALS:,} eligible applicants. Shorten the plan.")
        (floor, top), steps = band_of(file, terms.score), len(terms.rates.floors)
        amount = np.ones(len(world.day)) if file.assume.amount else world.recorded["amount"].to_numpy()
        kept = (world.score >= floor) & (world.score < top) & ~world.decisions.knocked_out
        kept &= (amount > 0) & (amount <= file.max_amount) & ~(np.nan_to_num(world.pd, nan=2) > (file.max_pd or 2))
        step = np.searchsorted(-np.array(terms.rates.floors), -world.score[kept])
        if (count := np.bincount(step, minlength=steps))[0] < _FEWEST_IN_THE_BAND or not demand.a_day[0]:
            raise Refused("The world has almost nobody in this plan's next band and within its ceilings.")
        weights = (demand.a_day / count.clip(1))[step]
        rows = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(len(step)) + 0.5) / len(step))
        who, step = np.flatnonzero(kept)[rows], step[rows]
        amount, wanted = amount[who], demand.amount / terms.settings.minor_units
        for _ in range(_RESCALINGS):
            amount = np.minimum(
                amount * (wanted * np.bincount(step, None, steps))[step] / np.bincount(step, amount)[step],
                file.max_amount,
            )
        loans = scenario.loans.model_copy(update={"share_of_bads_by_horizon": share_by_horizon})
        bare = scenario.but(
            learned={}, risk=Mechanism(), model=Mechanism(), applications_a_day=demand.a_day.sum(), loans=loans
        )
        take_up = np.full(len(who), file.assume.take_up) if file.assume.take_up else world.key.take_up[who]
        odds = special.logit(world.key.risk[who].clip(1e-6, 1 - 1e-6))
        return cls(bare, world.score[who], amount, np.nan_to_num(world.pd[who], nan=0.5), odds, take_up, step == 0)

    def at(self, bad_rate: float) -> Self:
        """Everyone's odds move by one amount, so deeper bands stay worse than the next."""
        odds, money = self.odds[self.in_the_next_band], (self.amount * self.take_up)[self.in_the_next_band]
        by = optimize.brentq(lambda by: np.average(special.expit(odds + by), weights=money) - bad_rate, -40, 40)
        return replace(self, odds=self.odds + by)

    def future(self, terms: Terms, days: range, seen_until: int, has_downturn: bool, seed: int) -> World:
        """A run's economy is luck that lasts, at the correlation that the plan's stress margin allows for."""
        assert isinstance(terms.file, LendingFile)
        day = arrivals(self.scenario, np.array(days), seed)
        who, luck = (
            noise(seed, "who").integers(len(self.odds), size=len(day)),
            terms.settings.monitoring.default_correlation,
        )
        economy = np.sqrt(luck) * noise(seed, "economy").standard_normal()
        risk = special.ndtr((special.ndtri(special.expit(self.odds[who])) + economy) / np.sqrt(1 - luck))
        begins = day_of(terms.file.ends) - days[0] - DOWNTURN_AFTER_DAYS
        shock = Shock(days_before_end=begins, days=100_000, hazard=DOWNTURN) if has_downturn else None
        waits = np.minimum(noise(seed, "booking").geometric(0.3, len(day)), terms.file.offer_days - 1)
        books_after = np.where(noise(seed, "take_up").random(len(day)) < self.take_up[who], waits, np.inf)
        ends = fates(self.scenario.loans, risk, seed, shock, day_of(terms.file.ends) - day)
        nobody, key = np.zeros(len(day), bool), AnswerKey({}, self.take_up[who], risk, *ends, books_after)
        return World(
            self.scenario, seed, seen_until, day, pd.DataFrame({"amount": self.amount[who].round()}).clip(lower=1),
            self.score[who], self.pd[who], Decisions(nobody, nobody, ~nobody, np.full(len(day), np.nan)),
            np.full(len(day), -1), key,
        )  # fmt: skip
