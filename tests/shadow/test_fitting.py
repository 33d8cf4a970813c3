import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lender_ops import Refused
from lender_ops.shadow import exports, fidelity, fitting
from lender_ops.shadow.recipe import Recipe
from lender_ops.shadow.sampling import rows_to_fit
from lender_ops.shadow.scenario import Change, Scenario
from lender_ops.shadow.world import cohort, simulate
from tests.shadow.helpers import CALM, LAST, SETTINGS, with_a_book

pytestmark = pytest.mark.usefixtures("undrawn")

GRAPH = re.search(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/shadow.md").read_text("utf-8"), re.S)[1]


@pytest.fixture
def booked(new_lender):
    return with_a_book(new_lender)


def halves(lender):
    with lender.workspace.book(None) as book:
        table = rows_to_fit(book)[0].sample(frac=1, random_state=0)
    return table[:4_000], table[4_000:8_000]


def failing(gate):
    return {check.subject for check in gate.checks if check.status == "fail"}


def test_a_fit_passes_and_its_sample_is_like_the_book(new_lender, database_url, tmp_path):
    lender, graph = with_a_book(new_lender, database_url=database_url), tmp_path / "graph.toml"
    graph.write_text(GRAPH, "utf-8")
    fit = lender.shadow.fit(graph)
    assert (fit.fidelity.status, fit.graph["dti"]) == ("pass", ("income", "purpose"))
    made, real = pd.read_csv(lender.shadow.sample(tmp_path / "a.csv", 20_000).file), simulate(CALM, LAST, 1)
    assert np.corrcoef(made["dti"], made["utilization"])[0, 1] == pytest.approx(0.42, abs=0.05)
    assert (made["decision"] == "approved").mean() == pytest.approx(real.decisions.approved.mean(), abs=0.02)
    assert made.query("override == 0")["bad"].mean() == pytest.approx(lender.evidence().approved.bad_rate, abs=0.01)
    assert lender.verify().ok


def test_the_stored_world_stays_as_it_was_fitted(booked, tmp_path):
    booked.shadow.fit()
    first = Path(booked.shadow.sample(tmp_path / "a.csv", 500).file).read_bytes()
    booked.import_data(pd.DataFrame({"application_id": exports.ids(np.arange(3_000)), "dti": 99.0}))
    assert Path(booked.shadow.sample(tmp_path / "b.csv", 500).file).read_bytes() == first
    assert Path(booked.shadow.sample(tmp_path / "b.csv", 500, seed=1).file).read_bytes() != first


def test_shuffled_columns_pass_a_marginal_gate_and_fail_ours(booked):
    training, held_out = halves(booked)
    rng = np.random.default_rng(0)
    shuffled = training.apply(lambda column: column.iloc[rng.permutation(len(column))].set_axis(column.index))
    gate = fidelity.gate(shuffled, training, held_out)
    assert (gate.marginal_status, gate.status) == ("pass", "fail")
    assert {"correlations", "two-sample test"} <= failing(gate)


def test_a_copy_of_the_training_rows_fails(booked):
    training, held_out = halves(booked)
    gate = fidelity.gate(training, training, held_out)
    assert (gate.marginal_status, "copying" in failing(gate)) == ("pass", True)


@pytest.mark.parametrize(
    ("changed", "subject"),
    [
        (lambda t: t.assign(dti=t["dti"] * 1.2), "dti: quantiles"),
        (lambda t: t.assign(income=t["income"].where(t["inquiries"] < 3)), "income: missing"),
        (lambda t: t.assign(purpose=t["purpose"].replace("car", "home")), "purpose: "),
        (lambda t: t.assign(bad=t["bad"].mask(t["dti"] > 22, 1) + 0 * t["bad"]), "bad rate of approved loans"),
    ],
)
def test_each_marginal_check_sees_its_own_fault(booked, changed, subject):
    training, held_out = halves(booked)
    assert any(each.startswith(subject) for each in failing(fidelity.gate(changed(training), training, held_out)))


def test_a_world_that_fails_is_labelled_wherever_it_is_used(booked, tmp_path):
    fit = booked.shadow.fit({"graph": {name: [] for name in ("dti", "utilization", "amount", "score")}})
    pages = (
        fit,
        booked.shadow.what_if(seeds=2, workers=1),
        booked.drill("feed-stops", seeds=2, workers=1),
        booked.nightly(),
    )
    assert all("FAILED the fidelity gate" in Path(each.report).read_text("utf-8") for each in pages)
    assert "failed the fidelity" in Path(booked.shadow.sample(tmp_path / "a.csv", 5).file).read_text()


def test_the_dials_leave_the_approved_bad_rate_alone(booked):
    def rates(**dials):
        with booked.workspace.book(None) as book:
            world = cohort(fitting.fitted(book, rows_to_fit(book)[0], Recipe(dials=dials), 16), 40_000, 9)
        approved = world.decisions.approved & ~world.decisions.override
        return world.key.risk[approved].mean(), world.key.risk[~approved].mean()

    plain, turned = (
        rates(hidden_confounding=0),
        rates(hidden_confounding=1.5, private_information=1, risk_below_cutoff=1),
    )
    assert turned[0] == pytest.approx(plain[0], rel=0.04)
    assert turned[1] > 1.2 * plain[1]


def test_a_fitted_world_recovers_the_effect_of_surgery_and_the_feed_switch(new_lender):
    business = Scenario.shipped("small-business").but(servicing={}, applications_a_day=30)
    features = (
        '[features]\nnumeric = ["days_of_cash", "debt", "utilization", "late_invoices"]\ncategorical = ["bank_feed"]'
    )
    lender = with_a_book(
        new_lender, business, settings=SETTINGS.partition("[features]")[0].replace("660", "650") + features
    )
    with lender.workspace.book(None) as book:
        world = fitting.fitted(book, rows_to_fit(book)[0], Recipe(), 16)
    fitted, true = (
        [cohort(each, 20_000, 1, {"utilization": value}).recorded["late_invoices"].mean() for value in (0.3, 0.7)]
        for each in (world, business)
    )
    assert fitted == pytest.approx(true, abs=0.015)
    assert [
        cohort(world, 500, 1, {"bank_feed": to}).recorded["days_of_cash"].count() for to in ("unlinked", "linked")
    ] == [0, 500]


def test_no_rare_category_or_formula_reaches_a_sample(new_lender, tmp_path):
    lender, world = new_lender(SETTINGS), simulate(CALM, LAST, 1)
    table = exports.originations(world).astype({"purpose": str})
    table.loc[::3, "purpose"], table.loc[1::3, "purpose"] = "=1+1", "secret " + table["applicant_id"]
    lender.import_data(table)
    lender.import_data(exports.performance(world))
    made = pd.read_csv(lender.shadow.sample(tmp_path / "a.csv", 2_000).file)
    assert {"'=1+1", "(rare)"} <= set(made["purpose"])
    assert not made["purpose"].str.startswith(("secret", "=")).any()


@pytest.mark.parametrize(("strain", "status"), [(0, "pass"), (2.5, "watch")])
@pytest.mark.long
def test_a_night_flags_outcomes_that_leave_the_worlds_range(new_lender, strain, status):
    change = Change(story="", days_before_end=730, shift={"strain": strain})
    lender = with_a_book(new_lender, CALM.but(days=1_300, changes=(change,)))
    assert lender.nightly().shadow is None
    lender.shadow.fit(date="2025-12-31")
    assert {check.subject: check.status for check in lender.nightly().shadow.checks}["approved loans"] == status
    assert lender.nightly("2025-12-30").shadow is None


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ({"graph": {"dti": ["wealth"]}}, "names wealth"),
        ({"graph": {"dti": ["Income"], "income": ["dti"]}}, "loop"),
        ({"dials": {"private_information": 2}}, "private_information"),
    ],
)
def test_a_faulty_graph_is_refused(booked, graph, cause):
    with pytest.raises(Refused, match=cause):
        booked.shadow.fit(graph)


def test_a_book_that_is_too_thin_is_refused(new_lender):
    with pytest.raises(Refused, match="500 decided"):
        new_lender(SETTINGS).shadow.fit()
    with pytest.raises(Refused, match="30 good and 30 bad"):
        with_a_book(new_lender, CALM.but(days=200)).shadow.fit()


def test_a_world_that_approves_the_wrong_people_fails(booked):
    training, held_out = halves(booked)
    muddled = training.assign(decision=training["decision"].sample(frac=1, random_state=0).set_axis(training.index))
    assert {"correlations", "two-sample test"} <= failing(fidelity.gate(muddled, training, held_out))


def test_leaves_grow_until_a_narrow_book_is_not_copied(new_lender):
    fit = with_a_book(new_lender, settings=SETTINGS.partition("[features]")[0]).shadow.fit()
    assert (fit.leaf_rows > 16, fit.fidelity.copies, failing(fit.fidelity)) == (True, False, set())


@pytest.mark.parametrize("change", ["undo", "protect"])
def test_a_world_is_out_of_date_once_what_it_rests_on_is_withdrawn(booked, change, tmp_path):
    mistake = booked.import_data(pd.DataFrame({"application_id": exports.ids(np.arange(3_000)), "dti": 99.0}))
    booked.shadow.fit()
    if change == "undo":
        booked.undo_import(mistake.number)
    else:
        (booked.workspace.folder / "lender-ops.toml").write_text(f"rehearsal = true\n{SETTINGS}[protected.purpose]")
    with pytest.raises(Refused, match="out of date"):
        booked.shadow.sample(tmp_path / "a.csv", 10)
    assert [check.status for check in booked.nightly().shadow.checks] == ["watch"]


def test_a_new_score_gives_the_applicants_and_older_loans_give_the_risk(booked, tmp_path):
    table = exports.originations(simulate(CALM, LAST, 1))
    is_new = table["applied_at"] > "2026-04-01"
    booked.import_data(table[["application_id"]].assign(score_version=np.where(is_new, "2", "1"), pd=table["pd"] / 2))
    made = pd.read_csv(booked.shadow.sample(tmp_path / "a.csv", 20_000).file)
    assert (made["score"].count(), made["pd"].mean()) == (20_000, pytest.approx(table["pd"].mean() / 2, rel=0.05))
    assert made["bad"].mean() == pytest.approx(booked.evidence().approved.bad_rate, abs=0.015)


def test_a_sample_replaces_only_an_earlier_sample(lender, tmp_path):
    (tape := tmp_path / "tape.csv").write_text("application_id,applicant_id,score\n1,1,700\n")
    for path, rows, cause in ((tape, 5, "already holds"), (tmp_path / "a.csv", 0, "--rows")):
        with pytest.raises(Refused, match=cause):
            lender.shadow.sample(path, rows, scenario="merchant")
    assert "700" in tape.read_text()
