import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from lender_ops import Conflict, Refused
from lender_ops.scoring.catalog import selected
from lender_ops.settings import Settings
from tests.decisions.helpers import PASSED, Bank, request
from tests.fairness import worlds
from tests.scoring.books import CATALOG, CAUSES, with_a_cause

pytestmark = pytest.mark.usefixtures("undrawn")

WORLD = worlds.world("blind", 21, rows=30_000)
TAPE = worlds.tape(WORLD, matured=False)
SETTINGS = "rehearsal = true\n" + worlds.settings(WORLD, CATALOG)
FEATURES = [*worlds.HONEST, "purpose"]
LIVE = {"kind": "policy", "name": "live", "cutoff": 660, "model": "Challenger-1"}
GOOD = {"income": 90_000, "dti": 12, "utilization": 0.2, "inquiries": 0, "history_months": 200, "purpose": "Car"}
POOR = GOOD | {"dti": 45, "utilization": 0.9, "inquiries": 4, "history_months": 30, "income": 25_000}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Bank.at(tmp_path_factory.mktemp("trained"), settings=SETTINGS) as bank:
        bank.import_data(TAPE)
        return bank.folder, bank.model.train()


@pytest.fixture
def bank(trained, tmp_path):
    with Bank.at(shutil.copytree(trained[0], tmp_path / "bank"), settings=SETTINGS) as opened:
        yield opened


def ask(bank, name, features, **changes):
    return bank.ask(name, **{"score": None, "features": features} | changes)


def test_the_card_says_what_it_learnt_from_and_where_it_has_no_support(trained):
    card, matured = trained[1], TAPE.dropna(subset="bad")
    assert (card.name, card.out_of_time, list(card.left_out)) == ("challenger-1", True, ["area_a"])
    assert card.loans == pytest.approx((matured["override"] == 0).sum(), rel=0.03)
    assert card.bought == pytest.approx(len(matured.query("approval_probability > 0 and override == 0")), rel=0.05)
    assert [each.name for each in card.performance] == ["blend", "logistic", "trees", "network", "your score"]
    support = {each.band: each.unsupported for each in card.support}
    assert support["Approved"] < 0.01 < 0.95 < support[card.support[-3].band]
    assert "Where it has no support" in Path(card.report).read_text()


def test_its_pds_are_near_the_truth_and_its_contributions_add_up(bank):
    found = bank.model.scores(TAPE, contributions=True)
    total = found.filter(like="contribution:").sum(axis="columns") + found["base"]
    assert special.expit(total.to_numpy()) == pytest.approx(found["pd"].to_numpy(), abs=1e-12)
    assert found["pd"].corr(pd.Series(WORLD.pd), method="spearman") > 0.93
    assert list(found["application_id"]) == list(TAPE["application_id"])
    assert (found["score"] >= 660).mean() == pytest.approx((TAPE["score"] >= 660).mean(), abs=0.03)


@pytest.mark.parametrize("feature", CAUSES)
def test_a_planted_cause_is_the_first_reason(bank, feature):
    assert (bank.model.scores(with_a_cause(TAPE, feature))["reason_1"] == CAUSES[feature][1]).mean() >= 0.95


def test_a_stored_model_scores_the_same_in_a_new_process_from_an_untidy_file(bank, tmp_path):
    table = TAPE.head(500)[["application_id", *FEATURES]]
    untidy = table.assign(purpose=table["purpose"].str.upper()).rename(columns=str.title)
    (tmp_path / "in.csv").write_text("Applicants\n\n" + untidy.to_csv(sep=";", decimal=",", index=False) + ";;;;;;\n")
    command = [sys.executable, "-m", "lender_ops", "-w", bank.folder, "model", "score", "in.csv", "--out", "out.csv"]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, capture_output=True, check=True)
    written, here = pd.read_csv(tmp_path / "out.csv"), bank.model.scores(table)
    assert json.loads(done.stdout)["rows"] == 500
    assert list(written.columns[:6]) == ["application_id", "pd", "reason_1", "reason_2", "reason_3", "reason_4"]
    assert (list(written["pd"]), list(written["reason_1"])) == (list(here["pd"]), list(here["reason_1"]))
    with pytest.raises(Refused, match="lacks these features of the model: dti"):
        bank.model.scores(table.drop(columns="dti"))
    with pytest.raises(Refused, match="already holds something else"):
        bank.model.score(table, tmp_path / "in.csv")


def test_the_export_weighs_bought_loans_and_holds_nothing_banned_or_protected(bank, monkeypatch):
    whole = Path(bank.model.export().file).read_bytes()
    monkeypatch.setattr("lender_ops.stats.sampling._ROWS_AT_ONCE", 700)
    assert Path(bank.model.export().file).read_bytes() == whole and whole.count(b"\n") > 1_400
    found = pd.read_csv(bank.model.export().file)
    assert list(found.columns) == [
        "application_id",
        "bad",
        "weight",
        "bought",
        "approval_probability",
        "applied_at",
        "servicing_policy",
        *FEATURES,
    ]
    assert found.groupby("bought")["weight"].unique().map(list).to_dict() == {0: [1], 1: [5]}
    assert not TAPE.set_index("application_id").loc[found["application_id"], "override"].any()


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"features": ["dti", "Area A"]}, "catalog bans it"),
        ({"features": ["dti", "group"]}, "protected attribute"),
        ({"without": ["dit"]}, "not declared"),
        ({"name": "CHALLENGER-1"}, "already a model"),
        ({"name": "../x"}, "begins with a letter"),
        ({"date": "2024-12-31"}, "needs 100 bad"),
    ],
)
def test_training_refuses(bank, asked, words):
    with pytest.raises(Refused, match=words):
        bank.model.train(**asked)
    assert len(bank.model.cards()) == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"catalog": {"dit": {"reason": "x"}}}, "not a declared feature"),
        ({"catalog": {"dti": {"ruling": "banned"}}}, "say why"),
        ({"histories": {"h": ["dti", "dti", "other"]}}, "not a numeric feature"),
    ],
)
def test_a_slip_in_the_catalog_is_refused(content, words):
    with pytest.raises(Refused, match=words):
        Settings.check({"features": {"numeric": ["dti"]}} | content, "The settings")


def test_it_decides_nothing_until_a_plan_puts_it_live(bank):
    assert ask(bank, "before", GOOD).rules == ("no_score",)
    assert bank.nightly().challenger.agreement.agreed > 0.85
    assert bank.start(**LIVE).fairness.status == "pass"
    good, poor = ask(bank, "good", GOOD), ask(bank, "poor", POOR)
    assert (good.decision, good.reasons, good.scored.supported) == ("approved", (), True)
    assert (poor.decision, len(poor.reasons), poor.scored.supported) == ("declined", 4, False)
    offline = bank.model.scores(pd.DataFrame([POOR])).iloc[0]
    assert (poor.scored.pd, poor.reasons) == (pytest.approx(offline["pd"], abs=1e-12), tuple(offline.iloc[2:6]))
    assert ask(bank, "poor", POOR) == poor == bank.audit("poor").answer
    assert bank.audit("poor").request["score_version"] == "challenger-1"
    table = pd.DataFrame([POOR | PASSED | {"application_id": "batch", "amount": 5_000}])
    assert bank.decide_all(table)[0].reasons == poor.reasons
    bank.stop("live", by="analyst")
    assert (ask(bank, "after", GOOD).rules, bank.verify().ok) == (("no_score",), True)


def test_what_it_cannot_read_is_referred_and_a_passing_score_is_no_reason(bank):
    bank.start(**LIVE)
    assert ask(bank, "1", GOOD | {"dti": None}).rules == ("no_score", "missing_feature:dti")
    assert ask(bank, "2", GOOD | {"dti": -999}).rules == ("unseen_value:dti",)
    assert ask(bank, "3", GOOD | {"purpose": "yacht"}).decision == "referred"
    assert ask(bank, "4", GOOD | {"income": None}).decision == "approved"
    failed = PASSED | {"identity": False}
    assert ask(bank, "5", GOOD, checks=failed).reasons == ("Identity could not be verified",)
    assert len(ask(bank, "6", POOR, checks=failed).reasons) == 4
    first, second = bank.decide_all([request("7", score=None, features=POOR), request("8", score=700, features=POOR)])
    assert (first.decision, second.decision, second.scored) == ("declined", "approved", None)
    assert "score_version" not in bank.audit("8").request


def test_while_it_observes_the_champion_decides(bank):
    bank.start(**LIVE, observe_only=True)
    answer = ask(bank, "1", POOR, score=700)
    assert (answer.decision, answer.would_have.decision, answer.would_have.scored.model) == (
        "approved",
        "declined",
        "challenger-1",
    )


def test_the_champions_evidence_and_draws_are_not_taken_for_the_challengers(bank):
    bank.start(name="old", probability=1.0, worst_score=300)
    bank.start(**LIVE)
    assert "other_score_version" in ask(bank, "1", POOR).rules
    assert ask(bank, "2", POOR, score=640).plan == "old"
    bank.stop("old", by="analyst")
    bank.start(name="new", probability=1.0, worst_score=300)
    assert ask(bank, "3", POOR).plan == "new"
    assert "other_score_version" in ask(bank, "4", POOR, score=640).rules
    ask(bank, "5", GOOD)
    assert [band.matured for band in bank.evidence("2027-01-01").bands[:-1]] == [0] * (
        len(bank.evidence("2027-01-01").bands) - 1
    )


def test_a_model_whose_feature_is_banned_afterwards_cannot_go_live(bank):
    bank.propose(LIVE, by="analyst")
    (bank.folder / "lender-ops.toml").write_text(SETTINGS + 'purpose = { ruling = "banned", why = "Medical" }')
    with pytest.raises(Refused, match="It uses purpose"):
        bank.approve("live", by="officer")


def test_a_challenger_that_learnt_a_proxy_is_blocked(tmp_path):
    extra = np.random.default_rng(0).random(len(TAPE)) < 0.08 * (TAPE["area_a"] > 0.8)
    with Bank.at(tmp_path, settings="rehearsal = true\n" + worlds.settings(WORLD)) as bank:
        bank.import_data(TAPE.assign(bad=TAPE["bad"].mask(extra & TAPE["bad"].notna(), 1)))
        bank.model.train()
        assert bank.fairness(model="challenger-1").status == "fail"
        with pytest.raises(Conflict, match=r"(?s)approval is fail.*proxies is fail"):
            bank.start(**LIVE)


def test_a_broken_feature_shows_in_the_mix_of_reasons(bank):
    bank.start(**LIVE)

    def night_after(days, rows):
        bank.wait(days)
        listed = rows[FEATURES].astype(object).where(rows[FEATURES].notna(), None).to_dict("records")
        bank.decide_all(
            [request(f"{bank.clock.now:%j}-{n}", score=None, features=each) for n, each in enumerate(listed)]
        )
        return bank.nightly(bank.clock.now.date()).reasons.check

    assert night_after(0, TAPE[:1_000]).status == "insufficient"
    assert night_after(10, TAPE[1_000:2_000]).status == "pass"
    broken = night_after(10, TAPE[2_000:3_000].assign(history_months=lambda rows: rows["history_months"] / 12))
    assert (broken.status, "History months is too low" in broken.message) == ("fail", True)


def test_numbered_columns_become_a_history_and_a_leak_is_named(new_lender, database_url):
    rng = np.random.default_rng(5)
    slope = rng.normal(0, 4, 3_000)
    sales = rng.normal(100, 25, (3_000, 1)) + slope[:, None] * np.arange(-3, 3) + rng.normal(0, 3, (3_000, 6))
    table = pd.DataFrame(sales, columns=[f"sales_{n}" for n in range(1, 7)]).assign(age=rng.integers(18, 80, 3_000))
    table["bad"] = (rng.random(3_000) < special.expit(-1.5 - 0.4 * slope)).astype(int)
    table["calls"] = table["bad"] + rng.normal(0, 0.2, 3_000)
    toml = (
        f'[score]\nhigher_is = "riskier"\n[outcome]\nhorizon_months = 6\n[features]\nnumeric = '
        f"{list(table.drop(columns='bad'))}"
    )
    lender = new_lender(toml, database_url)
    lender.import_data(table)
    assert "calls has" in lender.model.train().warnings[0]
    card = lender.model.train(without=["calls"])
    assert (card.name, "looks protected" in card.left_out["age"]) == ("challenger-2", True)
    assert "sales_trend" in [each.feature for each in card.inputs[:3]]
    with pytest.raises(Refused, match="from 0 to 1"):
        lender.plan({"kind": "policy", "name": "p", "cutoff": 660, "model": card.name})
    lender.propose({"kind": "policy", "name": "p", "cutoff": 0.2, "model": card.name}, by="a")
    lender.approve("p", by="b")
    answer = lender.decide(request("1", score=None, features={f"sales_{n}": 120 - 7 * n for n in range(1, 7)}))
    assert set(answer.reasons[:2]) == {
        f"The {words} sales is unfavourable" for words in ("trend in", "recent record of")
    }
    assert answer.scored.score == round(answer.scored.pd, 6)


def test_the_gate_counts_those_whom_the_model_would_refer(tmp_path):
    lacking = (TAPE["group"] == "b") & (TAPE["applied_at"] > "2026-03-01")
    with Bank.at(tmp_path, settings=SETTINGS) as bank:
        bank.import_data(TAPE.assign(dti=TAPE["dti"].mask(lacking)))
        bank.model.train()
        with pytest.raises(Conflict, match="approval is fail"):
            bank.start(**LIVE)


def test_once_live_it_is_still_tested_at_the_same_risk_and_a_later_ban_fails_the_night(bank):
    bank.start(**LIVE)
    ask(bank, "1", GOOD)
    assert "turns challenger-1 off" in bank.plan({"kind": "policy", "name": "own", "cutoff": 660}).warnings[0]
    (bank.folder / "lender-ops.toml").write_text(SETTINGS + 'purpose = { ruling = "banned", why = "Medical" }')
    checks = {each.subject: each.status for each in bank.nightly("2027-01-01").checks}
    assert (checks["group: same risk"], checks["live"], "score_version" in checks) == ("pass", "fail", False)


def test_names_that_tell_of_a_protected_attribute_are_left_out():
    telling = ["is_female", "DateOfBirth", "zip_code", "zip3", "postcode", "dob", "last_name", "pregnant"]
    plain = ["account_age", "payments", "employment_length", "amendments", "management_fee"]
    settings = Settings.check({"features": {"numeric": telling + plain}}, "The settings")
    assert list(selected(settings).features) == plain
