"""`lender_ops.drift`, against each kind of fault that drift tools are known for."""

import numpy as np
import pandas as pd
import pytest

from lender_ops import Refused, drift


def sample(seed, rows):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    return pd.DataFrame(
        {
            "x": x,
            "y": 0.6 * x + 0.8 * z,
            "children": rng.integers(0, 4, rows),
            "kind": rng.choice(["a", "b", "c"], rows, p=[0.6, 0.3, 0.1]),
        }
    )


@pytest.fixture
def reference():
    return sample(1, 20_000)


@pytest.fixture
def current():
    return sample(2, 2_000)


def alarms(found):
    return {check.subject: check.status for check in found.checks if check.status != "pass"}


def test_no_change_passes(reference, current):
    assert (drift(reference, current).status, alarms(drift(reference, current))) == ("pass", {})
    unique = reference.assign(kind=reference["x"].astype(str))
    assert drift(unique, unique).status == "pass"


def test_psi_is_the_textbook_figure_on_deciles(reference, current):
    edges = [-np.inf, *reference["x"].quantile(np.arange(1, 10) / 10, interpolation="higher"), np.inf]
    p, q = (pd.cut(x, edges).value_counts(normalize=True, sort=False) for x in (reference["x"], current["x"] + 0.5))
    found = drift(reference, current.assign(x=current["x"] + 0.5))["x"].overall
    assert found.psi == pytest.approx(((q - p) * np.log(q / p)).sum())
    assert found.ks == pytest.approx((q - p).cumsum().abs().max())


@pytest.mark.parametrize("outlier", [999_999, np.inf, -np.inf])
def test_one_outlier_neither_hides_a_shift_nor_makes_one(reference, current, outlier):
    reference.loc[0, "x"] = current.loc[0, "x"] = outlier
    calm = drift(reference, current)
    assert (calm.status, calm["x"].overall.sentinel) == ("pass", 1)
    assert drift(reference, current.assign(x=current["x"] + 1))["x"].status == "fail"


@pytest.mark.parametrize("column", ["x", "kind"])
def test_values_that_go_missing_fail(reference, current, column):
    current.loc[:799, column] = None
    found = drift(reference, current)
    assert (found[column].status, found[column].overall.missing) == ("fail", 800)


@pytest.mark.parametrize("column", ["x", "kind"])
def test_an_empty_column_never_passes_and_stops_nothing(reference, current, column):
    assert alarms(drift(reference, current.assign(**{column: None}))) == {column: "fail"}
    assert alarms(drift(reference, current.drop(columns=column))) == {column: "fail"}
    for later in (current, current.assign(**{column: np.nan})):
        assert alarms(drift(reference.assign(**{column: np.nan}), later)) == {column: "insufficient"}


def test_an_empty_bin_leaves_psi_finite(reference, current):
    found = drift(reference, current[current["x"] > 0])["x"]
    assert found.status == "fail"
    assert 1 < found.overall.psi < 10


def test_a_new_category_is_counted_and_named(reference, current):
    current.loc[:199, "kind"] = "d"
    found = drift(reference, current)["kind"]
    assert (found.status, found.overall.unseen, found.new_categories) == ("fail", 200, ("d",))


def test_a_long_tail_of_categories_is_quiet_until_it_shifts():
    rng = np.random.default_rng(3)

    def codes(rows, top):
        return pd.DataFrame({"zip": [f"{code:05}" for code in rng.integers(0, top, rows)]})

    reference = codes(10_000, 30_000)
    assert drift(reference, codes(50_000, 30_000)).status == "pass"
    assert drift(reference, codes(2_000, 15_000)).status == "fail"


def test_a_column_keeps_the_type_it_had_in_the_reference(reference, current):
    for kind in (float, str, "Int64", "category"):
        found = drift(reference, current.astype({"children": kind}))["children"]
        assert (found.status, found.overall.bins) == ("pass", ("0", "1", "2", "3"))
    assert drift(reference.astype({"children": str}), current.astype({"children": float})).status == "pass"
    assert drift(reference, current.assign(children=current["children"] + 0.5))["children"].overall.unseen == 2_000


def test_a_constant_or_nearly_constant_column_can_still_move(reference, current):
    assert drift(reference.assign(x=0), current.assign(x=0))["x"].status == "pass"
    assert drift(reference.assign(x=0), current.assign(x=-2))["x"].status == "fail"
    mostly_top = drift(
        reference.assign(x=reference["x"].clip(upper=-1.7)), current.assign(x=current["x"].clip(upper=0) - 1.7)
    )
    assert mostly_top["x"].status == "fail"


@pytest.mark.parametrize("rows", [0, 4])
def test_a_few_rows_are_insufficient_and_raise_no_alarm(reference, current, rows):
    for found in (drift(reference, current[:rows].assign(x=9)), drift(reference[:rows], current)):
        assert {check.status for check in found.checks} == {"insufficient"}


def test_a_sure_but_small_shift_is_a_watch(reference):
    large = sample(4, 50_000)
    assert alarms(drift(reference, large.assign(x=large["x"] + 0.1))) == {"x": "watch"}


def test_a_large_psi_from_noise_alone_is_not_an_alarm(reference):
    found = [drift(reference[:5_000], sample(seed, 100)) for seed in range(100, 140)]
    assert sum(each["x"].overall.psi > 0.1 for each in found) > 5
    assert {each.status for each in found} == {"pass"}


def test_changed_correlations_are_seen_when_no_column_moves(reference, current):
    found = drift(reference, current.assign(y=current["y"].to_numpy()[::-1]))
    assert alarms(found) == {"correlations": "fail"}
    assert (found.pairs[0].first, found.pairs[0].second, round(found.pairs[0].before, 1)) == ("x", "y", 0.6)


def test_a_shift_in_one_small_segment_is_seen_and_unlabelled_rows_stay_in_the_totals(reference, current):
    for table in (reference, current):
        table.loc[table.index % 5 == 0, "kind"] = None
    current.loc[current["kind"] == "c", "x"] += 1
    found = drift(reference, current, segment="kind")["x"]
    assert (found.overall.status, found.status, found.gravest.segment) == ("pass", "fail", "c")
    assert sum(each.rows for each in found.segments) == found.overall.rows == 2_000


def test_the_columns_that_moved_the_score_are_named(reference, current):
    current["children"] = np.minimum(current["children"] + 1, 3)
    before, now = (table.assign(score=600 + 20 * table["x"] - 10 * table["children"]) for table in (reference, current))
    move = drift(before, now, score="score").score_move
    assert move.main_causes == ["children"]
    assert move.by_column["children"] == pytest.approx(-7.5, abs=0.5)
    offset = now.assign(x=now["x"] + 0.35, score=now["score"] + 7)
    assert drift(before, offset, score="score").score_move.main_causes == []


def test_bad_arguments_are_refused(reference, current):
    with pytest.raises(Refused, match="no column 'nope'"):
        drift(reference, current, segment="nope")
    with pytest.raises(Refused, match="appears twice"):
        drift(reference[["x", "x"]], current)


def test_a_shift_in_a_mostly_missing_column_still_fails(reference, current):
    before, now = (table.assign(x=table["x"].where(table.index % 10 < 3)) for table in (reference, current))
    assert drift(before, now.assign(x=now["x"] + 0.5))["x"].status == "fail"
