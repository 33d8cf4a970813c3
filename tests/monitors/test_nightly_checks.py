"""Each check stays quiet on a healthy book, and goes red on its planted fault."""

import numpy as np
import pandas as pd
import pytest

from tests.conftest import SCORED
from tests.helpers import applications, check, monthly_performance

pytestmark = pytest.mark.usefixtures("undrawn")


def with_overrides(table):
    picked = table["score"].between(645, 659) & (table.index % 3 == 0)
    table.loc[picked, ["decision", "booked_at"]] = pd.DataFrame(
        {"decision": "approved", "booked_at": table["applied_at"]}
    )
    return table


@pytest.fixture
def table():
    return with_overrides(applications(5))


@pytest.fixture
def night_of(lender):
    def run(table, performance=None, when=None):
        lender.import_data(table)
        if performance is not None:
            lender.import_data(performance)
        return lender.nightly(when)

    return run


def since(table, when):
    return table["applied_at"] >= when


def test_a_healthy_book_passes_every_check(table, night_of):
    night = night_of(table, monthly_performance(table, 5))
    assert [(each.subject, each.message) for each in night.checks if each.status != "pass"] == []
    assert len(night.checks) == 20
    for row in night.outlook.vintages:
        assert row.estimate.value == pytest.approx(row.mean_pd, abs=0.012)


def test_a_stopped_applications_feed_fails_and_nothing_passes_on_its_old_rows(table, night_of):
    night = night_of(table[~since(table, "2026-12-27")])
    assert check(night, "freshness", "applications").status == "fail"
    assert {each.status for each in night.checks if each.monitor in ("drift", "rates")} == {"insufficient"}


def test_a_weekend_or_a_monthly_rhythm_is_not_a_stopped_feed(new_lender, table):
    weekdays, monthly = new_lender(), new_lender()
    weekdays.import_data(table[table["applied_at"].dt.day_of_week < 5])
    monthly.import_data(table.assign(applied_at=table["applied_at"].dt.strftime("%Y-%m")))
    for night in (weekdays.nightly("2026-12-27"), monthly.nightly("2026-12-31")):
        assert {
            check(night, *key).status
            for key in [("freshness", "applications"), ("volume", "applications"), ("drift", "dti")]
        } == {"pass"}


def test_a_stopped_performance_feed_fails(table, night_of):
    night = night_of(table, monthly_performance(table, 5, last="2026-10-31"))
    assert check(night, "freshness", "performance").status == "fail"
    assert {row.status for row in night.vintages.bad_rates + night.calibration.grades} == {"insufficient"}
    assert "pass" not in {each.status for each in night.checks if each.monitor == "performance"}


def test_a_partial_export_fails_volume(table, night_of):
    night = night_of(table[~since(table, "2026-12-26") | (table.index % 4 == 0)])
    assert check(night, "volume", "applications").status == "fail"


@pytest.mark.parametrize(
    ("after", "words"), [("2000", "no performance record"), ("2026-06", "left the servicer's file")]
)
def test_loans_missing_from_the_servicers_file_fail(table, night_of, after, words):
    performance = monthly_performance(table, 5)
    lost = performance["application_id"].str.endswith(("1", "2")) & (performance["as_of"] > after)
    found = check(night_of(table, performance[~lost]), "coverage", "loans with no performance record")
    assert (found.status, words in found.message) == ("fail", True)


def test_records_whose_ids_match_no_application_fail(table, night_of):
    performance = monthly_performance(table, 5)
    night = night_of(table, performance.assign(application_id="0" + performance["application_id"]))
    assert check(night, "coverage", "records with no application").status == "fail"


def test_half_a_standard_deviation_fails_within_two_nights(lender):
    table = applications(6, first="2026-08-01", a_day=200)
    table.loc[since(table, "2026-12-31"), "dti"] += 3
    lender.import_data(table)
    assert check(lender.nightly("2026-12-30"), "drift", "dti").status == "pass"
    night = lender.nightly("2027-01-01")
    assert check(night, "drift", "dti").status == "fail"
    assert ("dti", "pass", "fail") in [(change.subject, change.before, change.now) for change in night.changes]


@pytest.mark.parametrize("rate", ["approval", "override", "take-up"])
def test_a_changed_rate_fails(table, night_of, rate):
    lately = since(table, "2026-11-01") & (table.index % 3 == 1)
    if rate == "override":
        table.loc[lately, "decision"] = "approved"
    else:
        table.loc[lately, "booked_at"] = pd.NaT
        table.loc[lately & (rate == "approval"), "decision"] = "declined"
    assert check(night_of(table), "rates", rate).status == "fail"


@pytest.mark.parametrize("with_pd", [True, False])
@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (2.2, "fail")])
def test_overrides_are_judged_against_their_scores(table, night_of, with_pd, factor, status):
    performance = monthly_performance(table, 5, table["pd"] * np.where(table["score"] < 660, factor, 1))
    night = night_of(table if with_pd else table.drop(columns="pd"), performance)
    assert check(night, "rates", "override outcomes").status == status


def test_worse_recent_loans_fail_at_equal_age_and_the_segment_is_named(table, night_of):
    risk = table["pd"] + 0.5 * (since(table, "2026-04-01") & (table["segment"] == "broker"))
    night = night_of(table, monthly_performance(table, 5, risk))
    for subject in ("vintages", "early delinquency", "roll into delinquency"):
        assert check(night, "performance", subject).status == "fail"
    assert "segment broker" in check(night, "performance", "vintages").message
    assert check(night, "performance", "calibration").status == "pass"


def test_fewer_cures_fail_the_later_roll_and_the_matrix_counts_every_move(table, night_of):
    performance = monthly_performance(table, 5)
    slips = (performance["days_past_due"] == 0) & (np.arange(len(performance)) % 37 == 0)
    performance.loc[slips & (performance["as_of"] < "2026-09-01"), "days_past_due"] = 30
    night = night_of(table, performance)
    assert check(night, "performance", "roll to a later stage").status == "fail"
    moved = performance.groupby("application_id")["status"].shift().eq("open") & (performance["as_of"] > "2026-10-01")
    assert np.sum(night.rolls.counts) == moved.sum()


def test_a_score_that_stops_ranking_fails(night_of):
    table = applications(7, a_day=50)
    risk = np.where(since(table, "2025-07-01"), table.loc[table["booked_at"].notna(), "pd"].mean(), table["pd"])
    found = check(night_of(table, monthly_performance(table, 7, risk)), "performance", "discrimination")
    assert (found.status, "less well" in found.message) == ("fail", True)


def test_a_score_declared_backwards_fails(new_lender, table):
    lender = new_lender(SCORED.replace("safer", "riskier"))
    lender.import_data(table.assign(bad=np.random.default_rng(1).random(len(table)) < table["pd"]))
    assert "direction" in check(lender.nightly(), "performance", "discrimination").message


@pytest.mark.parametrize(("factor", "status"), [(1.2, "pass"), (2.2, "fail"), (0.3, "watch")])
def test_calibration_allows_for_correlated_defaults_but_not_for_wrong_pds(table, night_of, factor, status):
    night = night_of(table, monthly_performance(table, 5, table["pd"] * factor))
    assert check(night, "performance", "calibration").status == status
    assert factor != 1.2 or night.calibration.overall.binomial_p < 0.05


def test_pds_are_not_confirmed_by_a_history_with_gaps(table, night_of):
    performance = monthly_performance(table, 5)
    night = night_of(table, performance[(performance["as_of"].dt.month % 3 == 0) | (performance["status"] != "open")])
    assert "Gaps" in check(night, "performance", "calibration").message


@pytest.mark.parametrize("settings", ["", SCORED])
def test_checks_that_lack_their_inputs_say_so(new_lender, table, settings):
    lender = new_lender(settings)
    assert {each.status for each in lender.nightly().checks} == {"insufficient"}
    lender.import_data(table[["application_id", "applied_at", "decision"]])
    night = lender.nightly()
    assert {each.subject for each in night.checks if each.status != "insufficient"} == {"applications", "approval"}
    assert ("[outcome]" in check(night, "performance", "vintages").message) == (not settings)


def test_a_nearly_empty_servicer_file_fails_at_once_and_nothing_passes_on_it(table, night_of):
    performance = monthly_performance(table, 5)
    december = performance.index[performance["as_of"] == "2026-12-31"]
    night = night_of(table, performance.drop(december[:-1]))
    assert check(night, "coverage", "loans with no performance record").status == "fail"
    assert "pass" not in {each.status for each in night.checks if each.monitor == "performance"}


def test_loans_that_each_report_on_their_own_day_are_not_missing(table, night_of):
    performance = monthly_performance(table, 5)
    performance["as_of"] -= pd.to_timedelta(performance["application_id"].str[1:].astype(int) % 28, "D")
    assert check(night_of(table, performance), "coverage", "loans with no performance record").status == "pass"


def test_earlier_outages_do_not_excuse_a_new_one(lender):
    table = applications(9, first="2026-03-01", last="2026-12-25", a_day=100)
    out = table["applied_at"].between("2026-11-01", "2026-11-10") | table["applied_at"].between(
        "2026-11-22", "2026-12-01"
    )
    lender.import_data(table[~out & (~since(table, "2026-12-19") | (table.index % 6 == 0))])
    assert check(lender.nightly("2026-12-25"), "volume", "applications").status == "fail"
    assert check(lender.nightly("2026-12-29"), "freshness", "applications").status == "fail"


def test_rolls_do_not_pass_once_days_past_due_goes_blank(table, night_of):
    performance = monthly_performance(table, 5)
    performance["days_past_due"] = performance["days_past_due"].where(performance["as_of"] < "2026-07-01")
    assert check(night_of(table, performance), "performance", "roll into delinquency").status == "insufficient"


def test_selling_loans_as_they_fall_behind_does_not_look_like_low_risk(table, night_of):
    performance = monthly_performance(table, 5)
    truth = (performance.groupby("application_id")["days_past_due"].max() >= 60).mean()
    performance = performance[performance["days_past_due"] < 55]
    performance.loc[performance["days_past_due"] >= 24, "status"] = "sold"
    night = night_of(table, performance)
    assert night.evidence.approved.high > truth
    assert check(night, "performance", "calibration").status == "insufficient"


def test_bads_without_dates_do_not_condemn_the_pds(table, night_of):
    loans = table[table["booked_at"] < "2025-06-01"]
    lost = np.random.default_rng(2).random(len(loans)) < 2.2 * loans["pd"]
    night = night_of(loans.assign(as_of="2026-12-31", status=np.where(lost, "charged_off", "open")))
    assert check(night, "performance", "calibration").status == "insufficient"
    assert night.evidence.approved.low < 0.01
