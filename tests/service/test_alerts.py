import json
import threading
from contextlib import contextmanager
from datetime import date, timedelta
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from lender_ops import Refused
from lender_ops.results import Check
from lender_ops.workflows import job_work
from lender_ops.workflows.jobs import Jobs, Stopping
from tests.decisions.helpers import SETTINGS, Bank
from tests.helpers import rows
from tests.service.helpers import eventually, free_port, served

pytestmark = pytest.mark.usefixtures("undrawn")


def night_finds(bank, **statuses):
    checks = [Check("drift", name, status, f"{name} has moved.") for name, status in statuses.items()]
    bank.alerts.follow_night(checks, checks)
    return [(each.number, each.subject, each.state) for each in bank.alerts.listed()]


def minding_alerts(bank):
    jobs = Jobs(bank.workspace)
    while jobs.run_next("alerts"):
        pass


@contextmanager
def mail_server(port):
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    server = Controller(inbox := Inbox(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=30)
    server.start()
    try:
        yield inbox
    finally:
        server.stop()


@contextmanager
def webhook(port, code=200):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(code)
            self.end_headers()

        def log_message(self, *_):
            pass

    texts = []
    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield texts
        finally:
            server.shutdown()


@pytest.fixture
def wired(tmp_path, monkeypatch):
    mail, hook = free_port(), free_port()
    monkeypatch.setenv("LENDER_OPS_WEBHOOK_URL", f"http://127.0.0.1:{hook}/secret-path")
    channels = f"""
        [schedule]
        look_seconds = 0.1
        [alerts.webhook]
        [alerts.email]
        host = "127.0.0.1"
        port = {mail}
        security = "none"
        sender = "ops@lender.example"
        to = "risk@lender.example"
        owners = {{ approver = "credit@lender.example" }}
    """
    with Bank.at(tmp_path, settings='name = "Loans <!channel>"' + SETTINGS + channels) as bank:
        bank.mail, bank.hook = mail, hook
        bank.start(probability=1)
        yield bank


def overbook(bank, name):
    bank.ask(name)
    bank.book(name, 6_000)


def test_a_check_that_goes_on_failing_or_hovers_is_one_alert_until_it_passes(bank):
    first = [(1, "drift:dti", "open")]
    assert night_finds(bank, dti="watch") == []
    assert [night_finds(bank, dti=each) for each in ("fail", "fail", "watch", "insufficient", "fail")] == [first] * 5
    assert night_finds(bank, dti="pass") == []
    assert night_finds(bank, dti="fail") == [(3, "drift:dti", "open")]


def test_a_real_night_opens_an_alert_which_neither_changes_it_nor_yields_to_an_older_night(bank):
    feed = "\n".join(f"A{day},{date(2026, 1, 1) + timedelta(days=day // 5)},100" for day in range(500))
    bank.import_data(rows(f"application_id,applied_at,amount\n{feed}"))
    night = bank.nightly()
    (alert,), position = bank.alerts.listed(), bank.position()
    assert (alert.subject, alert.owner) == ("freshness:applications", "analyst")
    assert bank.nightly() == night and bank.position() == position
    assert bank.nightly("2026-04-10").status != "fail" and bank.alerts.listed() == [alert]


def test_an_alert_is_acknowledged_assigned_waived_reopened_and_resolved(any_bank):
    bank, alerts = any_bank, any_bank.alerts
    bank.start(probability=1)
    overbook(bank, "A")

    def in_the_night():
        return next(check.status for check in bank.nightly().checks if check.monitor == "alert")

    assert alerts.acknowledge(1, "officer")[0].state == "acknowledged"
    assert alerts.assign([1], "branch desk", "officer")[0].owner == "branch desk"
    assert alerts.waive(1, "2027-01-02", "The branch is looking", "officer")[0].until == date(2027, 1, 2)
    bank.wait(1.9)
    minding_alerts(bank)
    assert (alerts.listed()[0].state, in_the_night()) == ("waived", "watch")
    bank.wait(1.2)
    minding_alerts(bank)
    assert (alerts.listed()[0].state, alerts.listed()[0].owner, in_the_night()) == ("open", "branch desk", "fail")
    bank.resolve_alert(1, "Repaid", "officer")
    assert not alerts.listed() and alerts.listed(resolved=True)[0].note == "Repaid" and bank.verify().ok


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda alerts: alerts.waive(1, "2026-12-31", "Why", "officer"), "from today"),
        (lambda alerts: alerts.waive(1, "2030-01-01", "Why", "officer"), "366 days"),
        (lambda alerts: alerts.waive(1, "2027-02-01", " ", "officer"), "needs a reason"),
        (lambda alerts: alerts.assign(1, "a\nb", "officer"), "printable"),
        (lambda alerts: alerts.acknowledge([1, 9], "officer"), "Alert 9 is not open"),
        (lambda alerts: alerts.test(), "go nowhere"),
    ],
)
def test_a_bad_action_changes_no_alert(bank, act, cause):
    before = night_finds(bank, dti="fail")
    with pytest.raises(Refused, match=cause):
        act(bank.alerts)
    assert night_finds(bank, dti="fail") == before


def test_alerts_reach_mail_and_webhook_after_both_were_down_and_name_nobody(wired):
    overbook(wired, "Rosalind")
    for _ in range(4):
        minding_alerts(wired)
        wired.wait(0.01)
    assert sorted(wired.alert_kinds()) == ["job", "job", "job", "larger_booking"]
    assert "secret-path" not in repr([wired.alerts.listed(), wired.jobs.listed()])
    with mail_server(wired.mail) as inbox, webhook(wired.hook) as texts:
        minding_alerts(wired)
        told = "Alert 1 opened. spring: a test loan was booked for more than its offer. Owner: approver."
        assert sorted(each["To"] for each in inbox if told in each["Subject"]) == [
            *("credit@lender.example", "risk@lender.example")
        ]
        assert sum(told in each for each in texts) == 1 and wired.alert_kinds() == ["larger_booking"]
        sent = len(inbox), len(texts)
        wired.wait(1)
        minding_alerts(wired)
        assert (len(inbox), len(texts)) == sent
    assert [each["To"] for each in inbox].count("credit@lender.example") == 1  # the jobs' alerts have another owner
    everything = " ".join([*texts, *(each.get_content() for each in inbox)])
    assert "Rosalind" not in everything and "6,000" not in everything and "<!channel>" not in " ".join(texts)


def test_a_crash_after_sending_repeats_the_message_under_the_same_id(wired):
    def crashing(claim):
        note = job_work.perform(wired.workspace, claim)
        if "risk@" in claim.name:
            raise Stopping
        return note

    overbook(wired, "A")
    with mail_server(wired.mail) as inbox, webhook(wired.hook), pytest.raises(Stopping):
        while Jobs(wired.workspace, crashing).run_next("alerts"):
            pass
    with mail_server(wired.mail) as later, webhook(wired.hook):
        minding_alerts(wired)
    first, again = (each for each in inbox + later if each["To"] == "risk@lender.example")
    assert first["Message-ID"] == again["Message-ID"]


def test_a_channel_that_is_down_delays_no_other_and_a_flood_is_one_message(wired):
    night_finds(wired, **{f"column{each}": "fail" for each in range(300)})
    with mail_server(wired.mail) as inbox, webhook(wired.hook, 500):
        minding_alerts(wired)
    (message,) = inbox
    assert "300 alerts" in message["Subject"] and "And 250 more." in message.get_content()
    assert {job.name: job.note for job in wired.jobs.listed()}["send webhook"] == "The webhook answered 500."


def test_mail_is_never_sent_in_the_clear_by_default(wired):
    path = wired.folder / "lender-ops.toml"
    path.write_text(path.read_text().replace('security = "none"', ""))
    with mail_server(wired.mail) as inbox, pytest.raises(Refused, match="STARTTLS"):
        wired.alerts.test()
    assert not inbox


def test_nothing_is_sent_unless_the_settings_ask_for_it(bank, monkeypatch):
    monkeypatch.setenv("LENDER_OPS_WEBHOOK_URL", f"http://127.0.0.1:{(port := free_port())}")
    night_finds(bank, dti="fail")
    with webhook(port) as texts:
        minding_alerts(bank)
    assert not texts and bank.alert_kinds()


def test_the_scheduler_alone_delivers_what_a_killed_one_could_not(wired):
    overbook(wired, "A")
    with served(wired.folder, "--only", "scheduler") as first:
        assert eventually(lambda: sum(job.failures > 0 for job in wired.jobs.listed()) == 3)
        first.kill()
    with (
        mail_server(wired.mail) as inbox,
        webhook(wired.hook) as texts,
        served(wired.folder, "--only", "scheduler", now="2027-01-01T00:01"),
    ):
        assert eventually(lambda: len(inbox) >= 2 and texts)
