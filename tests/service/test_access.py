import re
from contextlib import contextmanager

import pytest
from fastapi.routing import APIRoute
from fastapi.testclient import TestClient

from lender_ops.decisions.tokens import ROLES
from lender_ops.service.app import create_app
from lender_ops.service.console import visits
from tests.decisions.helpers import LOTTERY, SETTINGS, Bank, request
from tests.service.books import EXPANSION, GROUP, with_a_book
from tests.service.helpers import bearer

STAFF = {"analyst", "approver", "auditor", "fair_lending", "admin"}
SYSTEMS, PROPOSERS, APPROVERS = {"origination", "admin"}, {"analyst", "approver", "admin"}, {"approver", "admin"}
STOPPERS, WAIVERS = STAFF - {"auditor"}, APPROVERS | {"fair_lending"}
OPEN = {"GET /healthz", "GET /readyz", "GET /console/sign-in", "POST /console/sign-in"}
ON_BOTH = {
    "POST /plans/{name}/approve": APPROVERS,
    "POST /plans/{name}/advance": APPROVERS,
    "POST /plans/{name}/resume": APPROVERS,
    "POST /plans/{name}/rollback": STOPPERS,
    "POST /plans/{name}/stop": STOPPERS,
    "POST /alerts/{number:int}/acknowledge": STOPPERS,
    "POST /alerts/{number:int}/assign": STOPPERS,
    "POST /alerts/{number:int}/waive": WAIVERS,
    "POST /alerts/{number:int}/resolve": APPROVERS,
    "POST /waivers": WAIVERS,
    "GET /alerts": STAFF,
    "GET /jobs": STAFF,
}
PAGES = ("", "/plans", "/plans/{name}", "/approvals", "/ladder", "/decisions", "/reports", "/reports/{name}")
ALLOWED = {
    **{key.replace(" ", f" {root}"): roles for root in ("/v1", "/console") for key, roles in ON_BOTH.items()},
    **dict.fromkeys(("POST /v1/decisions", "POST /v1/facts", "POST /v1/assignments"), SYSTEMS),
    **dict.fromkeys(("POST /v1/prices", "POST /v1/plans", "GET /console/budget"), PROPOSERS),
    **{f"POST /console/budget/{each}": PROPOSERS for each in ("price", "dry-run", "propose")},
    **{f"GET /console{each}": STAFF for each in PAGES},
    **dict.fromkeys(("GET /", "GET /v1/status", "GET /v1/audit", "POST /console/decisions"), STAFF),
    **{each: {"admin"} for each in ("GET /console/tokens", "POST /console/tokens/revoke", "POST /console/jobs/retry")},
    "POST /console/sign-out": STAFF,
    "GET /metrics": STAFF | {"monitoring"},
    "GET /openapi.json": set(ROLES),
}
PROXY = """
[console.proxy]
people = { "Officer@lender.example" = "approver" }
groups = { risk = "analyst" }
"""
SECRET = "a secret of at least thirty-two characters"


class Visitor:
    """One browser, with its own cookie."""

    def __init__(self, http, token=None, headers=None):
        self.http, self.cookie, self.csrf, self.headers = http, "", "", headers or {}
        self.get("/console/sign-in")
        if token:
            self.post("/console/sign-in", token=token)
            self.get("/console/jobs")

    def send(self, method, path, **options):
        headers = {"Cookie": f"{visits.COOKIE}={self.cookie}"} | self.headers | options.pop("headers", {})
        response = self.http.request(method, path, headers=headers, **options)
        self.cookie = response.cookies.get(visits.COOKIE, self.cookie)
        self.csrf = next(iter(re.findall(r'name="csrf" value="(\w+)"', response.text)), self.csrf)
        self.http.cookies.clear()
        return response

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, **form):
        return self.send("POST", path, data={"csrf": self.csrf} | form)


@contextmanager
def client_of(bank, url="http://localhost"):
    with TestClient(create_app(bank.workspace), url, follow_redirects=False) as http:
        yield http


@pytest.fixture(scope="module")
def unfair(tmp_path_factory):
    """A lottery and an expansion under waivers, a proposal that the gate blocks, a night, a review and a pack."""
    settings = SETTINGS + '[protected.origin]\nreference = "other"'
    with with_a_book(tmp_path_factory.mktemp("unfair"), settings) as bank:
        for plan in (LOTTERY | {"worse_than": 650, "probability": 1}, EXPANSION):
            bank.propose(plan, by="proposer")
            bank.waive("fairness", "2027-01-01", "Under review", by="counsel", plan=plan["name"])
            bank.approve(plan["name"], by="officer")
        bank.propose({"kind": "policy", "name": "stricter", "cutoff": 700}, by="proposer")
        bank.ask("A", features={"origin": GROUP})
        bank.wait(1)
        bank.nightly(), bank.fairness(), bank.report.quarterly("2026Q4"), bank.audit("A", page=True)
        (bank.folder / "out/nightly-2020-01-01.html").write_text(f"An older release wrote of the {GROUP} group.")
        (bank.folder / "out/notes.html").write_text(f"Someone's own notes on the {GROUP} group.")
        bank.token = {role: bank.create_token(role, role) for role in ROLES}
        with client_of(bank) as bank.http:
            yield bank


def routes_in(router):
    for route in router.routes:
        if isinstance(route, APIRoute):
            yield from (f"{method} {route.path}" for method in route.methods)
        else:
            yield from routes_in(route.original_router)


def test_every_route_is_in_the_table(unfair):
    assert sorted(routes_in(unfair.http.app.router)) == sorted([*ALLOWED, *OPEN])


@pytest.mark.parametrize("route", ALLOWED)
def test_a_route_answers_its_roles_and_nobody_else(unfair, route):
    method, path = route.replace("{name}", "nothing").replace("{number:int}", "999").split()
    is_a_page, position, let_in = path == "/" or path.startswith("/console"), unfair.position(), set()
    for role, token in {**unfair.token, "no token": None, "a made-up token": "lo_x"}.items():
        visitor = Visitor(unfair.http, token if is_a_page else None)
        headers = bearer(token) if token else {}
        response = visitor.send(method, path, headers=headers, data={"csrf": visitor.csrf} if is_a_page else None)
        is_sent_away = response.headers.get("location") == "/console/sign-in" and method == "GET"
        assert response.status_code < 500
        if response.status_code not in (401, 403) and not is_sent_away:
            let_in.add(role)
    assert let_in == ALLOWED[route] and unfair.position() == position


@pytest.mark.parametrize("role", sorted(STAFF))
def test_protected_groups_are_named_only_to_the_fair_lending_role(unfair, role):
    visitor, headers = Visitor(unfair.http, unfair.token[role]), bearer(unfair.token[role])
    pages = [key[4:] for key in ALLOWED if key.startswith("GET") and "{" not in key]
    pages += [f"/console/plans/{name}" for name in ("spring", "ladder", "stricter")] + ["/v1/audit?application_id=A"]
    pages += [f"/console/reports/{path.name}" for path in (unfair.folder / "out").iterdir()]
    seen = {path: visitor.send("GET", path, headers=headers) for path in pages}
    seen["look-up"] = visitor.post("/console/decisions", application_id="H1")
    if role in APPROVERS:
        seen["blocked"] = visitor.post("/console/plans/stricter/approve")
        seen["not ready"] = unfair.http.post("/v1/plans/ladder/advance", headers=headers)
        assert "fairness:origin:approval is fail" in seen["blocked"].text and seen["not ready"].status_code == 409
    naming = {path.split("/")[-1].split("-2027")[0] for path, response in seen.items() if GROUP in response.text}
    if role != "fair_lending":
        assert not naming and "Needs attention" in seen["/console/reports/nightly-2027-01-01.html"].text
        assert '"moves":[{' not in seen["/v1/status"].text
    else:
        assert naming == {
            *("console", "status", "ladder", "spring", "fairness", "nightly", "nightly-2020-01-01.html"),
            *(f"proposal-{name}.html" for name in ("spring", "ladder", "stricter")),
            "quarterly-2026Q4-fair-lending.html",
        }


@pytest.mark.parametrize("name", ["..%2Fledger.db", "..%2Fsecrets%2Flottery.key", "nightly-%00.html", "notes.html"])
def test_the_archive_serves_only_reports(unfair, name):
    assert Visitor(unfair.http, unfair.token["admin"]).get(f"/console/reports/{name}").status_code == 404


def test_an_attribute_that_was_logged_before_it_was_declared_is_withheld(bank):
    bank.ask("A", features={"Origin": GROUP, "dti": 21.5})
    (bank.folder / "lender-ops.toml").write_text(SETTINGS + "[protected.origin]")
    auditor = bearer(bank.create_token("auditor", "auditor"))
    with client_of(bank) as http:
        assert http.get("/v1/audit?application_id=A", headers=auditor).json()["request"]["features"] == {"dti": 21.5}


def test_over_http_the_proposer_and_the_approver_are_the_tokens_holders(bank):
    first, second = (bearer(bank.create_token(name, "approver")) for name in ("first", "second"))
    plan = LOTTERY | {"probability": 1, "starts": "2027-01-01", "ends": "2027-06-29"}
    with client_of(bank) as http:
        assert http.post("/v1/prices", json=plan, headers=first).json()["band"] and not bank.status().plans
        assert http.post("/v1/plans", json=plan, headers=first).json()["proposed_by"] == "first"
        assert "someone else" in http.post("/v1/plans/spring/approve", headers=first).json()["error"]
        assert http.post("/v1/plans/spring/approve", json={"by": "third"}, headers=first).status_code == 422
        assert http.post("/v1/plans/spring/approve", headers=second).json()["approved_by"] == "second"
        http.post("/v1/decisions", json=request("A"), headers=bearer(bank.create_token("system", "origination")))
        assert 'lender_ops_plan_reserved{plan="spring"} 5000.0' in http.get("/metrics", headers=first).text
        assert http.post("/v1/plans/spring/stop?reason=Why", headers=first).json()["stop_reason"] == "Why"


def test_a_form_needs_its_own_sessions_csrf_value_and_this_site(bank):
    bank.start(probability=1)
    token = bank.create_token("officer", "approver")
    with client_of(bank) as http:
        visitor, other, stop = Visitor(http, token), Visitor(http, token), "/console/plans/spring/stop"
        assert [visitor.post(stop, csrf=each).status_code for each in ("", other.csrf, "é")] == [403] * 3
        elsewhere = {"Sec-Fetch-Site": "cross-site"}
        assert visitor.send("POST", stop, data={"csrf": visitor.csrf}, headers=elsewhere).status_code == 403
        assert Visitor(http).post("/console/sign-in", token=token, csrf=other.csrf).status_code == 403
        assert visitor.get(stop).status_code == 405 and bank.status()["spring"].state == "active"
        assert visitor.post(stop, reason="<b>Why</b>").status_code == 303
        assert "&lt;b&gt;Why" in visitor.get("/console/plans/spring").text


def test_a_session_ends_when_idle_when_old_at_sign_out_and_with_its_token(any_bank, monkeypatch):
    minutes, token = [0], any_bank.create_token("officer", "approver")
    monkeypatch.setattr(visits, "_now", lambda: 10**15 + minutes[0] * 60_000_000)

    def is_in(visitor, after=0):
        minutes[0] += after
        return visitor.get("/console/jobs").status_code == 200

    with client_of(any_bank) as http:
        idle = Visitor(http, token)
        assert [is_in(idle, after) for after in (29, 29, 31)] == [True, True, False]
        busy = Visitor(http, token)
        assert [is_in(busy, 20) for _ in range(36)] == [True] * 35 + [False]
        leaver, planted = Visitor(http), Visitor(http)
        planted.cookie = leaver.cookie
        leaver.post("/console/sign-in", token=token)
        assert is_in(leaver) and not is_in(planted)
        planted.cookie = leaver.cookie
        leaver.post("/console/sign-out")
        assert not is_in(planted)
        revoked, admin = Visitor(http, token), Visitor(http, any_bank.create_token("admin", "admin"))
        assert is_in(revoked) and admin.post("/console/tokens/revoke", name="officer").status_code == 303
        assert not is_in(revoked) and is_in(admin)


def test_away_from_loopback_the_cookie_needs_https(bank):
    with client_of(bank, "http://lending.example") as http:
        assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(
            http.get("/console/sign-in").headers["set-cookie"].split("; ")
        )


def test_a_proxy_is_believed_only_when_configured_and_with_its_secret(bank, tmp_path, monkeypatch):
    monkeypatch.setenv("LENDER_OPS_PROXY_SECRET", SECRET)
    officer = {"X-Forwarded-User": "officer@lender.example", visits.SECRET_HEADER: SECRET}
    with client_of(bank) as http:
        assert http.get("/console", headers=officer).status_code == 303
    with Bank.at(tmp_path / "proxied", settings=SETTINGS + PROXY) as proxied, client_of(proxied) as http:
        proxied.propose(LOTTERY | {"probability": 1}, by="analyst")
        stranger = officer | {"X-Forwarded-User": "stranger"}
        for headers in (officer | {visits.SECRET_HEADER: "a guess"}, {visits.SECRET_HEADER: SECRET}, stranger, {}):
            assert http.get("/console", headers=headers).status_code == 403
        assert http.get("/v1/status", headers=officer).status_code == 401
        assert Visitor(http, proxied.create_token("admin", "admin")).get("/console").status_code == 403
        assert "stranger, analyst" in http.get("/console", headers=stranger | {"X-Forwarded-Groups": "it, risk"}).text
        visitor = Visitor(http, headers=officer)
        assert visitor.post("/console/plans/spring/approve", csrf="").status_code == 403
        assert visitor.post("/console/plans/spring/approve").status_code == 303
        assert proxied.status()["spring"].approved_by == "officer@lender.example"
        monkeypatch.setenv("LENDER_OPS_PROXY_SECRET", "")
        assert http.get("/console", headers=officer | {visits.SECRET_HEADER: ""}).status_code == 422


def test_a_page_that_is_out_of_date_moves_no_expansion(unfair):
    visitor = Visitor(unfair.http, unfair.token["approver"])
    for move in ("advance", "rollback"):
        assert "has moved to step 1 since you looked" in visitor.post(f"/console/plans/ladder/{move}", step=2).text


def test_an_approval_shows_what_becomes_of_running_plans_and_only_its_own_dry_run(bank):
    bank.start(probability=1)
    bank.propose({"kind": "policy", "name": "looser", "cutoff": 640, "ends": "2027-03-01"}, by="analyst")
    (bank.folder / "out/dry-run-looser.html").write_text("Of other terms.")
    with client_of(bank) as http:
        page = Visitor(http, bank.create_token("officer", "approver")).get("/console/approvals").text
    assert "Part of its band is approved outright" in page and "The cutoff after 2027-03-01" in page
    assert "proposal-looser.html" in page and "dry-run-looser" not in page
