"""A trained challenger as the ledger stores it, and its log-odds with their Shapley contributions.

A coalition of inputs is worth the mean log-odds when all other inputs take the values of a training loan. Every member
plays that one game, so their values add. Each member has a form whose values are exact and quick.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from lender_ops.documents import Document
from lender_ops.scoring.encoding import Encoder, Encoding
from lender_ops.scoring.trees import Explainer, Forest, Tree
from lender_ops.stats import Floats

MEMBERS = ("logistic", "trees", "network")
ROWS_AT_ONCE = 250
"""Small pieces stay in the processor's cache."""
Vector = tuple[float, ...]


class Network(Document):
    """One hidden layer of squaring units, and a direct path. Its inputs are the centred ramps."""

    direct: Vector
    hidden: tuple[Vector, ...]
    """A row for each unit."""
    output: Vector
    background: Vector = ()
    """The training loans' mean of each input's part of the squares."""


class Members(Document):
    centre: Vector
    """The training loans' mean of each ramp."""
    logistic: Vector
    trees: tuple[Tree, ...]
    network: Network


class Blend(Document):
    format: Literal[1] = 1
    encoding: Encoding
    members: Members
    weights: tuple[float, float, float]
    intercept: float


class Engine:
    def __init__(self, blend: Blend) -> None:
        members, network = blend.members, blend.members.network
        self.blend, self.encoder, self._forest = blend, Encoder(blend.encoding), Forest(members.trees)
        self._centre, self._hidden = np.array(members.centre), np.array(network.hidden)
        self._logistic, self._direct = np.array(members.logistic), np.array(network.direct)
        self._output, self._weights = np.array(network.output), np.array(blend.weights)
        self._linear = self._weights[0] * self._logistic + self._weights[2] * self._direct
        self._back = self._weights[2] * self._output[:, None] * self._hidden
        self._background = self._weights[2] * np.array(network.background)

    def of_members(self, columns: Floats) -> Floats:
        """A column of log-odds for each of `MEMBERS`, without their constants."""
        ramps = self.encoder.ramps(columns) - self._centre
        network = ramps @ self._direct + (ramps @ self._hidden.T) ** 2 @ self._output
        return np.column_stack([ramps @ self._logistic, self._forest.log_odds(columns), network])

    def log_odds(self, columns: Floats) -> Floats:
        return np.asarray(self.of_members(columns) @ self._weights + self.blend.intercept)

    @cached_property
    def _trees(self) -> Explainer:
        return self._forest.explainer(self.encoder.owner, len(self.encoder.first_ramps))

    @cached_property
    def base(self) -> float:
        """The training loans' mean log-odds, to which a row's contributions add."""
        return float(self.blend.intercept + self._weights[1] * self._trees.mean + self._background.sum())

    def contributions(self, columns: Floats, ramps: Floats) -> Floats:
        """Within a square, each product of two inputs is shared evenly between them."""
        centred = ramps - self._centre
        smooth = centred * (centred @ self._hidden.T @ self._back + self._linear)
        found = np.add.reduceat(smooth, self.encoder.first_ramps, axis=1) - self._background
        return np.asarray(found + self._weights[1] * self._trees.contributions(columns))
