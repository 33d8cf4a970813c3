from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from lender_ops.experiments.band_loans import credit_for
from lender_ops.stats import betting
from tests.experiments import programmes
from tests.experiments.programmes import World

BETS = betting.Bets(0.15, 1.0, 0.05)


@given(st.floats(1e-6, 1e3), st.floats(0, 1), st.floats(0.001, 0.99))
def test_no_bet_gains_on_average_at_a_loans_own_risk(stake, risk, guess):
    if_good, if_bad = (betting._logs(np.array(stake), bad, guess) + stake * risk for bad in (0.0, 1.0))
    assert (1 - risk) * np.exp(if_good) + risk * np.exp(if_bad) <= 1 + 1e-9


@pytest.mark.parametrize("earlier_loans", [0, 200, 500])
def test_the_bound_is_where_a_plain_product_of_bets_reaches_twenty(earlier_loans):
    rng = np.random.default_rng(3)
    size, bad, earlier = rng.lognormal(0, 0.8, 500), rng.random(500) < 0.1, np.arange(500) < earlier_loans

    def wealth(p):
        total = 0
        for stake, faith in zip(betting._STAKES / 0.85, np.exp(betting._FAITH), strict=True):
            t = stake * size
            q = np.array([(max(np.roots([1, -1 - each, 0.91 * each])) - 1) / each for each in t])
            factors = np.exp(t * (p - q)) * (1 + t * (q - bad))
            start = 0.5 + 0.5 * 0.2 * factors[earlier].prod() if earlier_loans else 1
            total += faith * start * factors[~earlier].prod()
        return np.log(total / 20)

    (bound,) = BETS.upper(size, bad, np.zeros(500, int), earlier, 0.2)
    assert bound == pytest.approx(optimize.brentq(wealth, 0, 0.5), abs=1e-5)


def test_both_bounds_hold_at_every_look_though_large_loans_are_riskier():
    misses = []
    for seed in range(400):
        rng = np.random.default_rng(seed)
        large = rng.random(1_500) < 0.1
        size, truth = np.where(large, 3.0, 0.3), (0.3 * 0.25 + 0.27 * 0.04) / 0.57
        loans = size, rng.random(1_500) < np.where(large, 0.25, 0.04), np.arange(1_500) // 10, large & False, 1
        misses.append([(BETS.upper(*loans) < truth).any(), (BETS.lower(*loans) > truth).any()])
    assert 0 < np.sum(misses, axis=0).max() <= stats.binom.ppf(0.99, len(misses), 0.05)


def test_the_loans_forecast_for_a_verdict_are_those_that_give_one():
    rule, size = programmes.rule(0), np.full(5_000, 5_000.0)
    bad, nobody = np.arange(5_000) % 12 == 6, np.zeros(5_000, bool)
    high = rule.high(programmes.step_rule.Matured(size, bad, nobody, np.arange(5_000), nobody))
    needed = rule.loans_for_a_verdict(size[:1], np.array([1 / 12, 0.13]))
    assert (needed[0], needed[1]) == (pytest.approx((high < 0.15).argmax(), rel=0.15), np.inf)


def test_the_credits_of_every_band_that_could_be_picked_add_up_to_at_most_one():
    seen = np.arange(620.0, 660)
    credits = [credit_for(seen, floor, top, {620, 640, 650, 660}) for floor, top in combinations(range(620, 661), 2)]
    assert 0.9 < sum(credits) <= 1 + 1e-9


@pytest.mark.long
def test_a_break_even_band_seldom_advances_and_a_sound_one_soon_does():
    even, sound = World(correlation=0.01, loans_a_month=300), World(0.09)
    assert np.mean([programmes.month_of_advance(even.loans(seed)) < np.inf for seed in range(400)]) < 0.07
    assert np.median([programmes.month_of_advance(sound.loans(seed)) for seed in range(200)]) < 19.5


@pytest.mark.long
def test_a_bad_band_is_paused_early_and_a_sound_one_with_early_defaults_is_not():
    bad, early = World(0.3), World(0.09, timing=0.5)
    assert np.median([programmes.month_of_pause(bad.loans(seed)) for seed in range(100)]) < 7.5
    assert np.mean([programmes.month_of_pause(early.loans(seed)) < np.inf for seed in range(200)]) < 0.08
