import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from lender_ops import Busy, Client, Conflict, Refused
from lender_ops.decisions.requests import Request
from lender_ops.service.queue import DecisionQueue
from tests.decisions.helpers import Bank, request
from tests.helpers import book_at
from tests.service.helpers import bearer, eventually, served

FALLBACK = {"higher_is": "safer", "cutoff": 660}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A real `serve` on a free loopback port, with a lottery that everyone eligible wins."""
    with Bank.at(tmp_path_factory.mktemp("served")) as bank:
        bank.start(probability=1, max_principal=10**7)
        bank.token = bank.create_token("origination system", "origination")
        with (
            served(bank.folder, "--only", "api") as server,
            httpx.Client(base_url=server.url, headers=bearer(bank.token), timeout=30) as bank.http,
        ):
            bank.url = server.url
            yield bank


def body(**changes):
    return json.dumps(request("bad", **changes))


def test_a_decision_its_replay_a_conflict_and_a_booking(service):
    first, again = (service.http.post("/v1/decisions", json=request("A")) for _ in range(2))
    assert (first.status_code, first.json()["route"], first.content) == (200, "lottery", again.content)
    assert service.http.post("/v1/decisions", json=request("A", score=700)).status_code == 409
    fact = {"application_id": "A", "booked_at": "2027-01-01T10:00:00Z", "principal": 5_000, "override": True}
    assert service.http.post("/v1/facts", json=fact).json()["facts"] == 1
    found = service.audit("A")
    assert (found.caller, found.offer, found.facts["override_by"]) == ("origination system", "booked", found.caller)


def test_callers_at_once_each_get_their_own_answer(service):
    def ask(number):
        return service.http.post("/v1/decisions", json=request(f"C{number // 2}", score=700)).json()["application_id"]

    with ThreadPoolExecutor(16) as callers:
        assert list(callers.map(ask, range(200))) == [f"C{number // 2}" for number in range(200)]
    assert service.verify().ok


@pytest.mark.parametrize(
    ("path", "content", "code", "cause"),
    [
        ("decisions", "", 422, "not valid JSON"),
        ("decisions", body()[:-9], 422, "not valid JSON"),
        ("decisions", b'{"application_id": "\xff"}', 422, "not valid JSON"),
        ("decisions", "[]", 422, "must be an object"),
        ("decisions", "[" * 5_000, 422, "not valid JSON"),
        ("decisions", body(score=float("nan")), 422, "score = nan"),
        ("decisions", body(amount=float("inf")), 422, "amount = inf"),
        ("decisions", body(features={"dti": float("nan")}), 422, "features.dti = nan"),
        ("decisions", body(features={"dti": 1}).replace(": 1}", ": 1e999}"), 422, "features.dti"),
        ("decisions", body(features={"dti": "NaN"}), 422, "features.dti is declared numeric"),
        ("decisions", body(features={"dti": True}), 422, "features.dti is declared numeric"),
        ("decisions", body(features={"dti": [1]}), 422, "features.dti"),
        ("decisions", body(score="NaN"), 422, "score"),
        ("decisions", body(score="N/A", checks={"identity": False}), 422, "score"),
        ("decisions", body(score=True), 422, "score = True"),
        ("decisions", body(amount="5000"), 422, "amount"),
        ("decisions", body(amount=0.001), 422, "amount"),
        ("decisions", body(amount=10**400), 422, "amount"),
        ("decisions", body(pd=1.5), 422, "pd"),
        ("decisions", body(checks={"identity": "false"}), 422, "checks.identity"),
        ("decisions", body(applicant_id="a\0b"), 422, "applicant_id holds a control character"),
        ("decisions", body(applicant_id="\ud800"), 422, "not valid JSON"),
        ("decisions", body(scroe=640), 422, "scroe is not a known key"),
        ("decisions", body(supersedes="nothing"), 422, "not an earlier application"),
        ("decisions", body(reasons=["x" * 300_000]), 413, "too large"),
        ("decisions", [b" " * 100_000] * 3, 413, "too large"),
        ("facts", '[{"application_id": "bad", "amount": 1, "amount": 2}]', 422, "'amount' is given twice"),
        ("facts", "{", 422, "not valid JSON"),
        ("facts", "7", 422, "must be an object"),
        ("facts", '{"application_id": "bad", "amount": NaN}', 422, "amount = nan"),
        ("facts", '{"application_id": "bad", "applied_at": "0001-01-01T00:00+14:00"}', 422, "applied_at"),
        ("facts", json.dumps([{}] * 1_001), 422, "from 1 to 1,000"),
        ("facts", " " * 3_000_000, 413, "too large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(service, path, content, code, cause):
    position = service.position()
    response = service.http.post(f"/v1/{path}", content=iter(content) if isinstance(content, list) else content)
    assert response.status_code == code and cause in response.json()["error"]
    assert service.position() == position


@pytest.mark.parametrize("path", ["/v1/decisions", "/v1/facts"])
def test_nobody_gets_in_without_a_live_token_of_the_right_role(service, path):
    auditor, leaver = service.create_token("auditor", "auditor"), service.create_token("leaver", "admin")
    sent = request("T", score=700) if "decisions" in path else {"application_id": "T", "amount": 1}
    assert service.http.post(path, json=sent, headers=bearer(leaver)).status_code == 200
    service.revoke_tokens("leaver")
    position = service.position()
    for headers, code, cause in [
        (bearer(leaver), 401, "revoked"),
        ({}, 401, "no token"),
        ({"Authorization": f"Basic {service.token}"}, 401, "no token"),
        (bearer(service.token + "x"), 401, "not known"),
        (bearer(auditor), 403, "role auditor may not"),
    ]:
        response = httpx.post(service.url + path, json=sent, headers=headers)
        assert response.status_code == code and cause in response.json()["error"]
    assert service.position() == position


def test_health_the_description_the_status_and_a_stop(service):
    assert httpx.get(f"{service.url}/healthz").json() == {"status": "ok"}
    paths = service.http.get("/openapi.json").json()["paths"]
    for path, name in (("/v1/decisions", "supersedes"), ("/v1/facts", "booked_at")):
        assert name in json.dumps(paths[path]["post"]["requestBody"])
    service.start(kind="policy", name="later", cutoff=700, starts="2027-05-01")
    analyst = bearer(service.create_token("analyst", "analyst"))
    assert [service.http.get("/v1/status").status_code, service.http.post("/v1/plans/later/stop").status_code] == [
        403
    ] * 2
    assert service.http.post("/v1/plans/later/stop", headers=analyst).json()["stopped_by"] == "analyst"
    assert service.http.get("/v1/status", headers=analyst).json()["plans"][1]["state"] == "stopped"


def test_a_locked_ledger_gives_a_503_and_the_retry_succeeds(service):
    with service.workspace.ledger.write("import", service.clock.now):
        busy = service.http.post("/v1/decisions", json=request("L"))
    assert (busy.status_code, busy.headers["retry-after"]) == (503, "1")
    assert service.http.post("/v1/decisions", json=request("L")).status_code == 200


def test_an_answer_that_came_too_late_leaves_no_phantom_approval(service, tmp_path):
    reserved = service.money()[0]
    with Client(service.url, service.token, fallback=FALLBACK, pending=tmp_path, timeout=0.1) as client:
        with service.workspace.ledger.write("import", service.clock.now):
            answer = client.decide(request("slow", features={"dti": 4, "undeclared": 1}))
        assert (answer.decision, answer.route, bool(answer.reasons)) == ("declined", "fallback", True)
        assert eventually(lambda: service.money()[0] == reserved + 5_000)
        assert client.decide(request("slow", features={"dti": 4, "undeclared": 1})) == answer
    with Client(service.url, service.token, fallback=FALLBACK, pending=tmp_path, timeout=30) as restarted:
        assert restarted.decide(request("next", score=700)).route == "policy"
        assert eventually(lambda: not restarted.pending())
        with pytest.raises(Conflict):
            restarted.decide(request("slow", features={"dti": 4, "undeclared": 1}))
    assert service.money()[0] == reserved
    applications = book_at(service, "2027-01-01").applications
    assert not applications.randomized[applications.ids.index("slow").as_py()]


def test_decisions_made_while_the_service_was_down_are_reported_and_cannot_be_made_again(service, tmp_path):
    with Client(service.url, service.token, fallback=FALLBACK, pending=tmp_path, timeout=30) as client:
        working, client._http = client._http, httpx.Client(base_url=service.url, transport=httpx.MockTransport(down))
        assert [client.decide(request(f"D{score}", score=score)).decision for score in (700, 640, None)] == [
            *("approved", "declined", "referred")
        ]
        assert client.reconcile() == 3
        with pytest.raises(Busy):
            client.post({"application_id": "D700", "principal": 5000})
        client._http = working
        assert client.post({"application_id": "D700", "principal": 5_000})["facts"] == 1
        assert not client.pending()
    assert service.http.post("/v1/decisions", json=request("D640")).status_code == 409


def test_a_refusal_is_never_a_reason_to_fall_back(service, tmp_path):
    with Client(service.url, "wrong", fallback=FALLBACK, pending=tmp_path, timeout=30) as client:
        with pytest.raises(Refused, match="not known"):
            client.decide(request("R", score=700))
        assert not client.pending()


def down(_):
    raise httpx.ConnectError("refused")


@pytest.mark.parametrize("outage", [httpx.Response(502), httpx.Response(200, html="Back soon")])
def test_an_outage_takes_back_no_offer_and_loses_no_decision(service, tmp_path, outage):
    won, odd = f"won{outage.status_code}", f"odd{outage.status_code}"
    with Client(service.url, service.token, fallback=FALLBACK, pending=tmp_path, timeout=30) as client:
        first = client.decide(request(won))
        client.post({"application_id": won, "principal": 5_000})
        working, client._http = (
            client._http,
            httpx.Client(base_url=service.url, transport=httpx.MockTransport(lambda _: outage)),
        )
        assert client.decide(request(won)) == first
        client._offers.clear()  # as after a restart
        assert client.decide(request(won)).route == "fallback"
        assert client.decide(request(odd, score=700, features={"dti": "high"})).decision == "approved"
        client._http = working
        assert client.reconcile() == 0
    assert "decided_by_fallback" not in service.audit(won).facts
    assert (service.audit(odd).answer, service.audit(odd).facts["decided_by_fallback"]) == (None, 1)


def test_a_correction_decided_by_the_fallback_releases_the_offer_that_it_replaces(service, tmp_path):
    with Client(service.url, service.token, fallback=FALLBACK, pending=tmp_path, timeout=30) as client:
        client.decide(request("first"))
        working, client._http = client._http, httpx.Client(base_url=service.url, transport=httpx.MockTransport(down))
        client.decide(request("second", applicant_id="P-first", supersedes="first", checks={"identity": False}))
        client._http = working
        assert client.reconcile() == 0
    assert service.audit("first").offer == "released"


def test_a_fault_in_one_request_spares_those_that_share_its_commit(bank, monkeypatch):
    async def ask_together(queue):
        asked = (queue.decide(Request.of(request(name), ""), token) for name in "ABC")
        return await asyncio.gather(*asked, return_exceptions=True)

    token, content = bank.create_token("system", "origination"), Request.content
    monkeypatch.setattr(Request, "content", lambda self: 1 / 0 if self.application_id == "B" else content(self))
    with closing(bank.workspace.desk(1)) as desk:
        assert [type(each) for each in asyncio.run(ask_together(DecisionQueue(desk)))] == [
            bytes,
            ZeroDivisionError,
            bytes,
        ]
