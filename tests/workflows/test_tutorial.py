import re
import runpy
import shlex
import shutil
from pathlib import Path

from lender_ops import Lender
from tests.workflows.test_commands import run

ROOT = Path(__file__).parents[2]


def test_the_tutorials_year_goes_as_it_says(tmp_path, monkeypatch):
    """In this process, which spares some fifty start-ups."""
    monkeypatch.chdir(tmp_path)
    systems = runpy.run_path(shutil.copytree(ROOT / "examples/year", tmp_path / "year") / "systems.py")["main"]
    _, *blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    said, failing = {}, []
    for line in "".join(blocks).replace(" || ", "\n").splitlines():
        program, *words = shlex.split(line)
        if program == "python":
            systems(words[1])
            continue
        code, said[" ".join(words[:2])] = run(*["-w", "year", "--now"] * (program == "on"), *words, "--json")
        failing += [line] * bool(code)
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
    with Lender.open("year") as lender:
        assert 500_000 < lender.status()["spring"].booked <= 600_000
