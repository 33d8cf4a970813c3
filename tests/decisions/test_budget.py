import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, multiple, rule

from lender_ops import Busy, Refused
from lender_ops.decisions.requests import Request
from tests.decisions.crashes import under_fire
from tests.decisions.helpers import Bank, request
from tests.helpers import rows

CAP, LARGEST = 20_000, 10_000
AMOUNTS = st.sampled_from([1, 4_000, 9_999, LARGEST])


class BudgetAgainstAModel(RuleBasedStateMachine):
    """Everyone wins, so the model need only know the money. Two lenders take turns on one ledger."""

    offers = Bundle("offers")

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.banks = [Bank.at(Path(self.folder.name)) for _ in range(2)]
        self.banks[0].start(probability=1, max_principal=CAP)
        self.day, self.stopped, self.asked = 0, False, 0
        self.offered, self.open_until, self.booked = {}, {}, {}

    @property
    def reserved(self):
        return sum(self.offered[name] for name, day in self.open_until.items() if day > self.day)

    @initialize(target=offers, amount=AMOUNTS)
    def first_offer(self, amount):
        return self.apply(amount, 0)

    @rule(target=offers, amounts=st.lists(AMOUNTS, min_size=2, max_size=4))
    def rush(self, amounts):
        return multiple(*(self.apply(amount, amount % 2) for amount in amounts))

    @rule(target=offers, amount=AMOUNTS | st.just(LARGEST + 1), which=st.integers(0, 1))
    def apply(self, amount, which):
        self.asked += 1
        name = f"A{self.asked}"
        room = CAP - self.reserved - sum(self.booked.values())
        wins = amount <= LARGEST <= room and not self.stopped and self.day < 180
        assert (self.banks[which].ask(name, amount=amount).decision == "approved") == wins
        if wins:
            self.offered[name], self.open_until[name] = amount, self.day + 14
        return name

    @rule(name=offers, principal=AMOUNTS | st.none() | st.just(15_000), by_import=st.booleans())
    def book(self, name, principal, by_import):
        if by_import:
            self.banks[1].import_data(
                rows(f"application_id,booked_at,principal\n{name},2027-01-01,{principal or ''}"), again=True
            )
        else:
            self.banks[0].book(name, principal)
        if name in self.offered:
            before = self.reserved + sum(self.booked.values())
            self.open_until.pop(name, None)
            if name not in self.booked:
                self.booked[name] = principal or self.offered[name]
            elif principal:
                self.booked[name] = max(principal, min(self.booked[name], self.offered[name]))
            self.stopped |= self.reserved + sum(self.booked.values()) > max(CAP, before)

    @rule(name=offers, decision=st.sampled_from(["withdrawn", "declined"]), which=st.integers(0, 1))
    def turn_away(self, name, decision, which):
        self.banks[which].post({"application_id": name, "decision": decision})
        self.open_until.pop(name, None)

    @rule(name=offers)
    def repay(self, name):
        if name in self.booked:
            self.banks[0].post({"application_id": name, "as_of": "2027-02-01", "status": "paid_off", "balance": 0})

    @rule(days=st.sampled_from([1, 7, 13, 14]))
    def wait(self, days):
        self.day += days
        for bank in self.banks:
            bank.wait(days)

    @invariant()
    def agrees(self):
        plan = self.banks[0].status()["spring"]
        assert (plan.reserved, plan.booked) == (self.reserved, sum(self.booked.values()))
        assert (plan.state == "stopped") == self.stopped
        assert plan.reserved + plan.booked <= CAP or self.stopped

    def teardown(self):
        assert self.banks[0].verify().ok
        for bank in self.banks:
            bank.close()
        self.folder.cleanup()


TestBudgetAgainstAModel = BudgetAgainstAModel.TestCase
TestBudgetAgainstAModel.settings = settings(max_examples=40, stateful_step_count=30)


@pytest.fixture
def offered(any_bank):
    any_bank.start(probability=1, max_principal=20_000)
    any_bank.ask("A", amount=10_000)
    return any_bank


def test_the_draw_closes_for_small_loans_too_and_reopens_on_a_release(offered):
    offered.ask("B", amount=1)
    closed = offered.ask("C", amount=1)
    assert (closed.decision, closed.approval_probability, offered.status()["spring"].draw_open) == (
        "declined",
        0,
        False,
    )
    offered.post({"application_id": "A", "counteroffer_amount": 9_999})
    assert offered.ask("D", amount=10_000).decision == "approved"
    assert offered.money() == (20_000, 0)


def test_a_late_booking_counts_and_stops_the_plan_only_if_it_breaches_the_cap(offered):
    offered.ask("B", amount=10_000)
    offered.wait(14)
    offered.ask("C", amount=10_000)
    assert "after its reservation had expired" in offered.book("A", 10_000).alerts[0]
    assert (offered.status()["spring"].state, offered.alert_kinds()) == ("active", ["late_booking"])
    imported = offered.import_data(rows("application_id,booked_at\nB,2027-01-15"))
    assert "over its cap" in imported.warnings[-1]
    assert (offered.status()["spring"].state, offered.money()) == ("stopped", (10_000, 20_000))
    assert offered.book("C", 10_000).alerts == ()
    offered.resolve_alert(1, "Told the branch", by="officer")
    with pytest.raises(Refused, match="Alert 1 is not open"):
        offered.resolve_alert([2, 1], "Both", by="officer")
    assert offered.alert_kinds() == ["late_booking", "cap_breached"]


def test_undoing_a_wrong_import_takes_back_only_the_excess(offered):
    offered.import_data(rows("application_id,booked_at,principal\nA,2027-01-01,12000"))
    assert (offered.money(), offered.alert_kinds()) == ((0, 12_000), ["larger_booking"])
    offered.undo_import(1)
    assert offered.money() == (0, 10_000)


def test_a_servicer_row_alone_shows_that_an_offer_was_booked(offered):
    offered.import_data(rows("application_id,as_of,status\nA,2027-01-01,open"))
    assert offered.money() == (0, 10_000)


def test_a_reservation_can_outlast_its_offer_for_a_slow_bookings_feed(bank):
    bank.start(probability=1, offer_days=7, booking_report_days=2)
    assert str(bank.ask("A").offer_expires_at) == "2027-01-08 00:00:00+00:00"
    bank.wait(8.9)
    assert (bank.book("A").alerts, bank.money()) == ((), (0, 5_000))


def test_the_expected_loss_cap_closes_the_draw_before_the_riskiest_loan_would_pass_it(bank):
    bank.start(probability=1, max_pd=0.25, max_expected_loss=6_000)
    # A PD of 0.1 by the horizon is 0.2 over life, so 10,000 is expected to lose 1,200, and at worst 3,000.
    decisions = [bank.ask(name, amount=10_000, pd=0.1).decision for name in "ABCD"]
    assert decisions == ["approved"] * 3 + ["declined"]
    assert bank.status()["spring"].expected_loss == pytest.approx(3_600, abs=0.05)


def test_charge_offs_reach_the_stop_loss(bank):
    bank.start(probability=1, stop_loss=7_000)
    for name in "AB":
        bank.ask(name)
        bank.book(name, 5_000)
    for _ in range(2):
        bank.post({"application_id": "A", "as_of": "2027-01-01", "status": "charged_off", "received": 1_000})
    assert (bank.status()["spring"].charged_off, bank.status()["spring"].state) == (4_000, "active")
    bank.import_data(rows("application_id,as_of,status,balance\nB,2026-12-31,open,3000\nB,2027-01-01,charged_off,0"))
    assert (bank.status()["spring"].state, bank.alert_kinds()) == ("stopped", ["stop_loss"])


def test_a_failure_before_the_commit_leaves_neither_decision_nor_reservation(offered, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr("lender_ops.ledger.seals.link", lambda *_: 1 / 0)
        offered.ask("B", amount=10_000)
    assert offered.ask("B", amount=9_000).decision == "approved"
    assert (offered.money(), offered.verify().ok) == ((19_000, 0), True)


def test_during_an_import_postgres_decides_and_sqlite_says_that_it_is_busy(offered, database_url):
    writing, may_finish = threading.Event(), threading.Event()

    def pause(doing):
        if doing.startswith("Written"):
            writing.set()
            may_finish.wait(30)

    table = rows("application_id,applicant_id,dti,booked_at\nA,P-A,5,2027-01-01")
    importing = threading.Thread(target=offered.import_data, args=[table], kwargs={"progress": pause})
    importing.start()
    desk, asked = offered.workspace.desk(0.2), [(Request.of(request("B", features={"dti": 1}), ""), None)]
    try:
        assert writing.wait(30)
        if database_url:
            assert b'"won"' in desk.decide(asked)[0]
        else:
            with pytest.raises(Busy):
                desk.decide(asked)
    finally:
        may_finish.set()
        importing.join()
    assert b'"won"' in desk.decide(asked)[0]
    desk.close()
    assert (offered.money(), offered.verify().ok) == ((5_000, 10_000), True)


@pytest.mark.long
def test_killed_processes_lose_nothing_and_never_pass_the_cap(tmp_path, database_url):
    found = under_fire(
        tmp_path, database_url, workers=3, each=400, cap=300_000, seconds_between_kills=0.1, seed=1, most_kills=5
    )
    assert found["kills"] and found["shut out"]


def test_an_offer_that_a_fallback_referred_instead_is_released(offered):
    offered.post({"application_id": "A", "decision": "referred", "decided_by_fallback": True})
    assert offered.money() == (0, 0)


def test_doubtful_facts_are_recorded_with_a_warning(bank):
    def warning(**fact):
        return " ".join(bank.post({"application_id": "A"} | fact).warnings)

    bank.start(probability=1)
    bank.ask("A")
    assert "cannot be raised" in bank.import_data(rows("application_id,counteroffer_amount\nA,6000")).warnings[-1]
    assert warning(decision="withdrawn") == ""
    bank.wait(14)
    assert "has expired" in warning(decision="approved")
    assert "in the future" in warning(booked_at="2028-01-01")
    assert "before it was offered" in warning(booked_at="2020-01-01")
    assert "still counts against the cap" in warning(decision="withdrawn")


def test_a_release_made_by_mistake_is_reserved_again_if_there_is_room(offered):
    offered.ask("B", amount=10_000)
    offered.import_data(rows("application_id,decision\nA,declined\nB,declined"))
    offered.ask("C", amount=10_000)
    offered.undo_import(1)
    assert (offered.money(), offered.alert_kinds()) == ((20_000, 0), ["unreserved_offer"])
    offered.post({"application_id": "C", "decision": "withdrawn"})
    offered.import_data(rows("application_id,decision\nC,approved"))
    assert offered.money() == (10_000, 0)
    offered.post({"application_id": "C", "decision": "approved"})
    assert offered.money() == (20_000, 0)
    offered.wait(14)
    assert offered.money() == (0, 0)


def test_selling_a_charged_off_loan_does_not_take_back_its_loss(bank):
    bank.start(probability=1, stop_loss=7_000)
    for name in "AB":
        bank.ask(name)
        bank.book(name, 5_000)
    bank.wait(100)
    bank.post({"application_id": "A", "as_of": "2027-02-28", "status": "charged_off"})
    bank.post({"application_id": "A", "as_of": "2027-03-31", "status": "sold", "balance": 0})
    assert (bank.status()["spring"].charged_off, bank.status()["spring"].state) == (5_000, "active")
    bank.post({"application_id": "B", "as_of": "2027-03-31", "status": "charged_off"})
    assert (bank.status()["spring"].charged_off, bank.status()["spring"].state) == (10_000, "stopped")
    bank.post({"application_id": "B", "as_of": "2027-03-31", "status": "open"})
    assert bank.status()["spring"].charged_off == 5_000
