"""Settings, maps, plans and scenarios share one reader, so a plan stands for them all."""

import pytest

from lender_ops import Refused
from lender_ops.decisions.plan_files import read_plan

PLAN = """kind = "lottery"
name = "spring"
starts = 2027-01-01
ends = 2027-06-30
worst_score = 620
max_amount = 10000
max_principal = 500000
"""


@pytest.fixture
def read(tmp_path):
    def saved(text, encoding="utf-8"):
        (path := tmp_path / "plan.toml").write_bytes(text.encode(encoding))
        return read_plan(path)

    return saved


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAN,
        PLAN.replace("\n", "\r\n"),
        PLAN.replace("\n", "\r"),
        PLAN.replace("\n", " \t\n\n  "),
        PLAN.replace('"lottery"', '" Lottery"').replace("2027-01-01", '"2027-01-01"').replace("500000", "500_000.0"),
    ],
)
def test_a_plan_as_people_save_it(read, text):
    assert read(text) == read(PLAN)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("legal_reference = “L-1”", "curly quotes"),
        ("stop_loss =\u00a05", "invisible space"),
        ('legal_reference = "C:\\Users\\memo.pdf"', "single quotes"),
        ("observe_only = True", "lower case"),
        ("due = 31/01/2027  # a comment", "2027-01-31"),
        ("due = 2027-1-5", "2027-01-31"),
        ("probability = 5%", "0.05"),
        *((f"stop_loss = {each}", "plain number") for each in ("500,000", "$500", "500k", "0,05", ".5", "500 000")),
        ("legal_reference = Memo 12", "text in quotes"),
        ("stop_loss: 5", "Put ="),
        ("```toml", "when it was copied"),
        ("[assume]\n[assume]", "once"),
        ("Fully Paid = 1", "spaces in quotes"),
        ("steps = " + "[" * 5_000, "nested too deeply"),
        ("#" * 5_000_000, "the limit"),
    ],
    ids=lambda each: each[:30],
)
@pytest.mark.parametrize("ending", ["", "\noffer_days = 7\n"])
def test_a_slip_is_refused_with_its_cause(read, line, advice, ending):
    with pytest.raises(Refused, match=advice):
        read(PLAN + line + ending)


def test_a_file_that_notepad_saved_as_unicode_is_refused_with_its_cause(read):
    with pytest.raises(Refused, match="Save it as UTF-8"):
        read(PLAN, "utf-16")
