"""The map of lost overlap against hidden confounding, and where a lender stands on it."""

from dataclasses import dataclass

import numpy as np

from lender_ops.inference.learners import Model
from lender_ops.inference.overlap import Overlap
from lender_ops.inference.placement import Placement
from lender_ops.results import Estimate, Unknown
from lender_ops.stats import Floats

_LEAST_ROOM, _MAP_NOISE, _DEEPEST_TO_PLACE, _RELIABLY = 0.15, 0.1, 0.975, 0.9
_HARD_CUTOFF = "the record all but settles approval, which leaves confounding no room. Any gap is risk below the cutoff"


@dataclass(frozen=True)
class Cell:
    cutoff_depth: float
    hidden_confounding: float
    overlap: Overlap
    hidden_gap: float
    ece: dict[str, float]
    holds: dict[str, float]
    """The share of seeds in which each correction met the target."""


@dataclass(frozen=True)
class Position:
    cutoff_depth: float
    hidden_confounding: Estimate | Unknown
    is_beyond_the_map: bool
    """The bought loans show a larger gap than any confounding on the map gives."""
    ece_across_the_dial: dict[str, tuple[float, float]]
    """Each correction's least and greatest ECE at this depth."""
    loans_to_move_the_wall: int | None
    """The smallest lottery that meets the target at this depth, in nine seeds of ten whatever the confounding."""
    principal_to_move_the_wall: float | None


@dataclass(frozen=True)
class Atlas:
    model: Model
    target: float
    lotteries: dict[str, int]
    cells: tuple[Cell, ...]
    """Every confounding at the first depth, then at the second, and so on."""

    @property
    def depths(self) -> list[float]:
        return sorted({cell.cutoff_depth for cell in self.cells})

    @property
    def confoundings(self) -> list[float]:
        return sorted({cell.hidden_confounding for cell in self.cells})

    def grid(self, values: list[float]) -> Floats:
        return np.reshape(values, (len(self.depths), -1))

    def position(self, found: Placement) -> Position:
        aucs = self.grid([cell.overlap.auc for cell in self.cells]).mean(axis=1)
        depth = float(np.interp(found.overlap.auc, np.maximum.accumulate(aucs), self.depths))

        def across(values: list[float]) -> list[float]:
            return [float(np.interp(depth, self.depths, each)) for each in self.grid(values).T]

        gaps, gap = np.maximum.accumulate(across([cell.hidden_gap for cell in self.cells])), found.hidden_gap
        confounding = gap
        if isinstance(gap, Estimate):
            ends = [gap.value, gap.low - _MAP_NOISE, gap.high + _MAP_NOISE]
            confounding = Estimate(*np.interp(ends, gaps, self.confoundings).tolist())
            if np.ptp(gaps) < _LEAST_ROOM or depth > _DEEPEST_TO_PLACE:
                confounding = Unknown(_HARD_CUTOFF)
            elif isinstance(found.pools[0].corrections, Unknown):
                confounding = Unknown("the map is of all declines, and the draws reached only some of them")
            elif not confounding.high:
                confounding = Unknown("they went bad less often than anywhere on the map")
        eces = {name: across([cell.ece[name] for cell in self.cells]) for name in self.cells[0].ece}
        enough = (
            n for name, n in self.lotteries.items() if min(across([c.holds[name] for c in self.cells])) >= _RELIABLY
        )
        loans = min(enough, default=None)
        return Position(
            cutoff_depth=depth,
            hidden_confounding=confounding,
            is_beyond_the_map=isinstance(gap, Estimate) and bool(gap.low > gaps[-1]),
            ece_across_the_dial={name: (min(each), max(each)) for name, each in eces.items()},
            loans_to_move_the_wall=loans,
            principal_to_move_the_wall=loans * found.mean_amount if loans and found.mean_amount else None,
        )
