"""The real files in ../shared/data, which are read in place."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from lender_ops import Lender
from tests.workflows.test_night import findings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/lending-club"
LENDING_CLUB = "lending_club_2007_2011.csv.gz"


def test_the_readmes_walk_through_works_as_written(public_data, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "examples", checkout / "examples")
    (checkout / ".venv").symlink_to(sys.prefix)
    (tmp_path / "shared").symlink_to(public_data.parent)
    script = re.search(r"## A real book.*?```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    script += "lender-ops -w lending-club evidence --json > evidence.json"
    done = subprocess.run(["bash", "-c", script], cwd=checkout, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "42,535 rows" in done.stdout
    assert re.search(r"C1–G5 +randomized +[\d,]+ +21.6%", done.stdout)
    evidence = json.loads((checkout / "evidence.json").read_text())
    assert (evidence["approved"]["matured"], evidence["approved"]["bads"]) == (42_535, 6_431)
    assert [round(100 * band["bad_rate"], 1) for band in evidence["bands"]] == [6.0, 12.3, 17.2, 22.1, 26.0, 32.0, 33.8]
    assert (checkout / "lending-club/out/nightly-2011-06-30.html").is_file()


def test_a_night_in_2011_does_not_depend_on_anything_later(public_data, new_lender):
    book = pd.read_csv(public_data / LENDING_CLUB, dtype=str, keep_default_na=False)
    other = book[book["issue_d"] <= "2011-06-30"].copy()
    closed = pd.to_datetime(other["last_pymnt_d"]) + pd.to_timedelta(
        150 * other["loan_status"].str.contains("Charged"), "D"
    )
    later = ~(closed <= "2011-06-30")
    other.loc[later, ["loan_status", "last_pymnt_d", "total_pymnt"]] = "Charged Off", "2012-01-01", "0"
    nights = []
    for table in (book, other):
        lender = new_lender((EXAMPLE / "lender-ops.toml").read_text("utf-8"))
        lender.import_data(table, EXAMPLE / "map.toml")
        nights.append(lender.nightly("2011-06-30"))
    assert later.sum() > 20_000
    assert findings(nights[0]) == findings(nights[1])
    assert nights[0].discrimination.groups["All matured"].bads > 300


def test_calibration_and_auc_match_the_reference_values(public_data, new_lender):
    graded, by_pd = (
        new_lender('[score]\ngrades = ["A", "B", "C"]\n[outcome]\nhorizon_months = 12'),
        new_lender("[outcome]\nhorizon_months = 12"),
    )
    columns = {"pd": "predicted_pd", "bad": "default_flag"}
    graded.import_data(public_data / "pd_validation_input.csv", {"columns": columns | {"score": "ratings"}})
    by_pd.import_data(public_data / "pd_validation_input.csv", {"columns": columns})
    found = [
        (g.loans, g.bads, round(g.jeffreys_p, 8), round(g.binomial_p, 8)) for g in graded.nightly().calibration.grades
    ]
    assert found == [
        (406, 55, 0.01995857, 0.02389227),
        (480, 41, 0.84955196, 0.86744061),
        (114, 10, 0.59864873, 0.66055279),
    ]
    assert round(by_pd.nightly().discrimination.groups["All matured"].auc.value, 10) == 0.5008547550


def drafted(folder, file):
    started = Lender.init(folder, file)
    settings = Path(started.settings)
    settings.write_text(settings.read_text("utf-8") + "[outcome]\nhorizon_months = 72\n", "utf-8")
    with Lender.open(folder) as lender:
        return started, lender.import_data(file, started.map), lender.nightly()


def test_lending_club_imports_as_drafted_and_nothing_later_becomes_a_feature(public_data, tmp_path):
    started, imported, night = drafted(tmp_path, public_data / LENDING_CLUB)
    assert (imported.added, night.evidence.approved.bads) == (42_535, 6_431)
    assert {"dti", "annual_inc", "purpose"} < set(started.features)
    assert not [
        name
        for name in started.features
        if re.search("pymnt|rec|settle|prncp|last_c|install|grade|rate", name)
        and "record" not in name
        and "pub_rec" not in name
    ]


def test_taiwan_cards_import_as_drafted(public_data, tmp_path):
    started, imported, night = drafted(tmp_path, public_data / "taiwan_cards_2005.csv.gz")
    assert (imported.added, round(night.evidence.approved.bad_rate, 3)) == (30_000, 0.221)
    assert not {"SEX", "AGE", "MARRIAGE", "ID"} & set(started.features)
    assert {check.status for check in night.checks if check.monitor == "drift"} == {"insufficient"}


def test_hmda_imports_as_drafted(public_data, tmp_path):
    _, imported, night = drafted(tmp_path, public_data / "hmda_texas_2022.csv.gz")
    assert (imported.added, imported.facts["attributes"]) == (50_000, 50_000)
    assert night.rates.checks[0].value == pytest.approx(0.740, abs=0.0005)
