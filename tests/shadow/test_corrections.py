import pickle
import re
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from scipy import integrate, special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from lender_ops import Refused, Unknown
from lender_ops.experiments.assessor import Assessor
from lender_ops.inference import plugins
from lender_ops.inference.corrections import USUAL
from lender_ops.inference.observed import Observed
from lender_ops.inference.placement import placement
from lender_ops.shadow import frontier
from lender_ops.shadow.atlas import Atlas
from lender_ops.shadow.generations import generations
from lender_ops.shadow.grading import TRUTH, Grader, observed
from lender_ops.shadow.scenario import EarlierTest
from lender_ops.shadow.sweeps import Sweep
from lender_ops.shadow.world import cohort
from lender_ops.stats.boosting import boosted
from lender_ops.stats.ranking import expected_maximum_profit, plain_auc
from tests.conftest import SCORED
from tests.shadow.helpers import CALM, with_a_book
from tests.workflows.test_commands import run

SMALL = {"scenario": "merchant", "applicants": 1_000, "seeds": 2, "budgets": [50]}
HERE, IPW = Sweep(3, workers=1), {"IPW": USUAL["IPW"]}
OWN = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/shadow.md").read_text("utf-8"), re.S)[1]


def biases(scenario, model="logistic", rows=30_000):
    return {name: each[1] for name, each in Grader(USUAL, [1_000], model, rows)(scenario, 1).metrics.items()}


@pytest.mark.parametrize(("model", "rows"), [("logistic", 30_000), ("trees", 10_000)])
def test_with_random_approval_only_the_corrections_that_invent_bads_are_biased(model, rows):
    found = biases(CALM.turned(cutoff_depth=0), model, rows)
    assert {name for name, bias in found.items() if abs(bias) > 0.018} - {"parcelling"} == {"all declines as bad"}
    assert found["parcelling"] > found["no correction"] + 0.007


def test_under_hidden_confounding_only_heckman_and_the_lottery_help():
    found = biases(CALM.turned(cutoff_depth=0.8, private_information=1, hidden_confounding=1), rows=100_000)
    assert (
        max(found[name] for name in ("no correction", "IPW", "augmentation", "fuzzy augmentation", "doubly robust"))
        < -0.1
    )
    assert abs(found["Heckman"]) < abs(found["no correction"]) / 2
    assert (abs(found["lottery of 1,000 loans"]) < 0.03, found[TRUTH]) == (True, 0)


def test_weighting_mends_a_wrong_model_where_there_is_overlap():
    world = cohort(CALM.turned(cutoff_depth=0.5), 100_000, 2)
    risk = 0.03 + 0.5 * (np.abs(world.key.causes["dti"]) > 1.2)  # no line fits this
    world = replace(world, key=replace(world.key, bad=np.random.default_rng(0).random(len(risk)) < risk))
    seen, names = observed(world, "logistic"), ("no correction", "IPW", "augmentation", "doubly robust")
    none, *weighted = (abs((USUAL[name](seen) - risk)[~seen.approved].mean()) for name in names)
    assert none > 0.02 > 2 * max(weighted)


def test_ipw_matches_scikit_learn():
    seen = observed(cohort(CALM.turned(cutoff_depth=0.6), 30_000, 3), "logistic")
    chance = LogisticRegression().fit(seen.x, seen.approved).predict_proba(seen.x)[:, 1].clip(0.05, 0.95)
    theirs = LogisticRegression().fit(seen.x[seen.approved], seen.bad[seen.approved], 1 / chance[seen.approved])
    assert USUAL["IPW"](seen) == pytest.approx(theirs.predict_proba(seen.x)[:, 1], abs=0.01)


def test_auc_and_expected_maximum_profit_match_other_ways_to_them():
    rng = np.random.default_rng(4)
    risk = rng.random(300).round(1)
    bad = rng.random(300) < risk

    def best(loss):
        return max(np.mean((risk >= edge) * np.where(bad, loss, -0.3)) for edge in (*set(risk), 2))

    assert plain_auc(risk, bad) == pytest.approx(roc_auc_score(bad, risk))
    by_quadrature = 0.55 * best(0) + 0.1 * best(1) + 0.35 * integrate.quad(best, 0, 1, epsabs=1e-5)[0]
    assert expected_maximum_profit(risk, bad, 0.3) == pytest.approx(by_quadrature, rel=0.002)


@pytest.mark.parametrize(
    ("dials", "cause"),
    [
        ({"hidden_confounding": 1.5}, "No hidden confounding"),
        ({"hidden_confounding": 0, "risk_below_cutoff": 1.5}, "Full overlap"),
    ],
)
def test_switching_each_cause_off_finds_the_one_that_was_planted(dials, cause):
    world, grader = CALM.turned(**dials), Grader(IPW, (), "logistic", 8_000)
    wall = frontier.wall(world, grader, frontier.curves(world, grader, 0.05, HERE), 0.05, HERE)
    gains = {each.change: each.gain.value / wall.ece for each in wall.causes}
    assert (wall.is_reached, gains[cause] > 0.6) == (True, True)
    assert gains["No hidden confounding"] == 0 or dials["hidden_confounding"]


def test_retraining_narrows_the_funded_population_unless_there_is_a_lottery():
    lines = generations(CALM, Grader({}, (), "logistic", 8_000), HERE)
    alone, helped = ([each.shut_out.value for each in lines if each.has_lottery == has] for has in (False, True))
    assert alone[-1] > alone[0] + 0.05
    assert helped[-1] < alone[-1] - 0.05


@pytest.mark.long
def test_results_are_the_same_bytes_on_one_worker_on_two_and_on_a_dask_cluster(lender):
    def page(**where):
        return Path(lender.shadow.frontier(**SMALL, **where).report).read_bytes()

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        assert page(workers=1) == page(workers=2) == page(dask=cluster.scheduler_address) != page(workers=1, seed=1)
        assert cluster.scheduler.n_tasks > 0


def test_a_users_correction_is_graded_and_never_sees_a_declined_outcome(lender, tmp_path):
    (path := tmp_path / "mine.py").write_text(OWN)

    def nosy(seen):
        assert np.isnan(seen.bad[~seen.approved]).all() and "sex" not in seen.features
        seen.pd[:] = 1
        return seen.pd

    plain = lender.shadow.frontier(**SMALL, workers=1)
    own = lender.shadow.frontier(
        **SMALL, workers=1, corrections={"nosy": nosy} | plugins.from_files([f"{path}:cautious"])
    )
    steps = {curve.correction: curve.steps for curve in own.curves}
    assert all(steps[curve.correction] == curve.steps for curve in plain.curves)
    assert steps["cautious"][0].bias > steps["no correction"][0].bias + 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"corrections": {"mine": lambda seen: seen.pd[:5]}}, "a PD from 0 to 1 for each"),
        ({"corrections": {"mine": lambda seen: seen.bad}}, "a PD from 0 to 1 for each"),
        ({"corrections": {"mine": lambda seen: 1 / 0}}, "mine failed: ZeroDivisionError"),
        ({"corrections": {"Truth": USUAL["no correction"]}}, "built-in"),
        ({"model": "forest"}, "logistic or trees"),
        ({"target": 5}, "0.05"),
        ({"seeds": 1}, "--seeds"),
        ({"applicants": 10}, "--applicants"),
        ({"scenario": "farm"}, "neither a scenario file"),
    ],
)
def test_bad_options_are_refused(lender, options, cause):
    with pytest.raises(Refused, match=cause):
        lender.shadow.frontier(**SMALL | options, workers=1)


def placed(new_lender, extra_risk, worst_score):
    test = (
        EarlierTest(worst_score=worst_score, max_amount=1e9, probability=0.5, days_before_end=0)
        if worst_score
        else None
    )
    policy = CALM.policy.model_copy(update={"override_rate": 0})
    scenario = CALM.but(earlier_test=test, policy=policy, applications_a_day=40).turned(risk_below_cutoff=extra_risk)
    with with_a_book(new_lender, scenario).workspace.book(None) as book:
        return placement(Assessor(book), USUAL, "logistic", 0.05)


@pytest.mark.parametrize(("extra_risk", "verdict"), [(0, "holds"), (1.5, "fails")])
def test_bought_loans_tell_lenders_of_equal_overlap_apart(new_lender, extra_risk, verdict):
    found = placed(new_lender, extra_risk, 1)
    assert found.overlap.auc == pytest.approx(0.99, abs=0.005)
    assert found.pools[0].corrections[0].verdict.endswith(verdict)
    assert (found.hidden_gap.low > 0.5) == bool(extra_risk)


def test_a_test_near_the_cutoff_vouches_for_no_deeper_band(new_lender):
    known = [pool.band for pool in placed(new_lender, 0, 650).pools if not isinstance(pool.corrections, Unknown)]
    assert known == ["Those like the draws' entrants", "650 to under 660"]


def test_without_bought_loans_nothing_is_said_to_hold(new_lender):
    found = placed(new_lender, 0, None)
    assert all(isinstance(each, Unknown) for each in (found.hidden_gap, *(pool.corrections for pool in found.pools)))


def test_a_lender_is_placed_at_its_own_depth_and_confounding(new_lender):
    world = cohort(CALM.turned(cutoff_depth=0.65, private_information=1, hidden_confounding=0.6), 30_000, 5)
    approved, bought = world.decisions.approved, np.random.default_rng(0).random(30_000) < 0.2
    lender = new_lender(f"[outcome]\nhorizon_months = 12\n[features]\nnumeric = {list(CALM.model.causes)}")
    columns = {
        "approval_probability": np.where(approved, 1, 0.2),
        "bad": np.where(approved | bought, world.key.bad, np.nan),
    }
    table = world.recorded.assign(decision=np.where(approved | bought, "approved", "declined"), **columns)
    lender.import_data(table.rename_axis("application_id"))
    with lender.workspace.book(None) as book:
        found = placement(Assessor(book), IPW, "logistic", 0.05)
    cells = frontier.the_map(CALM, Grader(IPW, [20, 2_000], "logistic", 8_000), 0.05, HERE)
    position = Atlas("logistic", 0.05, {"lottery of 20 loans": 20, "lottery of 2,000 loans": 2_000}, cells).position(
        found
    )
    assert position.cutoff_depth == pytest.approx(0.65, abs=0.04)
    assert (
        position.hidden_confounding.low < 0.6 < position.hidden_confounding.high < position.hidden_confounding.low + 0.4
    )
    assert position.loans_to_move_the_wall == 2_000
    partial = replace(found, pools=(replace(found.pools[0], corrections=Unknown("")),))
    for unplaceable in (partial, replace(found, overlap=replace(found.overlap, auc=0.999))):
        assert isinstance(Atlas("logistic", 0.05, {}, cells).position(unplaceable).hidden_confounding, Unknown)


def test_g_computation_wins_only_where_effects_propagate(lender):
    asked = {"Debt": "90000", "amount": 60_000, "bank feed": "Linked"}
    debt, amount, feed = lender.shadow.what_if(
        asked, scenario="small-business", applicants=40_000, seeds=3, workers=1
    ).questions
    assert (debt.propagates, amount.propagates) == (True, False)
    assert debt.errors[0].error.value < 0.7 * debt.errors[1].error.value
    assert amount.errors[1].excess.value == 0
    assert debt.mean_effects["g-computation"] == pytest.approx(debt.true_effect.value, rel=0.3)
    assert feed.true_effect.high < 0


def test_the_commands_give_json_and_the_night_repeats_the_placement(new_lender):
    folder = with_a_book(new_lender).workspace.folder
    code, found = run("-w", folder, "shadow", "frontier", "--seeds", 2, "--applicants", 2_000, "--workers", 1, "--json")
    assert (code, found["world"]["fidelity"], len(found["map"]["cells"])) == (0, "pass", 20)
    assert [curve["correction"] for curve in found["curves"] if curve["is_truth_reference"]] == [TRUTH]
    night = run("-w", folder, "nightly", "--json")[1]
    assert night["shadow"]["position"] == found["position"]
    assert "Whether any correction holds cannot be known" in Path(night["report"]).read_text("utf-8")
    assert run("-w", folder, "shadow", "what-if", "--do", "dti=1e9")[0] == 2
    assert "dti = 15" in run("-w", folder, "shadow", "what-if", "--do", "dti=15", "--seeds", 2, "--workers", 1)[1]


def with_a_flag(new_lender, extra_odds, chance):
    """Both are functions of the table. Returns each band's verdict on the uncorrected model."""
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"dti": rng.standard_normal(20_000), "flag": (rng.random(20_000) < 0.15) + 0.0})
    table = table.assign(score=(670 - 50 * table["dti"]).round(), application_id=table.index)
    declined, probability = table["score"] < 660, chance(table)
    funded = ~declined | (rng.random(len(table)) < probability)
    bad = rng.random(len(table)) < special.expit(-2.4 + 0.7 * table["dti"] + declined * extra_odds(table))
    lender = new_lender(SCORED.replace('["dti"]', '["dti", "flag"]'))
    columns = {"approval_probability": np.where(declined, probability, 1), "bad": np.where(funded, bad, np.nan)}
    lender.import_data(table.assign(decision=np.where(funded, "approved", "declined"), **columns))
    with lender.workspace.book(None) as book:
        found = placement(Assessor(book), {"no correction": USUAL["no correction"]}, "logistic", 0.05)
    return {pool.band: pool.corrections[0].verdict for pool in found.pools if not isinstance(pool.corrections, Unknown)}


def test_a_risky_group_that_was_seldom_drawn_still_counts_in_full(new_lender):
    found = with_a_flag(new_lender, lambda t: 2.6 * t["flag"], lambda t: np.where(t["flag"], 0.03, 0.3))
    assert found["All declines"].endswith("fails")


def test_a_bands_own_loans_overrule_the_trend(new_lender):
    found = with_a_flag(new_lender, lambda t: 0.8 * t["score"].between(610, 634), lambda t: 0.4)
    assert (found["610 to under 635"], found["635 to under 660"]) == ("fails", "holds")


def test_retraining_takes_the_later_half_by_date():
    rng = np.random.default_rng(7)
    day = np.arange(4_000.0)[::-1]
    bad = (rng.random(4_000) < np.where(day >= 2_000, 0.3, 0.05)) + 0.0
    seen = Observed(pd.DataFrame({"x": rng.random(4_000)}), np.ones(4_000, bool), bad, day=day)
    assert USUAL["retraining"](seen).mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("spread", [1, 0])
def test_trees_predict_their_own_rows_as_they_would_a_copy(spread):
    rng = np.random.default_rng(0)
    x = spread * rng.random((500, 3))
    model = boosted(x, (rng.random(500) < 0.2 + x[:, 0] / 2) + 0.0)
    assert model(x) == pytest.approx(model(x.copy()), abs=1e-12)


def test_a_correction_with_a_lazy_import_can_be_sent_to_a_worker(tmp_path):
    (path := tmp_path / "mine.py").write_text("lazy import math\ndef mine(seen):\n    return math.sqrt(seen)")
    assert pickle.loads(cloudpickle.dumps(plugins.from_files([f"{path}:mine"])["mine"]))(4) == 2
