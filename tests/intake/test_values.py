"""One column at a time: what each spelling means, and which are refused."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lender_ops import Refused
from lender_ops.intake import dates, numbers
from lender_ops.moments import day_of
from tests.conftest import SCORED
from tests.helpers import day, held


def stored(lender, name, cells, mapping=None, field=None):
    lender.import_data(pd.DataFrame({"application_id": [f"A{i}" for i in range(len(cells))], name: cells}), mapping)
    by_id = {}
    for facts in held(lender).values():
        for key, values in facts.items():
            by_id.setdefault(key if isinstance(key, str) else key[0], {}).update(values)
    return [by_id.get(f"A{i}", {}).get(field or name) for i in range(len(cells))]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        (
            "amount",
            ["$1,200", "1,234,567.89", "USD 5", "7 usd", "1.005", "1e3"],
            [120000, 123456789, 500, 700, 101, 100000],
        ),
        ("amount", ["1.234,5", "12,5", "1\u00a0234,50"], [123450, 1250, 123450]),
        ("amount", ["1'200.50", "1,20,000", "１２"], [120050, 12000000, 1200]),
        ("balance", ["(300)", "-$5", "$-6", "7-", "−8", " $-  "], [-30000, -500, -600, -700, -800, 0]),
        ("dti", pd.to_timedelta([30, None], "D"), [30, None]),
        ("rate", ["11.89%", " 7 % ", "0.05", "399%"], [0.1189, 0.07, 0.05, 3.99]),
        ("term_months", [" 36 months", "60", "12.0", "1 Month"], [36, 60, 12, 1]),
        ("dti", ["53.7%", "NA", "n/a", "NULL", "-", ""], [0.537, None, None, None, None, None]),
        ("dti", ["inf", "-Infinity", "NaN", ".5"], [float("inf"), float("-inf"), None, 0.5]),
        (
            "purpose",
            ["NA", "None", " car ", "5.0", "007", "cafe\u0301", "a\0"],
            ["NA", "None", "car", "5", "007", "café", "a"],
        ),
        ("purpose", [5.0, None, 2.5], ["5", None, "2.5"]),
        ("status", ["Charged Off", "PAID-OFF", "open", "n/a"], ["charged_off", "paid_off", "open", None]),
        ("bad", ["1", "0.0", "Yes", "FALSE"], [1, 0, 1, 0]),
        ("bad", [True, False], [1, 0]),
        ("knockout", ["fraud", "0", "true", "No"], ["fraud", "none", "yes", "none"]),
    ],
)
def test_values_as_people_write_them(lender, name, cells, expected):
    assert stored(lender, name, cells) == expected


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("amount", ["5", "about 12"], r"row 2, column 'amount': 'about 12' is not a number"),
        ("amount", ["#DIV/0!"], "not a number"),
        ("amount", ["12k"], "unit that does not fit"),
        ("amount", ["€12"], r"unit that does not fit amount \(USD\)"),
        ("amount", ["50¢"], "unit that does not fit"),
        ("amount", ["C$12"], "unit that does not fit"),
        ("amount", ["15.000", 12.5], "'15.000' is ambiguous"),
        ("applicant_id", ["#REF!"], "formula's error"),
        ("applicant_id", ["x" * 201], "longer than 200"),
        ("knockout", ["fraud", "Passed"], r"'Passed'.*\[values.knockout\]"),
        ("amount", ["-5"], "outside the range"),
        ("amount", ["inf"], "outside the range"),
        ("amount", ["1,2,3"], "not a number"),
        ("amount", ["12.5", "13.5", "12,5"], "'12,5' is not a number"),
        ("term_months", ["3 years"], "unit that does not fit"),
        ("term_months", ["3.5"], "not a whole number"),
        ("rate", ["11.89"], r"rate = 0.01 under \[scale\]"),
        ("pd", ["1.5"], "outside the range 0 to 1"),
        ("dti", ["20%", "44"], "'44' has no % sign"),
        ("dti", ["3 months", "2 years"], "unit that does not fit"),
        ("score", ["B"], r"list them under \[score\]"),
        ("status", ["Current"], r"\[values.status\]"),
        ("applicant_id", ["1.23457E+15"], "spreadsheet has rounded"),
        ("applied_at", ["03/04/2025", "05/06/2025"], r"'03/04/2025' is ambiguous.*%d/%m/%Y"),
        ("applied_at", ["13/04/2025", "14/04/2025", "04/13/2025"], "'04/13/2025' is not a date with the day first"),
        ("applied_at", ["2025-02-30"], "not a date"),
        ("applied_at", ["9999-12-31"], "between 1901 and 2100"),
        ("applied_at", ["2025-01-01 25:00"], "not a date"),
        ("applied_at", ["25-01-15"], "not a date"),
        ("applied_at", ["32015", "42015"], "ambiguous"),
    ],
)
def test_a_bad_value_is_named_and_nothing_is_imported(lender, name, cells, cause):
    with pytest.raises(Refused, match=cause):
        stored(lender, name, cells)
    assert lender.imports() == []


@pytest.mark.parametrize(
    "written",
    [
        "2015-12-01", "2015/12/1", "20151201", "201512", "2015-12", "12/2015", "Dec-2015", "dec 2015", "Dec-15",
        "1 Dec 2015", "01-DEC-15", "December 1st, 2015", "Tue, 1 Dec 2015", "01DEC2015:00:00:00", "42339",
        "2015-12-01T00:00:00", "1448928000000", "2015-12-01 11:59 PM",
    ],
)  # fmt: skip
def test_dates_as_people_write_them(lender, written):
    assert stored(lender, "applied_at", [written], field="applied_on") == [day("2015-12-01")]


@pytest.mark.parametrize(("other", "expected"), [("25/04/2025", "2025-04-03"), ("4/25/2025", "2025-03-04")])
def test_one_clear_date_settles_the_column_however_far_down_it_is(lender, other, expected):
    assert stored(lender, "applied_at", ["03/04/2025"] * 2_500 + [other], field="applied_on")[0] == day(expected)


@pytest.mark.parametrize(
    ("cells", "mapping", "expected"),
    [
        ([Decimal("15.125"), "2,5"], {"file": {"decimal": ","}}, [15.125, 2.5]),
        (["99.000", "99", "99,0", "2,5"], {"missing": {"dti": [99]}}, [99000, None, None, 2.5]),
        (["9,999", "-1.00", "2.5"], {"values": {"dti": {"9999": "", "-1": 0}}}, [None, 0, 2.5]),
    ],
)
def test_a_maps_marks_and_codes_go_by_value(lender, cells, mapping, expected):
    assert stored(lender, "dti", cells, mapping) == expected


def test_codes_that_differ_only_in_case_cannot_mean_two_things(lender):
    with pytest.raises(Refused, match="different values for 'C' and 'c'"):
        stored(lender, "status", ["c"], {"values": {"status": {"C": "open", "c": "charged_off"}}})


def test_a_date_that_lost_its_leading_zero(lender):
    found = stored(lender, "applied_at", [1112025, 11012025], {"formats": {"applied_at": "%m%d%Y"}}, "applied_on")
    assert found == [day("2025-01-11"), day("2025-11-01")]


def test_a_date_listed_as_missing_matches_at_midnight(lender):
    cells = pd.to_datetime(["1900-01-01", "2025-01-01"])
    found = stored(lender, "booked_at", cells, {"missing": {"booked_at": [date(1900, 1, 1)]}}, "booked_on")
    assert found == [None, day("2025-01-01")]


def test_another_date_column_settles_the_order(lender):
    table = pd.DataFrame({"application_id": ["A"], "applied_at": ["03/04/2025"], "booked_at": ["15/04/2025"]})
    lender.import_data(table)
    assert held(lender)["applications"]["A"]["applied_on"] == day("2025-04-03")


def test_times_fall_on_the_workspaces_business_day(new_lender):
    lender = new_lender(f'timezone = "America/New_York"\n{SCORED}')
    cells = ["2025-03-01T03:30:00Z", "2025-03-01T09:30:00+06:00", "2025-02-28 22:30", "2025-02-28"]
    instant = datetime(2025, 3, 1, 3, 30, tzinfo=UTC).timestamp() * 1e6
    assert stored(lender, "applied_at", cells, field="applied_on") == [day("2025-02-28")] * 4
    assert stored(lender, "applied_at", cells) == [instant, instant, instant, None]


def test_hours_that_clock_changes_skip_or_repeat_keep_their_day(new_lender):
    lender = new_lender(f'timezone = "America/New_York"\n{SCORED}')
    found = stored(lender, "applied_at", ["2025-03-09 02:30", "2025-11-02 01:30"], field="applied_on")
    assert found == [day("2025-03-09"), day("2025-11-02")]


def test_a_reporting_month_ends_on_its_last_day(lender):
    table = pd.DataFrame({"application_id": "A", "as_of": ["022024", "32024"], "days_past_due": [0, 2]})
    lender.import_data(table, {"formats": {"as_of": "%m%Y"}, "scale": {"days_past_due": 30}})
    assert held(lender)["performance"] == {
        ("A", day("2024-02-29")): {"days_past_due": 0},
        ("A", day("2024-03-31")): {"days_past_due": 60},
    }


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["{:,}", "${:,}", " {} "]), st.booleans())
def test_any_amount_survives_formatting(amount, pattern, decimal_comma):
    text = pattern.format(amount).translate(str.maketrans(",.", ".,") if decimal_comma else {})
    assert numbers.parse(pa.array([text]), "," if decimal_comma else ".").values[0] == float(amount)


@given(
    st.dates(date(1901, 1, 1), date(2100, 12, 31)), st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%Y", "%b %d, %Y"])
)
def test_any_date_survives_formatting(when, spelling):
    assert dates.parse(pa.array([when.strftime(spelling)]), dates.DAY_FIRST, "UTC", None, False).days[0] == day_of(when)


@given(st.text("0123456789.,-+/:%$e( )Tdec٣", max_size=12))
def test_no_text_crashes_a_parser_or_passes_without_a_value(text):
    number = numbers.parse(pa.array([text]), None)
    assert number.unreadable[0] or number.ambiguous[0] or number.values[0] == number.values[0]
    found = dates.parse(pa.array([text]), None, "Europe/Berlin", None, False)
    assert found.unreadable[0] or found.ambiguous[0] or found.days[0] == found.days[0]
