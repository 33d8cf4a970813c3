import csv
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lender_ops import Refused
from lender_ops.cli.main import app
from lender_ops.shadow.arrears import BY_SEGMENT
from tests.decisions.helpers import WITH_SEX, Bank
from tests.helpers import applications, monthly_performance, tamper
from tests.servicing import worlds

TABLE = applications(1, first="2025-01-01", last="2026-12-31", a_day=10)
TABLE = TABLE.assign(
    applicant_id="P" + TABLE["application_id"], sex=np.where(TABLE.index % 2, "female", "male"), principal=1_000
)
MARKUP, FORMULA = "<script>alert(1)</script>$x_$", "=HYPERLINK(1)"


@pytest.fixture
def bank(tmp_path):
    with Bank.at(tmp_path / "bank", settings=WITH_SEX) as opened:
        opened.import_data(TABLE)
        opened.import_data(monthly_performance(TABLE, 1))
        yield opened


def figures(issued):
    return json.loads(Path(issued.data, "pack.json").read_text())


def in_quarter(name):
    return TABLE[TABLE["applied_at"].dt.to_period("Q") == name]


def test_a_pack_keeps_its_figures_and_the_next_explains_the_restatement(tmp_path, database_url):
    with Bank.at(tmp_path, database_url, WITH_SEX) as bank:
        bank.import_data(TABLE)
        first, third = bank.report.quarterly("2026q3"), in_quarter("2026Q3")
        issued, page = figures(first), Path(first.report).read_text()
        approved = third[third["decision"] == "approved"]
        assert [issued["headline"][name] for name in ("applications", "approved")] == [len(third), len(approved)]
        bank.import_data(approved[approved["booked_at"].isna()][:7].assign(decision="declined", dti=99))
        bank.import_data(monthly_performance(TABLE, 1))
        (tmp_path / "lender-ops.toml").write_text(WITH_SEX.replace("horizon_months = 12", "horizon_months = 6"))
        again = bank.report.quarterly("2026Q3")
        assert (again.was_frozen, figures(again), Path(again.report).read_text()) == (True, issued, page)
        assert bank.report.verify().ok
        since = figures(bank.report.quarterly("2026Q4"))["since"]
        assert list(since["figures"][0].values()) == ["Approved", len(approved), len(approved) - 7]
        assert "restated" in since["causes"][0]
        assert bank.report.verify("2026Q4").ok
        assert figures(bank.report.quarterly("2026Q3", reissue=True))["headline"]["approved"] == len(approved) - 7


def test_one_edited_number_in_any_file_fails(bank):
    issued, count = bank.report.quarterly("2026Q4"), len(in_quarter("2026Q4"))
    for path in (Path(issued.data, "pack.json"), Path(issued.data, "other.csv"), Path(issued.report)):
        original = path.read_bytes()
        path.write_bytes(re.sub(rb"(?<=[>, ])%d(?=[<,\r])" % count, b"%d" % (count + 1), original, count=1))
        done = CliRunner().invoke(app, ["-w", str(bank.folder), "report", "verify", issued.report, "--json"])
        found = json.loads(done.stdout)
        assert (done.exit_code, path.name in found["problems"][0], str(count + 1) in done.stdout) == (1, True, True)
        path.write_bytes(original)
    assert bank.report.verify().ok
    tamper(bank, "UPDATE decisions SET decision = 'approved' WHERE application_id > 'A7'")
    assert "pack.headline.approved" in [each.figure for each in bank.report.verify().differences]


def test_figures_that_an_erasure_moved_are_told_apart(bank):
    bank.report.quarterly("2026Q4")
    bank.wait(800)
    bank.erase(TABLE[TABLE["decision"] == "declined"]["applicant_id"].iloc[-1], by="operator")
    found = bank.report.verify()
    assert (found.ok, found.differences, len(found.erased) > 0) == (True, (), True)


def test_markup_and_formulas_stay_text_and_groups_stay_in_the_annex(bank):
    late = TABLE["applied_at"] > "2026-12-01"
    bank.import_data(
        TABLE.assign(purpose=np.where(late, FORMULA, MARKUP), segment=np.where(TABLE.index % 3, "a", MARKUP))
    )
    bank.import_data(
        TABLE[["application_id"]].assign(servicing_policy=MARKUP, sex=np.where(TABLE.index % 2, MARKUP, FORMULA))
    )
    own = f"name = '{MARKUP}'\n{WITH_SEX}\n[report]\nowners = {{ '{FORMULA}' = '{MARKUP}' }}"
    (bank.folder / "lender-ops.toml").write_text(own)
    (bank.folder / "commentary").mkdir()
    (bank.folder / "commentary/2026Q4.toml").write_text(f"summary = 'Said: {MARKUP} {{{{ 6 * 7 }}}}'")
    issued = bank.report.quarterly("2026Q4")
    for page in (Path(each).read_text() for each in (issued.report, issued.annex)):
        assert ("<script" in page, "&lt;script&gt;" in page) == (False, True)
        assert re.findall(r"""(?:src=|href=|url\()["']?(?!["'#]|data:)""", page) == []
    assert "{{ 6 * 7 }}" in Path(issued.report).read_text()
    cells = [
        c
        for path in bank.folder.glob("out/*/*.csv")
        for row in csv.reader(path.read_text("utf-8-sig").splitlines())
        for c in row
    ]
    assert (f"'{FORMULA}" in cells, [cell for cell in cells if cell.startswith(("=", "@", "+"))]) == (True, [])


def test_the_lenders_look_applies_and_only_the_annex_names_groups(bank):
    issued = bank.report.quarterly("2026Q4")
    for path in (Path(issued.report), *Path(issued.data).iterdir()):
        assert "female" not in path.read_text()
    assert ("female" in Path(issued.annex).read_text(), Path(issued.annex).stat().st_mode & 0o077) == (True, 0)
    (bank.folder / "logo.svg").write_text("<svg xmlns='http://www.w3.org/2000/svg'/>")
    (bank.folder / "lender-ops.toml").write_text(f"{WITH_SEX}\n[report]\nlogo = 'logo.svg'\ncolour = '#123456'")
    (bank.folder / "templates/pack").mkdir(parents=True)
    (bank.folder / "templates/pack/sign_off.html").write_text("Signed for {{ pack.quarter.name }}")
    page = Path(bank.report.quarterly("2026Q4").report).read_text()
    assert [each in page for each in ("data:image/svg", "#123456", "Signed for 2026Q4")] == [True] * 3
    assert bank.report.verify().ok


def test_an_empty_ledger_gives_a_pack_and_a_running_quarter_a_draft(lender):
    assert lender.report.quarterly("2026Q4").status == "insufficient"
    lender.import_data(pd.DataFrame({"application_id": ["A"], "applied_at": ["2027-01-01"]}))
    assert (lender.report.quarterly("2027Q1").is_draft, lender.report.verify().ok) == (True, True)
    for quarter, words in (("2027Q2", "not had a full day"), ("2026Q5", "2026Q4")):
        with pytest.raises(Refused, match=words):
            lender.report.quarterly(quarter)


def test_the_servicing_test_and_its_grid_are_in_the_pack(new_lender):
    world = worlds.world(3)
    lender = new_lender(worlds.settings(world))
    lender.import_data(world.tape(BY_SEGMENT))
    lender.servicing()
    lender.shadow.servicing(scenario="consumer", loans=5_000, seeds=2, workers=1)
    issued = lender.report.quarterly("2026Q4")
    assert (issued.status, "found a ranking change" in issued.decisions_needed[0]) == ("fail", True)
    assert ("Trained under" in Path(issued.report).read_text(), lender.report.verify().ok) == (True, True)


def test_a_plans_money_goes_by_its_loans_dates_though_the_file_came_after_the_quarter(tmp_path):
    with Bank.at(tmp_path) as bank:
        bank.start(probability=1)
        for name in "ABC":
            bank.ask(name)
        bank.wait(125)
        loans = pd.DataFrame({"application_id": list("ABC"), "booked_at": ["2027-01-05", "2027-01-05", "2027-04-02"]})
        closed = {"status": "charged_off", "status_at": ["2027-03-31", "2027-04-30", "2027-04-30"], "received": 1_000}
        bank.import_data(loans.assign(principal=4_000, as_of="2027-04-30", **closed))
        bank.post({"application_id": "A", "as_of": "2027-05-05", "status": "sold", "received": 1_500})
        pack = figures(bank.report.quarterly("2027Q1"))
        assert [(each["lent"], each["charged_off"]) for each in pack["spending"]] == [(8_000, 3_000)]
        assert pack["night"]["lotteries"][0]["plan"]["charged_off"] == 3_000
        assert bank.status()["spring"].charged_off == 8_500
