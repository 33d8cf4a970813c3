import gzip
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from lender_ops import Refused
from lender_ops.cli.main import app
from tests.decisions.helpers import PASSED, Bank, request
from tests.experiments.helpers import earlier_test

PLAN = """kind = "lottery"
name = "spring"
starts = 2027-01-01
ends = 2027-06-30
worst_score = 620
max_amount = 10000
max_principal = 500000
probability = 1
[assume]
applications_a_day = 5
amount = 4000
bad_rate = 0.2
"""
REQUESTS = [
    request("001", amount=1_200.5, features={"dti": 21.5}),
    request("002", score=700),
    request("003", checks=PASSED | {"identity": False}, reasons=["One", "Two"]),
    request("004", checks={"identity": True}),
    request("005", checks=PASSED | {"fraud": False}),
]
TABLE = """Applications today

Application ID;Applicant ID;Amount;SCORE;Identity;affordability check;DTI;check_fraud;Reasons;Branch
001;P-001;1.200,50;640;yes;TRUE;21,5;;;north
002;P-002;5.000,00;700;Y;1;;;;north

003;P-003;5.000,00;640;no;1;;;One | Two;north
004;P-004;5.000,00;640;yes;;;;;north
005;P-005;5.000,00;640;yes;yes;;no;;north
"""


def run(bank, *arguments):
    return CliRunner().invoke(app, ["-w", str(bank.folder), "--now", "2027-01-01T09:30", *map(str, arguments)])


def lines(path, requests):
    path.write_text("".join(json.dumps(each) + "\n\n" for each in requests), encoding="utf-8-sig")
    return path


def test_from_a_plan_file_to_a_stopped_lottery(bank, tmp_path):
    (plan := tmp_path / "plan.toml").write_text(PLAN)
    assert "Stressed" in run(bank, "plan", plan).output
    assert "spring is proposed" in run(bank, "propose", plan, "--by", "analyst").output
    assert run(bank, "approve", "spring", "--by", "analyst").exit_code == 2
    assert json.loads(run(bank, "approve", "spring", "--by", "officer", "--json").stdout)["state"] == "active"
    first, again = (run(bank, "decide", lines(tmp_path / "today.jsonl", REQUESTS)) for _ in range(2))
    assert (first.exit_code, first.stdout) == (0, again.stdout)
    assert (
        json.loads(first.stdout.splitlines()[0]).items()
        >= {
            **{"application_id": "001", "decision": "approved", "route": "lottery", "approval_probability": 1},
            **{"amount": 1_200.5, "offer_expires_at": "2027-01-15T09:30:00Z", "plan": "spring", "policy_version": "1"},
        }.items()
    )
    assert "1,200.50 are honoured" in run(bank, "stop", "spring", "--by", "analyst").output
    (found,) = json.loads(run(bank, "status", "--json").stdout)["plans"]
    assert (found["name"], found["state"], found["reserved"], found["booked"]) == ("spring", "stopped", 1_200.5, 0)
    assert "below_cutoff; won" in run(bank, "audit", "001").output
    assert json.loads(run(bank, "token", "create", "los", "--role", "origination", "--json").stdout)["token"]
    for command in (["status"], ["reconcile"], ["token", "list"], ["token", "revoke", "los"]):
        assert run(bank, *command).exit_code == 0


def test_an_untidy_table_and_a_frame_give_the_answers_of_the_requests(tmp_path):
    (table := tmp_path / "today.csv").write_text(TABLE)
    pasted = [each | {"application_id": f"\u200b{each['application_id']}\u00a0"} for each in REQUESTS]
    (packed := tmp_path / "a.JSONL.gz").write_bytes(
        gzip.compress("\n".join(map(json.dumps, pasted)).encode("utf-8-sig"))
    )
    found = []
    for number, given in enumerate([REQUESTS, table, pd.DataFrame(REQUESTS), packed]):
        with Bank.at(tmp_path / str(number)) as bank:
            bank.start(probability=1)
            found.append((bank.decide_all(given), bank.audit("001").request))
    assert found[0] == found[1] == found[2] == found[3]


def test_a_knockout_column_is_a_failed_check(bank):
    bank.start(probability=1)
    table = pd.DataFrame([request(n) | PASSED | {"knockout": word} for n, word in enumerate(["fraud", "", "Y"])])
    assert [a.decision for a in bank.decide_all(table.drop(columns="checks"))] == ["declined", "approved", "declined"]
    with pytest.raises(Refused, match="For a pass, send false"):
        bank.post({"application_id": "1", "knockout": "Passed"})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", json.dumps(REQUESTS[0]) + '\n{"application_id": "B"}', "line 2: amount is required"),
        ("a.jsonl", json.dumps(REQUESTS[0]) + "\n" + json.dumps(request("B", score="high")), "line 2: score"),
        ("a.jsonl", json.dumps(REQUESTS[0]) + '\n{"application_id": "B", "amo', "line 2 is cut off"),
        ("a.jsonl", json.dumps(request("A")).replace('"identity"', '"identity": false, "identity"'), "given twice"),
        ("a.jsonl", "\n", "no requests"),
        ("a.csv", TABLE.replace("Identity", "KYC"), "needs one column 'identity'"),
        ("a.csv", TABLE.replace("check_fraud", "Fraud"), "'Fraud' that would be ignored"),
        ("a.json", json.dumps(REQUESTS, indent=1), "one whole request on each line"),
        ("a.csv", TABLE.replace("no;1", "maybe;1"), "row 7"),
        ("a.csv", TABLE.replace("005;P-005;5.000,00", "005;P-005;"), "row 9: amount is required"),
    ],
)
def test_one_malformed_request_stops_the_batch_before_any_is_decided(bank, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    bank.status()
    with pytest.raises(Refused, match=cause):
        bank.decide_all(tmp_path / name)
    assert bank.position() == 1


def test_a_conflict_takes_its_own_line_and_the_rest_are_decided(bank, tmp_path):
    done = run(bank, "decide", lines(tmp_path / "a.jsonl", [request("A"), request("A", score=700), request("B")]))
    assert (done.exit_code, ["error" in json.loads(line) for line in done.stdout.splitlines()]) == (2, [0, 1, 0])


def test_an_expansion_from_the_command_line(bank, tmp_path):
    bank.import_data(earlier_test(0.02))
    plan = tmp_path / "down.toml"
    plan.write_text(
        re.search(
            r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/expansion.md").read_text("utf-8"), re.DOTALL
        )[1]
    )
    assert "pays already" in run(bank, "plan", plan).output
    assert (
        run(bank, "propose", plan, "--by", "analyst").exit_code
        == run(bank, "approve", "down", "--by", "b").exit_code
        == 0
    )
    assert "Ready for 50% of 650 to under 660" in run(bank, "status").output
    assert run(bank, "advance", "down", "--by", "analyst").exit_code == 2
    assert json.loads(run(bank, "advance", "down", "--by", "b", "--json").stdout)["step"]["share"] == 0.5
    assert run(bank, "resume", "down", "--by", "b").exit_code == 2
    assert "Step 1 of 6" in run(bank, "rollback", "down", "--by", "b", "--reason", "<b>now").output
    assert "&lt;b&gt;now" in Path(json.loads(run(bank, "memo", "down", "--json").stdout)["memo"]).read_text("utf-8")
    assert "Effective" in run(bank, "evidence", "--applicants", tmp_path / "pds.csv").output
    assert "Hidden truth" in run(bank, "replay", plan, "--seeds", 2).output
