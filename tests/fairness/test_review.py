import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from typer.testing import CliRunner

import lender_ops
from lender_ops import Refused
from lender_ops.cli.main import app
from lender_ops.errors import Forbidden
from tests.fairness import census, worlds
from tests.fairness.worlds import status_of


def reviewed(new_lender, kind, seed=11, more="", change=lambda table: table, **gaps):
    world = worlds.world(kind, seed, **gaps)
    lender = new_lender(worlds.settings(world, more))
    lender.import_data(change(worlds.tape(world)))
    return lender, lender.fairness()


def decided(**groups):
    """Each group is (approved, applications)."""
    rows = [(name, "approved" if i < yes else "declined") for name, (yes, size) in groups.items() for i in range(size)]
    return pd.DataFrame(rows, columns=["sex", "decision"]).replace("blank", "").rename_axis("application_id")


def by_group(review, attribute):
    return {each.group: each for each in review.groups if each.attribute == attribute}


def test_a_blind_score_passes_at_the_same_risk_though_its_raw_ratio_fails(new_lender):
    _, found = reviewed(new_lender, "blind", risk_gap=0.5)
    assert (status_of(found, "approval"), status_of(found, "same risk")) == ("fail", "pass")
    assert "fail" not in {each.status for each in found.proxies}


def test_a_planted_proxy_is_named_and_its_penalty_is_measured(new_lender):
    _, found = reviewed(new_lender, "one proxy")
    proxies, penalty = {each.feature: each for each in found.proxies}, found.same_risk[0].penalty
    assert (found.status, status_of(found, "same risk")) == ("fail", "fail")
    assert penalty.low < 0.5 < penalty.high
    assert {name for name, each in proxies.items() if each.status != "pass"} == {"area_a"}
    assert (proxies["area_a"].status, proxies["area_a"].drives) == ("fail", pytest.approx(1, abs=0.15))
    assert proxies["area_a"].adds_auc < 0.005 < proxies["utilization"].adds_auc
    assert found.same_risk[-1].among == "loans bought at random"


def test_the_penalty_matches_a_logistic_regression_by_statsmodels(new_lender):
    world = worlds.world("one proxy", 11)
    table = worlds.tape(world).query("override == 0").dropna(subset="bad")
    terms = sm.add_constant(np.column_stack([table["group"] == "b", table["score"].astype(float)]))
    theirs = sm.Logit(table["bad"].to_numpy(float), terms).fit(disp=0)
    ours = reviewed(new_lender, "one proxy")[1].same_risk[0].penalty
    assert (ours.value, ours.high - ours.value) == pytest.approx((-theirs.params[1], 1.96 * theirs.bse[1]), abs=0.015)


def test_ten_weak_proxies_show_together(new_lender):
    _, found = reviewed(new_lender, "ten proxies")
    assert max(each.auc for each in found.proxies) < 0.65 < found.together[0].auc
    assert (found.status, status_of(found, "proxies")) == ("fail", "watch")


def test_a_proxy_that_appears_after_launch_fails_the_night_before_any_outcome_can(new_lender):
    lender, found = reviewed(new_lender, "after launch")
    assert (status_of(found, "widening"), status_of(found, "approval")) == ("fail", "pass")
    night, before = lender.nightly("2026-12-31"), lender.nightly("2026-06-30")
    assert (status_of(night, "widening"), status_of(before, "widening")) == ("fail", "pass")
    assert "Raw approval ratios" in Path(night.report).read_text()


def test_a_ruling_with_its_grounds_settles_a_feature_that_only_resembles_the_group(new_lender):
    ruled = '[catalog.area_a]\nruling = "Allowed"\nwhy = "It is not in the score"'
    assert [reviewed(new_lender, "blind", more=more)[1].status for more in ("", ruled)] == ["watch", "pass"]


def test_a_held_aside_sample_is_enough_and_the_rest_are_unknown(new_lender):
    _, found = reviewed(new_lender, "one proxy", change=lambda t: t.assign(group=t["group"].where(t.index % 4 == 0)))
    groups = by_group(found, "group")
    assert (groups["unknown"].applications, groups["b"].status, found.attributes[0].known) == (15_000, "fail", 0.25)


def test_later_stages_are_judged_at_the_same_score(new_lender):
    def unequal(table):
        rng, is_b, loan = np.random.default_rng(0), table["group"] == "b", table["booked_at"].notna()
        table["rate"] = (0.2 - (table["score"] - 660) / 2_000 + 0.01 * is_b + rng.normal(0, 0.005, len(table))).where(
            loan
        )
        table["servicing_policy"] = np.where(
            loan, np.where(rng.random(len(table)) < 0.2 + 0.3 * is_b, "agency", "own"), ""
        )
        vetoed = is_b & (table["override"] == 1) & (table.index % 4 > 0)
        table.loc[vetoed, ["decision", "override"]] = "declined", 0
        table.loc[vetoed, ["booked_at", "principal", "rate", "term_months", "bad", "servicing_policy"]] = None
        return table

    def stages(change):
        found = reviewed(new_lender, "blind", risk_gap=0.4, change=change)[1]
        return {each.stage: each for each in found.stages if each.group == "b"}

    found, fair = stages(unequal), stages(lambda table: table)
    assert {name: found[name].status for name in ("override", "price", "collections: agency", "booking")} == {
        "override": "fail", "price": "watch", "collections: agency": "watch", "booking": "pass"
    }  # fmt: skip
    assert found["price"].at_same_score.value == pytest.approx(0.01, abs=0.001)
    assert found["price"].marginal_effect.high > found["price"].at_same_score.high
    assert fair["override"].status not in ("fail", "watch")


def test_totals_reconcile_and_a_group_of_three_never_passes_or_sets_the_status(new_lender):
    lender = new_lender('[protected.sex]\nreference = "Male"\n[protected.age]\nbins = [25]')
    table = decided(male=(700, 1_000), MALE=(70, 100), female=(690, 1_000), other=(3, 3), blank=(10, 40))
    lender.import_data(table.assign(age=np.resize([20, 30, 40], len(table))))
    found = lender.fairness()
    for attribute in ("sex", "age", "sex × age"):
        assert sum(each.applications for each in by_group(found, attribute).values()) == len(table)
    groups = by_group(found, "sex")
    assert (groups["male"].applications, groups["unknown"].applications, groups["female"].air) == (
        1_100,
        40,
        0.69 / 0.7,
    )
    assert (groups["other"].status, groups["other"].low < 0.8 < 1 < groups["other"].high) == ("insufficient", True)
    assert next(check.status for check in found.checks if check.subject == "sex: approval") == "pass"
    assert found.status == "insufficient"  # there are no outcomes


def test_reports_and_the_stored_night_hold_no_small_cell(new_lender):
    lender = new_lender('[protected.sex]\nreference = "male"')
    lender.import_data(decided(**{"male": (700, 1_003), "<b>female": (690, 1_001), "rarest": (1, 3)}))
    night, folder = lender.nightly(), str(lender.workspace.folder)
    printed = CliRunner().invoke(app, ["-w", folder, "fairness"]).stdout
    for text in (Path(lender.fairness().report).read_text(), Path(night.report).read_text(), repr(night), printed):
        assert "female" in text
        assert not any(each in text for each in ("rarest", "1,003", "1003,"))
    assert {each.approval_rate for each in night.fairness.groups} == {0.698, 0.689}
    assert "<b>female" not in Path(night.report).read_text()


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("", "no protected attribute"),
        ('[protected.sex]\nreference = "m"', "'m', is not one of its groups (female, male)"),
        ("[protected.race]", "no application has a value"),
        ('[protected.race]\nestimate = "bisg"\n[fairness]\nsurname_table = "none.csv"', "There is no file"),
    ],
)
def test_what_cannot_be_judged_says_why(new_lender, toml, words):
    lender = new_lender(toml)
    lender.import_data(decided(male=(70, 100), female=(70, 100)))
    found = lender.fairness()
    assert (found.status, words in found.checks[0].message) == ("insufficient", True)


def test_a_book_of_only_funded_loans_does_not_pass_on_approvals(new_lender):
    lender = new_lender("[protected.sex]")
    lender.import_data(decided(male=(500, 500), female=(500, 500)))
    assert {each.status for each in lender.fairness().groups} == {"insufficient"}


def test_the_command_exits_with_1_on_a_failure_and_gives_the_agreed_keys(new_lender):
    lender = new_lender("[protected.sex]")
    lender.import_data(decided(male=(800, 1_000), female=(1_000, 2_000)))
    done = CliRunner().invoke(app, ["-w", str(lender.workspace.folder), "fairness", "--json"])
    found = json.loads(done.stdout)
    assert (done.exit_code, found["status"], found["proxies"]) == (1, "fail", [])
    assert {
        "attribute": "sex",
        "group": "female",
        "applications": 2_000,
        "approval_rate": 0.5,
        "air": 0.625,
        "status": "fail",
    }.items() <= found["groups"][0].items()


def test_rows_need_the_fair_lending_role_and_are_logged(any_lender, tmp_path):
    any_lender.import_data(decided(male=(1, 2), female=(1, 1)))
    tokens = {role: any_lender.create_token(role, role) for role in ("admin", "fair_lending")}
    for attempt in ({}, {"token": tokens["admin"]}):
        with pytest.raises(Forbidden if attempt else Refused):
            any_lender.fairness(rows=tmp_path / "rows.csv", **attempt)
    assert not (tmp_path / "rows.csv").exists()
    for _ in range(2):
        any_lender.fairness(rows=tmp_path / "rows.csv", token=tokens["fair_lending"])
    assert list(pd.read_csv(tmp_path / "rows.csv")["sex"]) == ["male", "male", "female"]
    with any_lender.workspace.ledger.read() as view:
        assert view.connection.exec_driver_sql('SELECT "by" FROM disclosures').all() == [("fair_lending",)] * 2


@pytest.mark.parametrize(
    ("ratio", "neighbourhood", "status"),
    [
        (0.75, 0, "insufficient"),
        (0.82, 0.2, "insufficient"),
        (0.68, -0.35, "insufficient"),
        (1, 0, "pass"),
        (0.3, 0, "fail"),
    ],
)
def test_estimates_pass_only_when_every_estimator_does(new_lender, ratio, neighbourhood, status):
    lender = new_lender(census.SETTINGS)
    lender.import_data(table := census.applicants(lender.workspace.folder, 5, ratio=ratio, neighbourhood=neighbourhood))
    found = lender.fairness()
    black = by_group(found, "race")["black"]
    assert (black.status, sum(each.applications for each in found.groups)) == (status, 20_000)
    rates = (table["decision"] == "approved").groupby(table["truth"]).mean()
    assert black.estimators["within place"] == pytest.approx(rates["black"] / rates["white"], abs=0.05)
    if ratio == 0.75:
        assert black.estimators["weighting"] > 0.85
        assert black.estimators["regression"] == pytest.approx(0.75, abs=0.04)


def test_surnames_and_zip_codes_match_as_people_type_them(new_lender):
    lender = new_lender(census.SETTINGS)
    table = census.applicants(lender.workspace.folder, 6, rows=2_000)
    table["race"] = table["truth"].where(table.index < 800)
    lender.import_data(table)
    clean, other = lender.fairness(), new_lender(census.SETTINGS)
    census.applicants(other.workspace.folder, 6)
    zips = other.workspace.folder / "zips.csv"
    zips.write_text("Census extract\n\n" + pd.read_csv(zips).rename(columns=str.upper).to_csv(sep=";", index=False))
    table["surname"] = table["surname"].str.title().str.replace("o", "ó") + np.resize(["", " Jr.", "-Zzzz"], len(table))
    table["zip"] = np.where(table.index % 2, table["zip"].str[1:], table["zip"] + "-1234")
    other.import_data(table)
    assert other.fairness().groups == clean.groups
    match = clean.attributes[1].match
    assert (clean.attributes[1].attribute, match.either, match.agreement > 0.85) == ("race (estimated)", 1, True)


def test_the_census_tables_give_what_surgeo_gives(new_lender, tmp_path):
    surgeo = pytest.importorskip("surgeo")
    table = pd.DataFrame(
        {"surname": ["Diaz", "Washington", "Nguyen", "Olson", "Qqqq"], "zip": ["78201", "60619", "95122", "55101", ""]}
    )
    lender = new_lender('[protected.race]\nestimate = "bisg"')
    lender.import_data(table.rename_axis("application_id").assign(decision="approved"))
    found, ours = lender.fairness(rows=tmp_path / "rows.csv", by="officer"), pd.read_csv(tmp_path / "rows.csv")
    theirs = surgeo.SurgeoModel().get_probabilities(table["surname"][:4], table["zip"][:4])
    for group in ("white", "black", "api", "hispanic"):
        assert ours[f"race: {group}"][:4].to_numpy() == pytest.approx(theirs[group].to_numpy(float), abs=1e-4)
    assert (found.attributes[0].match.either, ours["race"][4]) == (0.8, "unknown")


def test_the_search_finds_the_model_without_the_proxy(new_lender):
    def labelled_by_the_proxy(table):
        extra = np.random.default_rng(0).random(len(table)) < 0.025 * (table["area_a"] > 0.8)
        return table.assign(bad=table["bad"].mask(extra & table["bad"].notna(), 1))

    lender, _ = reviewed(new_lender, "blind", more="[fairness]\nauc_tolerance = 0.03", change=labelled_by_the_proxy)
    found = lender.fairness(alternatives=True)
    full, first = found.alternatives.candidates[:2]
    assert (first.without, first.is_alternative, full.air < 0.9 < first.air) == (("area_a",), True, True)
    assert "Accuracy against disparity" in Path(found.report).read_text()


def test_hmda_rates_and_ratios_match_plain_counting(public_data, new_lender):
    table = pd.read_csv(public_data / "hmda_texas_2022.csv.gz")
    lender = new_lender("[protected.race]\nreference = 5\n[protected.applicant_sex]\nreference = 1")
    columns = {"decision": "approved", "race": "applicant_race-1", "amount": "loan_amount"}
    mapping = {"columns": columns, "values": {"decision": {"1": "approved", "0": "declined"}}}
    lender.import_data(public_data / "hmda_texas_2022.csv.gz", mapping)
    rates = table.groupby("applicant_race-1")["approved"].mean()
    direct = lender_ops.disparity(table, "approved", "applicant_race-1", {"applicant_race-1": 5})
    for found in (by_group(lender.fairness(), "race"), {each.group: each for each in direct}):
        assert sum(each.applications for each in found.values()) == 50_000
        for code, rate in rates.items():
            assert (found[f"{code:g}"].approval_rate, found[f"{code:g}"].air) == pytest.approx((rate, rate / rates[5]))
