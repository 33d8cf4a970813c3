from datetime import date, timedelta

import pytest

from lender_ops import Conflict, Refused
from lender_ops.errors import Forbidden, Unauthorised
from tests.decisions.helpers import LOTTERY, SETTINGS, Bank

pytestmark = pytest.mark.usefixtures("undrawn")

FLAT = LOTTERY | {"probability": 1}


def test_a_plan_draws_only_between_a_second_persons_approval_and_a_stop(any_bank, database_url):
    any_bank.propose(FLAT, by="Risk Analyst")
    assert any_bank.ask("A").decision == "declined"
    with pytest.raises(Refused, match="someone else must approve"):
        any_bank.approve("spring", by=" risk_analyst")
    assert any_bank.approve("spring", by="officer", legal_reference="L-12").legal_reference == "L-12"
    assert any_bank.ask("B").decision == "approved"
    with Bank.at(any_bank.folder, database_url) as other:
        other.stop("spring", by="analyst", reason="Complaint")
    assert any_bank.ask("C").decision == "declined"
    assert (any_bank.book("B").alerts, any_bank.money()) == ((), (0, 5_000))
    with pytest.raises(Conflict, match="is stopped"):
        any_bank.approve("spring", by="officer")


def test_what_is_approved_is_what_was_proposed(bank, tmp_path):
    text = 'kind = "Lottery"\nname = "spring"\nstarts = 2027-01-01\nends = "2027-06-30"\nworst_score = 620\n'
    path = tmp_path / "plan.toml"
    path.write_text(text + "max_amount = 10000\nmax_principal = 50000\nprobability = 0.05")
    proposal = bank.propose(path, by="analyst")
    assert bank.propose(path, by="analyst").digest == proposal.digest
    path.write_text(path.read_text().replace("50000", "5000000"))
    with pytest.raises(Conflict, match="cannot change"):
        bank.propose(path, by="analyst")
    approved = bank.approve("spring", by="officer")
    assert (approved.max_principal, approved.digest) == (50_000, proposal.digest)


def test_a_proposal_lapses_when_what_it_was_priced_on_changes(bank):
    bank.propose(FLAT, by="analyst")
    (bank.folder / "lender-ops.toml").write_text(SETTINGS.replace("cutoff = 660", "cutoff = 700"))
    with pytest.raises(Conflict, match="the settings' score, the cutoff"):
        bank.approve("spring", by="officer")


def test_two_plans_may_not_draw_from_the_same_scores_at_the_same_time(bank):
    bank.start(probability=1, worst_score=640)
    bank.start(name="deeper", probability=1, worse_than=640)
    bank.start(name="later", probability=1, starts=date(2027, 6, 30), ends=date(2027, 7, 30))
    assert [bank.ask(str(score), score=score).plan for score in (640, 639)] == ["spring", "deeper"]
    assert "spring draws" in bank.propose(FLAT | {"name": "clash", "worst_score": 659}, by="analyst").warnings[0]
    with pytest.raises(Conflict, match="spring draws from some of the same scores"):
        bank.approve("clash", by="officer")
    bank.stop("spring", by="officer")
    assert bank.approve("clash", by="officer").state == "active"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kind": "raffle"}, "kind must be"),
        ({"name": "../spring"}, "name"),
        ({"ends": date(2026, 1, 1)}, "before it starts"),
        ({"starts": date(2026, 1, 1), "ends": date(2026, 12, 31)}, "has passed"),
        ({"worst_score": 660}, "worst_score must be worse than 660"),
        ({"worst_score": "C"}, "Write the score as a number"),
        ({"worse_than": 700}, "Only declines are drawn"),
        ({"probability": 5}, "probability"),
        ({"probability": None}, "rates cannot be planned"),
        ({"max_principal": 9_000}, "would never open"),
        ({"max_principal": float("inf")}, "max_principal"),
        ({"max_principal": True}, "max_principal"),
        ({"max_principle": 5}, "max_principle is not a known key"),
        ({"max_expected_loss": 50_000}, "needs max_pd"),
        ({"max_expected_loss": 100, "max_pd": 0.3}, "would never open"),
    ],
)
def test_a_faulty_plan_is_refused(bank, changes, cause):
    with pytest.raises(Refused, match=cause):
        bank.propose(FLAT | changes, by="analyst")
    assert not bank.status().plans


def test_outside_a_rehearsal_a_name_needs_its_own_token_and_a_role_that_may(tmp_path):
    with Bank.at(tmp_path, settings=SETTINGS.replace("rehearsal = true", "")) as bank:
        (tmp_path / "secrets/lottery.key").unlink()
        plan = FLAT | {"ends": bank.workspace.now().date() + timedelta(days=800)}
        analyst, officer, also_analyst = (
            bank.create_token(*each) for each in [("analyst", "analyst"), ("officer", "approver"), ("Analyst", "admin")]
        )
        with pytest.raises(Unauthorised):
            bank.propose(plan, by="analyst")
        with pytest.raises(Forbidden):
            bank.propose(plan, by="analyst", token=officer)
        bank.propose(plan, by="analyst", token=analyst)
        with pytest.raises(Forbidden):
            bank.approve("spring", token=analyst)
        with pytest.raises(Refused, match="someone else"):
            bank.approve("spring", token=also_analyst)
        assert bank.approve("spring", by="officer", token=officer).approved_by == "officer"
        assert bank.revoke_tokens("analyst") == 2
        with pytest.raises(Unauthorised):
            bank.stop("spring", token=analyst)
        assert (tmp_path / "secrets/lottery.key").stat().st_mode & 0o077 == 0
    assert officer.encode() not in b"".join(path.read_bytes() for path in tmp_path.glob("ledger.db*"))


def test_a_policy_priced_as_tighter_cannot_be_approved_once_it_would_loosen(bank):
    bank.propose({"kind": "policy", "name": "tighter", "cutoff": 670}, by="analyst")
    bank.start(kind="policy", name="tightest", cutoff=720)
    with pytest.raises(Conflict, match="changed: the cutoff"):
        bank.approve("tighter", by="officer")
