import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from lender_ops import Refused
from lender_ops.shadow.fates import fates
from lender_ops.shadow.scenario import SHIPPED, Scenario, Shock
from lender_ops.shadow.world import cohort, simulate
from tests.shadow.helpers import CALM, LAST

BUSINESS = Scenario.shipped("small-business")
FEED = [name for name, each in BUSINESS.variables.items() if each.needs]
EXAMPLE = re.search(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/scenarios.md").read_text("utf-8"), re.S)[1]


def test_surgery_moves_descendants_and_nothing_else():
    before, after = (cohort(BUSINESS, 2_000, 1, do) for do in ({}, {"debt": 90_000}))
    moved = {name for name in before.recorded if not before.recorded[name].equals(after.recorded[name])}
    assert moved == {"debt", "utilization", "late_invoices", "inquiries"}
    step = np.log(90_000 / 38_000) / 0.7 - before.key.causes["debt"]
    total = 0.15 + 0.4 * (0.4 + 0.5 * 0.5 + 0.3 * 0.15)  # every path, from the scenario file
    in_house = before.servicing == 0
    assert (special.logit(after.key.risk) - special.logit(before.key.risk))[in_house] == pytest.approx(
        total * step[in_house]
    )
    assert (after.key.bad >= before.key.bad)[step > 0].all()


def test_linking_a_feed_reveals_the_block_that_was_always_there():
    before, linked, unlinked = (
        cohort(BUSINESS, 2_000, 2, do) for do in ({}, {"bank_feed": "linked"}, {"bank_feed": "unlinked"})
    )
    had = (before.recorded["bank_feed"] == "linked").to_numpy()
    assert (before.recorded[FEED].notna().to_numpy() == had[:, None]).all()
    assert (linked.recorded[FEED].notna().all(axis=None), unlinked.recorded[FEED].isna().all(axis=None)) == (True, True)
    assert linked.recorded[had].equals(before.recorded[had])
    assert special.logit(linked.key.risk[~had]) == pytest.approx(special.logit(before.key.risk[~had]) - 0.15)
    assert np.std(linked.score[~had] - before.score[~had]) > 10


def test_private_information_confounds_only_together_with_a_hidden_risk():
    def gap(**dials):
        world = cohort(CALM.turned(cutoff_depth=0, **dials), 40_000, 3)
        return world.key.risk[~world.decisions.approved].mean() - world.key.risk[world.decisions.approved].mean()

    assert gap(private_information=1, hidden_confounding=1) > 0.1
    assert gap(private_information=0, hidden_confounding=1) == pytest.approx(0, abs=0.005)
    assert gap(private_information=1, hidden_confounding=0) == pytest.approx(0, abs=0.005)


def test_extra_risk_below_the_cutoff_touches_no_approved_loan():
    plain, kinked = (cohort(CALM.turned(cutoff_depth=1, risk_below_cutoff=extra), 5_000, 4) for extra in (0, 0.5))
    assert np.array_equal(kinked.key.risk > plain.key.risk, ~plain.decisions.approved)


def test_a_proxy_follows_the_group_and_moves_the_score_but_no_ones_risk():
    majority, minority = (cohort(BUSINESS, 5_000, 5, {"owner_group": group}) for group in ("majority", "minority"))
    assert np.array_equal(majority.key.risk, minority.key.risk)
    assert majority.decisions.approved.mean() > minority.decisions.approved.mean() + 0.02
    assert "owner_group" not in BUSINESS.features


def test_a_servicing_policy_changes_only_its_own_loans():
    both, one = (simulate(each, LAST, 6) for each in (BUSINESS, BUSINESS.but(servicing={})))
    assert np.array_equal(both.key.risk != one.key.risk, both.servicing == 1)
    assert (both.last_day - both.day[both.servicing == 1]).max() == 449


def test_a_shock_multiplies_the_hazard_on_its_dates_only():
    loans = CALM.loans.model_copy(update={"default_timing": 1, "monthly_payoff": 1e-9})
    shock, risk = Shock(days_before_end=800, days=100, hazard=3), np.full(400_000, 0.1)
    calm, shocked = (fates(loans, risk, 7, each, 1_000)[1] for each in (None, shock))

    def hazard(ages, first):
        return -np.log(np.mean(ages >= first + 100) / np.mean(ages >= first))

    assert [hazard(shocked, age) / hazard(calm, age) for age in (100, 200, 300)] == pytest.approx([1, 3, 1], rel=0.05)


def test_with_a_share_by_the_horizon_risk_is_the_rate_that_is_seen():
    loans = CALM.loans.model_copy(update={"share_of_bads_by_horizon": 0.4, "monthly_payoff": 0.2})
    bad_after = fates(loans, np.full(200_000, 0.1), 8)[1]
    assert (np.mean(bad_after < 365), np.isfinite(bad_after).mean()) == pytest.approx((0.1, 0.25), abs=0.003)


@pytest.mark.parametrize("name", [*SHIPPED, "the docs' example"])
def test_each_scenarios_sample_imports_and_shows_its_own_bad_rate(name, new_lender, tmp_path):
    (example := tmp_path / "example.toml").write_text(EXAMPLE, "utf-8")
    given = name if name in SHIPPED else example
    scenario = Scenario.named(str(given))
    lender = new_lender(f"[outcome]\nhorizon_months = {scenario.loans.horizon_months:g}")
    table = pd.read_csv(lender.shadow.sample(tmp_path / "made.csv", 6_000, scenario=given).file)
    assert lender.import_data(tmp_path / "made.csv").added == 6_000
    found, approved = lender.evidence().approved, table.query("override == 0 and score >= @scenario.policy.cutoff")
    assert found.matured > 500
    assert found.bad_rate == pytest.approx(approved["bad"].mean(), abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("causes = { cash = 0.5 }", "causes = { cahs = 0.5 }", "amount depends on cahs"),
        ('needs = "feed=linked"', 'needs = "feed=on"', "feed=on"),
        ("[variables.amount]", "[variables.size]", "named amount"),
        ("centre = 4000", "centre = 0", "above 0 for a log"),
        ("monthly_payoff", "payoff", "not a known key"),
        ("[variables.cash]", "[variables.score]", "score is one of our own columns"),
        ("centre = 9000", "centre = 9000\nmissing = 0.1", "named amount"),
    ],
)
def test_a_faulty_scenario_is_refused_with_its_cause(old, new, cause, tmp_path):
    (path := tmp_path / "faulty.toml").write_text(EXAMPLE.replace(old, new), "utf-8")
    with pytest.raises(Refused, match=cause):
        Scenario.named(str(path))
