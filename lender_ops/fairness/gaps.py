"""Raw disparity: how each group fares against the reference at one stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from lender_ops.fairness.findings import Gap, agreed
from lender_ops.fairness.groups import Groups, whole
from lender_ops.results import Estimate, Status
from lender_ops.settings import Fairness
from lender_ops.stats import Z95, Floats, Ints, Mask
from lender_ops.stats.disparity import Contrast, Means, contrast, within_strata
from lender_ops.stats.normal import normal_interval


@dataclass(frozen=True)
class Stage:
    name: str
    values: Floats
    among: Mask
    is_share: bool = True
    worse: Literal["lower", "higher", "either"] = "lower"
    strata: Ints | None = None
    """Bands of score, for a stage that ought to depend on it. Approval has none: there the score is under test."""
    gravest: Status = "fail"


class Comparison:
    """`error_rate` is for each group's test of parity."""

    def __init__(self, groups: Groups, stage: Stage, settings: Fairness, error_rate: float) -> None:
        self._groups, self._stage, self._settings, self._error_rate = groups, stage, settings, error_rate
        self._means = groups.means(stage.values, stage.among)
        self._main: Means = next(iter(self._means.values()))
        self._contrasts: dict[str, Contrast] = {}
        self._adjusted = np.full((2, len(groups.labels)), np.nan)
        if (reference := groups.reference) is not None:
            self._contrasts = {
                n: contrast(each, reference, of_shares=stage.is_share) for n, each in self._means.items()
            }
            if stage.strata is not None and groups.chances is None:
                values, codes, strata = (each[stage.among] for each in (stage.values, groups.codes, stage.strata))
                self._adjusted[:] = within_strata(values, codes, len(groups.labels), strata, reference)  # type: ignore[arg-type]

    def gaps(self, listed: Floats) -> Iterator[Gap]:
        """Of the groups that `listed` gives any size."""
        groups, main, cases, least = self._groups, self._main, whole(self._main.count), self._settings.min_group
        for place in np.flatnonzero(listed > 0).tolist():
            is_reference, found = place == groups.reference, self._usable(place)
            is_large = bool(found and min(main.effective[[place, groups.base]]) >= least)
            ratio = spanning([each.ratio[:, place] for each in found.values()]) if self._stage.is_share else None
            value, error = self._adjusted[:, place].tolist()
            status = agreed(self._status(each, place) for each in found.values()) if is_large else "insufficient"
            if is_reference and is_large:
                status = "pass"
            elif place == groups.unknown and status == "fail":
                status = "watch"
            difference = spanning([each.difference[:, place] for each in found.values()])
            yield Gap(
                stage=self._stage.name,
                attribute=groups.attribute,
                group=groups.labels[place],
                cases=cases[place],
                mean=float(main.mean[place]) if main.count[place] else None,
                ratio=Estimate(1.0, 1.0, 1.0) if is_reference and ratio and is_large else ratio,
                smd=None if is_reference else spanning([each.smd[:, place] for each in found.values()]),
                marginal_effect=None if is_reference else difference,
                at_same_score=normal_interval(value, error) if error > 0 and not is_reference else None,
                status=status,
                is_reference=is_reference,
                is_judged=is_large and not is_reference and place != groups.unknown,
                estimators={n: float(r) for n, e in found.items() if np.isfinite(r := e.ratio[0, place])}
                if ratio and len(self._means) > 1
                else {},
            )

    def _usable(self, place: int) -> dict[str, Contrast]:
        """A further estimator has a say only where it rests on enough people."""
        both = [place, self._groups.reference or 0]
        return {
            name: each
            for name, each in self._contrasts.items()
            if self._means[name] is self._main or min(self._means[name].effective[both]) >= self._settings.min_group
        }

    def _status(self, found: Contrast, place: int) -> Status:
        """The four-fifths rule, for a gap that is beyond chance. A stage with strata is judged at the same score."""
        stage, settings, (value, error) = self._stage, self._settings, self._adjusted[:, place]
        lower, higher, gap = found.chance_lower[place], found.chance_higher[place], found.difference[:, place]
        if error > 0:
            lower, higher = special.ndtr([value / error, -value / error])
            gap = value + np.array([0, -Z95, Z95]) * error
        chance = {"lower": lower, "higher": higher, "either": 2 * min(lower, higher)}[stage.worse]
        base, spread = self._main.mean[self._groups.reference], np.sqrt(self._main.variance[self._groups.reference])
        if stage.is_share and stage.worse == "lower":
            ratio = 1 + gap / base if error > 0 and base else found.ratio[:, place]
            is_material, is_ruled_out = ratio[0] < settings.min_air, ratio[1] >= settings.min_air
        else:
            harm = {"lower": -gap, "higher": gap, "either": np.abs(gap)}[stage.worse]
            is_material, is_ruled_out = harm[0] > settings.max_smd * spread, harm.max() <= settings.max_smd * spread
        if chance < self._error_rate and is_material:
            return stage.gravest if stage.strata is None or error > 0 else "watch"
        return "pass" if is_ruled_out else "watch" if chance < self._error_rate else "insufficient"


def spanning(figures: Sequence[Floats]) -> Estimate | None:
    """The first one's value, with an interval that spans them all."""
    if not figures or np.isnan(figures[0][0]):
        return None
    stated = [each for each in figures if not np.isnan(each[0])]
    return Estimate(float(stated[0][0]), float(min(each[1] for each in stated)), float(max(each[2] for each in stated)))


def described(gap: Gap, settings: Fairness) -> str:
    """Of a group's approvals."""
    assert gap.ratio
    if len(gap.estimators) > 1:
        figure = (
            f"from {min(gap.estimators.values()):.2f} to {max(gap.estimators.values()):.2f} by different estimators"
        )
    else:
        figure = f"{gap.ratio.value:.2f} ({gap.ratio.low:.2f} to {gap.ratio.high:.2f})"
    return (
        f"The approval ratio of {gap.attribute} = {gap.group} is {figure}, against a threshold of {settings.min_air:g}."
    )
