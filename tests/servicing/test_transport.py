import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from lender_ops import Refused
from lender_ops.cli.main import app
from lender_ops.shadow.arrears import BY_SEGMENT, REFERENCE, SEGMENT, STRAINED, UNIFORM
from lender_ops.stats.ranking import expected_auc, plain_auc
from tests.servicing import worlds
from tests.servicing.worlds import dated


def serviced(new_lender, world, tape, more=""):
    lender = new_lender(worlds.settings(world) + more)
    lender.import_data(tape)
    return lender


@pytest.mark.parametrize("segment_risk", [0, 0.5])
@pytest.mark.parametrize("policy", worlds.RIGHT)
def test_a_randomized_split_gives_the_right_verdict(new_lender, policy, segment_risk):
    world = worlds.world(3, segment_risk=segment_risk)
    found = serviced(new_lender, world, world.tape(policy)).servicing()
    (contrast,) = found.contrasts
    assert (found.verdict, contrast.design) == (worlds.RIGHT[policy], "randomized")
    assert contrast.effect.level.low < 0.05 * (policy != REFERENCE) < contrast.effect.level.high
    assert ("smallest effect that it could have seen" in found.message) == (policy != BY_SEGMENT)


def test_its_estimates_match_the_answer_key_and_a_plain_comparison(new_lender):
    world = worlds.world(4)
    tape = world.tape(BY_SEGMENT)
    found = serviced(new_lender, world, tape, "[economics]\nloss_given_default = 0.5").servicing()
    effect, truth = found.contrasts[0].effect, world.risk(REFERENCE)
    plain = stats.ttest_ind(*(tape.loc[tape["servicing_policy"] == name, "bad"] for name in ("new", "old")))
    assert (effect.level.low, effect.level.high) == pytest.approx(plain.confidence_interval(), abs=0.004)
    (part,) = effect.slices
    assert (part.feature, part.which, part.effect.low < 0.05 / 0.3 < part.effect.high) == (SEGMENT, "is yes", True)
    best, transported = (expected_auc(world.risk(each), truth) for each in (REFERENCE, BY_SEGMENT))
    assert effect.gini_loss.low < (best - transported) / (best - 0.5) < effect.gini_loss.high
    assert found.standardized.under_reference.value == pytest.approx(world.bad(REFERENCE).mean(), abs=0.0015)
    own, other, mixed = found.grades
    assert own.regret == 0 < mixed.regret < other.regret
    assert other.expected_loss > own.expected_loss
    assert "Trained under" in Path(found.report).read_text()


def test_the_expected_auc_is_the_mean_of_realised_ones():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 8, 5_000)
    score = (risk + rng.normal(0, 0.05, 5_000)).round(2)
    realised = np.mean([plain_auc(score, rng.random(5_000) < risk) for _ in range(200)])
    assert expected_auc(score, risk) == pytest.approx(realised, abs=0.002)


def test_an_effect_on_small_loans_is_found_though_nobody_named_them(new_lender):
    world = worlds.world(5)
    found = serviced(new_lender, world, dated(world.tape(STRAINED))).servicing()
    assert (found.verdict, found.contrasts[0].effect.slices[0].feature) == ("ranking_change", "amount")


def test_a_significant_interaction_that_costs_little_ranking_is_no_ranking_change(new_lender):
    world = worlds.world(6, 300_000, behind=0.5, shortfall=0.008)
    found = serviced(new_lender, world, world.tape(BY_SEGMENT)).servicing()
    assert (found.contrasts[0].effect.varies, found.verdict) == (True, "none")


@pytest.mark.parametrize("policy", [REFERENCE, BY_SEGMENT])
@pytest.mark.parametrize(
    ("design", "words"),
    [
        ("follows", f"follows {SEGMENT}"),
        ("mostly fixed", "split reached only"),
        ("before and after", "before-and-after"),
        ("small", "too few accounts"),
        ("one policy", "nothing shows what another would do"),
        ("only the bads", "those that cured too"),
    ],
)
def test_what_the_data_cannot_show_is_unidentified(new_lender, policy, design, words):
    world = worlds.world(7, 4_000 if design == "small" else 50_000)
    chance = {
        "follows": world.inside * 1.0,
        "mostly fixed": np.where(world.inside, 1, 0.5),
        "before and after": np.arange(len(world.inside)) % 720 > 370,
        "one policy": 0,
    }.get(design, 0.5)
    tape = dated(world.tape(policy, chance * 1.0, logged=design != "only the bads"))
    if design == "only the bads":
        tape.loc[tape["bad"] == 0, ["servicing_policy", "servicing_from"]] = None
    found = serviced(new_lender, world, tape).servicing()
    assert (found.verdict, words in found.message) == ("unidentified", True)


def test_an_observational_estimate_is_adjusted_and_labelled(new_lender):
    world = worlds.world(8, 80_000, segment_risk=1.5)
    tape = world.tape(REFERENCE, 0.2 + 0.6 * world.inside, logged=False)
    found = serviced(new_lender, world, dated(tape)).servicing()
    rates, (contrast,) = tape.groupby("servicing_policy")["bad"].mean(), found.contrasts
    assert rates["new"] - rates["old"] > 0.04
    assert (found.verdict, contrast.design, contrast.targeting.features) == ("none", "observational", (SEGMENT,))
    assert "observational" in found.message
    assert "Something unrecorded" in found.warnings[0]


def test_chances_that_differ_by_segment_are_used(new_lender):
    world = worlds.world(9, 80_000, segment_risk=1.5)
    found = serviced(new_lender, world, world.tape(UNIFORM, 0.3 + 0.4 * world.inside)).servicing()
    assert (found.verdict, found.contrasts[0].design) == ("level_shift", "randomized")


def test_a_policy_that_is_set_at_booking_is_judged_on_all_its_loans(new_lender):
    world = worlds.world(10, 80_000)
    gets = np.arange(80_000) % 7 < 3
    bad = np.where(gets, world.bad(BY_SEGMENT), world.bad(REFERENCE)).astype(int)
    tape = world.tape(REFERENCE).assign(bad=bad, servicing_policy=np.where(gets, "NEW", "Old"))
    found = serviced(
        new_lender, world, dated(tape.assign(servicing_probability=np.where(gets, 3, 4) / 7), 0)
    ).servicing()
    assert (found.verdict, found.reference, found.contrasts[0].accounts) == ("ranking_change", "Old", 80_000)


def test_the_command_and_the_night_show_the_verdict_and_the_grid(new_lender):
    world = worlds.world(3)
    lender = serviced(new_lender, world, world.tape(BY_SEGMENT).replace({"new": "<i>$new$"}))
    grids = lender.shadow.servicing(scenario="consumer", loans=20_000, seeds=2, workers=1)
    gaps = {gap.trained_under: gap.logistic.value for gap in grids.gaps[:2]}
    assert abs(gaps[UNIFORM]) < 0.001 < 0.003 < gaps[BY_SEGMENT]
    assert all(np.less(grid.auc, grid.ceiling).all() for each in grids.grids.values() for grid in each)
    done = CliRunner().invoke(app, ["-w", str(lender.workspace.folder), "--now", "2027-01-02", "servicing", "--json"])
    found = json.loads(done.stdout)
    page = Path(found["report"]).read_text()
    assert (done.exit_code, found["verdict"], page.count("<svg"), "<i>" in page) == (0, "ranking_change", 4, False)
    assert "ranking change" in Path(lender.nightly().report).read_text()
    assert lender.evidence().approved.servicing == pytest.approx({"old": 0.5, "<i>$new$": 0.5}, abs=0.02)
    with pytest.raises(Refused, match="No loan was serviced under"):
        lender.servicing(reference="other")


def test_a_book_with_no_servicing_says_what_to_import(lender):
    found = lender.servicing()
    assert (found.verdict, "servicing_policy" in found.message) == ("unidentified", True)


@pytest.mark.parametrize("flaw", ["cures left out", "no dates", "set for every loan"])
def test_a_flawed_or_diluted_comparison_gives_no_confident_verdict(new_lender, flaw):
    world = worlds.world(11)
    tape, gets = world.tape(REFERENCE, logged=flaw != "no dates"), np.arange(50_000) % 2 == 0
    if flaw == "cures left out":
        lost = (tape["servicing_policy"] == "new") & (tape["bad"] == 0) & (tape.index % 4 == 0)
        tape.loc[lost, ["servicing_policy", "servicing_probability"]] = None
    elif flaw == "set for every loan":
        tape = tape.assign(servicing_policy=np.where(gets, "new", "old"), servicing_probability=0.5)
    words = {"cures left out": "cannot explain", "no dates": "without dates"}.get(flaw, "too few accounts")
    found = serviced(new_lender, world, tape).servicing()
    assert (found.verdict, words in found.message) == ("unidentified", True)


@pytest.mark.parametrize("other", ["in good standing", "retired"])
def test_the_default_reference_is_a_policy_that_still_makes_labels(new_lender, other):
    world = worlds.world(12, 70_000)
    tape = dated(world.tape(BY_SEGMENT))
    if other == "retired":
        early = (tape["booked_at"] < "2021-02-15") & tape["servicing_policy"].notna()
        tape.loc[early, ["servicing_policy", "servicing_probability"]] = [other, np.nan]
    lender = serviced(new_lender, world, tape)
    if other != "retired":
        lender.import_data(tape[["application_id"]].assign(servicing_policy=other, servicing_from=tape["booked_at"]))
    assert lender.servicing().reference in ("old", "new")
