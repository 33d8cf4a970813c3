import hashlib
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lender_ops import Conflict, Refused
from lender_ops.ledger import tables
from tests.decisions.helpers import PASSED, SETTINGS, WITH_SEX, Bank, request
from tests.helpers import book_at, check, held, rows, tamper


@pytest.mark.parametrize(
    ("changes", "decision", "rules"),
    [
        ({"score": 660}, "approved", ["meets_cutoff"]),
        ({"score": 659.9}, "declined", ["below_cutoff"]),
        ({"score": None}, "referred", ["no_score"]),
        ({"score": 700, "checks": {"identity": True}}, "referred", ["missing:affordability"]),
        ({"score": 600, "checks": {"identity": True, "affordability": None}}, "referred", ["missing:affordability"]),
        ({"score": 700, "checks": {"identity": False}}, "declined", ["failed:identity"]),
        ({"score": 700, "checks": {"Identity": True, "AFFORDABILITY": True}}, "approved", ["meets_cutoff"]),
        ({"score": 700, "checks": PASSED | {"Identity": False}}, "declined", ["failed:Identity"]),
        ({"score": 700, "checks": PASSED | {"fraud": False}}, "referred", ["failed:fraud"]),
    ],
)
def test_the_policy(bank, changes, decision, rules):
    answer = bank.ask("A", **changes)
    assert (answer.decision, list(answer.rules), answer.route) == (decision, rules, "policy")
    assert answer.approval_probability == (decision == "approved")
    assert bool(answer.reasons) == (decision == "declined")


@pytest.mark.parametrize(
    ("scale", "worst", "approved", "drawn", "too_poor"),
    [
        ('higher_is = "riskier"\ncutoff = 0.1', 0.2, 0.1, 0.2, 0.21),
        ('grades = ["A", "B", "C", "D"]\ncutoff = "B"', "C", "b", "c", "D"),
        ('grades = ["1", "2", "3", "4"]\ncutoff = 2', 3, 1, 3, "4"),
    ],
)
def test_other_scales(tmp_path, scale, worst, approved, drawn, too_poor):
    with Bank.at(tmp_path, settings=f"rehearsal = true\n[score]\n{scale}") as bank:
        bank.start(worst_score=worst, probability=1)
        answers = [bank.ask(str(n), score=score) for n, score in enumerate([approved, drawn, too_poor])]
        assert [a.rules[-1] for a in answers] == ["meets_cutoff", "won", "below_cutoff"]
        assert list(book_at(bank, "2027-01-01").applications.below_cutoff) == [False, True, True]


def test_the_same_request_returns_the_first_answer_and_writes_nothing(any_bank):
    any_bank.start(probability=1)
    first = any_bank.ask("A", features={"dti": 20, "purpose": "car"})
    any_bank.stop("spring", by="officer")
    any_bank.wait(30)
    position = any_bank.position()
    again = dict(
        reversed(request(" A", applicant_id="P-A", amount=5000.0, features={"purpose": "car", "dti": 20.0}).items())
    )
    assert any_bank.decide(again) == first
    with pytest.raises(Conflict, match="already decided with other content"):
        any_bank.ask("A", features={"dti": 21, "purpose": "car"})
    assert any_bank.position() == position


def test_an_imported_decision_is_not_made_again_unless_its_import_is_undone(any_bank):
    any_bank.import_data(rows("application_id,decision\nA,declined"))
    with pytest.raises(Conflict, match="already holds a decision"):
        any_bank.ask("A")
    any_bank.undo_import(1)
    assert any_bank.ask("A").decision == "declined"


def test_the_log_holds_all_that_went_into_a_decision(any_bank):
    any_bank.start(probability=0.001, score_version="v3")
    (any_bank.folder / "lender-ops.toml").write_text(WITH_SEX)
    features = {"DTI": 21.5, "purpose": "car", "undeclared": 3, "sex": "f"}
    any_bank.ask("A", features=features, reasons=["Too many inquiries"], score_version="v3", pd=0.2)
    found = any_bank.audit("A")
    assert found.request == {
        **{"applicant_id": "P-A", "amount": 5000, "score": 640, "score_version": "v3", "pd": 0.2, "checks": PASSED},
        **{"reasons": ["Too many inquiries"], "features": {"dti": 21.5, "purpose": "car", "undeclared": 3}},
    }
    assert (found.answer.rules, found.answer.reasons) == (("below_cutoff", "lost"), ("Too many inquiries",))
    assert (found.answer.approval_probability, found.answer.policy_version, found.plan) == (0.001, "1", "spring")
    assert found.draw >= 0.001
    assert held(any_bank)["attributes"] == {"A": {"sex": "f"}}


def test_erasing_the_side_rows_leaves_no_personal_value_and_a_ledger_that_verifies(any_bank):
    any_bank.start(probability=0.5)
    any_bank.ask("A", applicant_id="person-7", features={"purpose": "wedding"})
    tamper(any_bank, "DELETE FROM personal")
    with any_bank.workspace.ledger.read() as view:
        dump = repr([view.connection.execute(table.select()).all() for table in tables.metadata.tables.values()])
    assert "person-7" not in dump and "wedding" not in dump
    assert (any_bank.verify().ok, any_bank.verify().erased) == (True, 1)
    assert any_bank.ask("B", applicant_id="person-7").decision == "declined"


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE answers SET probability = 0.5",
        "UPDATE budget_entries SET amount = 1",
        "DELETE FROM budget_entries",
        "UPDATE plan_events SET terms = replace(terms, '500000', '900000')",
        "UPDATE personal SET applicant_id = 'someone else'",
        "INSERT INTO tokens (id, number, event) VALUES (1, 1, 'created')",
    ],
)
def test_verify_finds_a_changed_log(any_bank, statement):
    any_bank.start(probability=1)
    any_bank.ask("A")
    any_bank.import_data(rows("application_id,amount\nB,5"))
    any_bank.ask("C", score=700)
    assert any_bank.verify().ok
    tamper(any_bank, statement)
    assert not any_bank.verify().ok


def test_a_decisions_seal_follows_the_published_encoding(bank):
    def digest(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    bank.ask("é")
    with bank.workspace.ledger.read() as view:
        before, seal = view.connection.execute(tables.seals.select().order_by("position")).all()[-2:]
        stored = view.connection.execute(tables.applications.select()).mappings().one()
        at = view.connection.execute(tables.batches.select().filter_by(id=seal.batch)).one().recorded_at
    row = {name: value for name, value in stored.items() if value is not None} | {
        "digest": "\\x" + stored["digest"].hex()
    }
    assert json.loads(seal.contents)["applications"] == [1, digest([row])]
    assert seal.hash == digest([2, before.hash, seal.position, seal.batch, "decide", at, seal.contents])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    score=st.floats(-1e15, 1e15),
    dti=st.floats(allow_nan=False, allow_infinity=False),
    text=st.text(st.characters(exclude_categories=["Cs", "Cc", "Z", "M"]), min_size=1) | st.just("it's \\x00 %s ?1 $1"),
)
def test_any_values_come_back_as_they_were_sealed(any_bank, score, dti, text):
    name = f"{any_bank.position()}{text}"[:150]
    answer = any_bank.ask(name, score=score, features={"dti": dti, "note": "it's"}, reasons=[text])
    found = any_bank.audit(name)
    assert (found.request["score"], found.request["features"]["dti"], found.answer) == (score, dti, answer)
    assert any_bank.verify().ok


def test_python_callers_may_bring_numpy_and_decimals(bank):
    checks = dict.fromkeys(PASSED, np.True_)
    answer = bank.ask(17, amount=Decimal("1200.505"), score=np.int64(700), checks=checks)
    assert (answer.application_id, answer.decision, answer.amount) == ("17", "approved", 1200.51)


def test_editing_the_settings_can_add_a_check_but_cannot_move_the_cutoff_or_drop_one(bank):
    bank.ask("first")
    edited = SETTINGS.replace("cutoff = 660", 'cutoff = 600\nrequired_checks = ["fraud"]')
    (bank.folder / "lender-ops.toml").write_text(edited)
    assert bank.ask("A", checks=PASSED | {"fraud": True}).decision == "declined"
    assert bank.ask("B", score=700, checks={"identity": True}).rules == ("missing:affordability", "missing:fraud")
    assert "still follow policy 1" in bank.status().warnings[0]
    assert check(bank.nightly("2027-01-01"), "policy", "settings").status == "watch"


def test_a_policy_plan_moves_the_cutoff_and_the_book_knows_when(bank):
    bank.ask("before", score=650)
    bank.wait(0.5)
    bank.start(kind="policy", name="looser", cutoff=640, model="v2")
    after = bank.ask("after", score=650)
    assert (after.decision, after.policy_version) == ("approved", "2")
    assert bank.ask("old model", score=650, score_version="v1").decision == "referred"
    bank.wait(1)
    bank.stop("looser", by="officer")
    assert bank.ask("later", score=650).policy_version == "1"
    bank.import_data(rows("application_id,applied_at,score\nold,2026-12-31,650\nduring,2027-01-01,650"))
    applications = book_at(bank, "2027-01-02").applications
    assert list(applications.below_cutoff) == [True, False, False, True, True, False]
    assert not applications.hand_picked.any()


def test_observing_logs_what_would_have_happened_and_commits_nothing(bank):
    bank.start(kind="policy", name="trial", cutoff=650, observe_only=True, ends=date(2027, 1, 1))
    bank.start(probability=0.9)
    answers = bank.decide_all([request(f"A{n}", score=630 + n % 4 * 10) for n in range(200)])
    assert {(a.observe_only, a.route, a.policy_version) for a in answers} == {(True, "policy", "1")}
    assert [a.decision for a in answers[:4]] == ["declined", "declined", "declined", "approved"]
    winners = sum("won" in a.would_have.rules for a in answers)
    assert winners > 75 and bank.money() == (0, 0)
    bank.post([{"application_id": a.application_id, "decision": a.decision} for a in answers[:196]])
    found = bank.reconcile("2027-01-01")
    assert (found.agreed, found.we_approve_they_decline, found.unreported, found.lottery_winners) == (
        147,
        49,
        4,
        winners,
    )
    assert (found.differences[0].application_id, found.differences[0].rules) == ("A194", "meets_cutoff")
    night = bank.nightly("2027-01-01")
    assert check(night, "observe_only", "agreement").status == "watch"
    assert night.lotteries[0].entrants == 0
    assert np.isnan(book_at(bank, "2027-01-01").applications.probability).all()
    bank.wait(1)
    assert bank.ask("live", applicant_id="P-A0").approval_probability == 0.9


def test_posted_facts_equal_imported_ones(tmp_path):
    stated = {"application_id": "A", "applied_at": "2026-03-01T23:30:00-05:00", "amount": 10.005, "dti": 3, "sex": "f"}
    stated |= {"decision": "Approved", "knockout": "no", "override": 1, "override_by": "desk", "override_reason": "why"}
    stated |= {"booked_at": "2026-03-02", "principal": 9.5, "term_months": 12, "rate": 0.1, "counteroffer_amount": 9}
    stated |= {"as_of": "2026-04-30", "status": "open", "days_past_due": 3, "bad": 0, "servicing_policy": "v1"}
    with Bank.at(tmp_path / "posted", "", WITH_SEX) as posted, Bank.at(tmp_path / "imported", "", WITH_SEX) as imported:
        posted.post(stated)
        imported.import_data(rows(f"{','.join(stated)}\n{','.join(map(str, stated.values()))}"))
        assert held(posted) == held(imported)
        assert len(held(posted)) == 6


@pytest.mark.parametrize(
    ("fact", "cause"),
    [
        ({"application_id": "typo", "principal": 5}, "holds no application typo"),
        ({"application_id": "A", "principle": 5}, "principle is not a known key"),
        ({"application_id": "A", "principal": -5}, "principal = -5"),
        ({"application_id": "A", "principal": float("nan")}, "principal = nan"),
        ({"application_id": "A", "booked_at": "01/02/2027"}, "booked_at: write it as"),
        ({"application_id": "A", "rate": 14.9}, "yearly fraction"),
        ({"application_id": "A", "decision": "maybe"}, "decision = 'maybe'"),
        ({"application_id": "A"}, "states nothing"),
        ({"application_id": "A", "counteroffer_amount": 5_001}, "cannot be raised"),
    ],
)
def test_one_bad_fact_refuses_them_all(bank, fact, cause):
    bank.start(probability=1)
    bank.ask("A")
    position = bank.position()
    with pytest.raises(Refused, match=cause):
        bank.post([{"application_id": "A", "decision": "withdrawn"}, fact])
    assert (bank.position(), bank.money()) == (position, (5_000, 0))


def test_observed_inputs_are_logged_and_change_nothing_in_the_book(any_bank):
    any_bank.import_data(rows("application_id,applied_at,score,score_version,decision\nA,2026-01-01,700,v1,approved"))
    before = held(any_bank)
    any_bank.start(kind="policy", name="trial", cutoff=650, model="v2", observe_only=True)
    any_bank.decide_all([request(name, score=500, features={"dti": 1, "sex": "f"}) for name in "AB"])
    assert held(any_bank) == before
    assert [any_bank.audit(name).request["score"] for name in "AB"] == [500, 500]
    assert any_bank.reconcile("2027-01-01").we_decline_they_approve == 1
