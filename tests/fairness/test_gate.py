from datetime import date

import pytest

from lender_ops import Conflict, Refused
from lender_ops.errors import Forbidden
from tests.decisions.helpers import SETTINGS, WITH_SEX, Bank
from tests.fairness import worlds
from tests.fairness.worlds import status_of

pytestmark = pytest.mark.usefixtures("undrawn")

LADDER = {"kind": "expansion", "name": "next", "starts": date(2027, 1, 1), "ends": date(2029, 1, 1), "cutoffs": [640]}
LADDER |= {"max_amount": 20_000, "max_principal": 5_000_000}


def policy(cutoff, name="new", **terms):
    return {"kind": "policy", "name": name, "cutoff": cutoff} | terms


@pytest.fixture
def bank_in(tmp_path):
    opened = []

    def make(kind, change=lambda table: table, **gaps):
        world = worlds.world(kind, 11, **gaps)
        opened.append(Bank.at(tmp_path / str(len(opened)), settings="rehearsal = true\n" + worlds.settings(world)))
        opened[-1].import_data(change(worlds.tape(world)))
        return opened[-1]

    yield make
    for each in opened:
        each.close()


def test_a_tighter_cutoff_under_a_proxy_is_blocked_until_a_second_person_waives(bank_in):
    bank = bank_in("one proxy")
    assert bank.propose(policy(690), by="analyst").gate.status == "fail"
    before = bank.position()
    with pytest.raises(Conflict, match=r"(?s)fairness:group:approval is fail.*fairness:group:same risk is fail"):
        bank.approve("new", by="officer")
    assert bank.position() == before
    with pytest.raises(Refused, match="someone else must waive"):
        bank.waive("fairness", "2027-03-01", "Mine", by="Analyst", plan="new")
    bank.waive("fairness", "2027-03-01", "Mine", by="Analyst")
    bank.waive("Fairness:Group:Approval", "2027-03-01", "Losses are rising", by="counsel", plan="NEW")
    with pytest.raises(Conflict, match="same risk") as blocked:
        bank.approve("new", by="officer")
    assert "approval is fail" not in str(blocked.value)
    bank.waive("fairness:group:same-risk", "2027-02-01", "A new score is coming", by="counsel", plan="new")
    cleared = bank.approve("new", by="officer").fairness
    assert (cleared.status, len(cleared.waived)) == ("waived", 2)
    bank.wait(32)
    assert [each.kind for each in bank.status().findings] == ["waiver expired"]
    assert [each.status for each in bank.nightly("2027-02-02").checks if each.monitor == "finding"] == ["fail"]
    bank.waive("fairness", "2027-04-01", "It is late", by="counsel", plan="new")
    assert [each.kind for each in bank.status().findings] == ["waived"]
    bank.stop("new", by="analyst")
    assert (bank.status().findings, bank.verify().ok) == ((), True)


def test_an_expired_waiver_clears_nothing(bank_in):
    bank = bank_in("one proxy")
    bank.propose(policy(690), by="analyst")
    bank.waive("fairness", "2027-01-02", "For a day", by="counsel")
    bank.wait(2)
    with pytest.raises(Conflict, match="blocks new"):
        bank.approve("new", by="officer")


def test_what_reduces_a_disparity_or_returns_to_an_approved_policy_is_never_blocked(bank_in):
    bank = bank_in("one proxy")
    assert bank.start().fairness.status == "watch"
    bank.stop("spring", by="analyst")
    bank.propose(LADDER, by="analyst")
    assert bank.approve("next", by="officer").fairness.status == "watch"
    (move,) = bank.status().expansions[0].fairness.moves
    assert move.before < move.after < 0.8
    assert bank.start(**policy(650, "looser")).fairness.status == "watch"
    assert bank.start(**policy(700, "look", observe_only=True)).fairness.status == "exempt"
    bank.stop("look", by="analyst")
    assert bank.start(**policy(660, "back")).fairness.status == "exempt"
    with pytest.raises(Conflict, match="blocks"):
        bank.start(**policy(700, "looked"))


def test_a_draw_that_only_one_group_can_enter_is_blocked_and_so_is_its_next_step(bank_in):
    bank = bank_in("one proxy", lambda table: table.assign(amount=table["amount"].mask(table["group"] == "b", 50_000)))
    with pytest.raises(Conflict, match="approval is fail"):
        bank.start(probability=0.5, max_amount=20_000)
    bank.propose(LADDER, by="analyst")
    bank.waive("fairness", "2027-01-01", "For the first step", by="counsel")
    bank.approve("next", by="officer")
    assert "fairness" not in " ".join(bank.status().expansions[0].blockers)
    bank.wait(1)
    with pytest.raises(Conflict, match="fairness:group:approval is fail"):
        bank.advance("next", by="officer")


def test_a_new_score_is_judged_on_its_own_loans_against_the_one_in_force(bank_in):
    bank = bank_in("blind", lambda table: table.assign(score_version="v1"))
    with pytest.raises(Conflict, match="no recent application has a decision and a score from v2"):
        bank.start(**policy(660, "unseen", model="v2"))
    for kind, version in (("one proxy", "biased"), ("blind", "fair")):
        trial = worlds.tape(worlds.world(kind, 12)).query("applied_at < '2026-12-01'")
        bank.import_data(trial.assign(application_id=version + trial["application_id"], score_version=version))
    with pytest.raises(Conflict, match="same risk is fail"):
        bank.start(**policy(660, "biased", model="biased"))
    assert bank.start(**policy(660, "fair", model="fair")).fairness.status == "pass"


def test_a_declared_attribute_with_no_data_blocks_and_none_is_an_open_finding(tmp_path):
    with Bank.at(tmp_path / "a", settings=WITH_SEX) as bank:
        with pytest.raises(Conflict, match="insufficient"):
            bank.start(probability=0.1)
        (bank.folder / "lender-ops.toml").write_text(SETTINGS)
        with pytest.raises(Conflict, match="the settings for fairness"):
            bank.approve("spring", by="officer")
        assert bank.start(name="again", probability=0.1).fairness.status == "not assessed"
        assert [(each.plan, each.kind) for each in bank.status().findings] == [("again", "not assessed")]


def test_a_waived_failure_stays_on_watch_in_the_night(bank_in):
    bank = bank_in("one proxy", lambda table: table.assign(applied_at=table["applied_at"].clip(upper="2026-12-31")))
    assert status_of(bank.nightly("2027-01-01"), "approval") == "fail"
    bank.waive("fairness:group:approval", "2027-01-01", "Under review", by="counsel")
    night = bank.nightly("2027-01-01")
    assert (status_of(night, "approval"), status_of(night, "same risk")) == ("watch", "fail")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"check": "fairness:gender"}, "no check named"),
        ({"check": ""}, "no check named"),
        ({"until": "2026-12-31"}, "from today"),
        ({"until": "2030-01-01"}, "366 days"),
        ({"reason": "  "}, "needs a reason"),
        ({"plan": "none"}, "no plan named"),
    ],
)
def test_a_waiver_needs_a_check_a_reason_and_an_expiry(tmp_path, database_url, changes, words):
    with Bank.at(tmp_path, database_url, WITH_SEX) as bank:
        sound = {"check": "fairness:sex", "until": "2027-02-01", "reason": "No data yet"}
        with pytest.raises(Refused, match=words):
            bank.waive(**sound | changes, by="counsel")
        with pytest.raises(Forbidden):
            bank.waive(**sound, token=bank.create_token("analyst", "analyst"))
        assert bank.status().waivers == ()
        assert (bank.waive(**sound, by="counsel"),) == bank.status().waivers


def test_a_new_version_that_already_fills_the_book_is_still_compared_with_the_approved_one(bank_in):
    bank = bank_in("blind", lambda table: table.query("applied_at < '2026-12-01'").assign(score_version="v1"))
    bank.start(**policy(660, "named", model="v1"))
    trial = worlds.tape(worlds.world("one proxy", 12))
    bank.import_data(trial.assign(application_id="v2" + trial["application_id"], score_version="v2"))
    for name, terms in (("v2", {"model": "v2"}), ("any version", {})):
        with pytest.raises(Conflict, match="same risk is fail"):
            bank.start(**policy(661, name, **terms))


@pytest.mark.parametrize("successor", [policy(690, "again"), policy(689, "later", starts=date(2027, 3, 1))])
def test_a_policy_cannot_shed_its_waiver_by_taking_a_new_name(bank_in, successor):
    bank = bank_in("one proxy")
    bank.propose(policy(690), by="analyst")
    bank.waive("fairness", "2027-01-31", "For a month", by="counsel", plan="new")
    bank.approve("new", by="officer")
    assert bank.start(**successor).fairness.rests_on == ("new",)
    bank.stop("new", by="analyst")
    bank.wait(70)
    assert [(each.plan, each.kind) for each in bank.status().findings] == [(successor["name"], "waiver expired")]
    assert bank.start(**policy(660, "back")).fairness.status == "exempt"
    assert bank.status().findings == ()


def test_a_waiver_must_last_until_the_plan_starts(bank_in):
    bank = bank_in("one proxy")
    bank.waive("fairness", "2027-01-05", "For now", by="counsel")
    with pytest.raises(Conflict, match="blocks"):
        bank.start(**policy(690, starts=date(2027, 6, 1)))
