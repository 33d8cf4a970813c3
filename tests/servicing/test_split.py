import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from lender_ops import Conflict, Refused
from lender_ops.cli.main import app
from lender_ops.service.app import create_app
from lender_ops.servicing.health import evidence_of_harm
from tests.decisions.helpers import SETTINGS, Bank
from tests.helpers import applications, check, monthly_performance
from tests.shadow.helpers import with_a_book

POLICIES = """
[servicing.policies.own-1]
vendor = "In house"
approved = "Credit committee, December"
[servicing.policies.agency-1]
approved = "Credit committee, December"
[servicing.policies.draft]
"""
SPLIT = {"kind": "servicing", "name": "split", "starts": date(2027, 1, 1), "ends": date(2027, 12, 31)}
SPLIT |= {"shares": {"own-1": 0.7, "agency-1": 0.3}, "max_accounts": 1_500}


def behind(*names, **changes):
    return [{"application_id": str(name), "days_past_due": 5, "forbearance_owed": False} | changes for name in names]


def start(bank, **changes):
    bank.propose(SPLIT | changes, by="analyst")
    return bank.approve((SPLIT | changes)["name"], by="officer")


@pytest.fixture
def bank(tmp_path, database_url):
    with Bank.at(tmp_path / "bank", database_url, SETTINGS + POLICIES) as opened:
        opened.import_data(pd.DataFrame({"application_id": range(2_000), "booked_at": "2026-09-01"}))
        yield opened


def test_accounts_are_drawn_once_at_their_chances_up_to_the_cap(bank):
    assert bank.assign(behind(0))[0].rule == "no_split"
    assert start(bank).fairness.status == "exempt"
    found = bank.assign(behind(*range(1_600), 0))
    drawn = pd.DataFrame(found[:1_500])
    assert (set(drawn["rule"]), {each.rule for each in found[1_500:-1]}, found[-1]) == (
        {"drawn"},
        {"split_full"},
        found[0],
    )
    assert (drawn["policy"] == "agency-1").mean() == pytest.approx(0.3, abs=0.035)
    assert dict(zip(drawn["policy"], drawn["probability"], strict=True)) == SPLIT["shares"]
    bank.stop("split", by="analyst")
    assert (bank.assign(behind(0, days_past_due=40))[0], bank.assign(behind(1_700))[0].rule) == (found[0], "no_split")
    assert bank.verify().ok


def test_owed_forbearance_is_never_randomized_and_later_arrears_are_left_out(bank):
    start(bank)
    bank.post(
        [
            {"application_id": "1", "servicing_from": "2026-12-01", "forbearance_owed": True},
            {"application_id": "2", "as_of": "2026-10-31", "days_past_due": 10},
            {"application_id": "3", "as_of": "2026-12-31", "status": "charged_off"},
            {"application_id": "4", "as_of": "2026-12-31", "days_past_due": 4},
        ]
    )
    found = bank.assign(behind(0, forbearance_owed=True) + behind(1, 2, 3, 4) + behind(5, days_past_due=31))
    assert [each.rule for each in found] == [
        "forbearance_owed",
        "forbearance_owed",
        "not_first_time",
        "closed",
        "drawn",
        "too_far_behind",
    ]
    assert [each.policy is None for each in found] == [True] * 4 + [False, True]
    assert bank.assign(behind(0))[0].policy is None
    assert bank.assign(behind(4, forbearance_owed=True))[0].policy is None
    with bank.workspace.book(date(2027, 1, 1)) as book:
        spells = book.spells
    assert (np.flatnonzero(spells.randomized).tolist(), spells.names[spells.policy[4]]) == ([4], found[4].policy)


@pytest.mark.parametrize(
    ("accounts", "words"),
    [
        (behind(0, "nobody"), "holds no loan nobody"),
        ([{"application_id": "0", "days_past_due": 5}], "forbearance_owed is required"),
        (behind(0, days_past_due=0), "days_past_due"),
    ],
)
def test_a_bad_batch_assigns_nobody(bank, accounts, words):
    start(bank)
    before = bank.position()
    with pytest.raises(Refused, match=words):
        bank.assign(accounts)
    assert bank.position() == before


def test_a_file_and_http_give_the_same_answers(bank, tmp_path, monkeypatch, database_url):
    start(bank)
    monkeypatch.setenv("LENDER_OPS_DATABASE_URL", database_url)
    (tmp_path / "late.csv").write_text("Arrears\n\nApplication ID;Days Past Due;Forbearance Owed\n7;3;No\n8;3;YES\n")
    done = CliRunner().invoke(
        app, ["-w", str(bank.folder), "--now", "2027-01-01", "assign", str(tmp_path / "late.csv")]
    )
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["rule"], second["rule"]) == ("drawn", "forbearance_owed")
    tokens = {role: {"Authorization": f"Bearer {bank.create_token(role, role)}"} for role in ("origination", "analyst")}
    with TestClient(create_app(bank.workspace)) as http:
        assert http.post("/v1/assignments", json=behind(7)[0], headers=tokens["origination"]).json() == first
        assert http.post("/v1/assignments", json=behind(9)[0], headers=tokens["analyst"]).status_code == 403
        assert http.post("/v1/assignments", json=behind("x")[0], headers=tokens["origination"]).status_code == 422


def test_a_split_needs_approved_policies_that_then_keep_their_content(bank):
    with pytest.raises(Refused, match="only between approved policies"):
        start(bank, shares={"own-1": 0.5, "draft": 0.5})
    with pytest.raises(Refused, match="add up to 1"):
        start(bank, shares={"own-1": 0.5, "agency-1": 0.4})
    start(bank)
    with pytest.raises(Conflict, match="same dates"):
        start(bank, name="second")
    bank.assign(behind(*range(20)))
    (bank.folder / "lender-ops.toml").write_text(SETTINGS + POLICIES.replace("In house", "Outsourced"))
    with pytest.raises(Refused, match="a name of its own"):
        bank.status()


@pytest.mark.parametrize(("ratio", "state"), [(1, "active"), (2.2, "stopped")])
def test_the_night_stops_a_split_that_does_harm(bank, ratio, state):
    start(bank)
    drawn = pd.DataFrame(bank.assign(behind(*range(1_500))))
    bank.wait(90)
    bad = np.random.default_rng(0).random(len(drawn)) < 0.25 * np.where(drawn["policy"] == "agency-1", ratio, 1)
    bank.import_data(drawn[["application_id"]].assign(as_of="2027-03-31", days_past_due=95 * bad))
    # A later file cannot move an account to the other arm.
    bank.import_data(drawn[bad][["application_id"]].assign(servicing_from="2027-01-01", servicing_policy="own-1"))
    night = bank.nightly()
    assert (check(night, "servicing", "split: harm").status == "fail") == (state == "stopped")
    of_harm = [each.kind for each in bank.alerts.listed() if "harm" in each.title]
    assert (bank.status()["split"].state, of_harm) == (state, ["harm"] * (state == "stopped"))
    assert night.splits[0].arms[1].crossed_over == (bad & (drawn["policy"] == "agency-1")).sum()


def test_the_harm_stop_keeps_its_error_rate_under_looks_at_every_bad():
    firsts = (np.random.default_rng(1).random((150, 200)) < 1.25 / 2.25).cumsum(axis=1)
    stopped = [max(evidence_of_harm(a, n - a, 1.25) for n, a in enumerate(run, 1)) >= 10 for run in firsts]
    assert 0 < np.mean(stopped) <= 0.1


@pytest.mark.parametrize(("moved", "status", "stale"), [(0, "pass", ()), (0.6, "fail", ("servicing policy",))])
def test_a_material_change_in_the_mix_fails_the_night_and_makes_evidence_stale(lender, moved, status, stale):
    table, rng = applications(1, first="2025-01-01"), np.random.default_rng(2)
    to_agency = rng.random(len(table)) < 0.3 + moved * (table["booked_at"] > "2026-11-15")
    policy = pd.Series(np.where(to_agency, "agency", "own")).where(table["booked_at"].notna())
    lender.import_data(
        table.assign(servicing_policy=policy, servicing_vendor=policy, servicing_from=table["booked_at"])
    )
    lender.import_data(monthly_performance(table, 1))
    night = lender.nightly()
    assert [check(night, "servicing", f"mix of {each}").status for each in ("policy", "vendor")] == [status] * 2
    assert night.evidence.approved.stale == stale
    assert night.evidence.approved.servicing == pytest.approx({"own": 0.7, "agency": 0.3}, abs=0.03)


def test_the_brief_forecasts_from_those_who_fell_behind(new_lender):
    lender = with_a_book(new_lender, settings=SETTINGS.replace("rehearsal = true", "") + POLICIES)
    brief = lender.plan(SPLIT)
    assert 100 < brief.forecast.accounts < 1_500 < brief.forecast.accounts_needed
    assert "to rule out a material effect" in brief.warnings[0]
    with pytest.raises(Refused, match="Only a lottery or an expansion"):
        lender.dry_run(SPLIT)


def test_neither_a_routine_feed_nor_another_row_takes_away_forbearance(bank):
    start(bank)
    assert [each.policy for each in bank.assign(behind(1) + behind(1, forbearance_owed=True))] == [None, None]
    assert bank.assign(behind(2))[0].rule == "drawn"
    bank.assign(behind(2, forbearance_owed=True))
    today = str(bank.workspace.now().date())
    bank.post([{"application_id": "2", "servicing_from": today, "forbearance_owed": False}])
    assert bank.assign(behind(2))[0].rule == "forbearance_owed"


@pytest.mark.parametrize("changed", [False, True])
def test_spells_at_booking_neither_hide_a_change_in_collections_nor_pass_for_one(lender, changed):
    booked = pd.Timestamp("2024-12-01") + pd.to_timedelta(np.arange(15_000) % 760, "D")
    loans = pd.DataFrame({"application_id": range(15_000), "booked_at": booked, "decision": "approved", "bad": 0})
    lender.import_data(loans)
    spells = loans[["application_id"]].assign(servicing_policy="standard", servicing_from=booked)
    lender.import_data(spells if changed else spells[booked < "2026-12-01"])
    late = spells.assign(servicing_from=booked + pd.Timedelta(days=40))[::7].query("servicing_from < '2026-12-31'")
    lender.import_data(late.assign(servicing_policy=np.where(changed & (late["servicing_from"] > "2026-10"), "B", "A")))
    assert check(lender.nightly(), "servicing", "mix of policy").status == ("fail" if changed else "pass")
    with lender.workspace.book(None) as book:
        assert book.regime.under_another["servicing policy"].any() == changed


def test_a_policy_that_has_serviced_loans_is_fixed_in_any_alphabet(new_lender):
    lender = new_lender('[servicing.policies."Équipe"]\nvendor = "In house"\n')
    lender.import_data(pd.DataFrame({"application_id": [1], "booked_at": "2026-09-01", "servicing_policy": "Équipe"}))
    path = lender.workspace.folder / "lender-ops.toml"
    path.write_text(path.read_text("utf-8").replace("In house", "An agency"), "utf-8")
    with pytest.raises(Refused, match="what it says is fixed"):
        lender.workspace.settings()
