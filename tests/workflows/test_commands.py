import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lender_ops.cli.main import app
from tests.helpers import applications, tamper


def run(*arguments):
    done = CliRunner().invoke(app, [str(each) for each in arguments])
    return done.exit_code, json.loads(done.stdout) if "--json" in arguments else done.output


def test_from_an_untidy_export_to_a_report(tmp_path):
    table = applications(9, first="2025-06-01", last="2025-12-31")
    export, workspace = tmp_path / "export.csv", tmp_path / "book"
    names = {"application_id": "Loan ID", "applied_at": "Application Date", "score": "FICO", "dti": "DTI [%]"}
    table.rename(columns=names).to_csv(export, sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    code, started = run("init", workspace, "--from", export, "--json")
    assert (code, started["columns"]["score"], started["features"]) == (0, "FICO", ["DTI [%]", "purpose"])
    assert run("init", workspace)[0] == 2

    code, imported = run("-w", workspace, "import", export, "--map", started["map"], "--json")
    assert (code, imported["rows"], imported["added"], imported["unchanged"]) == (0, len(table), len(table), 0)
    assert "nothing was added" in run("-w", workspace, "import", export, "--map", started["map"])[1]
    code, night = run("-w", workspace, "nightly", "--date", "2026-02-01", "--json")
    assert (code, night["status"], Path(night["report"]).is_file()) == (1, "fail", True)
    assert {"monitor", "subject", "status", "message"} <= night["checks"][0].keys()
    assert "feed has stopped" in run("-w", workspace, "nightly", "--date", "2026-02-01")[1]
    assert run("-w", workspace, "nightly", "--date", "2025-07-01")[0] == 0
    assert "unidentified" in run("-w", workspace, "evidence")[1]
    assert run("-w", workspace, "undo-import", 1)[0] == 0
    assert "undone" in run("-w", workspace, "imports")[1]
    assert run("-w", workspace, "evidence", "--json")[1]["declined"]["applications"] == 0


def test_init_drafts_only_a_map_for_a_second_export(tmp_path):
    (tmp_path / "servicer.csv").write_text("Loan No,Period,DPD,Loan Status,fee\n1,2025-03,0,Current,x\n")
    run("init", tmp_path)
    settings = (tmp_path / "lender-ops.toml").read_bytes()
    mapping = run("init", tmp_path, "--from", tmp_path / "servicer.csv", "--json")[1]["map"]
    assert (tmp_path / "lender-ops.toml").read_bytes() == settings
    assert run("-w", tmp_path, "import", tmp_path / "servicer.csv", "--map", mapping, "--json")[1]["facts"] == {
        "performance": 1
    }


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["-w", "nowhere", "nightly"], 2, "not a workspace"),
        (["--now", "2027-01-01", "nightly"], 2, "rehearsal = true"),
        (["nightly", "--date", "03/04/2025"], 2, "YYYY-MM-DD"),
        (["nightly", "--date", "2999-01-01"], 2, "up to today"),
        (["import", "absent.csv"], 2, "no file"),
        (["import"], 2, "either a FILE"),
        (["undo-import", "4"], 2, "no import 4"),
    ],
)
def test_a_refusal_exits_with_two_and_is_json_when_asked(tmp_path, monkeypatch, arguments, code, cause):
    monkeypatch.chdir(tmp_path)
    run("init", ".")
    found, printed = run(*arguments, "--json")
    assert (found, cause in printed["error"]) == (code, True)


def test_a_broken_chain_exits_with_one_and_a_broken_file_with_three(lender):
    lender.evidence()
    folder = lender._workspace.folder
    assert run("-w", folder, "verify")[0] == 0
    tamper(lender, "UPDATE settings SET content = ''")
    assert run("-w", folder, "verify")[0] == 1
    lender.close()
    (folder / "ledger.db").write_text("not a database" * 100)
    assert run("-w", folder, "verify")[0] == 3


def test_help_loads_no_heavy_library():
    probe = "import sys, lender_ops.cli.main; print(sorted({'pandas', 'numpy', 'sqlalchemy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "[]"


def test_a_mistyped_option_is_json_too_when_asked():
    ran = subprocess.run([sys.executable, "-m", "lender_ops", "nightly", "--dat", "--json"], capture_output=True)
    assert (ran.returncode, "--dat" in json.loads(ran.stdout)["error"], b"--dat" in ran.stderr) == (2, True, True)
