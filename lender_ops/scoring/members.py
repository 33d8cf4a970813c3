"""Fits the three members of the blend to weighted loans."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
lazy import lightgbm
lazy from scipy import optimize

from lender_ops.scoring.blend import Members, Network
from lender_ops.scoring.encoding import Encoder
from lender_ops.scoring.trees import MOST_SPLITS, Forest, Tree
from lender_ops.stats import Floats, Mask
from lender_ops.stats.boosting import REPEATABLE

_PENALTIES = (512.0, 128.0, 32.0, 8.0)
_CLEAR_GAIN = 1.5
"""In log-likelihood. A lighter penalty must earn it."""
_OF_A_LINE, _OF_A_FLAG = 2.0, 24.0
"""A heavier penalty on lines would flatten the tails, where the declines are."""
_UNITS, _NETWORK_PENALTY, _STEPS = 6, 320.0, 120
_MOST_TREES, _PATIENCE, _BACKGROUND_ROWS = 400, 40, 4_000
_BOOSTING = {
    "objective": "binary",
    "num_leaves": MOST_SPLITS + 1,
    "learning_rate": 0.04,
    "min_data_in_leaf": 50,
    "lambda_l2": 20,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "max_bin": 63,
    "use_missing": False,
}


@dataclass(frozen=True)
class Loans:
    columns: Floats
    bad: Mask
    weight: Floats

    def only(self, rows: Mask) -> Loans:
        return Loans(self.columns[rows], self.bad[rows], self.weight[rows])


@dataclass(frozen=True)
class Tuning:
    penalty: float
    trees: int


def tuned_members(encoder: Encoder, loans: Loans, later: Loans) -> tuple[Members, Tuning]:
    """The later loans choose the penalty and the number of trees."""
    smooth = _Smooth(encoder, loans)
    ramps = encoder.ramps(later.columns) - smooth.centre
    fits = {penalty: smooth.logistic(penalty) for penalty in _PENALTIES}
    deviances = {penalty: _deviance(ramps @ fit[1:] + fit[0], later) for penalty, fit in fits.items()}
    penalty = max(each for each in fits if deviances[each] <= min(deviances.values()) + _CLEAR_GAIN)
    trees = _boosted(encoder, loans, _MOST_TREES, later)
    return smooth.members(fits[penalty], penalty, trees), Tuning(penalty, len(trees))


def members(encoder: Encoder, loans: Loans, tuning: Tuning) -> Members:
    smooth, trees = _Smooth(encoder, loans), _boosted(encoder, loans, min(int(1.25 * tuning.trees), _MOST_TREES))
    return smooth.members(smooth.logistic(tuning.penalty), tuning.penalty, trees)


def plain_logistic(encoder: Encoder, loans: Loans) -> Floats:
    """The constant, and a weight for each ramp."""
    smooth = _Smooth(encoder, loans)
    found = smooth.logistic(0.3, monotone=False)
    return np.append(found[0] - smooth.centre @ found[1:], found[1:])


def _deviance(log_odds: Floats, loans: Loans) -> float:
    return float(loans.weight @ (np.logaddexp(0, log_odds) - loans.bad * log_odds))


class _Smooth:
    """The logistic baseline and the network. A ridge on ramps keeps each curve from bending without cause."""

    def __init__(self, encoder: Encoder, loans: Loans) -> None:
        self._encoder, self._loans, ramps = encoder, loans, encoder.ramps(loans.columns)
        self.centre = loans.weight @ ramps / loans.weight.sum()
        ramps -= self.centre
        self._ramps, self._directions = ramps.astype(np.float32), encoder.directions[encoder.ramp_column]
        self._lines = _straight_lines(encoder, self.centre)
        self._is_curve = self._lines.any(axis=0)
        self._start = np.zeros(1 + len(self.centre))
        self._start[0] = special.logit(np.average(loans.bad, weights=loans.weight))

    def logistic(self, penalty: float, *, monotone: bool = True) -> Floats:
        def cost(weights: Floats) -> tuple[float, Floats]:
            deviance, errors = self._errors(self._ramps @ weights[1:].astype(np.float32) + weights[0])
            pull = self._pull(weights[1:], penalty)
            return deviance + float(pull @ weights[1:]) / 2, np.append(errors.sum(), errors @ self._ramps + pull)

        self._start = self._least(cost, self._start, self._directions * monotone)
        return self._start

    def _network(self, logistic: Floats, penalty: float) -> Network:
        """An input with a direction takes only the direct path, so that the whole blend keeps to it."""
        width, output = len(self.centre), np.resize([1.0, -1.0], _UNITS)
        free = np.vstack([np.ones(width), np.tile(self._directions == 0, (_UNITS, 1))])

        def cost(flat: Floats) -> tuple[float, Floats]:
            weights = flat[1:].reshape(-1, width) * free
            sums = self._ramps @ weights.T.astype(np.float32)
            deviance, errors = self._errors(flat[0] + sums[:, 0] + sums[:, 1:] ** 2 @ output)
            sums[:, 0], sums[:, 1:] = 1, 2 * output * sums[:, 1:]
            pull = np.vstack([self._pull(weights[0], penalty), _NETWORK_PENALTY * weights[1:]])
            slopes = ((sums * errors[:, None]).T @ self._ramps + pull) * free
            return deviance + (pull * weights).sum() / 2, np.append(errors.sum(), slopes)

        start = np.append(logistic, np.random.default_rng(0).normal(0, 0.2 / np.sqrt(width), _UNITS * width))
        weights = self._least(cost, start, self._directions)[1:].reshape(-1, width) * free
        hidden, share = weights[1:], self._loans.weight / self._loans.weight.sum()
        ties = ((self._ramps @ hidden.T.astype(np.float32)) * share[:, None]).T.astype(np.float32) @ self._ramps
        background = np.add.reduceat(output @ (hidden * ties), self._encoder.first_ramps)
        return Network(
            direct=weights[0].tolist(), hidden=hidden.tolist(), output=output.tolist(), background=background.tolist()
        )

    def members(self, logistic: Floats, penalty: float, trees: tuple[Tree, ...]) -> Members:
        network = self._network(logistic, penalty)
        return Members(centre=self.centre.tolist(), logistic=logistic[1:].tolist(), trees=trees, network=network)

    def _pull(self, weights: Floats, penalty: float) -> Floats:
        """The ridge's gradient. A number's bends pay `penalty`, and its straight line and any flag pay their own."""
        along = (self._lines @ weights) @ self._lines
        return np.asarray(
            np.where(self._is_curve, penalty * (weights - along) + _OF_A_LINE * along, _OF_A_FLAG * weights)
        )

    def _errors(self, log_odds: Floats) -> tuple[float, Any]:
        errors = self._loans.weight * (special.expit(log_odds) - self._loans.bad)
        return _deviance(np.asarray(log_odds, float), self._loans), errors.astype(np.float32)

    def _least(self, cost: Callable[[Floats], tuple[float, Floats]], start: Floats, directions: Any) -> Floats:
        low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
        low[1 + np.flatnonzero(directions > 0)] = high[1 + np.flatnonzero(directions < 0)] = 0
        options = {"maxiter": _STEPS, "ftol": 1e-6}
        found = optimize.minimize(cost, start, jac=True, bounds=optimize.Bounds(low, high), options=options)
        return np.asarray(found.x)


def _straight_lines(encoder: Encoder, centre: Floats) -> Floats:
    """For each number, the unit vector of weights that rises evenly with its normal score."""
    lines, middles = [], -special.ndtri(np.clip(centre, 1e-4, 1 - 1e-4))
    for column in range(len(encoder.medians)):
        if (own := encoder.ramp_column == column).sum() > 2 and (widths := np.gradient(middles[own])).any():
            lines.append(np.zeros(len(centre)))
            lines[-1][own] = widths / np.linalg.norm(widths)
    return np.array(lines).reshape(-1, len(centre))


def _boosted(encoder: Encoder, loans: Loans, rounds: int, later: Loans | None = None) -> tuple[Tree, ...]:
    options = _BOOSTING | REPEATABLE | {"monotone_constraints": encoder.directions.tolist()}
    data = lightgbm.Dataset(loans.columns, loans.bad, weight=loans.weight)
    valid = [data.create_valid(later.columns, later.bad, weight=later.weight)] if later else []
    stopping: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)] * len(valid)
    model = lightgbm.train(options, data, max(rounds, 1), valid, callbacks=stopping)
    trees = [_tree(each["tree_structure"]) for each in model.dump_model()["tree_info"]]
    rows = np.linspace(0, len(loans.bad) - 1, min(len(loans.bad), _BACKGROUND_ROWS)).astype(int)
    shares = loans.weight[rows] / loans.weight[rows].sum()
    counted = (np.bincount(patterns, shares) for patterns in Forest(trees).patterns(loans.columns[rows]).T)
    return tuple(
        tree.model_copy(update={"background": tuple((i, s) for i, s in enumerate(each.tolist()) if s)})
        for tree, each in zip(trees, counted, strict=True)
    )


def _tree(root: dict[str, Any]) -> Tree:
    splits: list[tuple[int, float]] = []

    def leaves(node: dict[str, Any], path: int, bits: int) -> Iterator[tuple[int, int, float]]:
        if "leaf_value" in node:
            yield path, bits, node["leaf_value"]
            return
        bit = 1 << len(splits)
        splits.append((node["split_feature"], node["threshold"]))
        yield from leaves(node["left_child"], path | bit, bits)
        yield from leaves(node["right_child"], path | bit, bits | bit)

    found = tuple(leaves(root, 0, 0))
    return Tree(splits=tuple(splits), leaves=found)
