import html
import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lender_ops import Conflict, Refused
from tests.decisions.helpers import SETTINGS, Bank, request
from tests.experiments.helpers import EXPANSION, earlier_test, expand, lend, progress, report, vetoed
from tests.helpers import check

pytestmark = pytest.mark.usefixtures("undrawn")


def chances(bank, tag):
    return [bank.ask(f"{tag}{score}", score=score).approval_probability for score in (655, 645, 635)]


def test_a_ladder_climbs_a_step_at_a_time_and_ends_as_a_policy(any_bank):
    bank = any_bank
    expand(bank, earlier_test(0.02))
    seen = [chances(bank, "a")]
    for tag in "bcd":
        bank.advance("down", by="officer")
        seen.append(chances(bank, tag))
    assert seen == [[0.5, 0, 0], [1, 0, 0], [1, 0.5, 0], [1, 1, 0]]
    assert bank.ask("before", score=645).route == "expansion"
    assert bank.advance("down", by="officer").state == "complete"
    answer = bank.ask("after", score=645)
    assert (answer.decision, answer.route, answer.policy_version) == ("approved", "policy", "2")
    assert bank.ask("large", score=645, amount=10_001).rules == ("over_ceiling",)
    assert bank.ask("large and safe", score=660, amount=10_001).decision == "approved"
    bank.wait(2_000)
    assert bank.status().policy.cutoff == "640"
    bank.stop("down", by="analyst")
    assert (bank.ask("stopped", score=655).decision, bank.verify().ok) == ("declined", True)


def test_a_good_band_does_not_carry_the_next_one(bank):
    expand(bank, pd.concat([earlier_test(0.01, 1, scores=(650, 660)), earlier_test(0.1, 2, scores=(640, 650))]))
    bank.advance("down", by="officer")
    bank.advance("down", by="officer")
    with pytest.raises(Conflict, match=r"money in 640 to under 650 went bad, but it may be"):
        bank.advance("down", by="officer")


def test_whoever_takes_a_step_is_told_what_the_last_night_failed(bank):
    def applicants(tag, first, last, dti):
        days, rng = pd.date_range(first, last).repeat(20), np.random.default_rng(0)
        rows = {"applied_at": days, "score": 700, "decision": "declined", "dti": rng.normal(dti, 5, len(days))}
        return pd.DataFrame(rows).assign(application_id=[f"{tag}{number}" for number in range(len(days))])

    tested = earlier_test(0.02, dti=np.random.default_rng(1).normal(20, 5, 3_000))
    expand(bank, pd.concat([tested, applicants("U", "2025-01-01", "2026-12-30", 20)]))
    assert progress(bank).warning.startswith("No night has yet")
    bank.nightly("2026-12-30")
    assert "dti" not in (progress(bank).warning or "")

    bank.wait(7)
    bank.import_data(applicants("S", "2026-12-31", "2027-01-07", 40))
    (tonight,) = bank.nightly().expansions
    assert tonight.ready and re.search("night of 2027-01-07, .* drift in dti", tonight.warning)
    assert tonight.warning in html.unescape(Path(tonight.memo).read_text())
    assert bank.memo("down").warning == progress(bank).warning == tonight.warning
    assert "dti" not in (bank.memo("down", "2027-01-06").warning or "")
    assert bank.advance("down", by="officer").warning == tonight.warning
    assert progress(bank).history[-1].note.endswith(tonight.warning)

    bank.waive("drift", until="2027-02-01", reason="A new channel", by="officer")
    bank.wait(1)
    assert "drift in dti (waived)" in bank.nightly().expansions[0].warning
    bank.wait(120)
    assert progress(bank).warning.startswith("No night has checked the book since 2027-01-08.")
    assert "could not judge drift" in bank.nightly().expansions[0].warning


def test_the_proposer_cannot_advance(bank):
    expand(bank, earlier_test(0.02))
    with pytest.raises(Refused, match="someone else"):
        bank.advance("down", by="Analyst")


def by_size(table):
    """Few loans go bad, and they hold much of the money."""
    return table.assign(amount=np.where(table["status"] == "charged_off", 10_000, 1_000))


def bad_after_the_horizon(table):
    late = (table["status"] == "open") & (table.index % 4 == 0) & (table["applied_at"] < "2025-10-01")
    table.loc[late, ["status", "status_at", "worst_days_past_due"]] = [
        "charged_off",
        pd.Timestamp("2026-12-01"),
        np.nan,
    ]
    return table


def repaid_with_little_margin(table):
    good, funded = table["status"] == "open", table["status"].notna()
    table.loc[good, ["status", "status_at"]] = ["paid_off", pd.Timestamp("2026-12-20")]
    return table.assign(received=(table["amount"] * np.where(good, 1.01, 0.4)).where(funded))


def sold(table):
    gone = (table["status"] == "open") & (table.index % 8 == 0)
    table.loc[gone, "status"], table.loc[gone, "status_at"] = "sold", table["applied_at"] + pd.Timedelta(days=60)
    return table


def of_the_bads(**values):
    """A band that cannot be shown to pay, whose bad loans alone have these values."""
    table = earlier_test(0.075)
    table.loc[table["status"] == "charged_off", list(values)] = list(values.values())
    return table


def with_others(table, **values):
    """Declined after the test, and unlike anyone in it."""
    others = {"applied_at": pd.Timestamp("2026-06-01"), "score": 655, "amount": 3_000, "decision": "declined"} | values
    return pd.concat([table, pd.DataFrame({"application_id": [f"O{n}" for n in range(1_000)], **others})])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (by_size, "went bad"),
        (bad_after_the_horizon, "after the horizon"),
        (repaid_with_little_margin, "earned 1.0% when good"),
        (sold, "count as bad"),
        (vetoed, "winners were then declined"),
        (lambda table: vetoed(table).drop(columns="override"), "logged chances give"),
        (lambda _: of_the_bads(amount=np.nan), "went bad"),
        (lambda _: of_the_bads(applied_at=pd.NaT, booked_at=pd.NaT), "no date"),
        (lambda _: of_the_bads(knockout="fraud"), "went bad"),
        (lambda _: of_the_bads(pricing_version="workout").fillna({"pricing_version": "usual"}), "went bad"),
        (lambda table: with_others(table.query("score > 654"), score=651), "scores do not span"),
        (lambda table: table.query("score > 652 and decision == 'approved'"), "scores do not span"),
        (lambda table: with_others(table.query("amount < 4_000"), amount=9_000), "amounts do not span"),
        (lambda table: table.assign(approval_probability=np.nan), "No loan that counts"),
        (lambda table: table.assign(override=1), "No loan that counts"),
        (lambda table: table.assign(approval_probability=np.where(table["score"] > 654, 0.5, np.nan)), "do not count"),
        (lambda table: table.assign(approval_probability=np.where(table["amount"] < 6e3, 0.5, np.nan)), "do not count"),
        (lambda table: table.drop(columns="worst_days_past_due"), "gaps"),
        (lambda table: table.assign(as_of=table["as_of"] - pd.Timedelta(days=90)), "not fresh"),
        (lambda _: earlier_test(0.02, first="2025-11-01"), "2 of the 3 monthly vintages"),
        (lambda _: earlier_test(0, first="2026-02-01", last="2026-11-01"), "No loan that counts"),
        (lambda _: earlier_test(0.02, first="2021-01-01", last="2022-01-01"), "over two years ago"),
        (lambda table: table.assign(pricing_version=np.where(table["applied_at"] > "2025-12-10", "b", "a")), "pricing"),
        (lambda table: table.assign(score_version=np.where(table["applied_at"] > "2025-12-10", "b", "a")), "vintages"),
    ],
)
def test_a_band_that_looks_good_is_held_back(bank, spoil, cause):
    expand(bank, spoil(earlier_test(0.02)))
    found = progress(bank)
    assert (found.ready, cause in " ".join((*found.blockers, *found.band.notes))) == (False, True)
    with pytest.raises(Conflict):
        bank.advance("down", by="officer")


def test_young_loans_labelled_good_do_not_count(bank):
    young = earlier_test(0, first="2026-02-01", last="2026-11-01")
    young = young.assign(bad=np.where(young["status"].notna(), 0, np.nan)).drop(columns=["as_of", "status"])
    expand(bank, young.drop(columns="worst_days_past_due"))
    assert progress(bank).band.matured == 0


def test_without_the_share_of_bads_by_the_horizon_no_step_advances(tmp_path):
    with Bank.at(tmp_path, settings=SETTINGS.replace("share_of_bads_by_horizon = 0.5", "")) as bank:
        expand(bank, earlier_test(0.02))
        assert progress(bank).band.verdict == "undecided"
        with pytest.raises(Conflict, match="share_of_bads_by_horizon"):
            bank.advance("down", by="officer")


def test_edited_economics_can_lower_the_break_even_and_never_raise_it(bank):
    expand(bank, earlier_test(0.02))
    for margin, break_even in (("0.6", 0.1), ("0.04", 0.03125)):
        (bank.folder / "lender-ops.toml").write_text(SETTINGS.replace("0.15", margin))
        assert progress(bank).band.break_even == pytest.approx(break_even)
    assert not progress(bank).ready


def test_a_shorter_horizon_in_the_settings_matures_nothing_for_an_approved_plan(bank):
    expand(bank, earlier_test(0, first="2026-02-01", last="2026-08-01"))
    (bank.folder / "lender-ops.toml").write_text(SETTINGS.replace("horizon_months = 12", "horizon_months = 3"))
    assert (progress(bank).horizon, progress(bank).band.matured) == ("12 months", 0)


@pytest.mark.parametrize(
    ("column", "what"),
    [("score_version", "score model"), ("pricing_version", "pricing"), ("servicing_policy", "servicing policy")],
)
def test_a_change_of_model_pricing_or_servicing_makes_the_evidence_stale(bank, column, what):
    history = earlier_test(0.02, **{column: "old"})
    expand(bank, history)
    assert progress(bank).ready
    assert bank.evidence().declined.stale == ()
    if column == "servicing_policy":
        bank.import_data(history[["application_id"]].assign(servicing_policy="new", servicing_from="2027-01-01"))
    else:
        bank.ask("A", score=700, **{column: "new"})
    assert (progress(bank).stale, progress(bank).ready) == ((what,), False)
    assert bank.evidence("2027-01-01").declined.stale == (what,)


def test_hardship_plans_on_the_bad_loans_do_not_remove_them(bank):
    history = earlier_test(0.12)
    expand(bank, history.assign(servicing_policy=np.where(history["status"] == "charged_off", "hardship", "usual")))
    assert progress(bank).band.bads == ((history["status"] == "charged_off") & (history["score"] >= 650)).sum()


def test_chances_that_differed_within_the_band_are_evened_out(bank):
    safe, risky = earlier_test(0, 1, 4_000, (655, 660)), earlier_test(0.3, 2, 4_000, (650, 655))
    lost = (risky["decision"] == "approved") & (risky.index % 10 > 0)
    risky.loc[lost, ["booked_at", "as_of", "status", "status_at", "worst_days_past_due"]] = None
    risky = risky.assign(decision=risky["decision"].mask(lost, "declined"), approval_probability=0.05)
    expand(bank, pd.concat([safe, risky]))
    band = progress(bank).band
    assert (band.bads / band.matured < 0.04, band.bad_rate.value) == (True, pytest.approx(0.15, abs=0.04))


def test_early_delinquency_pauses_the_step_and_two_people_resume_it(any_bank):
    bank = any_bank
    expand(bank)
    loans = lend(bank, [f"A{number}" for number in range(200)])
    bank.wait(120)
    report(bank, loans, loans[:2])
    assert check(bank.nightly(bank.clock.now.date()), "expansion", "down").status == "insufficient"
    bank.wait(30)
    report(bank, loans, loans[:25])
    bank.wait(1)
    night = bank.nightly()
    assert (check(night, "expansion", "down").status, bank.status()["down"].state) == ("fail", "paused")
    assert "paused" in Path(night.expansions[0].memo).read_text("utf-8")
    assert bank.ask("B", score=655).rules == ("below_cutoff", "paused")
    assert bank.resume("down", by="officer").state == "paused"
    with pytest.raises(Refused, match="Someone else"):
        bank.resume("down", by="OFFICER")
    assert bank.resume("down", by="chief").state == "active"
    bank.nightly()
    bank.wait(1)
    bank.nightly()
    assert bank.ask("C", applicant_id="P-B", score=655).approval_probability == 0.5
    later = lend(bank, [f"D{number}" for number in range(100)])
    bank.wait(120)
    report(bank, loans + later, loans[:25] + later[:20])
    bank.nightly(bank.clock.now.date())
    assert bank.status()["down"].state == "paused"


def test_the_stop_loss_pauses_and_after_resuming_allows_as_much_again(bank):
    expand(bank, stop_loss=10_000)
    loans, states = lend(bank, [f"A{number}" for number in range(20)]), []
    for name in loans[:4]:
        bank.post({"application_id": name, "as_of": "2027-01-01", "status": "charged_off"})
        states.append(bank.status()["down"].state)
        if states[-1] == "paused":
            bank.resume("down", by="officer")
            bank.resume("down", by="chief")
    assert states == ["active", "paused", "active", "paused"]


def test_a_rollback_stops_new_loans_and_honours_the_offers_made(bank):
    expand(bank, earlier_test(0.02), shares=[1.0])
    bank.advance("down", by="officer")
    assert bank.ask("A", score=645).decision == "approved"
    assert bank.rollback("down", by="analyst").step.cutoff == "650"
    assert chances(bank, "b") == [1, 0, 0]
    assert (bank.book("A").alerts, bank.money("down")) == ((), (5_000, 5_000))
    with pytest.raises(Conflict, match="first step"):
        bank.rollback("down", by="analyst")


def test_each_band_has_its_own_cap(any_bank):
    bank = any_bank
    expand(bank, earlier_test(0.02), shares=[1.0], max_principal=50_000, caps=[20_000, 30_000])
    bank.advance("down", by="officer")
    assert len(lend(bank, [f"A{number}" for number in range(10)], 655)) == 3
    assert len(lend(bank, [f"B{number}" for number in range(10)], 645)) == 5
    bank.book("A0", 11_000)
    assert (bank.status()["down"].state, "cap_breached" in bank.alert_kinds()) == ("stopped", True)


def test_a_loser_stays_one_until_the_band_takes_everyone(bank):
    expand(bank, earlier_test(0.02))
    answers = bank.decide_all([request(f"A{number}", score=655) for number in range(20)])
    loser = "P-" + next(answer.application_id for answer in answers if answer.decision == "declined")
    assert bank.ask("B", applicant_id=loser, score=655).rules[-1] == "drawn_before"
    bank.advance("down", by="officer")
    assert bank.ask("C", applicant_id=loser, score=655).decision == "approved"
    assert bank.ask("D", applicant_id=loser, score=655).rules[-1] == "has_test_loan"


@pytest.mark.parametrize(
    ("lottery", "counts"), [({}, True), ({"max_amount": 6_000}, False), ({"worst_score": 652}, False)]
)
def test_a_lotterys_loans_count_if_it_reached_the_whole_band(bank, lottery, counts):
    bank.start(probability=0.5, max_principal=9_000_000, **lottery)
    loans = lend(bank, [f"A{number}" for number in range(40)])
    with pytest.raises(Conflict, match="same scores"):
        expand(bank, name="too soon")
    bank.wait(200)
    expand(bank)
    assert progress(bank).band.earlier_loans == len(loans) * counts


def test_the_forecast_verdict_comes_sooner_for_a_safer_band(tmp_path):
    expected = []
    for bad_rate in (0.01, 0.04, 0.09):
        with Bank.at(tmp_path / str(bad_rate)) as bank:
            assume = {"bad_rate": bad_rate, "applications_a_day": 20, "amount": 5_000}
            expand(bank, assume=assume)
            for day in range(3):
                lend(bank, [f"A{day}-{number}" for number in range(50)])
                bank.wait(12)
            expected.append(progress(bank).band.verdict_expected)
    assert date(2028, 2, 1) < expected[0] < expected[1] < date(2029, 1, 1)
    assert "too near break-even" in expected[2].reason


def test_a_band_picked_from_a_wider_test_is_discounted_whatever_plans_came_between(tmp_path):
    highs, history = [], earlier_test(0.04, scores=(620, 660))
    for place, table in enumerate((history.query("score >= 650"), history, history)):
        with Bank.at(tmp_path / str(place)) as bank:
            bank.import_data(table)
            if place == 2:
                expand(bank, name="decoy", cutoffs=[650])
                bank.stop("decoy", by="analyst")
            expand(bank, cutoffs=[650])
            highs.append(progress(bank).band.bad_rate.high)
    assert highs[0] + 0.005 < highs[1] == highs[2]


def test_the_new_policy_lends_little_more_than_was_tested(bank):
    expand(bank, earlier_test(0.02), cutoffs=[640], shares=[1.0], max_amount=100_000)
    bank.advance("down", by="officer")
    assert [bank.ask(str(n), score=645, amount=n).decision for n in (15_000, 25_000)] == ["approved", "declined"]


def test_restating_a_bad_loans_score_or_size_does_not_hide_it(any_bank):
    bank = any_bank
    expand(bank)
    loans = lend(bank, [f"A{number}" for number in range(100)])
    bank.wait(370)
    report(bank, loans, loans[:10])
    before = progress(bank).band
    bank.import_data(pd.DataFrame({"application_id": loans[:10], "score": 560, "amount": 50_000, "principal": 500}))
    bank.import_data(pd.DataFrame({"application_id": loans[:2], "decision": "declined", "knockout": "fraud"}))
    assert (progress(bank).band.bad_rate, before.bads) == (before.bad_rate, 10)


def test_resuming_early_delinquency_does_not_accept_a_later_loss_of_money(bank):
    expand(bank, shares=[1.0])
    first = lend(bank, [f"A{number}" for number in range(30)])
    bank.wait(120)
    report(bank, first, first[:15])
    bank.nightly(bank.clock.now.date())
    for person in ("officer", "chief"):
        bank.resume("down", by=person)
    bank.wait(1)
    later = [f"B{number}" for number in range(600)]
    bank.decide_all([request(name, score=655, amount=10_000 if n < 50 else 1_000) for n, name in enumerate(later)])
    bank.post([{"application_id": name, "booked_at": bank.clock.now} for name in later])
    bank.wait(370)
    report(bank, first + later, first[:15] + later[:50])
    bank.nightly(bank.clock.now.date())
    assert "lose money" in bank.status()["down"].step.pause_reason


def test_it_lends_nothing_while_better_scores_are_declined(bank):
    expand(bank, shares=[1.0])
    bank.start(kind="policy", name="tighter", cutoff=680)
    assert (bank.ask("A", score=655).decision, bank.status()["down"].draw_open) == ("declined", False)


def test_the_planner_does_not_hope_that_known_outcomes_will_change(bank):
    bank.import_data(earlier_test(0.075, count=1_500, scores=(650, 660)))
    brief = bank.plan(EXPANSION | {"cutoffs": [650], "ends": date(2027, 1, 31), "assume": {"bad_rate": 0.03}})
    assert (brief.verdict.chance_right < 0.02, "ends before any" in " ".join(brief.warnings)) == (True, True)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"cutoffs": [640, 650]}, "worse than the one before"),
        ({"cutoffs": [660]}, "worse than the one before"),
        ({"cutoffs": []}, "at least 1"),
        ({"shares": [0.5, 0.1]}, "larger than the one before"),
        ({"shares": [10, 50, 100]}, "shares"),
        ({"caps": [1e6]}, "one amount for each"),
        ({"caps": [2e7, 2e7]}, "more than max_principal"),
        ({"max_principal": 15_000}, "never open"),
        ({"break_even": 0.15}, "can only lower it"),
        ({"stress_margin": 0.2}, "under the break-even"),
        ({"error_rate": 5}, "error_rate"),
        ({"worst_score": 620}, "not a known key"),
    ],
)
def test_an_unsound_ladder_is_refused(bank, terms, cause):
    with pytest.raises(Refused, match=cause):
        bank.plan(EXPANSION | terms)
