import re
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from lender_ops import Lender
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import simulate
from tests.workflows.test_commands import run

A4_WITHIN_MARGINS = 688
CLIPPED = """[...document.querySelectorAll("table, svg, p, li, h1, h2, footer")]
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1 || each.scrollWidth > each.clientWidth + 1)
    .map(each => each.textContent.trim().slice(0, 60))"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LENDER_OPS_DATABASE_URL", "not even a URL")
        code, found = run("--now", "2027-03-10", "demo", tmp_path_factory.mktemp("demo") / "demo", "--json")
    assert code == 0
    return found


@pytest.mark.long
def test_the_demo_finds_what_it_planted_touches_no_real_ledger_and_runs_the_docs_python(demo, monkeypatch):
    assert demo["verified"]
    assert "overwrote 500 scores" in demo["undone"]
    assert demo["evidence"]["declined"]["support"] == "unidentified"
    assert {"income", "dti", "vintages", "sex: widening"} <= {
        check["subject"] for check in demo["found"] if check["status"] == "fail"
    }
    assert all(plan["booked"] > 0 for plan in demo["status"]["plans"][1:3])
    assert "ready for the next step" in Path(demo["memo"]).read_text("utf-8")
    assert demo["replay"]["whole"]["estimate"]["support"] == "randomized"
    assert [alert["kind"] for alert in demo["status"]["alerts"] if alert["plan"]] == ["larger_booking"]
    assert "drift:dti" in [alert["subject"] for alert in demo["status"]["alerts"]] and len(demo["tokens"]) == 3
    assert demo["reconciliation"]["agreed"] > 400
    quiet, brief, latest = (Path(report).read_text("utf-8") for report in demo["reports"])
    assert "No check is failing" in quiet
    assert "segment broker" in latest
    assert "chance of a right verdict" in brief and all(
        Path(each).is_file() for each in demo["shadow_reports"].values()
    )

    monkeypatch.chdir(Path(demo["workspace"]).parent)
    monkeypatch.setattr(Lender, "open", partial(Lender.open, now=datetime(2027, 3, 10, tzinfo=UTC), database_url=""))
    page, names = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert (names["night"].status, names["found"]["income"].status) == ("fail", "fail")


@pytest.mark.long
def test_every_report_fits_the_paper_and_loads_nothing_and_the_memo_is_one_page(demo, browser):
    page, asked_for = browser.new_page(viewport={"width": A4_WITHIN_MARGINS, "height": 1_000}), []
    page.on("request", lambda sent: asked_for.append(sent.url))
    page.emulate_media(media="print")
    reports = sorted(Path(demo["workspace"], "out").glob("*.html"))
    assert Path(demo["pack"]) in reports
    for report in reports:
        page.goto(report.as_uri())
        assert page.evaluate(CLIPPED) == [], report.name
    assert asked_for == [each.as_uri() for each in reports]
    page.goto(Path(demo["memo"]).as_uri())
    assert [len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) for paper in ("A4", "Letter")] == [1, 1]


def test_the_demo_does_not_replace_a_users_folder(tmp_path):
    (tmp_path / "ledger.db").write_text("precious")
    assert run("demo", tmp_path)[0] == 2
    assert (tmp_path / "ledger.db").read_text() == "precious"


def test_a_planted_change_leaves_the_rest_of_the_world_as_it_was():
    scenario = Scenario.shipped("consumer")
    changed, calm = (simulate(s, date(2027, 1, 1), 3) for s in (scenario, scenario.model_copy(update={"changes": ()})))
    untouched = (calm.recorded["segment"] != "broker") | (calm.day < calm.last_day - 270)
    untouched &= (calm.recorded["sex"] == "male") | (calm.day < calm.last_day - 30)
    assert changed.recorded[untouched].equals(calm.recorded[untouched])
    assert np.array_equal(changed.key.bad_after_days[untouched], calm.key.bad_after_days[untouched])
    assert (changed.key.bad_after_days[~untouched] < 365).mean() > 2 * (
        calm.key.bad_after_days[~untouched] < 365
    ).mean()
