import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import pytest

from lender_ops import Lender, Refused
from tests.conftest import SCORED
from tests.helpers import applications, check, monthly_performance, rows


def findings(night):
    """A night without what identifies its ledger."""
    return replace(night, position=0, head="", report="", evidence=replace(night.evidence, position=0))


def edit_settings(lender, old, new):
    path = lender._workspace.folder / "lender-ops.toml"
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def table():
    return applications(8, first="2025-01-01", a_day=10)


def test_a_night_run_twice_or_by_two_workers_is_stored_once(any_lender, table):
    any_lender.import_data(table)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: any_lender.nightly(), range(2))
    html = Path(first.report).read_bytes()
    assert first == second == any_lender.nightly()
    assert Path(first.report).read_bytes() == html
    found = any_lender.verify()
    assert (found.ok, found.position) == (True, 4)  # settings, import, night and alerts


def test_a_past_night_equals_one_on_a_ledger_that_ends_that_day(new_lender, table, database_url):
    performance, whole, then = monthly_performance(table, 8), new_lender(SCORED, database_url), new_lender()
    whole.import_data(performance)
    whole.import_data(table)
    then.import_data(table[table["applied_at"] <= "2026-08-15"])
    then.import_data(performance[performance["as_of"] <= "2026-08-15"])
    assert findings(whole.nightly("2026-08-15")) == findings(then.nightly("2026-08-15"))


def test_a_pinned_position_recomputes_a_night_after_restatements_and_new_settings(any_lender, table):
    any_lender.import_data(table)
    first = any_lender.nightly()
    html = Path(first.report).read_bytes()
    any_lender.import_data(table.assign(dti=table["dti"] + 9 * (table["applied_at"] > "2026-12-01")))
    edit_settings(any_lender, "660", "640")
    assert check(any_lender.nightly(), "drift", "dti").status == "fail"
    again = any_lender.nightly(position=first.position)
    assert replace(again, report=first.report) == first
    assert Path(again.report).read_bytes() == html


def test_the_reference_is_frozen_on_the_first_night_and_never_comes_from_the_future(lender, table):
    lender.import_data(table)
    chosen = lender.nightly("2025-05-01").reference
    assert chosen.origin == "chosen"
    assert lender.nightly().reference == replace(chosen, origin="frozen")
    early = lender.nightly("2025-04-30").reference
    assert (early.origin, early.last < date(2025, 4, 30)) == ("provisional", True)
    edit_settings(lender, "[score]", "[monitoring]\nreference = [2026-01-01, 2026-03-31]\n[score]")
    assert lender.nightly().reference.first == date(2026, 1, 1)
    assert check(lender.nightly("2026-02-01"), "drift", "dti").status == "insufficient"


def test_the_business_date_follows_the_workspaces_time_zone(new_lender):
    lender = new_lender('timezone = "America/New_York"')
    lender.import_data(rows("application_id,applied_at\nA,2027-01-01T04:59:00Z\nB,2027-01-01T05:00:00Z"))
    with Lender.open(lender._workspace.folder, now=datetime(2027, 1, 2, 3, tzinfo=UTC)) as late_evening:
        night = late_evening.nightly()
    assert (night.date, night.applications) == (date(2026, 12, 31), 1)


def test_the_report_is_self_contained_holds_no_rows_and_keeps_users_text_as_text(new_lender, table):
    attack = "<script>alert(1)</script>$x^$"
    lender = new_lender(
        f"name = '{attack}'\n[score]\ngrades = ['{attack}', 'B']\n[features]\ncategorical = ['purpose']"
    )
    recent = table["applied_at"] > "2026-12-01"
    lender.import_data(
        table.assign(
            score=(table["score"] > 660).map({True: attack, False: "B"}),
            purpose=recent.map({True: attack, False: "car"}),
        )
    )
    html = Path(lender.nightly().report).read_text(encoding="utf-8")
    assert "<script" not in html
    assert html.count("&lt;script&gt;") > 4
    assert not re.search(r"""(src|href)=["'](?!#)|url\((?!#)|@import""", html)
    assert "A1234" not in html
    assert "Rehearsal" in html
    assert html.index("Needs attention</h2>") < html.index("<svg")


def test_the_report_stays_small_with_many_features_categories_and_segments(new_lender, table):
    names = [f"f{number}" for number in range(300)]
    lender, table = new_lender(f"[features]\ncategorical = {names}"), table[-3000:]
    label = (table.index % 1500 + 1500 * (table["applied_at"] > "2026-12-01")).astype(str)
    lender.import_data(pd.concat([table, pd.DataFrame(dict.fromkeys(names, label))], axis=1))
    night = lender.nightly()
    assert check(night, "drift", "f299").status == "fail"
    assert Path(night.report).stat().st_size < 400_000


def test_every_change_of_settings_is_logged_and_unsafe_ones_are_refused(lender):
    lender.import_data(rows("application_id,amount\nA,1"))
    edit_settings(lender, "660", "650")
    assert lender.evidence().position == lender.evidence().position == 3
    edit_settings(lender, "rehearsal = true", "rehearsal = false")
    with pytest.raises(Refused, match="rehearsal = true, and that is fixed"):
        lender.evidence()
    edit_settings(lender, "rehearsal = false", 'rehearsal = true\ncurrency = "JPY"')
    with pytest.raises(Refused, match="minor units"):
        lender.evidence()


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[score]\ncutoff = 660", "higher_is"),
        ('[score]\ngrades = ["A"]\ncutoff = "B"', "not one of the grades"),
        ("[outcome]\nbad_days_past_due = 60", "horizon_months or horizon_days"),
        ("[outcome]\nhorizon_month = 12", "horizon_month is not a known key"),
        ("[outcome]\nhorizon_months = true", "horizon_months"),
        ('timezone = "New York"', "not a time zone"),
        ('[features]\nnumeric = ["dti"]\ncategorical = ["DTI"]', "declared twice"),
        ('[features]\nnumeric = ["days_past_due"]', "known only after"),
        ("name = ", "not valid TOML"),
    ],
)
def test_faulty_settings_name_the_cause(new_lender, toml, cause):
    with pytest.raises(Refused, match=cause):
        new_lender(toml)
