from datetime import date, timedelta
from pathlib import Path

import pytest
import tomli_w

from lender_ops import Refused
from lender_ops.decisions.plan_files import read_plan
from lender_ops.experiments.programme import Judgement
from lender_ops.monitors import health
from lender_ops.results import Check
from lender_ops.shadow import exports
from lender_ops.shadow.faults import Drills
from lender_ops.shadow.futures import Weather
from lender_ops.shadow.rehearsal import Rehearsal, Trace
from lender_ops.shadow.scenario import Change
from lender_ops.shadow.world import simulate
from lender_ops.workflows.dry_run import staged
from lender_ops.workflows.throwaway import through_a_ledger
from tests.shadow.helpers import CALM, LAST, SETTINGS, with_a_book
from tests.workflows.test_commands import run

pytestmark = pytest.mark.usefixtures("undrawn")

SHORT = CALM.but(
    loans=CALM.loans.model_copy(update={"horizon_months": 6}), risk=CALM.risk.model_copy(update={"base": -2})
)
QUICK = SETTINGS.replace("horizon_months = 12", "horizon_months = 6").replace("UTC", "America/New_York")
TERMS = {
    "name": "p",
    "starts": date(2027, 1, 1),
    "ends": date(2027, 12, 20),
    "max_amount": 15_000,
    "max_principal": 9e6,
}
LOTTERY = TERMS | {"kind": "lottery", "worst_score": 620, "steps": [], "max_principal": 2_000_000}
EXPANSION = TERMS | {"kind": "expansion", "cutoffs": [640, 620], "shares": [0.8]}


@pytest.fixture
def booked(new_lender):
    return with_a_book(new_lender, SHORT, settings=QUICK)


@pytest.mark.parametrize(
    ("plan", "bad_rate", "moves"),
    [
        (LOTTERY | {"stop_loss": 100_000, "offer_days": 1}, 0.4, ["stopped"]),
        (EXPANSION | {"assume": {"applications_a_day": 6}}, 0.02, ["advanced"]),
        (EXPANSION, 0.6, ["paused"]),
    ],
)
@pytest.mark.long
def test_arrays_and_a_real_ledger_make_the_same_moves_on_the_same_days(booked, plan, bad_rate, moves):
    with booked.workspace.untouched_book(None) as book:
        stage = staged(read_plan(plan), book, SHORT)[0]
    rehearsal = stage.rehearsed(Weather("", bad_rate), 3)
    trace = Trace.of(rehearsal.lottery)
    assert [move for move, _ in trace.moves] == moves
    assert through_a_ledger(rehearsal) == trace


@pytest.mark.long
def test_a_dry_run_agrees_with_the_planner_and_leaves_the_ledger_alone(booked):
    folder, plan = booked.workspace.folder, LOTTERY | {"assume": {"bad_rate": 0.03}}
    (folder / "lender-ops.toml").write_text("rehearsal = true\n" + QUICK.replace("Demo consumer", "Renamed"))
    before = booked.verify(), sorted(path.name for path in folder.iterdir())
    found = booked.dry_run(plan, seeds=12, workers=1)
    assert (booked.verify(), sorted(path.name for path in folder.iterdir() if path.name != "out")) == before
    planned, good, even, bad, downturn = found.outlooks
    assert (found.matches, "matched exactly" in Path(found.report).read_text("utf-8")) == (True, True)
    assert planned.principal.median == pytest.approx(found.planned.principal, rel=0.03)
    assert abs(planned.verdict_by[1] - found.planned.verdict_on) < timedelta(days=60)
    assert max(each.most_principal for each in found.outlooks) <= 2_000_000
    assert abs(even.profit.median) < 0.05 * even.principal.median < good.profit.median
    assert max(bad.profit.median, downturn.profit.median) < 0
    assert even.verdicts["pays"] + bad.verdicts["pays"] == 0


def test_a_mismatch_with_the_ledger_is_a_failure(booked, monkeypatch, tmp_path):
    monkeypatch.setattr(Rehearsal, "judged", lambda *_: Judgement(ready=True))
    (plan := tmp_path / "plan.toml").write_text(tomli_w.dumps(EXPANSION | {"ends": date(2027, 2, 28)}))
    code, output = run(
        "-w", booked.workspace.folder, "--now", "2027-01-02", "dry-run", plan, "--seeds", 2, "--workers", 1
    )
    assert (code, "did NOT match" in output) == (1, True)


@pytest.mark.parametrize(
    ("plan", "settings", "cause"),
    [
        ({"kind": "policy", "name": "p", "cutoff": 650}, QUICK, "evidence --cutoff"),
        (LOTTERY, QUICK.replace("margin = 0.36", ""), "has no margin"),
        (
            LOTTERY | {"worst_score": 100, "worse_than": 200, "probability": 0.1},
            QUICK,
            "applicants whom this plan could draw",
        ),
    ],
)
def test_what_cannot_be_run_is_refused(new_lender, plan, settings, cause):
    with pytest.raises(Refused, match=cause):
        with_a_book(new_lender, SHORT, settings=settings).dry_run(plan)


def test_every_gate_of_a_night_has_a_drill(booked):
    gates = [gate for drill in Drills.shipped().values() for gate in drill.gates]
    assert [check for check in booked.nightly().checks if not any(gate.owns(check) for gate in gates)] == []


@pytest.mark.long
def test_a_drill_shows_a_gate_that_is_blind_or_noisy(booked, monkeypatch):
    for status, detected, false_alarms in (("pass", 0, 0), ("fail", 1, 18)):
        monkeypatch.setattr(health, "volume", lambda _, said=status: Check("volume", "applications", said, ""))
        (found,) = booked.drill("partial-feed", seeds=2, workers=1).findings
        assert (found.status, found.detection.value, found.false_alarms) == ("watch", detected, false_alarms)


def test_one_draw_for_every_world_gives_what_separate_draws_would(booked):
    with booked.workspace.untouched_book(None) as book:
        stage = staged(read_plan(LOTTERY), book, SHORT)[0]
    worlds = [Weather("", 0.02), Weather("", 0.5), Weather("", 0.1, True)]
    shared, separate = stage.runs(worlds, 4), [stage.rehearsed(each, 4).result() for each in worlds]
    assert [(run.losses, run.verdict_on) for run in shared] == [(run.losses, run.verdict_on) for run in separate]
    assert len({run.losses for run in shared}) == 3


@pytest.mark.long
def test_the_planner_expects_a_verdict_from_a_cap_that_fills_early_and_refills(booked):
    assume = {"bad_rate": 0.02, "applications_a_day": 40, "take_up": 0.5}
    plan = LOTTERY | {"starts": date(2027, 2, 1), "probability": 0.5, "max_principal": 3_500_000, "assume": assume}
    found = booked.dry_run(plan, seeds=6, workers=1)
    assert abs(found.outlooks[0].verdict_by[1] - found.planned.verdict_on) < timedelta(days=45)


def test_a_dry_run_meets_the_applicants_of_today_and_not_of_the_whole_history(new_lender):
    change = Change(story="", days_before_end=100, shift={"dti": 1.2, "amount": 0.5})
    lender = with_a_book(new_lender, SHORT.but(changes=(change,)), settings=QUICK)
    plan = LOTTERY | {"ends": date(2027, 3, 31), "probability": 0.5, "max_principal": 1e9, "max_pd": 0.25}
    recent = exports.originations(simulate(SHORT.but(changes=(change,)), LAST, 1)).query("applied_at > '2026-10-03'")
    recent = recent.query("620 <= score < 660 and amount <= 15_000 and knockout == ''")
    found = lender.dry_run(plan, seeds=10, workers=1).outlooks[0]
    assert found.principal.median == pytest.approx(recent["amount"].sum() * 0.5 * 0.76, rel=0.12)
