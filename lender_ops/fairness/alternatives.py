"""Searches for a model that is about as accurate and treats the worst-off group better, by leaving features out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from lender_ops.errors import Refused
from lender_ops.fairness.findings import Candidate, Search
from lender_ops.fairness.groups import Groups
from lender_ops.fairness.people import People
from lender_ops.results import Unknown
from lender_ops.scoring import catalog
from lender_ops.scoring.blend import Engine
from lender_ops.scoring.encoding import summary_names
from lender_ops.scoring.fitting import TEST, in_pieces
from lender_ops.scoring.training import Training
from lender_ops.stats import Floats, Mask
from lender_ops.stats.disparity import Means
from lender_ops.stats.normal import normal_interval
from lender_ops.stats.ranking import placements
from lender_ops.stats.sampling import thinned

_MOST_LOANS, _MOST_APPLICANTS, _DRIVERS = 30_000, 30_000, 5
_WITHOUT_DECLINES, _LEAST_GAIN = 0.8, 0.01
FULL, OWN = "every allowed feature", "your score"


def search(people: People, window: Mask, progress: Callable[[str], None]) -> Search | Unknown:
    try:
        return _Searching(people, window, progress).result()
    except Refused as error:
        return Unknown(str(error).rstrip("."))


class _Searching:
    """Every candidate approves as many applicants as the policy did, and is graded on loans that it has not seen."""

    def __init__(self, people: People, window: Mask, progress: Callable[[str], None]) -> None:
        book, self._people, self._progress = people.book, people, progress
        self._training = training = Training(book, catalog.selected(book.settings), _MOST_LOANS)
        self._rows = thinned(
            window & (book.sides[0] | book.sides[1]) & ~book.applications.knocked_out, _MOST_APPLICANTS
        )
        if not self._rows.any():
            raise Refused("No application in the window has a decision")
        self._rate = float(book.sides[0][self._rows].mean()) if book.sides[1][self._rows].any() else _WITHOUT_DECLINES
        self._applicants, self._tested = training.features(self._rows), training.parts.part == TEST
        self._test = training.rehearsed.loans.only(self._tested)
        self._full = self._risks(training.rehearsed.engine)
        ratios = [
            (air, groups, place)
            for groups in people.judged
            for place, air in self._ratios(groups, self._full[0]).items()
        ]
        if not ratios:
            raise Refused(f"No group but the reference has {people.settings.min_group} applications")
        _, self._groups, self._place = min(ratios, key=lambda each: each[0])

    def _risks(self, engine: Engine) -> tuple[Floats, Floats]:
        """Of the applicants, and of the test loans."""
        tables = self._applicants, self._training.table.filter(self._tested)
        applicants, loans = (in_pieces(engine.log_odds, engine.encoder.of_table(each).columns) for each in tables)
        return applicants, loans

    def _approves(self, risk: Floats) -> Floats:
        """Those who tie at the cutoff share the places that are left."""
        cutoff = np.quantile(risk, self._rate, method="lower")
        return np.where(
            risk == cutoff,
            np.clip((self._rate - np.mean(risk < cutoff)) / np.mean(risk == cutoff), 0, 1),
            risk < cutoff,
        )

    def _means(self, groups: Groups, values: Floats) -> Means:
        spread = np.zeros(len(self._rows))
        spread[self._rows] = values
        return groups.main_means(spread, self._rows)

    def _ratios(self, groups: Groups, risk: Floats) -> dict[int, float]:
        means, base = self._means(groups, self._approves(risk)), groups.reference
        large = means.effective[:-1] >= self._people.settings.min_group
        judged = [
            place for place in np.flatnonzero(large & large[base]).tolist() if place != base and means.mean[base] > 0
        ]
        return {place: float(means.mean[place] / means.mean[base]) for place in judged}

    def _drivers(self) -> list[tuple[str, ...]]:
        """The features that widen the group's gap most. A history counts as one."""
        engine = self._training.rehearsed.engine
        columns, encoding = engine.encoder.of_table(self._applicants).columns, engine.blend.encoding
        parts = in_pieces(lambda piece: engine.contributions(piece, engine.encoder.ramps(piece)), columns)
        units = {
            name: periods
            for h, periods in encoding.histories.items()
            for name in (*periods, *summary_names({h: periods}))
        }
        gaps: dict[tuple[str, ...], float] = {}
        for name, part in zip(encoding.inputs, parts.T, strict=True):
            mean, unit = self._means(self._groups, part).mean, units.get(name, (name,))
            gaps[unit] = gaps.get(unit, 0) + float(mean[self._place] - mean[self._groups.reference])
        ranked = sorted((unit for unit, gap in gaps.items() if gap > 0), key=lambda unit: -gaps[unit])
        return ranked[: min(_DRIVERS, len(gaps) - 1)]

    def _candidate(self, name: str, without: tuple[str, ...], risks: tuple[Floats, Floats], tests: int) -> Candidate:
        test, groups, base, settings = self._test, self._groups, self._groups.reference, self._people.settings
        (own, share), (full, _) = (placements(each[1], test.bad, test.weight) for each in (risks, self._full))
        auc, change = (float(share[test.bad] @ each[test.bad]) for each in (own, own - full))
        auc_error = float(np.linalg.norm(share * (own - full - change)))
        air, was = (self._ratios(groups, each[0]).get(self._place, 0.0) for each in (risks, self._full))
        swaps = self._means(groups, self._approves(risks[0]) - self._approves(self._full[0]))
        variance = swaps.variance / np.maximum(swaps.effective, 1)
        error = float(
            np.sqrt(variance[self._place] + was**2 * variance[base])
            / self._means(groups, self._approves(self._full[0])).mean[base]
        )
        least = min(each for g in self._people.judged for each in (*self._ratios(g, risks[0]).values(), air))
        is_better = (
            min(air, least) - was >= _LEAST_GAIN and air - was > -special.ndtri(settings.error_rate / tests) * error
        )
        return Candidate(
            name=name,
            without=without,
            auc=auc,
            auc_change=normal_interval(change, auc_error),
            air=air,
            air_change=normal_interval(air - was, error),
            least_air=least,
            is_alternative=bool(without and is_better and change >= -settings.auc_tolerance),
        )

    def result(self) -> Search:
        drivers, training, settings = self._drivers(), self._training, self._people.settings
        drops = [*drivers, *(sum(drivers[:count], ()) for count in range(2, len(drivers) + 1))]
        found = [self._candidate(FULL, (), self._full, 1)]
        for number, without in enumerate(drops, 1):
            self._progress(f"Training alternative {number} of {len(drops)}")
            risks = self._risks(training.rehearsed_without(without).engine)
            found.append(self._candidate(f"without {', '.join(without)}", without, risks, len(drops)))
        safety = self._people.book.applications.safety
        own = -safety[self._rows], -safety[training.sample.rows][self._tested]
        if not any(np.isnan(each).any() for each in own):
            found.append(self._candidate(OWN, (), own, 1))
        found = [replace(c, on_frontier=not any(o.auc > c.auc and o.air > c.air for o in found)) for c in found]
        group, best = (
            self._groups.labels[self._place],
            max((c for c in found if c.is_alternative), key=lambda c: c.air, default=None),
        )
        message = (
            f"None of the {len(drops)} candidates treats {self._groups.attribute} = {group} clearly better within "
            f"the tolerance."
        )
        if best:
            message = (
                f"A model {best.name} raises the approval ratio of {self._groups.attribute} = {group} from "
                f"{found[0].air:.2f} to "
                f"{best.air:.2f}, and changes the AUC by {best.auc_change.value:+.3f}. "
                f"Train it with model train --without."
            )
        return Search(
            self._groups.attribute,
            group,
            settings.auc_tolerance,
            self._rate,
            len(self._test.bad),
            tuple(found),
            message,
        )
