from pathlib import Path

import numpy as np
import pytest

from lender_ops.decisions.draw import draw, plan_key
from lender_ops.stats.draws import evidence_of_bias
from tests.decisions.helpers import request
from tests.helpers import check

pytestmark = pytest.mark.usefixtures("undrawn")

ASSUMED = {"applications_a_day": 20, "amount": 5_000, "take_up": 1}


def run(bank, people=range(1_200), days=60):
    """Returns the winners, who have all booked."""
    rng, winners = np.random.default_rng(0), []
    for today in np.array_split(np.array(people), days):
        features = ({"dti": rng.normal(20, 5), "purpose": rng.choice(["car", "home"])} for _ in today)
        answers = bank.decide_all([request(n, features=next(features)) for n in today])
        if won := [a.application_id for a in answers if a.decision == "approved"]:
            bank.post([{"application_id": name, "principal": 5_000} for name in won])
        winners += won
        bank.wait(1)
    return winners


def statuses(bank):
    return {c.subject.removeprefix("spring: "): c.status for c in bank.nightly().checks if c.monitor == "lottery"}


@pytest.fixture
def running(bank):
    bank.start(max_principal=1_500_000, assume=ASSUMED)
    return bank


def test_a_healthy_lottery_passes_and_a_past_night_shows_its_own_budget(running):
    run(running)
    assert statuses(running) == dict.fromkeys(["winners", "balance", "spend", "vetoes"], "pass")
    earlier, latest = running.nightly("2027-01-30"), running.nightly()
    assert earlier.lotteries[0].entrants == 600
    assert 0 < earlier.lotteries[0].plan.booked < 0.7 * latest.lotteries[0].plan.booked
    assert "spring: active" in Path(latest.report).read_text("utf-8")


@pytest.mark.parametrize("keeps", [lambda number, n: number < 0.1 or n % 3 == 0, lambda number, n: number > 0.5])
def test_ids_chosen_with_a_leaked_key_fail_even_when_nobody_wins(bank, keeps):
    bank.start(probability=0.1, max_principal=10**8)
    key = plan_key(b"for tests", "spring")
    run(bank, [n for n in range(1_200) if keeps(draw(key, f"P-{n}"), n)], days=5)
    assert statuses(bank)["winners"] == "fail"


def test_winners_details_changed_after_the_draw_fail_the_balance(running):
    running.post([{"application_id": name, "dti": 5} for name in run(running)])
    found = check(running.nightly(), "lottery", "spring: balance")
    assert found.status == "fail" and "dti" in found.message


def test_vetoed_winners_fail_and_fallbacks_do_not(bank):
    bank.start(probability=0.5, max_principal=10**8)
    won = [a.application_id for a in bank.decide_all([request(n) for n in range(200)]) if a.decision == "approved"]
    bank.post([{"application_id": name, "decision": "declined", "decided_by_fallback": True} for name in won[:30]])
    bank.wait(1)
    assert statuses(bank)["vetoes"] == "pass"
    posted = bank.post([{"application_id": name, "decision": "declined", "override": True} for name in won[30:50]])
    assert "no override_by or override_reason" in posted.warnings[0]
    assert statuses(bank)["vetoes"] == "fail"


def test_spending_that_stalls_is_watched(running):
    running.wait(8)
    assert "Nobody has been drawn" in check(running.nightly(), "lottery", "spring: spend").message
    run(running, range(20), days=1)
    assert statuses(running)["spend"] == "pass"
    running.wait(50)
    assert "Nobody has been drawn for 50 days" in check(running.nightly(), "lottery", "spring: spend").message
    run(running, [99], days=1)
    assert "Check the volume" in check(running.nightly(), "lottery", "spring: spend").message


def test_a_correction_that_costs_a_winner_their_offer_is_a_veto(bank):
    bank.start(probability=1)
    bank.decide_all([request(n) for n in range(20)])
    bank.decide_all(
        [request(f"B{n}", applicant_id=f"P-{n}", supersedes=n, checks={"identity": False}) for n in range(9)]
    )
    bank.wait(1)
    assert check(bank.nightly(), "lottery", "spring: vetoes").message.startswith("9 of 20 winners")


def test_an_open_alert_fails_the_night_until_it_is_resolved(bank):
    bank.start(probability=1)
    bank.ask("A")
    bank.book("A", 6_000)
    bank.wait(1)
    assert bank.nightly().status == "fail"
    bank.resolve_alert(1, "Agreed with the branch", by="officer")
    bank.wait(1)
    assert not [each for each in bank.nightly().checks if each.monitor == "alert"]


def test_fair_draws_rarely_ever_alarm_though_each_probability_follows_the_last_draw():
    rng, alarms = np.random.default_rng(4), 0
    nights = np.arange(1_000) < np.arange(20, 1_001, 20)[:, None]
    for numbers in rng.random((400, 1_000)):
        probability = np.where(np.r_[1, numbers[:-1]] < 0.05, 0.4, 0.05)
        alarms += evidence_of_bias(probability, numbers < probability, nights).max() >= 20
    assert 0 < alarms <= 0.05 * 400
