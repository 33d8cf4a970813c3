import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lender_ops import Refused
from tests.helpers import day, held, rows


def test_a_restated_value_is_a_new_fact_and_the_old_one_stays_readable(any_lender):
    any_lender.import_data(rows("application_id,amount,dti\nA1,100,1\nA2,200,2"))
    position = any_lender.verify().position
    result = any_lender.import_data(rows("application_id,amount,dti\nA1,100,1\nA2,250,2\nA3,300,3"))
    assert (result.rows, result.added, result.restated, result.unchanged) == (3, 2, 1, 1)
    assert held(any_lender)["applications"]["A2"] == {"amount": 25_000, "dti": 2}
    assert held(any_lender, position)["applications"] == {
        "A1": {"amount": 10_000, "dti": 1},
        "A2": {"amount": 20_000, "dti": 2},
    }


def test_a_blank_or_absent_column_erases_nothing(any_lender):
    any_lender.import_data(rows("application_id,amount,dti,purpose,sex\nA1,100,1,car,f"))
    assert any_lender.import_data(rows("application_id,amount,dti,sex\nA1,,1,")).added == 0
    any_lender.import_data(rows("application_id,amount,dti\nA1,,7"))
    assert held(any_lender)["applications"]["A1"] == {"amount": 10_000, "dti": 7, "purpose": "car"}
    assert held(any_lender)["attributes"]["A1"] == {"sex": "f"}


def test_an_old_file_imported_again_does_not_undo_a_restatement(any_lender):
    old, new = rows("application_id,amount\nA1,100"), rows("application_id,amount\nA1,150")
    any_lender.import_data(old)
    any_lender.import_data(new)
    position = any_lender.verify().position
    result = any_lender.import_data(old)
    assert (result.already_imported, result.number, result.added, result.unchanged) == (True, 1, 0, 1)
    assert any_lender.verify().position == position
    assert any_lender.import_data(old, again=True).restated == 1


def test_each_month_is_its_own_fact_in_any_order(any_lender):
    any_lender.import_data(rows("application_id,as_of,days_past_due\nA1,2025-03-31,30"))
    any_lender.import_data(rows("application_id,as_of,days_past_due\nA1,2025-02-28,0\nA1,2025-03-31,30"))
    assert held(any_lender)["performance"] == {
        ("A1", day("2025-02-28")): {"days_past_due": 0},
        ("A1", day("2025-03-31")): {"days_past_due": 30},
    }


def test_undo_restores_what_came_before_and_lets_the_file_in_again(any_lender):
    any_lender.import_data(rows("application_id,amount\nA1,100"))
    before, wrong = held(any_lender), rows("application_id,amount\nA1,999\nA2,5")
    any_lender.import_data(wrong)
    position = any_lender.verify().position
    assert any_lender.undo_import(2).undone
    assert held(any_lender) == before
    assert held(any_lender, position)["applications"]["A1"]["amount"] == 99_900
    assert any_lender.import_data(wrong).added == 2
    assert any_lender.verify().ok


def test_undo_keeps_what_a_later_import_repeated(any_lender):
    any_lender.import_data(rows("application_id,amount,score,dti,sex\nA1,100,1,5,f"))
    assert any_lender.import_data(rows("application_id,amount,dti,sex\nA1,100,5,f\nA2,200,6,m")).unchanged == 1
    any_lender.undo_import(1)
    assert held(any_lender)["applications"]["A1"] == {"amount": 10_000, "dti": 5}
    assert held(any_lender)["attributes"]["A1"] == {"sex": "f"}
    any_lender.undo_import(2)
    assert held(any_lender) == {}
    assert any_lender.verify().ok


@pytest.mark.parametrize(("number", "cause"), [(0, "no import 0"), (2, "no import 2"), (1, "already undone")])
def test_an_undo_that_cannot_be_done_is_refused(lender, number, cause):
    lender.import_data(rows("application_id,amount\nA1,100"))
    lender.undo_import(1)
    with pytest.raises(Refused, match=cause):
        lender.undo_import(number)


CELL = st.sampled_from([None, 1, 2])
FILE = st.dictionaries(st.sampled_from("AB"), st.fixed_dictionaries({"score": CELL, "dti": CELL}), min_size=1)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(FILE | FILE | st.integers(0, 5), min_size=4, max_size=9))
def test_the_ledger_always_equals_a_replay_of_the_imports_that_stand(new_lender, steps):
    lender, standing = new_lender(), {}
    for step in steps:
        if isinstance(step, dict):
            table = pd.DataFrame([{"application_id": key, **values} for key, values in step.items()])
            standing[lender.import_data(table, again=True).number] = step
        elif standing:
            number = list(standing)[step % len(standing)]
            lender.undo_import(number)
            del standing[number]
        expected = {}
        for file in standing.values():
            for key, values in file.items():
                for name, value in values.items():
                    if value is not None:
                        expected.setdefault(key, {})[name] = value
        assert held(lender).get("applications", {}) == expected
    assert lender.verify().ok
