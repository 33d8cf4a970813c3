"""Boosted trees of at most seven splits, whose exact Shapley values are a table look-up.

A tree sees a row only as its pattern: which of the splits it passes. So there are 128 kinds of row, and the Shapley
values of each against the background's patterns can be listed beforehand.
"""

from collections.abc import Sequence
from math import factorial

import numpy as np

from lender_ops.documents import Document
from lender_ops.stats import Floats, Ints

MOST_SPLITS = 7
_PATTERNS = np.arange(1 << MOST_SPLITS, dtype=np.uint8)
_HOLDS = (_PATTERNS[:, None] >> np.arange(MOST_SPLITS)) & 1


class Tree(Document):
    splits: tuple[tuple[int, float], ...]
    """A column and a threshold. Bit i of a pattern is set where the column of split i is above its threshold."""
    leaves: tuple[tuple[int, int, float], ...]
    """The bits on its path, what they must be, and its log-odds."""
    background: tuple[tuple[int, float], ...] = ()
    """The training loans' patterns, each with its share."""


class Forest:
    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees
        self._columns, self._thresholds = np.zeros((len(trees), 8), int), np.full((len(trees), 8), np.inf)
        self._values = np.zeros((len(trees), len(_PATTERNS)))
        for place, tree in enumerate(trees):
            for split, (column, threshold) in enumerate(tree.splits):
                self._columns[place, split], self._thresholds[place, split] = column, threshold
            for path, bits, value in tree.leaves:
                self._values[place, _PATTERNS & path == bits] = value
        self._columns, self._thresholds = self._columns.reshape(-1), self._thresholds.reshape(-1)  # type: ignore[assignment]
        self._offsets = np.arange(len(trees)) * len(_PATTERNS)

    def patterns(self, columns: Floats) -> Ints:
        passed = columns.take(self._columns, 1) > self._thresholds
        return np.packbits(passed, axis=1, bitorder="little").astype(np.int64)

    def log_odds(self, columns: Floats) -> Floats:
        return np.asarray(self._values.take(self.patterns(columns) + self._offsets).sum(axis=1))

    def explainer(self, owner: Ints, inputs: int) -> Explainer:
        """`owner` gives each column's input. Splits on one input are one player."""
        # An empty slot for each input keeps the sums below simple.
        slots, mean = [(each, 0, np.zeros(len(_PATTERNS))) for each in range(inputs)], 0.0
        for place, tree in enumerate(self._trees):
            owners = owner[[column for column, _ in tree.splits]]
            players = np.unique(owners)
            worth = _worth(tree, (owners == players[:, None]) @ (1 << np.arange(len(owners))))
            values = worth @ _shapley_weights(len(players))
            slots += [(player, place, values[:, each]) for each, player in enumerate(players.tolist())]
            mean += worth[0, 0]
        slots.sort(key=lambda slot: slot[0])
        return Explainer(self, *map(np.array, zip(*slots, strict=True)), mean=float(mean))


class Explainer:
    def __init__(self, forest: Forest, inputs: Ints, trees: Ints, table: Floats, *, mean: float) -> None:
        self._forest, self._trees, self._table, self.mean = forest, trees, table.reshape(-1), mean
        self._offsets = np.arange(len(trees)) * len(_PATTERNS)
        self._firsts = np.unique(inputs, return_index=True)[1]

    def contributions(self, columns: Floats) -> Floats:
        places = self._forest.patterns(columns).take(self._trees, 1)
        places += self._offsets
        return np.add.reduceat(self._table.take(places), self._firsts, axis=1)


def _worth(tree: Tree, bits_of_players: Ints) -> Floats:
    """For each pattern and coalition: the mean log-odds when the other players take the background's values."""
    coalitions = (_HOLDS[: 1 << len(bits_of_players), : len(bits_of_players)] @ bits_of_players).astype(np.uint8)
    path, bits, value = (np.array(each) for each in zip(*tree.leaves, strict=True))
    strays = ((_PATTERNS[:, None] ^ bits) & path).astype(np.uint8)
    seen, shares = (np.array(each) for each in zip(*tree.background, strict=True))
    others_reach = np.einsum("p,pcl->cl", shares, strays[seen][:, None] & ~coalitions[:, None] == 0)
    return np.asarray(np.einsum("pcl,cl->pc", strays[:, None] & coalitions[:, None] == 0, others_reach * value))


def _shapley_weights(players: int) -> Floats:
    """What each coalition's worth adds to each player's value."""
    holds = _HOLDS[: 1 << players, :players].astype(int)
    orders = np.array([factorial(n) * factorial(players - n - 1) / factorial(players) for n in range(players)] + [0])
    size = holds.sum(axis=1, keepdims=True)
    return np.asarray(np.where(holds, orders[size - 1], -orders[size]))
