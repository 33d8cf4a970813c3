import re
import runpy
import shlex
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from lender_ops import Lender
from lender_ops.workflows.throwaway import set_secret
from tests.service.helpers import bearer
from tests.service.test_access import Visitor, client_of
from tests.workflows.test_commands import run

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text("utf-8")


def follow(lines, systems):
    """In this process, which spares some fifty start-ups. Returns what each command said, and those that failed."""
    said, failing = {}, []
    for line in lines:
        program, *words = shlex.split(line)
        if program == "python":
            systems(words[1])
            continue
        code, said[" ".join(words[:2])] = run(*["-w", "year", "--now"] * (program == "on"), *words, "--json")
        failing += [line] * bool(code)
    return said, failing


def test_the_tutorials_year_goes_as_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    systems = runpy.run_path(shutil.copytree(ROOT / "examples/year", tmp_path / "year") / "systems.py")["main"]
    set_secret(tmp_path / "year", "for tests")  # or a rare run of draws would fail a check, as it should
    _, *blocks, serving = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    said, failing = follow("".join(blocks).replace(" || ", "\n").splitlines(), systems)
    assert failing == ["on 2025-07-01 nightly"]
    before, after = (
        next(band for band in said[f"{day} evidence"]["bands"] if band["band"].startswith("640"))
        for day in ("2025-01-01", "2025-07-01")
    )
    assert (before["support"], after["support"], bool(after["stale"])) == ("unidentified", "randomized", True)
    assert said["2025-02-01 reconcile"]["agreed"] == said["2025-02-01 reconcile"]["observed"] > 1_000
    assert not said["2025-02-01 plan"]["warnings"] and said["2025-10-01 servicing"]["verdict"] == "unidentified"
    assert "servicing:mix of policy" in [each["subject"] for each in said["2025-07-01 alerts"]["alerts"]]
    assert said["2026-01-01 advance"]["step"]["share"] == 1
    assert said["2026-01-01 audit"]["replay"]["matches"] and said["2026-01-01 erase"]["erased"] == ["L000010"]
    assert len(list(Path("year/out").glob("quarterly-2025Q?.html"))) == 4

    website, officer = (
        follow([line], systems)[0]["2026-01-01 token"]["token"]
        for line in re.findall(r"on \S+ token create \w+ --role \w+", serving)
    )
    with Lender.open("year", now=datetime.fromisoformat("2026-01-01")) as lender, client_of(lender) as http:
        answer, posted = (
            http.post(path, content=body, headers=bearer(website)).json()
            for path, body in re.findall(r"^send (\S+) '(.*)'$", serving, re.MULTILINE)
        )
        visitor = Visitor(http, officer)
        today, spending = visitor.get("/console").text, visitor.get("/console/plans").text
    assert (answer["decision"], answer["route"], answer["plan"]) == ("approved", "expansion", "down")
    assert (posted["facts"], posted["alerts"], posted["warnings"]) == (1, [], [])

    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
    down = names["status"]["down"]
    assert down.booked == pytest.approx(said["2026-01-01 advance"]["booked"] + 2_500)
    assert f"{down.booked:,.0f} is booked (solid) and {down.reserved:,.0f} is reserved" in spending
    assert "No night has run since that of 2025-06-30" in today and "A planned change of vendor" in today
    assert 500_000 < names["status"]["spring"].booked <= 600_000
