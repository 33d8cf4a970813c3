from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.stats import norm

from lender_ops import Unknown
from lender_ops.decisions.plans import Hurdle
from lender_ops.experiments.band_loans import credit_after_a_lottery
from lender_ops.experiments.forecast import best_rates
from lender_ops.experiments.step_rule import Matured, Rule, stress_margin
from tests.decisions import programmes
from tests.decisions.helpers import LOTTERY, SETTINGS, Bank
from tests.helpers import applications, monthly_performance

pytestmark = pytest.mark.usefixtures("undrawn")

MARKET = programmes.Market(a_day=20)
PLAN = LOTTERY | {"max_principal": 1_500_000, "steps": [640]}
ASSUMED = {"applications_a_day": 50, "amount": 5_000, "take_up": 1, "bad_rate": 0.1}


@pytest.fixture
def stocked(bank):
    bank.import_data(MARKET.history(5))
    return bank


def test_no_other_rates_buy_more_precision_for_the_money():
    people, amount, bad = np.array([30, 20, 10]), np.array([9_000, 5_000, 2_000]), np.array([0.08, 0.2, 0.4])

    def variance(shares):
        return (people**2 * bad * (1 - bad) / (np.exp(shares) / np.exp(shares).sum() * 20_000 / amount)).sum()

    shares = np.exp(optimize.minimize(variance, np.zeros(3), method="Nelder-Mead", tol=1e-10).x)
    searched = shares / shares.sum() * 20_000 / (people * amount)
    assert best_rates(20_000, people * amount, bad, amount) == pytest.approx(searched, rel=1e-4)


@pytest.mark.parametrize("probability", [None, 0.05, 0.4])
@pytest.mark.long
def test_the_forecast_matches_simulated_programmes(stocked, probability):
    forecast = stocked.plan(PLAN | {"probability": probability}).forecast
    stocked.start(**PLAN, probability=probability)
    plan, key = programmes.approved_plan(stocked)
    found = []
    for seed in range(200, 300):
        applicants = MARKET.applicants(seed)
        chance, won, booked = programmes.in_memory(plan, key, applicants)
        loans = won & applicants["books_after"].notna()
        bad = np.random.default_rng([seed, 1]).random(len(won)) < (700 - applicants["score"]) / 400
        found.append([booked, loans.sum(), np.average(bad[loans], weights=1 / chance[loans])])
    booked, loans, _ = np.mean(found, axis=0)
    assert (forecast.principal, forecast.loans) == pytest.approx((booked, loans), rel=0.08)
    assert forecast.interval.high - forecast.interval.low == pytest.approx(3.92 * np.std(found, axis=0)[2], rel=0.2)
    assert (forecast.closes_on is not None) == (probability == 0.4)


def test_costs_are_over_the_loans_life(bank):
    forecast = bank.plan(LOTTERY | {"probability": 0.01, "assume": ASSUMED}).forecast
    assert (forecast.loans, forecast.principal) == pytest.approx((90, 450_000))
    assert vars(forecast.expected_cost) == pytest.approx(
        {"bad_rate": 0.2, "losses": 54_000, "margin": 54_000, "net": 0}
    )
    rng = np.random.default_rng(0)

    shared = norm.cdf((norm.ppf(1 / 3) + 0.1 * rng.standard_normal(100_000)) / np.sqrt(0.99))
    assert forecast.stressed_cost.bad_rate == pytest.approx(
        np.quantile(rng.binomial(90, shared) / 90, 0.975), abs=0.012
    )


def test_economics_by_band_and_the_share_measured_on_seasoned_loans(tmp_path):
    toml = SETTINGS.replace("share_of_bads_by_horizon = 0.5", "").replace("horizon_months = 12", "horizon_months = 6")
    with Bank.at(tmp_path, settings=toml.replace("margin = 0.15", "margin = { 600 = 0.3, 660 = 0.1 }")) as bank:
        plan = LOTTERY | {"probability": 0.01, "assume": ASSUMED}
        assert "share_of_bads_by_horizon" in bank.plan(plan).forecast.expected_cost.reason
        table = applications(3, first="2024-01-01", last="2024-10-31")
        bank.import_data(table)
        bank.import_data(monthly_performance(table, 3, risk=np.full(len(table), 0.3)))
        cost = bank.plan(plan).forecast.expected_cost
        assert 0.1 / cost.bad_rate == pytest.approx((182.5 - 80) / 280, abs=0.04)
        assert cost.margin / (1 - cost.bad_rate) == pytest.approx(0.3 * cost.losses / cost.bad_rate / 0.6)


def test_an_empty_book_gives_no_forecast_and_pricing_writes_nothing(bank):
    bank.status()
    position, brief = bank.position(), bank.plan(LOTTERY | {"probability": 0.05, "legal_reference": "<script>"})
    assert isinstance(brief.forecast, Unknown) and bank.position() == position
    page = Path(brief.report).read_text("utf-8")
    assert "There is no forecast" in page and "<script>" not in page


def test_rates_are_frozen_at_the_proposal(stocked):
    rates = stocked.propose(PLAN, by="analyst").terms["rates"]
    stocked.import_data(programmes.Market(a_day=60).history(8))
    assert stocked.approve("spring", by="officer").terms["rates"] == rates
    assert rates["620"] > rates["640"]
    assert stocked.ask("A", score=640).approval_probability == pytest.approx(rates["640"], rel=0.02)


def test_a_policys_brief_counts_who_is_swapped_and_warns_of_lending_blind(stocked):
    brief = stocked.plan({"kind": "policy", "name": "looser", "cutoff": 640})
    assert brief.forecast.newly_approved / brief.forecast.applicants == pytest.approx(0.25, abs=0.03)
    assert "unidentified" in brief.warnings[0]


def test_a_band_that_was_once_lent_to_is_priced_at_its_own_outcomes(bank):
    table = applications(4, first="2025-01-01").assign(decision="approved", pd=0.6)
    bad = np.where(table["applied_at"] < "2026-01-01", table.index % 5 == 0, np.nan)
    bank.import_data(table.assign(booked_at=table["applied_at"], bad=bad, amount=5_000))
    assert bank.plan(LOTTERY | {"steps": []}).forecast.assumed_bad_rate == pytest.approx(0.2, abs=0.03)


def prospect(bank, **terms):
    assume = {"applications_a_day": 60, "amount": 5_000, "take_up": 1, "bad_rate": 0.04}
    plan = LOTTERY | {"worst_score": 650, "steps": [], "probability": 0.2, "assume": assume | terms.pop("assume", {})}
    brief = bank.plan(plan | terms)
    return brief.verdict, " ".join(brief.warnings)


def test_the_budget_that_settles_a_band_does_so_four_times_in_five(bank):
    budget, rng, nobody = prospect(bank)[0].to_settle, np.random.default_rng(5), np.zeros(10**4, bool)
    margin = stress_margin(0.1, 0.01, 0.05)
    hurdle = Hurdle(
        break_even=0.1, stress_margin=margin, loan_size=1, loss_given_default=0.6, share_by_horizon=0.5,
        assumed_bad_rate=None,
    )  # fmt: skip
    count, credit = round(budget.loans), credit_after_a_lottery(1)
    loans = (
        Matured(np.ones(count), rng.random(count) < 0.04, nobody[:count], np.zeros(count, int), ~nobody[:count], credit)
        for _ in range(1_000)
    )
    assert np.mean([Rule(hurdle, 0.05).high(each)[0] < 0.1 for each in loans]) == pytest.approx(0.8, abs=0.06)
    assert budget.principal == pytest.approx(5_000 * budget.loans)


def test_a_small_budget_is_said_to_teach_nothing_and_a_large_one_is_worth_more(bank):
    (small, warned), (large, quiet) = (prospect(bank, max_principal=cap) for cap in (100_000, 9_000_000))
    assert ("next to nothing" in warned, small.verdict_on, "next to nothing" in quiet) == (True, None, False)
    assert small.chance_right < 0.05 < 0.6 < large.chance_right
    assert date(2028, 2, 1) < large.verdict_on < large.matured_on
    whole_band = 60 * 365.25 * 5_000 * (0.15 - 0.04 / 0.5 * 0.75)
    assert small.gain_a_year < 0.6 * whole_band < large.gain_a_year < whole_band


def test_no_budget_settles_a_band_at_break_even(bank):
    assert "too near" in prospect(bank, assume={"bad_rate": 0.09})[0].to_settle.reason


def test_loans_from_too_few_months_give_no_verdict(bank):
    assert prospect(bank, max_principal=9_000_000, probability=0.9)[0].verdict_on is None


def test_loans_from_the_top_of_a_band_do_not_lower_the_bad_rate_assumed_for_all_of_it(bank):
    score = np.tile(np.arange(600, 660), 40)
    tested = score >= 650
    dates = pd.Timestamp("2025-06-01") + pd.to_timedelta(np.arange(len(score)) * 575 // len(score), "D")
    book = {"applied_at": dates, "score": score, "pd": 0.3, "amount": 5_000, "application_id": np.arange(len(score))}
    bought = {"decision": np.where(tested, "approved", "declined"), "approval_probability": np.where(tested, 0.9, 0)}
    bank.import_data(pd.DataFrame(book | bought | {"bad": np.where(tested, score == 650, np.nan)}))
    rates = [bank.plan(LOTTERY | {"worst_score": worst, "steps": []}).forecast.assumed_bad_rate for worst in (650, 600)]
    assert rates == pytest.approx([0.1, 0.3], abs=0.01)
