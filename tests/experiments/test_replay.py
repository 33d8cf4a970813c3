from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lender_ops import Refused
from lender_ops.decisions.plan_files import read_plan
from lender_ops.experiments.replay import Replay
from tests.decisions.helpers import LOTTERY, SETTINGS, Bank, request
from tests.experiments import programmes
from tests.experiments.programmes import DATES, LADDER, World, as_a_tape

AT_FIFTEEN = SETTINGS.replace("= 0.6", "= 0.85").replace("= 0.5", "= 1")
DRAW = LOTTERY | DATES | {"probability": 0.3}


@pytest.fixture
def finished(tmp_path):
    banks = []

    def make(tape):
        banks.append(Bank.at(tmp_path / str(len(banks)), settings=AT_FIFTEEN))
        banks[-1].import_data(tape)
        return banks[-1]

    yield make
    for bank in banks:
        bank.close()


def test_a_replay_grades_its_estimate_and_writes_nothing_to_the_ledger(finished):
    tape = as_a_tape(World(0.2), 1).query("applied_at >= '2020'")
    bank = finished(tape)
    before, found = bank.position(), bank.replay(DRAW, seeds=20)
    assert found.whole.truth == pytest.approx((tape["status"] == "charged_off").mean(), abs=0.002)
    assert found.loans == pytest.approx(0.3 * len(tape), rel=0.1)
    assert (found.without_the_plan.support, found.without_the_plan.loans) == ("unidentified", 0)
    assert (found.sweep.coverage >= 0.85, 0 < found.sweep.rmse < 0.02, bank.position()) == (True, True, before)
    assert {at.matured for at in found.timeline if at.date < date(2021, 1, 1)} == {0}
    assert "Hidden truth" in Path(found.report).read_text("utf-8")


def test_nothing_hidden_reaches_the_estimate(finished):
    tape = as_a_tape(World(0.2), 2)
    with finished(tape).workspace.book(None) as book:
        replay = Replay(book, read_plan(DRAW), book.score)
        _, assessor = replay.run(0)
        funded = assessor.book.applications.ids.filter(assessor.book.loans).to_pylist()
    rewritten, hidden = tape.copy(), ~tape["application_id"].isin(funded)
    rewritten.loc[hidden, "status"] = "charged_off"
    rewritten.loc[hidden, "status_at"] = tape["booked_at"] + pd.Timedelta(days=100)
    first, second = (finished(each).replay(DRAW) for each in (tape, rewritten))
    assert (first.whole.estimate, first.timeline) == (second.whole.estimate, second.timeline)
    assert (len(funded), second.whole.truth > 0.7) == (first.loans, True)


def test_the_cap_and_the_stop_loss_bind_a_replay(finished):
    bank = finished(as_a_tape(World(0.2), 3))
    assert 800_000 <= bank.replay(DRAW | {"max_principal": 1_000_000}).principal <= 1_000_000
    stopped = bank.replay(DRAW | {"stop_loss": 50_000})
    assert ("stop-loss" in stopped.stop_reason, stopped.loans < 400) == (True, True)


def test_a_replay_and_the_arrays_advance_and_pause_in_the_same_month(finished):
    for world, move, on_arrays in (
        (World(0.08), "completed", programmes.month_of_advance),
        (World(0.35), "paused", programmes.month_of_pause),
    ):
        (moved,) = finished(as_a_tape(world, 4)).replay(LADDER).expansion.history
        months = (moved.date - DATES["starts"]).days / programmes.MONTH
        assert (moved.move, months) == (move, pytest.approx(on_arrays(world.loans(4)) + 0.5, abs=1))


def test_a_replay_and_a_live_ledger_give_the_same_draws_and_the_same_bound(finished, tmp_path):
    tape = as_a_tape(World(0.1, loans_a_month=40), 5).query("'2020' <= applied_at < '2020-07-01'")
    plan = LADDER | {"shares": [0.6, 1.0], "ends": date(2021, 8, 31)}
    replayed = finished(tape).replay(plan, seed=7).expansion.band
    with Bank.at(tmp_path / "live", settings=AT_FIFTEEN, secret="7") as bank:
        bank.clock.now = datetime(2020, 1, 1, tzinfo=UTC)
        bank.propose(plan, by="analyst")
        bank.approve("down", by="officer")
        won = []
        for row in tape.itertuples():
            bank.clock.now = row.applied_at.tz_localize(UTC) + timedelta(hours=12)
            asked = request(row.application_id, applicant_id=row.application_id, amount=row.amount, score=655)
            won.append(bank.decide(asked).decision == "approved")
            if won[-1]:
                bank.book(row.application_id)
        bank.clock.now = datetime(2027, 1, 1, tzinfo=UTC)
        bank.import_data(tape[won][["application_id", "as_of", "status", "status_at"]])
        live = bank.memo("down", "2021-08-31").band
    assert (live.matured, live) == (sum(won), replayed)


def test_a_plan_for_the_future_is_run_over_the_books_own_dates(finished):
    tape = as_a_tape(World(0.2), 6).query("applied_at >= '2020'")
    found = finished(tape).replay(LOTTERY | {"max_principal": 3_000_000})
    assert (found.ends, len(found.warnings)) == (tape["applied_at"].max().date(), 2)
    assert found.principal > 2_500_000


def test_those_who_were_really_declined_are_never_revealed(finished):
    tape = as_a_tape(World(0.2), 6).query("applied_at >= '2020'")
    declined = tape[["applied_at", "score", "amount"]].assign(application_id=np.arange(len(tape)), decision="declined")
    found = finished(pd.concat([tape, declined.astype({"application_id": str})])).replay(DRAW)
    assert (found.hidden, found.whole.estimate.trial.entrants) == (len(tape), pytest.approx(len(tape), abs=5))


@pytest.mark.parametrize(
    ("plan", "options", "cause"),
    [
        (DRAW | {"worst_score": 600}, {"cutoff": 640}, "stricter --cutoff"),
        (DRAW, {"cutoff": "high"}, "not a number"),
        (DRAW, {"seeds": 0}, "--seeds"),
        ({"kind": "policy", "name": "p", "cutoff": 650}, {}, "evidence --cutoff"),
    ],
)
def test_what_cannot_be_replayed_is_refused(finished, plan, options, cause):
    with pytest.raises(Refused, match=cause):
        finished(as_a_tape(World(0.2), 0)[::20]).replay(plan, **options)
