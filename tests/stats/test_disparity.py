import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from lender_ops.stats.disparity import Means, contrast, within_strata


def shares(events, trials):
    rate, trials = np.divide(events, trials), np.array(trials, float)
    return Means(trials, rate, rate * (1 - rate), trials)


@pytest.mark.parametrize(("events", "trials"), [(40, 70), (300, 500), (14, 30)])
def test_intervals_are_close_to_the_score_intervals_of_statsmodels(events, trials):
    found = contrast(shares([700, events], [1_000, trials]), 0, of_shares=True)
    # For a small group's difference, statsmodels' own score solver leaves its domain. Newcombe's is a closed form.
    for ours, kind, method in ((found.ratio, "ratio", "score"), (found.difference, "diff", "newcomb")):
        theirs = confint_proportions_2indep(events, trials, 700, 1_000, compare=kind, method=method)
        assert ours[1:, 1] == pytest.approx(theirs, abs=0.015)


@pytest.mark.parametrize(("size", "rate"), [(3, 0.6), (10, 0.6), (30, 0.3), (200, 0.7)])
def test_the_ratios_interval_holds_for_small_groups(size, rate):
    """Exactly, over every outcome of the small group."""
    events = np.arange(size + 1)
    _, low, high = contrast(shares([7_000, *events], [10_000, *[size] * (size + 1)]), 0, of_shares=True).ratio[:, 1:]
    assert (high > low).all()
    assert stats.binom.pmf(events, size, rate) @ ((low <= rate / 0.7) & (rate / 0.7 <= high)) > 0.92


@pytest.mark.parametrize(
    "counts", [(55, 100, 700, 1_000), (300, 500, 340, 500), (2, 120, 30, 400), (95, 100, 995, 1_000)]
)
def test_the_test_of_parity_is_close_to_fishers(counts):
    events, trials, base_events, base_trials = counts
    exact = stats.fisher_exact([[events, trials - events], [base_events, base_trials - base_events]], "less").pvalue
    found = contrast(shares([base_events, events], [base_trials, trials]), 0, of_shares=True).chance_lower[1]
    assert stats.norm.ppf(found) == pytest.approx(stats.norm.ppf(exact), abs=0.4)


def test_the_smd_is_cohens_d():
    rng = np.random.default_rng(1)
    codes = (rng.random(5_000) < 0.3).astype(int)
    values = rng.normal(0.4 * codes, 2)
    t = stats.ttest_ind(values[codes == 1], values[codes == 0])
    smd = contrast(Means.by_code(values, codes, 2), 0, of_shares=False).smd[:, 1]
    assert smd[0] == pytest.approx(t.statistic * np.sqrt(1 / codes.sum() + 1 / (1 - codes).sum()), rel=1e-3)
    assert smd[1] < 0.2 < smd[2]


def test_a_difference_within_strata_is_that_of_a_regression_with_fixed_effects():
    rng = np.random.default_rng(2)
    strata = rng.integers(5, size=4_000)
    codes = (rng.random(4_000) < 0.1 + 0.15 * strata).astype(int)
    values = strata + 0.1 * codes + rng.normal(size=4_000)
    fit = sm.OLS(values, np.column_stack([codes, np.eye(5)[strata]])).fit()
    value, error = within_strata(values, codes, 2, strata, 0)
    assert value[1] == pytest.approx(fit.params[0])
    assert error[1] == pytest.approx(fit.bse[0], rel=0.05)
