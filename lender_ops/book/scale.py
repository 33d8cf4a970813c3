"""The score's scale and its bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.settings import Score
from lender_ops.stats import Floats, Ints

_BANDS = 10
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])


def safety(scale: Score | None, facts: pa.Table) -> Floats:
    """Each row's `score` or `grade` on a scale where higher is safer, and NaN where it has none."""
    if scale is None:
        return np.full(len(facts), np.nan)
    if scale.grades:
        places = pc.index_in(pc.utf8_lower(facts["grade"]), pc.utf8_lower(pa.array(scale.grades)))
        return -np.asarray(places.to_numpy(), float)
    return np.asarray(facts["score"].to_numpy() * (1 if scale.higher_is == "safer" else -1), float)


def cutoff(scale: Score | None) -> float | None:
    return None if scale is None or scale.cutoff is None else scale.safety(scale.cutoff)


@dataclass(frozen=True)
class Bands:
    """Best first. The cutoff is always an edge, so no band has applicants on both sides of it."""

    labels: tuple[str, ...]
    floors: Floats
    """The least safety in each band."""

    @classmethod
    def of(cls, scale: Score | None, scores: Floats, drawn_edges: Sequence[float] = ()) -> Bands:
        """Unless the settings name the bands, they also split where a draw begins or ends."""
        if scale is None:
            return cls((), np.empty(0))
        edges = [scale.safety(mark) for mark in scale.bands]
        limit = cutoff(scale)
        if scale.grades:  # `bands` names the best grade of each band
            edges = [edge + 1 for edge in edges or map(scale.safety, scale.grades) if edge < 0]
        elif not edges:
            edges = [*_round_edges(scores[~np.isnan(scores)], limit), *drawn_edges]
        floors = np.append(np.unique(edges + ([] if limit is None else [limit]))[::-1], -np.inf)
        if scale.grades:
            floors = np.unique(np.maximum(floors, 1 - len(scale.grades)))[::-1]
            return cls(_grade_labels(scale.grades, floors), floors)
        return cls(_score_labels(scale.higher_is == "safer", floors[:-1]), floors)

    @staticmethod
    def label(scale: Score, floor: float, top: float) -> str:
        """For safety from `floor` up to, but without, `top`."""
        if scale.grades:
            return _grade_labels(scale.grades, np.array([top, floor]))[1]
        return _score_labels(scale.higher_is == "safer", np.array([top, floor]))[1]

    def index(self, scores: Floats) -> Ints:
        """Each score's band. No score gives one past the last band."""
        return np.searchsorted(-self.floors, -scores, side="left")


def _round_edges(scores: Floats, limit: float | None) -> list[float]:
    if not len(scores):
        return []
    low, high = np.quantile(scores, [0.01, 0.99])
    if high <= low:
        return []
    steps = _ROUND_STEPS * 10 ** np.floor(np.log10((high - low) / _BANDS))
    step, anchor = steps[np.abs(np.log(steps * _BANDS / (high - low))).argmin()], limit or 0.0
    if (scores == np.round(scores)).all():
        step = np.ceil(step)
    places = np.arange(np.floor((low - anchor) / step) + 1, np.floor((high - anchor) / step) + 1)
    return [limit if place == 0 and limit is not None else float(f"{anchor + place * step:.12g}") for place in places]


def _grade_labels(grades: tuple[str, ...], floors: Floats) -> tuple[str, ...]:
    ends = [-1, *(-floors).astype(int)]
    return tuple(grades[b] if a + 1 == b else f"{grades[a + 1]}–{grades[b]}" for a, b in pairwise(ends))


def _score_labels(higher_is_safer: bool, edges: Floats) -> tuple[str, ...]:
    marks = [f"{(edge if higher_is_safer else -edge) + 0.0:.10g}" for edge in edges]
    if not marks:
        return ("All scores",)
    if higher_is_safer:
        return (f"{marks[0]} and over", *(f"{b} to under {a}" for a, b in pairwise(marks)), f"Under {marks[-1]}")
    return (f"Up to {marks[0]}", *(f"Over {a} to {b}" for a, b in pairwise(marks)), f"Over {marks[-1]}")
