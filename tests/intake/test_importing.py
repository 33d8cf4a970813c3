"""Maps, ids, totals, warnings and rows set aside."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lender_ops import Lender, Refused
from lender_ops.intake import source
from lender_ops.intake.maps import Map
from lender_ops.ledger import bulk
from lender_ops.settings import Settings
from tests.conftest import SCORED
from tests.helpers import applications, day, held, rows


def test_a_map_renames_translates_and_fills_in(lender):
    theirs = rows("""
        Loan,Issued,State,Last Paid,dti,Code,note
        1,Jan-2025,Fully Paid,2025-06-01,-1,5.0,x
        2,Jan-2025,WRITTEN OFF,2025-06-01,exempt,,y
    """)
    result = lender.import_data(
        theirs,
        {
            "columns": {
                "application_id": "Loan", "applied_at": "Issued", "booked_at": "Issued",
                "status": "State", "status_at": "last paid", "purpose": "Code", "pd": "Code",
            },
            "values": {
                "status": {"Fully Paid": "paid_off", "Written off": "charged_off"},
                "purpose": {"5": "car", "": "unstated"},
                "pd": {"5": 0.05},
            },
            "constants": {"decision": "approved", "as_of": date(2025, 12, 31)},
            "missing": {"dti": [-1, "Exempt"]},
            "delay_days": {"status_at": {"charged_off": 150}},
        },
    )  # fmt: skip
    facts, start, end = held(lender), day("2025-01-01"), day("2025-12-31")
    assert result.ignored_columns == ("note",)
    assert facts["applications"] == {
        "1": {"applied_on": start, "purpose": "car", "pd": 0.05},
        "2": {"applied_on": start, "purpose": "unstated"},
    }
    assert (facts["bookings"]["1"], facts["decisions"]["2"]) == ({"booked_on": start}, {"decision": "approved"})
    assert facts["performance"] == {
        ("1", end): {"status": "paid_off", "status_on": day("2025-06-01")},
        ("2", end): {"status": "charged_off", "status_on": day("2025-06-01") + 150},
    }


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"column": {}}, "column is not a known key"),
        ({"columns": {"amout": "amount"}}, "did you mean 'amount'"),
        ({"columns": {"principal": "amont"}}, "has no column 'amont'"),
        ({"values": {"status": {"x": "gone"}}, "columns": {"status": "amount"}}, "gives status 'gone'"),
        ({"constants": {"as_of": "soon"}}, "gives as_of 'soon'"),
        ({"constants": {"amount": 5}}, "a constant too"),
        ({"formats": {"as_of": "%d/%d/%Y"}}, "Use codes as in"),
        ({"formats": {"as_of": "YYYYMM"}}, "Use codes as in"),
        ({"scale": {"status": 2}}, "does not apply"),
        ({"delay_days": {"status_at": {"lost": 5}}}, "must name statuses"),
    ],
)
def test_a_faulty_map_is_refused(lender, mapping, cause):
    with pytest.raises(Refused, match=cause):
        lender.import_data(rows("application_id,amount\nA,1"), mapping)


def test_grades_keep_their_signs_and_ignore_case(new_lender):
    lender = new_lender('[score]\ngrades = ["A+", "A", "A-"]')
    lender.import_data(rows("application_id,score\n1,a-\n2,A\n3,A+"))
    assert [values["grade"] for values in held(lender)["applications"].values()] == ["A-", "A", "A+"]


def test_without_ids_identical_rows_stay_apart_and_next_months_tape_matches(lender):
    march = rows("applied_at,amount,as_of,status\n" + "2025-01-01,100,2025-03-31,open\n" * 2)
    april = rows("""
        amount,applied_at,as_of,status
        7,2025-04-01,2025-04-30,open
        100.00,1 Jan 2025,2025-04-30,open
        100,2025-01-01,2025-04-30,paid_off
    """)
    lender.import_data(march)
    assert lender.import_data(april).facts == {"applications": 1, "performance": 3}
    assert len(held(lender)["applications"]) == 3


def test_declaring_another_feature_does_not_double_a_book_without_ids(lender):
    tape = rows("amount,dti,income\n100,1,5\n200,2,6")
    lender.import_data(tape)
    settings = lender._workspace.folder / "lender-ops.toml"
    settings.write_text(settings.read_text().replace('["dti"]', '["dti", "income"]'))
    lender.import_data(tape)
    assert sorted(values["income"] for values in held(lender)["applications"].values()) == [5, 6]
    with pytest.raises(Refused, match=r"lacks dti.*counted twice"):
        lender.import_data(tape.drop(columns="dti"))


def test_a_correction_in_a_tape_without_ids_is_pointed_out(lender):
    lender.import_data(rows("amount\n1\n2\n3"))
    (warning,) = lender.import_data(rows("amount\n1\n2\n30")).warnings
    assert "undo-import 1" in warning
    lender.undo_import(1)
    assert sorted(values["amount"] for values in held(lender)["applications"].values()) == [100, 200, 3000]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("amount,as_of,status\n5,2025-01-31,open\n5,2025-02-28,open", "a row for each loan and month"),
        ("amount,applied_at\n1,2025-01-01\n2,2025-01-01\n4,2025-01-01\n7,", "the total of amount"),
        ("as_of,status\n2025-01-31,open", "no application fields"),
    ],
)
def test_rows_without_ids_that_are_not_loans_are_refused(lender, table, cause):
    with pytest.raises(Refused, match=cause):
        lender.import_data(rows(table))


def test_a_monthly_file_that_repeats_its_loans_across_pieces_reconciles(any_lender, monkeypatch):
    monkeypatch.setattr(source, "CELLS_A_PIECE", 100)
    panel = pd.DataFrame(
        {"application_id": f"L{loan}", "principal": 100 + loan, "as_of": f"2025-{month:02}-28", "balance": 0.01 * month}
        for month in range(1, 7)
        for loan in range(9)
    )
    assert any_lender.import_data(panel[:18]).facts == {"bookings": 9, "performance": 18}
    result = any_lender.import_data(panel)
    principal, balance = result.totals
    assert (result.added, result.unchanged, result.facts) == (36, 18, {"performance": 36})
    assert (principal.source, principal.repeated, principal.ledger) == (6 * 936, 5 * 936, 936)
    assert (balance.source, balance.ledger) == (1.89, 1.89)
    panel.loc[53, "principal"] = 1
    with pytest.raises(Refused, match=r"conflicts.*'L8'"):
        any_lender.import_data(panel)


def test_an_import_that_loses_money_on_the_way_does_not_commit(any_lender, monkeypatch):
    any_lender.evidence()
    insert = bulk.insert
    monkeypatch.setattr(bulk, "insert", lambda connection, table, found: insert(connection, table, found.slice(1)))
    with pytest.raises(RuntimeError, match="does not reconcile"):
        any_lender.import_data(rows("application_id,amount\nA,1\nB,2"))
    assert held(any_lender) == {}


def test_a_total_in_the_file_that_the_rows_do_not_reach_is_pointed_out(lender, tmp_path):
    (tmp_path / "a.csv").write_text("application_id,amount\nA,100\nB,200\nTotal,900\n")
    (warning,) = lender.import_data(tmp_path / "a.csv").warnings
    assert "gives 900 as the total of 'amount', but the rows add up to 300.00" in warning


def test_bad_rows_are_set_aside_and_can_come_back_corrected(lender, tmp_path):
    (tmp_path / "a.csv").write_text(
        "application_id,amount,purpose\nA,1,car\nB,x,=1+1\nC,3,car\nC,4,car\nD,5\nE,6,car\n"
    )
    aside = tmp_path / "aside.csv"
    result = lender.import_data(tmp_path / "a.csv", set_aside=aside)
    assert (result.rows, result.added, result.set_aside) == (6, 2, 4)
    assert (result.totals[0].set_aside, result.totals[0].ledger) == (7, 7)
    kept = pd.read_csv(aside)
    assert kept["source_row"].tolist() == [3, 4, 5, 6]
    assert "'x' is not a number" in kept["problem"][0]
    assert kept["purpose"][0] == "'=1+1"
    kept.replace({"amount": {"x": "2"}}).drop(index=1).to_csv(aside, index=False)
    assert lender.import_data(aside, set_aside=aside).set_aside_file is None
    assert sorted(held(lender)["applications"]) == list("ABCDE")
    assert held(lender)["applications"]["B"]["purpose"] == "=1+1"


def test_setting_aside_never_overwrites_another_file_or_hides_a_wrong_map(lender, tmp_path):
    (tmp_path / "mine.csv").write_text("precious")
    for _ in range(2):
        result = lender.import_data(rows("application_id,amount\nA,x\nB,1"), set_aside=tmp_path / "mine.csv")
        assert result.set_aside_file == str(tmp_path / "mine-2.csv")
    assert (tmp_path / "mine.csv").read_text() == "precious"
    with pytest.raises(Refused, match="Every row has a problem"):
        lender.import_data(rows("application_id,amount\nA,x"), set_aside=tmp_path / "aside.csv")


@pytest.mark.parametrize(("direction", "warnings"), [("safer", 0), ("riskier", 1)])
@pytest.mark.parametrize("outcomes_first", [False, True])
def test_outcomes_that_contradict_the_scores_direction_warn(new_lender, direction, warnings, outcomes_first):
    lender, table = new_lender(SCORED.replace("safer", direction)), applications(1, last="2024-02-01")
    files = [table, table[["application_id"]].assign(bad=table["pd"] > 0.1)]
    for file in reversed(files) if outcomes_first else files:
        result = lender.import_data(file)
    assert sum("contradict the declared score direction" in each for each in result.warnings) == warnings


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        ("application_id,applied_at\nA,2052-01-01", "applied_at in the future"),
        ("application_id,applied_at,booked_at\nA,2025-02-01,2025-01-01", "booked_at before applied_at"),
        ("application_id,status\nA,open", "open with no as_of"),
        ("application_id,decision,booked_at\nA,declined,2025-01-01", "declined but booked"),
        ("application_id,decision,bad\nA,declined,0", "declined and have an outcome"),
        ("application_id,dti\nA,1", "not in the file: purpose"),
    ],
)
def test_signs_of_a_wrong_map_warn(lender, table, warning):
    (found,) = lender.import_data(rows(table)).warnings
    assert warning in found


def test_a_protected_attribute_is_never_stored_as_a_feature(new_lender):
    lender = new_lender('[features]\nnumeric = ["age"]\n[protected.age]\nbins = [25, 62]')
    lender.import_data(rows("application_id,age,zip,amount\nA,40,02139,1"))
    assert held(lender) == {"applications": {"A": {"amount": 100}}, "attributes": {"A": {"age": 40, "zip": "02139"}}}


def test_rows_set_aside_come_back_read_as_their_source_was(lender, tmp_path):
    table = rows("""
        application_id,applied_at,booked_at,dti,amount,score
        A,25/03/2025,03/26/2025,"1,5",$1,700
        B,03/04/2025,04/15/2025,"1,250",-$0,x
    """)
    aside = tmp_path / "aside.csv"
    lender.import_data(table, set_aside=aside)
    aside.write_bytes(aside.read_bytes().replace(b",x\r", b",650\r"))
    lender.import_data(aside)
    assert held(lender)["applications"]["B"] == {
        "applied_on": day("2025-04-03"),
        "dti": 1.25,
        "amount": 0,
        "score": 650,
    }


def test_a_shuffled_tape_without_ids_does_not_spread_one_default_to_its_twins(lender):
    tape = rows("applied_at,amount,status\n" + "2024-01-01,100,open\n" * 3 + "2024-01-01,100,charged_off")
    lender.import_data(tape, as_of="2025-06-30")
    lender.import_data(tape[::-1].replace("open", "paid_off"), as_of="2025-07-31")
    assert (lender.evidence().approved.matured, lender.evidence().approved.bads) == (4, 1)


def test_the_same_applications_under_other_ids_are_refused(lender):
    tape = rows("loan_no,applied_at,amount\n1,2025-01-01 10:00:07,100\n2,2025-01-02 11:00:09,200")
    lender.import_data(tape, {"columns": {"application_id": "loan_no"}})
    with pytest.raises(Refused, match=r"2 rows .* look like applications.*--map"):
        lender.import_data(tape)
    lender.undo_import(1)
    lender.import_data(tape)
    resaved = tape.assign(applied_at=tape["applied_at"].str[:-3])
    with pytest.raises(Refused, match="counted twice"):
        lender.import_data(resaved)
    assert lender.import_data(resaved, again=True).added == 2


def test_a_small_file_whose_last_amount_happens_to_be_the_sum_imports(lender):
    assert lender.import_data(rows("amount,score\n1000,700\n2000,650\n2000,710\n5000,720")).added == 4


def test_restating_at_a_constant_date_warns(lender):
    mapping = {"constants": {"as_of": date(2025, 6, 30)}}
    lender.import_data(rows("application_id,days_past_due\nA,90"), mapping)
    assert lender.import_data(rows("application_id,days_past_due\nA,0"), mapping, as_of="2025-07-31").warnings == ()
    assert "--as-of" in lender.import_data(rows("application_id,days_past_due\nA,1"), mapping).warnings[0]


def test_a_draft_keeps_protected_and_personal_columns_out_of_the_features(tmp_path):
    table = applications(1, last="2024-01-05")[["dti"]].assign(
        BorrowerAge=lambda t: t.index, CustomerSSN=lambda t: t.index
    )
    table["rating"] = np.resize(["A", "BBB-", "AAA", "A+", "BBB", "AA"], len(table))
    table["loan_status"] = np.resize(["Inactive", "Not Paid Off", "Paid Off - was late", "Fully Paid"], len(table))
    table.to_csv(tmp_path / "a.csv", index=False)
    started = Lender.init(tmp_path, tmp_path / "a.csv")
    settings = Settings.read(Path(started.settings))
    assert (started.features, list(settings.protected)) == (("dti",), ["BorrowerAge"])
    assert settings.score.grades == ("AAA", "AA", "A+", "A", "BBB", "BBB-")
    assert Map.read(Path(started.map)).values == {"status": {"Fully Paid": "paid_off"}}
