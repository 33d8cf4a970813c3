import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.metrics import roc_auc_score

from lender_ops import Refused
from lender_ops.stats.logistic import Logistic
from lender_ops.stats.ranking import weighted_auc
from lender_ops.stats.weighting import Entrants, weighted_bads
from tests.decisions.helpers import Bank
from tests.experiments.helpers import earlier_test, lend, report, vetoed


def population(seed, count=30_000, worst_drawn=0, chance=0.15):
    """The table, and what everyone would have done. Declines hide a risk that approved loans do not show."""
    rng = np.random.default_rng(seed)
    score, dti = rng.integers(600, 760, count), rng.normal(20, 6, count).round(1)
    amount = np.round(5_000 * np.exp(0.5 * rng.standard_normal(count)))
    below = score < 660
    risk = special.expit(-2.5 - (score - 660) / 50 + 0.15 * (dti - 20) + 0.5 * np.log(amount / 5_000) + 0.5 * below)
    truth = pd.DataFrame({"score": score, "dti": dti, "amount": amount, "risk": risk, "bad": rng.random(count) < risk})
    truth["takes"] = rng.random(count) < 0.5 + 0.5 * risk
    probability = np.where(below & (score >= worst_drawn), np.where(score >= 630, chance, chance / 3), np.nan)
    approved = ~below | (rng.random(count) < probability)
    table = truth[["score", "dti", "amount"]].assign(
        decision=np.where(approved, "approved", "declined"),
        approval_probability=probability,
        bad=truth["bad"].astype(float).where(approved & truth["takes"]),
    )
    return table.rename_axis("application_id"), truth


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    table, truth = population(11)
    with Bank.at(tmp_path_factory.mktemp("tested")) as bank:
        bank.import_data(table)
        yield bank, truth


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_the_logistic_fit_matches_statsmodels():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(500), rng.standard_normal((500, 2))])
    y, weights = rng.random(500) < special.expit(x @ [-1, 1, 0.5]), rng.uniform(0.5, 3, 500)
    ours, theirs = (
        Logistic.fit(x, y, 1e6, counts=weights),
        sm.GLM(y, x, sm.families.Binomial(), var_weights=weights).fit(),
    )
    assert ours.weights == pytest.approx(theirs.params, abs=1e-5)
    assert ours.covariance == pytest.approx(theirs.cov_params(), rel=0.01)


def test_the_weighted_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    risk, weights = rng.integers(0, 20, 800), rng.uniform(1, 10, 800)
    bad = rng.random(800) < risk / 40
    assert weighted_auc(risk, bad, weights).value == pytest.approx(roc_auc_score(bad, risk, sample_weight=weights))


@pytest.mark.parametrize("model", ["right", "backwards"])
def test_the_doubly_robust_interval_covers_whatever_the_model_and_a_good_one_helps(model):
    found = []
    for seed in range(600):
        rng = np.random.default_rng(seed)
        risk = rng.choice([0.05, 0.65], 4_000)
        chance, bad = np.where(risk > 0.5, 0.03, 0.15), rng.random(4_000) < risk
        won, ones = rng.random(4_000) < chance, np.ones(4_000)
        entrants = Entrants(chance, won, won, risk if model == "right" else 0.7 - risk, np.arange(4_000) % 5)
        estimate = entrants.bads(bad, ones, ones).estimate()
        found.append(
            [holds(estimate, 0.35), estimate.value - 0.35, np.average(bad[won], weights=1 / chance[won]) - 0.35]
        )
    covered, ours, plain = np.array(found).T
    assert (covered.mean() > 0.93, abs(ours.mean()) < 0.007) == (True, True)
    assert (ours.std() < 0.85 * plain.std()) == (model == "right")


def test_bad_rate_loss_and_profit_hold_the_truth_for_those_who_would_book(tested):
    bank, truth = tested
    declined, takers = bank.evidence().declined, truth[(truth["score"] < 660) & truth["takes"]]
    by_money = np.average(takers["bad"], weights=takers["amount"]) / 0.5
    assert (declined.support, declined.trial.method) == ("randomized", "doubly robust")
    assert (holds(declined, takers["bad"].mean()), declined.high - declined.low < 0.09) == (True, True)
    assert holds(declined.money.loss, 0.6 * by_money)
    assert holds(declined.money.profit, 0.15 * (1 - by_money) - 0.6 * by_money)
    assert declined.money.profit.value == pytest.approx(0.15 - 1.5 * declined.money.bad_rate.value)
    trial = declined.trial
    assert trial.effective_loans < trial.matured == trial.booked < trial.offered == trial.assigned < trial.entrants


def test_each_declined_applicant_gets_a_recalibrated_pd(tested, tmp_path):
    bank, truth = tested
    bank.evidence(applicants=tmp_path / "out.csv")
    written, declined = pd.read_csv(tmp_path / "out.csv", index_col="application_id"), truth[truth["score"] < 660]
    assert (list(written), sorted(written.index)) == (["support", "pd", "low", "high"], list(declined.index))
    assert (written["pd"] - declined["risk"]).abs().mean() < 0.04
    assert ((written["low"] < written["pd"]) & (written["pd"] < written["high"])).all()


def test_the_score_is_graded_on_everyone(tested):
    bank, truth = tested
    grade, takers = bank.evidence().score, truth[truth["takes"]]
    everyone = roc_auc_score(takers["bad"], -takers["score"])
    assert (holds(grade.auc, everyone), holds(grade.approved_auc, everyone), grade.covered) == (True, False, 1)


def test_another_cutoff_is_judged_on_those_whom_it_swaps(tested, tmp_path):
    bank, truth = tested
    found, takers = bank.evidence(cutoff="635", swaps=tmp_path / "swaps.csv").what_if, truth[truth["takes"]]
    swapped = truth.index[truth["score"].between(635, 659)]
    assert (sorted(pd.read_csv(tmp_path / "swaps.csv")["application_id"]), found.swapped_out.applications) == (
        list(swapped),
        0,
    )
    assert holds(found.swapped_in, takers["bad"][takers.index.isin(swapped)].mean())
    assert holds(found.after, takers["bad"][takers["score"] >= 635].mean())
    stricter = bank.evidence(cutoff=700).what_if
    assert (stricter.swapped_out.support, stricter.after.bad_rate) == (
        "observed",
        pytest.approx(takers["bad"][takers["score"] >= 700].mean()),
    )


def test_another_score_is_judged_at_the_same_approval_rate(tested, tmp_path):
    bank, truth = tested
    table = pd.DataFrame({"Application ID": truth.index, "PD": truth["risk"].round(8)})
    (tmp_path / "rival.csv").write_text("Rival model\n\n" + table.to_csv(sep=";", decimal=",", index=False))
    found = bank.evidence(scores=tmp_path / "rival.csv").what_if
    chosen = truth.nsmallest(found.before.approved, "risk").query("takes")
    assert found.swapped_in.applications == found.swapped_out.applications > 0
    assert (holds(found.after, chosen["bad"].mean()), found.after.bad_rate < found.before.low) == (True, True)
    assert found.score.auc.low > found.current_score.auc.high
    as_points = pd.DataFrame({"application_id": truth.index, "score": -truth["risk"].round(8)})
    assert bank.evidence(scores=as_points, higher_is="safer").what_if.after == found.after


def test_beyond_the_draw_there_are_only_bounds(bank, tmp_path):
    table, truth = population(12, worst_drawn=630)
    bank.import_data(
        table.assign(knockout=np.where((table.index % 50 == 0) & (table["decision"] == "declined"), "fraud", ""))
    )
    found = bank.evidence(cutoff=610, applicants=tmp_path / "out.csv")
    assert (found.declined.support, found.what_if.swapped_in.support) == ("unidentified", "unidentified")
    assert (found.what_if.after.bad_rate, found.score.covered < 0.85) == (None, True)
    written = pd.read_csv(tmp_path / "out.csv", index_col="application_id")
    beyond = written[(truth["score"][written.index] < 630)]
    assert (set(beyond["support"]), beyond["pd"].isna().all(), set(beyond["high"])) == ({"unidentified"}, True, {1})
    deepest, takers = found.bands[-1], truth[(truth["score"] < 620) & truth["takes"]]
    assert (deepest.bad_rate, holds(deepest.sensitivity, takers["bad"].mean())) == (None, True)
    assert not holds(
        bank.evidence(hidden_odds=1).declined.sensitivity, truth.query("score < 660 and takes")["bad"].mean()
    )


def test_the_odds_at_which_a_band_loses_money_bring_it_to_break_even(bank):
    rows = [("approved", 700, 1)] * 200 + [("approved", 700, 0)] * 3_800 + [("declined", 700 - 50, None)] * 500
    table = pd.DataFrame(rows, columns=["decision", "score", "bad"]).assign(amount=1_000)
    table["score"] += np.where(table["decision"] == "approved", table.index % 2 * 50, 0)
    bank.import_data(table.rename_axis("application_id"))
    guess = bank.evidence().declined.sensitivity
    assert (guess.modelled, guess.break_even) == (pytest.approx(0.05, abs=0.001), pytest.approx(0.1))
    assert guess.odds_to_lose == pytest.approx((0.1 / 0.9) / (0.05 / 0.95), rel=0.02)


def test_outcomes_at_other_lenders_stand_apart_and_identify_nothing(any_bank):
    table, truth = population(13, 3_000, worst_drawn=650)
    any_bank.import_data(table)
    before, declined = any_bank.evidence().declined, truth[truth["score"] < 660]
    bureau = pd.DataFrame({"application_id": declined.index, "bad": 1})
    any_bank.import_data(bureau, {"columns": {"bad_elsewhere": "bad"}})
    after = any_bank.evidence().declined
    assert (after.elsewhere.outcomes, after.elsewhere.bad_rate.value) == (len(declined) - before.loans, 1)
    assert vars(after) | {"elsewhere": None} == vars(before)


def test_finished_loans_cash_gives_the_profit_without_any_economics(new_lender):
    lender, table = new_lender(), earlier_test(0.2).drop(columns=["status_at", "worst_days_past_due"])
    table["status"] = table["status"].replace("open", "paid_off")
    loans = table.assign(received=table["amount"] * table["status"].map({"paid_off": 1.25, "charged_off": 0.5}))
    lender.import_data(loans)
    money, funded = lender.evidence().declined.money, loans.dropna(subset="received")
    assert (money.basis, money.profit.value) == (
        "cash",
        pytest.approx(funded["received"].sum() / funded["amount"].sum() - 1),
    )
    assert (holds(money.profit, 0.1), holds(money.loss, 0.1)) == (True, True)


def test_an_export_of_winners_alone_is_weighted_without_a_model(bank):
    table, truth = population(14)
    bank.import_data(table[table["decision"] == "approved"])
    declined = bank.evidence().declined
    assert declined.trial.method == "inverse probability"
    assert holds(declined, truth.query("score < 660 and takes")["bad"].mean())


def test_a_live_lottery_identifies_its_band_whatever_came_before_or_was_passed_over(bank):
    bank.import_data(
        earlier_test(0, scores=(600, 660))[["application_id", "applied_at", "score"]].assign(decision="declined")
    )
    bank.start(probability=0.5, worst_score=645, max_principal=5_000_000)
    loans = lend(bank, [f"A{number}" for number in range(200)], 650)
    for number in range(30):
        bank.ask(f"again{number}", applicant_id=f"P-A{number}", score=650)
        bank.ask(f"large{number}", amount=20_000, score=650)
    vetoed = next(name for n in range(50) if bank.ask(name := f"V{n}", score=650).decision == "approved")
    bank.post({"application_id": vetoed, "decision": "declined"})
    bank.wait(370)
    report(bank, loans, loans[:20])
    bank.wait(1)
    band = next(each for each in bank.evidence().bands if each.trial)
    assert (band.support, band.bad_rate) == ("randomized", pytest.approx(20 / len(loans)))
    assert (band.trial.assigned, band.trial.offered, band.trial.overlap) == (len(loans) + 1, len(loans), 1)
    assert 0.7 < band.trial.covered < 0.8


def test_an_id_that_looks_like_a_formula_stays_text(bank, tmp_path):
    bank.import_data(pd.DataFrame({"application_id": ["=1+1", "-5"], "score": 600, "decision": "declined"}))
    bank.evidence(applicants=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["application_id"].tolist() == ["'=1+1", "-5"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hidden_odds": 0.5}, "from 1"),
        ({"hidden_odds": float("nan")}, "from 1"),
        ({"applicants": "ledger.db"}, ".csv file"),
        ({"swaps": "swaps.csv"}, "another --cutoff"),
        ({"cutoff": "nan"}, "cutoff"),
        ({"scores": pd.DataFrame({"application_id": [1], "score": [5]})}, "--higher-is"),
        ({"scores": pd.DataFrame({"application_id": [1], "score": [5], "pd": [0.1]})}, "not both"),
        ({"scores": pd.DataFrame({"application_id": [1, 1], "pd": [0.2, 0.1]})}, "conflicts"),
        ({"scores": pd.DataFrame({"application_id": ["stranger"], "pd": [0.1]})}, "Check the ids"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(tested, options, cause):
    with pytest.raises(Refused, match=cause):
        tested[0].evidence(**options)


def test_no_loan_has_a_say_in_its_own_pd(tmp_path):
    table, pds = population(15, 5_000)[0], []
    loan = table.query("score < 660 and bad == 0").index[0]
    for outcome in (0, 1):
        table.loc[loan, "bad"] = outcome
        with Bank.at(tmp_path / str(outcome)) as bank:
            bank.import_data(table)
            bank.evidence(applicants=tmp_path / "out.csv")
        pds.append(pd.read_csv(tmp_path / "out.csv", index_col="application_id")["pd"])
    assert (pds[0][loan], pds[0].mean() < pds[1].mean()) == (pds[1][loan], True)


def test_a_test_says_nothing_of_scores_that_came_only_after_it(bank):
    later = earlier_test(0, 1, scores=(600, 660), first="2026-01-01", last="2026-12-01")
    later = later[["application_id", "applied_at", "score"]].assign(decision="declined")
    approved = earlier_test(0.01, 2, scores=(660, 700), approval_probability=np.nan)
    bank.import_data(pd.concat([earlier_test(0.02, scores=(650, 660)), later, approved]))
    found = bank.evidence(cutoff=600)
    assert (found.declined.support, found.what_if.swapped_in.support) == ("unidentified", "unidentified")


def test_those_who_had_no_chance_get_no_pd(bank, tmp_path):
    others = earlier_test(0, 1)[["application_id", "applied_at", "score"]]
    bank.import_data(pd.concat([earlier_test(0.02), others.assign(decision="declined", approval_probability=0)]))
    bank.evidence(applicants=tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["pd"].isna().equals(written["application_id"].isin(others["application_id"]))


def test_a_draw_whose_winners_were_vetoed_is_not_random(bank):
    bank.import_data(vetoed(earlier_test(0.02)))
    found = bank.evidence()
    assert ({band.support for band in found.bands if band.matured}, found.declined.bad_rate) == ({"selected"}, None)


def test_the_interval_by_money_covers_when_large_loans_are_riskier():
    rng = np.random.default_rng(21)
    size = rng.standard_normal((1_500, 400))
    risk, money = special.expit(-2.3 + 0.6 * size), np.exp(0.8 * size)
    loans = zip(rng.random(risk.shape) < risk, money, strict=True)
    truth = np.average(risk, weights=money)
    assert np.mean([holds(weighted_bads(*each).estimate(), truth) for each in loans]) > 0.935
