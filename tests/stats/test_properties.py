"""What must hold for any input, beside the reference values for a few."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from lender_ops.book.calendar import Horizon
from lender_ops.book.columns import greatest, least
from lender_ops.results import Unknown
from lender_ops.stats.calibration import binomial_p, binomial_p_lower
from lender_ops.stats.ranking import ranking
from lender_ops.stats.shares import Share, chance_of_change, chance_of_rise

SHARES = st.integers(1, 10**6).flatmap(lambda trials: st.builds(Share, st.integers(0, trials), st.just(trials)))
SCORED_LOANS = st.lists(st.tuples(st.integers(-5, 5), st.booleans()), min_size=80, max_size=150)


@given(SHARES)
def test_a_shares_interval_holds_it_mirrors_its_complement_and_narrows_with_more_trials(share):
    found, opposite = share.estimate(), Share(share.trials - share.events, share.trials).estimate()
    larger = Share(4 * share.events, 4 * share.trials).estimate()
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert (found.low, found.high) == pytest.approx((1 - opposite.high, 1 - opposite.low), abs=1e-9)
    assert larger.high - larger.low < found.high - found.low


@given(SHARES, SHARES)
def test_a_change_is_as_likely_from_either_side_and_a_fall_is_no_sign_of_a_rise(now, before):
    assert 0 <= chance_of_change(now, before) <= 1
    assert chance_of_change(now, before) == pytest.approx(chance_of_change(before, now), abs=1e-6)
    assert now.rate > before.rate or chance_of_rise(now, before) > 0.2


@given(SHARES, st.floats(0.001, 0.999), st.sampled_from([0, 0.01, 0.1]))
def test_more_bads_are_never_less_alarming_and_the_two_tails_cover_everything(share, rate, correlation):
    assume(share.events < share.trials)
    upper = binomial_p(share, rate, correlation)
    assert binomial_p(Share(share.events + 1, share.trials), rate, correlation) <= upper + 1e-9
    assert upper + binomial_p_lower(share, rate, correlation) >= 1 - 1e-6


@given(SCORED_LOANS)
def test_the_auc_is_scikit_learns_whatever_the_ties_the_order_and_the_scale(loans):
    risk, bad = (np.array(each) for each in zip(*loans, strict=True))
    assume(not isinstance(found := ranking(risk.astype(float), bad), Unknown))
    assert found.auc.value == pytest.approx(roc_auc_score(bad, risk))
    assert ranking(np.exp(risk)[::-1], bad[::-1]).auc.value == pytest.approx(found.auc.value)
    assert found.auc.low <= found.auc.value <= found.auc.high


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(-25_000, 47_000))), st.sampled_from("fd"))
def test_each_groups_extremes_pass_over_gaps_in_either_precision(rows, precision):
    groups, values = np.array([group for group, _ in rows], int), np.array([value for _, value in rows], precision)
    for ours, theirs in ((least, min), (greatest, max)):
        wanted = [theirs((v for g, v in rows if g == group and v is not None), default=np.nan) for group in range(4)]
        assert np.array_equal(ours(groups, values, 4), wanted, equal_nan=True)


@given(st.integers(-25_000, 47_000), st.sampled_from("fd"))
def test_a_loan_ages_by_one_month_at_a_time_and_twelve_in_a_year(start, precision):
    days = np.arange(start, start + 367).astype(precision)
    ages = Horizon(12, "months").completed(np.full_like(days, start), days)
    assert (ages[0], ages[-1]) == (0, 12) and set(np.diff(ages)) == {0, 1}
