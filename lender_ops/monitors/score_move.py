"""Which columns moved the score."""

from dataclasses import dataclass

from lender_ops.monitors.baseline import Baseline, sample_rows
from lender_ops.monitors.periods import MIN_ROWS
from lender_ops.results import Unknown
from lender_ops.stats import Codes, Floats
from lender_ops.stats.binning import FIRST_ORDINARY, MAX_CODES
from lender_ops.stats.surrogate import bin_effects

_OUTPUTS = ("pd", "score_version")
_SHOWN = 8


@dataclass(frozen=True)
class ScoreMove:
    """The change in the mean score, split among the columns by a stand-in for the score fitted on the reference."""

    score: str
    change: float
    by_column: dict[str, float]
    unexplained: float
    fit: float
    """The share of the score's variance that the stand-in explains."""

    @property
    def main_causes(self) -> list[str]:
        """Up to two columns, and none unless the stand-in fits and they account for half of the change."""
        parts_cancel = abs(self.change) < max(map(abs, self.by_column.values())) / 2
        if self.fit < 0.5 or parts_cancel:
            return []
        causes = {n: part for n, part in self.by_column.items() if part * self.change > 0.2 * self.change**2}
        named = list(causes)[:2]
        return named if abs(sum(causes[name] for name in named)) > abs(self.change) / 2 else []


def score_move(baseline: Baseline, codes: Codes, score: str, before: Floats, now: Floats) -> ScoreMove | Unknown:
    own = baseline.names.index(score)
    inputs = [place for place, name in enumerate(baseline.names) if name not in (score, *_OUTPUTS)]
    scored_before, scored_now = baseline.sample[own] >= FIRST_ORDINARY, codes[own] >= FIRST_ORDINARY
    if not inputs:
        return Unknown("no features are declared")
    if min(scored_before.sum(), scored_now.sum()) < MIN_ROWS:
        return Unknown(f"each period needs {MIN_ROWS} scored applications")
    scores_before = before[sample_rows(len(before))][scored_before]
    effects, fit = bin_effects(baseline.sample[inputs][:, scored_before], MAX_CODES, scores_before)
    parts = {}
    for effect, place in zip(effects, inputs, strict=True):
        by_code = effect[baseline.bins[place].bin_of_code]
        moved = by_code[codes[place, scored_now]].mean() - effect[baseline.sample[place, scored_before]].mean()
        parts[baseline.names[place]] = float(moved)
    change = float(now[scored_now].mean() - scores_before.mean())
    largest = dict(sorted(parts.items(), key=lambda part: -abs(part[1]))[:_SHOWN])
    return ScoreMove(score, change, largest, change - sum(largest.values()), fit)
