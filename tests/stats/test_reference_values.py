"""The statistics against published values, other implementations and known truths."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight
from statsmodels.stats.proportion import proportion_confint

from lender_ops.results import Unknown
from lender_ops.stats import association, calibration
from lender_ops.stats.counts import chance_of_count
from lender_ops.stats.incidence import cumulative_incidence
from lender_ops.stats.ranking import ranking
from lender_ops.stats.shares import Share, chance_of_rise
from lender_ops.stats.shift import binned_ks, shift


def test_auc_and_its_error_are_hanley_and_mcneils():
    goods, bads = [33, 6, 6, 11, 2], [3, 2, 2, 11, 33]
    rating = np.concatenate([np.repeat(np.arange(5.0), goods), np.repeat(np.arange(5.0), bads)])
    found = ranking(rating, np.arange(109) >= 58)
    assert (round(found.auc.value, 3), round(found.auc_standard_error, 3)) == (0.893, 0.032)


def test_auc_gini_and_ks_match_other_implementations():
    rng = np.random.default_rng(11)
    risk = rng.normal(size=3000).round(1)
    bad = rng.random(3000) < special.expit(risk - 2)
    found = ranking(risk, bad)
    assert found.auc.value == pytest.approx(roc_auc_score(bad, risk))
    assert found.gini.value == pytest.approx(2 * roc_auc_score(bad, risk) - 1)
    assert found.ks.value == pytest.approx(stats.ks_2samp(risk[bad], risk[~bad]).statistic)


def test_auc_and_ks_intervals_cover_the_truth():
    rng, bad = np.random.default_rng(12), np.arange(600) < 60
    found = [ranking(rng.normal(size=600) + bad, bad) for _ in range(500)]
    auc, ks = stats.norm.cdf(1 / np.sqrt(2)), 2 * stats.norm.cdf(0.5) - 1
    assert 0.92 < np.mean([each.auc.low < auc < each.auc.high for each in found]) < 0.98
    assert np.mean([each.ks.low < ks < each.ks.high for each in found]) > 0.95


def test_one_class_has_no_auc_and_a_perfect_split_is_not_certain():
    assert isinstance(ranking(np.arange(50.0), np.zeros(50, bool)), Unknown)
    assert ranking(np.arange(50.0), np.arange(50) >= 30).auc.low < 0.9


def test_a_group_of_three_gets_a_wide_interval():
    assert Share(3, 3).estimate().low < 0.5
    found = Share(7, 90).estimate()
    assert (found.low, found.high) == pytest.approx(proportion_confint(7, 90, method="jeffreys"))


def test_a_rise_is_tested_as_fisher_does():
    expected = stats.fisher_exact([[30, 170], [90, 910]], alternative="greater").pvalue
    assert chance_of_rise(Share(30, 200), Share(90, 1000)) == pytest.approx(expected)


def test_the_correlated_test_matches_a_simulation_of_the_factor_model():
    rng = np.random.default_rng(13)
    rates = stats.norm.cdf((stats.norm.ppf(0.05) + 0.1 * rng.normal(size=400_000)) / np.sqrt(0.99))
    bads = rng.binomial(2000, rates)
    assert calibration.binomial_p(Share(145, 2000), 0.05, 0.01) == pytest.approx((bads >= 145).mean(), rel=0.03)
    assert calibration.binomial_p_lower(Share(65, 2000), 0.05, 0.01) == pytest.approx((bads <= 65).mean(), rel=0.03)
    assert calibration.likely_range(0.05, 2000, 0.01) == pytest.approx(
        np.quantile(bads, [0.025, 0.975]) / 2000, rel=0.04
    )


def test_brier_and_ece():
    pd, bad = np.array([0.05, 0.05, 0.55, 1.0]), np.array([False, True, True, True])
    assert calibration.brier(pd, bad) == pytest.approx(brier_score_loss(bad, pd))
    assert calibration.expected_calibration_error(pd, bad) == pytest.approx((0.9 + 0.45 + 0) / 4)


def test_cumulative_incidence_matches_statsmodels():
    rng = np.random.default_rng(14)
    age, fate = rng.integers(1, 13, 2000), rng.choice(3, 2000)
    expected = CumIncidenceRight(age, fate).cinc[0]
    assert cumulative_incidence(age, fate == 1, fate == 2, 12)[1:] == pytest.approx(expected)


def test_distances_match_their_definitions():
    before, now = np.array([500, 300, 200]), np.array([80, 60, 60])
    p, q = before / 1000, now / 200
    found = shift(before, now)
    assert found.psi == pytest.approx(((q - p) * np.log(q / p)).sum())
    assert found.jensen_shannon == pytest.approx(jensenshannon(p, q, base=2) ** 2)
    assert found.p_value == pytest.approx(2 * stats.chi2_contingency([before, now], lambda_="log-likelihood").pvalue)
    assert binned_ks(before, now) == pytest.approx(0.1)


def test_the_shift_test_keeps_its_size_far_into_the_tail_with_thin_bins():
    rng, shares = np.random.default_rng(15), np.array([0.3, 0.3, 0.2, 0.1, 0.06, 0.03, 0.009, 0.001])
    p_values = shift(rng.multinomial(20_000, shares, 200_000), rng.multinomial(200, shares, 200_000)).p_value
    assert (p_values < 1e-4).sum() <= 20


def test_correlation_changes_keep_their_size_on_skewed_data():
    rng = np.random.default_rng(16)

    def sample(rows):
        return association.correlations((rng.normal(size=(6, rows)) + rng.normal(size=rows) > 1).astype(float))

    smallest = [association.changes(sample(2000), sample(300), np.arange(6))[0].p_value for _ in range(600)]
    assert np.mean(np.array(smallest) < 0.05) <= 0.06


def test_counts_allow_for_noise_and_growth_but_not_a_collapse():
    rng = np.random.default_rng(17)
    chances = [chance_of_count(c[-1], c[:-1]) for c in rng.negative_binomial(30, 0.1, (2000, 15)).astype(float)]
    assert np.mean(np.array(chances) < 0.01) < 0.02
    growing = 500 * 1.03 ** np.arange(20)
    assert chance_of_count(growing[-1] * 1.03, growing) > 0.05 > 1e-4 > chance_of_count(growing[-1] / 3, growing)
