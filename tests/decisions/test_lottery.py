import re
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from lender_ops import Conflict, Refused
from lender_ops.decisions.draw import draw, plan_key
from tests.decisions import programmes
from tests.decisions.helpers import PASSED, Bank, request
from tests.helpers import book_at, rows

pytestmark = pytest.mark.usefixtures("undrawn")

HUGE = 10**9


def winners(answers):
    return np.array([answer.decision == "approved" for answer in answers])


def test_the_published_vectors():
    page = (Path(__file__).parents[2] / "docs/lottery.md").read_text("utf-8")
    secret = re.search(r"With the secret `(\w+)`", page)[1].encode()
    vectors = re.findall(r"\| `(\w+)` \| `([^`]+)` \| (0\.\d+) \|", page)
    assert len(vectors) == 5
    assert draw(plan_key(secret, "spring"), "P-1") == 0.09502408241292759
    assert all(draw(plan_key(secret, plan), person) == float(number) for plan, person, number in vectors)


@pytest.mark.parametrize(
    "changes",
    [
        {"score": 619.9},
        {"score": 650},
        {"score": None},
        {"amount": 10_000.01},
        {"pd": 0.31},
        {"pd": None},
        {"applicant_id": None},
        {"applicant_id": " "},
        {"applicant_id": "NULL"},
        {"score_version": "other"},
        {"checks": {"identity": True}},
        *({"checks": PASSED | {name: False}} for name in ("identity", "affordability", "fraud", "legal")),
    ],
)
def test_the_ineligible_lose_a_draw_that_everyone_else_wins(bank, changes):
    bank.start(probability=1, max_pd=0.3, worse_than=650)
    answer = bank.ask("A", **{"pd": 0.3} | changes)
    assert (answer.decision != "approved", answer.approval_probability, answer.route) == (True, 0, "policy")
    assert bank.ask("B", applicant_id="P-A", pd=0.3, score=620, amount=10_000).decision == "approved"


def test_a_plan_draws_from_its_first_local_day_to_the_end_of_its_last(tmp_path):
    toml = 'rehearsal = true\ntimezone = "America/New_York"\n[score]\nhigher_is = "safer"\ncutoff = 660'
    with Bank.at(tmp_path, settings=toml) as bank:
        bank.start(probability=1, ends=date(2027, 1, 1))
        found = []
        for hours in (4.9, 0.2, 23.8, 0.2):
            bank.wait(hours / 24)
            found.append(bank.ask(str(len(found))).decision)
        assert found == ["declined", "approved", "approved", "declined"]


def test_five_applications_give_the_chance_of_one(bank):
    bank.start(probability=0.2, max_principal=HUGE)
    spellings = ["p{}", "P{}", " p{} ", "ｐ{}", "p{}"]
    asked = [
        request(f"{n}-{k}", applicant_id=spelt.format(n), amount=1_000 + k, score=630 + k)
        for k, spelt in enumerate(spellings)
        for n in range(1_500)
    ]
    won = winners(bank.decide_all(asked)).reshape(5, -1)
    assert not won[1:].any()
    assert stats.binomtest(int(won[0].sum()), 1_500, 0.2).pvalue > 0.01


def test_applying_again_gains_nothing_when_the_chance_has_risen_or_the_draw_has_reopened(any_bank):
    any_bank.start(probability=1, max_principal=10_000)
    any_bank.ask("A")
    assert any_bank.ask("B").rules[-1] == "draw_closed"
    any_bank.wait(14)
    assert [any_bank.ask(f"{name}2", applicant_id=f"P-{name}").rules[-1] for name in "AB"] == ["drawn_before"] * 2
    assert any_bank.ask("C").decision == "approved"


def test_two_plans_draw_independently_and_nobody_gets_two_test_loans(bank):
    bank.start(probability=0.3, max_principal=HUGE, ends=date(2027, 1, 10))
    bank.start(name="autumn", probability=0.3, max_principal=HUGE, starts=date(2027, 1, 11))
    first = winners(bank.decide_all([request(f"A{n}", applicant_id=n) for n in range(3_000)]))
    borrowers = np.flatnonzero(first)[:100]
    bank.post([{"application_id": f"A{n}", "principal": 5_000} for n in borrowers])
    bank.wait(20)
    again = bank.decide_all([request(f"B{n}", applicant_id=n) for n in range(3_000)])
    assert {again[n].rules[-1] for n in borrowers} == {"has_test_loan"}
    others = np.setdiff1d(np.arange(3_000), borrowers)
    assert stats.binomtest(int(winners(again)[others].sum()), len(others), 0.3).pvalue > 0.01
    assert stats.fisher_exact(stats.contingency.crosstab(first[others], winners(again)[others]).count).pvalue > 0.01


def test_a_correction_carries_the_draw_and_replaces_the_application(any_bank):
    any_bank.start(probability=0.5)
    first = any_bank.decide_all([request(f"A{n}") for n in range(12)])
    corrections = [request(f"B{n}", applicant_id=f"P-A{n}", supersedes=f"A{n}", amount=9_000) for n in range(12)]
    second = any_bank.decide_all(corrections)
    assert 0 < winners(first).sum() < 12 and (winners(first) == winners(second)).all()
    assert {(a.approval_probability, a.amount) for a in second} == {(0.5, 5_000), (0.5, None)}
    assert any_bank.money() == (5_000 * winners(first).sum(), 0)
    assert list(book_at(any_bank, "2027-01-01").applications.randomized) == [False] * 12 + [True] * 12
    winner = int(winners(first).argmax())
    assert any_bank.ask("C", applicant_id=f"P-A{winner}", supersedes=f"A{winner}").decision == "declined"
    any_bank.book(f"B{winner}")
    with pytest.raises(Conflict, match="already a loan"):
        any_bank.ask("D", applicant_id=f"P-A{winner}", supersedes=f"B{winner}")
    with pytest.raises(Refused, match="another applicant_id"):
        any_bank.ask("E", supersedes="C")


def test_without_its_key_a_plan_draws_nobody_and_says_so(tmp_path):
    with Bank.at(tmp_path) as bank:
        bank.start(probability=1)
    with Bank.at(tmp_path, secret="another") as bank:
        assert [bank.ask(name).rules[-1] for name in "AB"] == ["key_missing"] * 2
        assert bank.alert_kinds() == ["key_missing"]
        (tmp_path / "secrets/lottery.key").write_text("for tests\n")
        assert bank.ask("A2", applicant_id="P-A").decision == "approved"


def test_an_export_cannot_rewrite_a_draw(bank):
    bank.start(probability=0.5)
    won = winners(bank.decide_all([request(f"A{n}") for n in range(10)]))
    lines = "\n".join(f"A{n},approved,{int(won[n])},0.9" for n in range(10))
    bank.import_data(rows(f"application_id,decision,override,approval_probability\n{lines}"))
    applications = book_at(bank, "2027-01-01").applications
    assert (applications.probability == 0.5).all()
    assert (applications.randomized == won).all() and (applications.hand_picked == ~won).all()


def test_bought_loans_become_randomized_evidence(bank):
    bank.start(probability=0.5, max_principal=HUGE)
    won = np.flatnonzero(winners(bank.decide_all([request(f"A{n}", score=650) for n in range(200)])))
    bank.post([{"application_id": f"A{n}", "booked_at": "2027-01-01", "bad": i < 20} for i, n in enumerate(won)])
    bank.wait(400)
    declined = bank.evidence().declined
    assert (declined.support, declined.bad_rate) == ("randomized", pytest.approx(20 / len(won)))


@pytest.fixture
def paced(bank):
    bank.import_data(programmes.Market().history(1))
    bank.start()
    return bank


def test_a_programme_gives_the_same_draws_in_memory_as_through_the_ledger(paced):
    applicants = programmes.Market(change_midway=2).applicants(3)
    probability, won, booked = programmes.in_memory(*programmes.approved_plan(paced), applicants)
    logged = programmes.through_the_ledger(paced, applicants)
    assert np.allclose(logged[0], probability, rtol=1e-12) and (logged[1] == won).all() and logged[2] == booked


def test_a_new_process_paces_as_the_old_one_would_have(paced):
    paced.decide_all([request(f"A{n}") for n in range(40)])
    with Bank.at(paced.folder) as other:
        first = other.ask("B", amount=1).approval_probability
    assert paced.ask("C").approval_probability == pytest.approx(first, rel=1e-4)


@pytest.mark.long
def test_paced_plans_fill_their_cap_and_win_at_their_logged_rates_to_the_end(paced):
    plan, key = programmes.approved_plan(paced)
    well_paced, draws = [], []
    for seed in range(120):
        applicants = programmes.Market(change_midway=(2, 0.5)[seed % 2]).applicants(seed)
        probability, won, booked = programmes.in_memory(plan, key, applicants)
        well_paced.append(programmes.is_well_paced(applicants, won, booked, 500_000))
        draws.append(np.column_stack([probability, won, applicants["day"], applicants["amount"]]))
    assert np.mean(well_paced) >= 0.95
    probability, won, day, amount = np.concatenate(draws).T
    late = day > 165
    for among in (day >= 0, late, late & (amount > 8_000), late & (amount < 4_000), probability > 0.3):
        p = probability[among]
        assert abs(won[among].sum() - p.sum()) < 3.3 * np.sqrt((p * (1 - p)).sum())


def test_a_correction_never_renews_an_offer(bank):
    bank.start(probability=1, booking_report_days=5)
    first = bank.ask("A")
    bank.stop("spring", by="officer")
    bank.wait(10)
    assert bank.ask("B", applicant_id="P-A", supersedes="A").offer_expires_at == first.offer_expires_at
    bank.wait(4)
    assert bank.ask("C", applicant_id="P-A", supersedes="B").decision == "declined"


def test_plans_that_run_side_by_side_give_one_chance(bank):
    bank.start(probability=1e-9, worse_than=640)
    bank.start(name="nearer", probability=1, worst_score=640)
    assert [bank.ask(str(score), applicant_id="P", score=score).rules[-1] for score in (639, 641)] == [
        "lost",
        "drawn_before",
    ]
