from itertools import combinations
from math import comb

import lightgbm
import numpy as np
import pyarrow as pa
import pytest
from scipy import special

from lender_ops.scoring.blend import Engine
from lender_ops.scoring.encoding import Encoder
from lender_ops.scoring.fitting import BLEND, FIT, TEST, Rehearsed, parts_of
from lender_ops.scoring.histories import summaries
from lender_ops.scoring.inputs import learned_encoding
from lender_ops.scoring.members import Loans, _tree
from lender_ops.scoring.trees import Forest


def fitted(rows, directions):
    rng = np.random.default_rng(3)
    a, b, c = rng.normal(size=(3, rows))
    b, kind = b + 0.5 * a, rng.choice(["x", "y", "z"], rows)
    bad = rng.random(rows) < special.expit(-1 + np.sin(2 * a) + 1.2 * a * b + 0.8 * c * (kind == "x"))
    table = pa.table({"a": a, "b": b, "c": pa.array(c, mask=rng.random(rows) < 0.1), "kind": kind})
    encoding = learned_encoding(table, {}, directions)
    loans = Loans(Encoder(encoding).of_table(table).columns, bad, rng.choice([0.5, 1.5], rows))
    return Engine(Rehearsed(encoding, loans, loans.weight, parts_of(np.full(rows, np.nan), bad)).final()), loans


def test_contributions_are_the_shapley_values_of_the_whole_blend():
    engine, loans = fitted(3_000, {})
    assert min(engine.blend.weights) > 0
    assert np.abs(engine.blend.members.network.hidden).max() > 0.1

    def worth(row, players):
        mixed = np.where(np.isin(engine.encoder.owner, players), row, loans.columns)
        return np.average(engine.log_odds(mixed), weights=loans.weight)

    rows = loans.columns[:3]
    found = engine.contributions(rows, engine.encoder.ramps(rows))
    for row, ours in zip(rows, found, strict=True):
        by_definition = [
            sum(
                (worth(row, [*others, player]) - worth(row, others)) / (4 * comb(3, size))
                for size in range(4)
                for others in combinations(set(range(4)) - {player}, size)
            )
            for player in range(4)
        ]
        assert ours == pytest.approx(by_definition, abs=1e-4)
    assert found.sum(axis=1) + engine.base == pytest.approx(engine.log_odds(rows), abs=1e-12)


def test_the_stored_trees_predict_what_lightgbm_does():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(2_000, 4)).round(1)
    options = {"objective": "binary", "num_leaves": 8, "verbose": -1, "num_threads": 1}
    model = lightgbm.train(options, lightgbm.Dataset(x, x[:, 0] * x[:, 1] + rng.normal(size=2_000) > 0), 30)
    forest = Forest([_tree(each["tree_structure"]) for each in model.dump_model()["tree_info"]])
    assert forest.log_odds(x) == pytest.approx(model.predict(x, raw_score=True))


@pytest.mark.parametrize(("directions", "holds"), [({"a": 1}, True), ({}, False)])
def test_the_whole_blend_keeps_to_a_direction_against_the_data(directions, holds):
    engine, loans = fitted(3_000, directions)
    rows = loans.columns[:100].copy()
    curves = []
    for value in np.linspace(-4, 4, 40):
        rows[:, 0] = value
        curves.append(engine.log_odds(rows))
    assert (np.diff(curves, axis=0).min() > -1e-9) == holds


def test_a_historys_summaries_allow_for_gaps():
    history = np.array([[5, np.nan, 0, 9, 12, 10], [np.nan] * 5 + [4], [np.nan] * 6])
    times, values = np.array([0, 2, 3, 4, 5]), np.array([5, 0, 9, 12, 10])
    line = np.polyfit(times, values, 1)
    expected = [7.2, line[0] / 7.2, (values - np.polyval(line, times)).std() / 7.2, 0.8]
    np.testing.assert_allclose(summaries(history), [expected, [4, np.nan, np.nan, 1], [np.nan] * 4], atol=1e-8)


def test_loans_are_split_by_date_only_where_the_dates_allow():
    bad, days = np.arange(2_000) % 5 == 0, np.arange(2_000) // 10 * 1.0
    parts = parts_of(days, bad)
    assert parts.is_by_date
    assert days[parts.part == FIT].max() < days[parts.part == BLEND].min() < days[parts.part == TEST].min()
    assert not parts_of(days // 150, bad).is_by_date
