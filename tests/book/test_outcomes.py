"""What counts as a matured loan and as a bad one, on histories small enough to read."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from lender_ops.book.calendar import Horizon
from lender_ops.book.outcomes import incidence
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import simulate
from tests.helpers import book_at, day, rows


def loans(count, booked, **columns):
    return pd.DataFrame({"booked_at": booked, "score": 700, **columns}, index=range(count))


def approved(lender, *groups, when=None):
    lender.import_data(pd.concat(groups, ignore_index=True).rename_axis("application_id"))
    return lender.evidence(when).approved


@pytest.mark.parametrize(
    ("history", "fate"),
    [
        ("2025-01-31,open,,0,", "good"),
        ("2024-12-31,open,,0,", "young"),
        ("2025-01-31,open,,76,", "bad"),  # 60 days late on 15 January, the horizon's last day
        ("2025-01-31,open,,75,", "good"),
        ("2024-06-30,open,,60,|2024-07-31,open,,0,|2025-01-31,open,,0,", "bad"),
        ("2024-06-30,open,,59,|2025-01-31,open,,0,", "good"),
        ("2026-06-30,charged_off,2025-01-15,,", "bad"),
        ("2026-06-30,charged_off,2025-01-16,,", "good"),
        ("2026-06-30,charged_off,2025-03-01,,180", "bad"),
        ("2026-06-30,charged_off,,,", "bad"),
        ("2025-01-31,open,,0,|2026-06-30,charged_off,,,", "good"),
        ("2026-06-30,open,,0,90", "bad"),
        ("2026-06-30,paid_off,2024-03-01,,", "good"),
        ("2026-06-30,sold,2024-06-01,,", "censored"),
        ("2026-06-30,sold,2025-06-01,,", "good"),
        ("2024-03-31,paid_off,,,|2024-04-30,open,,0,", "young"),
        (",charged_off,,,", "bad"),
        (",paid_off,,,", "good"),
    ],
)
def test_one_loans_fate_at_twelve_months(lender, history, fate):
    table = rows("as_of,status,status_at,days_past_due,worst_days_past_due\n" + history.replace("|", "\n"))
    lender.import_data(table.assign(application_id="A", booked_at="2024-01-15"))
    found = book_at(lender, "2027-01-01").outcomes()
    known = "bad" if found.bad[0] else "good"
    assert (known if found.matured[0] else "censored" if found.censored[0] else "young") == fate


def test_ages_follow_the_calendar():
    months, start = Horizon(12, "months"), np.array([float(day("2025-01-31"))])
    ends = ("2025-02-27", "2025-02-28", "2025-03-30", "2025-03-31")
    assert [months.completed(start, day(end))[0] for end in ends] == [0, 1, 1, 2]
    assert [months.during(start, np.array([day(end)]))[0] for end in ends] == [1, 1, 2, 2]


def test_a_young_vintage_neither_dilutes_nor_inflates_the_rate(lender):
    snapshot = {"as_of": "2026-12-31"}
    found = approved(
        lender,
        loans(90, "2025-01-10", status="open", **snapshot),
        loans(10, "2025-01-10", status="charged_off", status_at="2025-09-01", **snapshot),
        loans(500, "2026-06-10", status="open", **snapshot),
        loans(20, "2026-06-10", status="charged_off", status_at="2026-11-01", **snapshot),
    )
    assert (found.matured, found.bads, found.bad_rate, found.closed_young) == (100, 10, 0.1, 20)


def test_a_stopped_feed_does_not_leave_only_the_early_bads(lender):
    found = approved(
        lender,
        loans(90, "2025-03-10", status="open", as_of="2025-12-31"),
        loans(10, "2025-03-10", status="charged_off", status_at="2025-11-01", as_of="2025-12-31"),
    )
    assert (found.support, found.bad_rate) == ("unidentified", None)


def test_a_sale_censors_and_a_payoff_competes(lender):
    def closed(count, status, when):
        return loans(count, "2024-01-01", status=status, status_at=when, as_of="2026-01-01")

    found = approved(
        lender,
        closed(10, "charged_off", "2024-03-15"),
        closed(10, "paid_off", "2024-04-15"),
        closed(40, "sold", "2024-06-15"),
        closed(10, "charged_off", "2024-09-15"),
        closed(30, "open", None),
    )
    assert found.bad_rate == pytest.approx(0.1 + 0.8 * 10 / 40)
    assert found.low < 0.2 < 0.6 < found.high


@pytest.mark.parametrize(("lost", "support"), [(10, "observed"), (50, "unidentified")])
def test_loans_with_no_record_widen_the_interval_and_then_void_it(lender, lost, support):
    found = approved(
        lender,
        loans(100, "2024-01-10", status="paid_off", as_of="2026-01-01"),
        loans(lost, "2024-01-10", balance=5, as_of="2026-01-01"),
    )
    assert found.support == support
    assert found.high > lost / (100 + lost)


def test_a_snapshot_without_closing_dates_says_nothing_of_a_past_date(lender):
    found = approved(
        lender,
        loans(360, "2023-01-10", status="open", as_of="2026-01-01"),
        loans(40, "2023-01-10", status="charged_off", as_of="2026-01-01"),
        when="2024-06-30",
    )
    assert found.bad_rate is None


def test_an_offer_not_taken_up_is_neither_good_nor_bad(lender):
    found = approved(
        lender,
        loans(10, "2024-01-10", bad=1, decision="approved"),
        loans(30, None, applied_at="2024-01-10", decision="approved"),
    )
    assert (found.applications, found.matured, found.bad_rate) == (40, 10, 1)


def test_labels_are_matured_today_but_not_before_their_horizon(lender):
    assert approved(lender, loans(10, "2024-01-10", bad=0), loans(5, "2026-11-10", bad=1)).matured == 15
    assert lender.evidence("2025-02-01").approved.matured == 10
    assert lender.evidence("2024-12-01").approved.matured == 0


@pytest.mark.parametrize(
    ("months", "worst", "lower_bound"),
    [(range(13), None, False), ([0, 1, 2, 8, 9, 10, 11, 12], None, True), ([12], None, True), ([12], 0, False)],
)
def test_gaps_that_could_hide_a_cure_make_the_rate_a_lower_bound(lender, months, worst, lower_bound):
    ends = pd.date_range("2024-01-31", periods=13, freq="ME")[list(months)]
    table = pd.DataFrame({"as_of": ends, "days_past_due": 0, "worst_days_past_due": worst})
    lender.import_data(table.assign(application_id="A", booked_at="2024-01-15"))
    assert lender.evidence().approved.lower_bound == lower_bound


@pytest.mark.parametrize("not_yet", [{"bad": 0, "as_of": "2026-12-31"}, {}])
def test_a_label_does_not_mature_a_vintage_that_is_plainly_young(lender, not_yet):
    old = loans(9, "2024-01-10", bad=0), loans(1, "2024-01-10", bad=1)
    found = approved(lender, *old, loans(50, "2026-08-10", **not_yet), loans(5, "2026-08-10", bad=1))
    assert (found.matured, found.bad_rate) == (10, 0.1)


def test_short_loans_age_in_days(new_lender):
    lender = new_lender("[outcome]\nhorizon_days = 45\nbad_days_past_due = 10")
    found = approved(
        lender,
        loans(3, "2026-01-01", as_of="2026-02-20", days_past_due=15),
        loans(7, "2026-01-01", as_of="2026-02-20", days_past_due=14),
    )
    assert (found.matured, found.bads) == (10, 3)


def test_outcomes_and_curves_recover_the_shadow_worlds_truth(lender):
    scenario = Scenario.shipped("consumer").model_copy(update={"days": 600, "applications_a_day": 25})
    world = simulate(scenario, date(2026, 12, 31), seed=77)
    lender.import_data(exports.originations(world))
    lender.import_data(exports.performance(world))
    book = book_at(lender, "2026-12-31")
    booked = pd.to_datetime(world.booked_day, unit="D")
    went_bad = world.booked_day + world.key.bad_after_days
    old = booked <= "2025-12-31"

    def truth(months):
        limit = (booked[old] + pd.DateOffset(months=months) - pd.Timestamp(0)).days
        return went_bad[old] <= limit

    outcomes = book.outcomes()
    assert (outcomes.matured == old[book.loans]).all()
    assert (outcomes.bad[outcomes.matured] == truth(12)).all()
    assert incidence(book.lives, outcomes.matured, 12) == pytest.approx([truth(m).mean() for m in range(13)])
