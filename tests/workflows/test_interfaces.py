"""The commands, Python, HTTP and the console give one answer to one question."""

import pytest
from pydantic_core import to_jsonable_python

from lender_ops import Conflict, Refused
from lender_ops.decisions.desk import A_GROUP
from lender_ops.service.context import Context
from tests.service.books import EXPANSION, with_a_book
from tests.service.helpers import bearer
from tests.service.test_access import Visitor, client_of
from tests.workflows.test_commands import run


@pytest.fixture
def bank(tmp_path, monkeypatch):
    async def here(context, work, *arguments):
        return work(context.workspace, *arguments)

    monkeypatch.setattr(Context, "in_a_worker", here)  # a worker takes seconds to start
    with with_a_book(tmp_path, applications=10_000) as bank, client_of(bank) as bank.http:
        bank.token = bank.create_token("officer", "approver")
        bank.http.headers.update(bearer(bank.token))
        bank.command = lambda *words: run("-w", tmp_path, "--now", bank.clock.now.isoformat(), *words, "--json")[1]
        yield bank


def test_http_answers_as_the_commands_do(bank):
    bank.start(probability=1)
    for name in "AB":
        bank.ask(name)
        bank.book(name, 6_000)
    waiver = {"until": "2027-02-01", "reason": "Agreed"}
    assert bank.http.post("/v1/alerts/1/waive", json=waiver | {"note": "Another"}).status_code == 422
    assert bank.http.post("/v1/alerts/1/waive", json=waiver).json()["note"] == "Agreed"
    bank.resolve_alert(2, "Repaid", "officer")
    for path, command in {
        "status": "status",
        "alerts": "alerts list",
        "alerts?resolved=true": "alerts list --resolved",
        "jobs": "jobs list",
        "audit?application_id=A": "audit A",
    }.items():
        assert bank.http.get(f"/v1/{path}").json() == bank.command(*command.split()), path
    assert bank.command("status") == to_jsonable_python(bank.status()) | {"rehearsal": True}
    assert bank.http.get("/v1/alerts?resolved=some").status_code == 422


def test_a_challengers_policy_has_one_price(bank):
    bank.model.train()
    plan = {"kind": "policy", "name": "live", "cutoff": 660, "model": "challenger-1"}
    brief, price = bank.plan(plan), bank.http.post("/v1/prices", json=plan).json()
    assert price == to_jsonable_python(brief) | {"fairness": None, "report": price["report"]}
    visitor = Visitor(bank.http, bank.token)
    assert f"{brief.forecast.approval_rate_after:.1%}" in visitor.post("/console/budget/price", **plan).text
    assert "is not a stored model" in visitor.post("/console/budget/price", **plan | {"model": "chalenger-1"}).text


def test_a_move_from_another_step_is_refused_in_the_same_words(bank):
    bank.propose(EXPANSION, "analyst")
    bank.approve("ladder", "officer")
    for move in ("advance", "resume", "rollback"):
        with pytest.raises(Conflict, match="has moved to step 1") as refusal:
            getattr(bank, move)("ladder", "officer", step=2)
        over_http = bank.http.post(f"/v1/plans/ladder/{move}", json={"step": 2}).json()
        assert over_http == bank.command(move, "ladder", "--by", "officer", "--step", 2)
        assert over_http == {"error": str(refusal.value)}


def test_the_console_says_which_cutoff_binds_while_a_policy_observes(bank):
    bank.start(kind="policy", name="trial", cutoff=640, observe_only=True)
    said = "It only observes, and no lottery makes offers. Answers follow the cutoff of 660."
    assert said in Visitor(bank.http, bank.token).get("/console").text


def test_a_stray_account_in_a_later_group_is_refused_before_any_is_assigned(bank, monkeypatch):
    bank.ask("A", score=700)
    bank.book("A", 5_000)
    monkeypatch.setattr("lender_ops.decisions.desk.Desk.assign", lambda *_: pytest.fail("a group was assigned"))
    names = [*["A"] * A_GROUP, "stray"]
    with pytest.raises(Refused, match="stray"):
        bank.assign([{"application_id": each, "days_past_due": 1, "forbearance_owed": False} for each in names])
