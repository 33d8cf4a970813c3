"""Signs that a file is valid cell by cell, and still not what its map says."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from lender_ops.book import scale
from lender_ops.book.calendar import Horizon
from lender_ops.book.columns import any_in, floats, is_one_of, places
from lender_ops.intake.maps import Bound
from lender_ops.ledger import merging
from lender_ops.ledger.kinds import APPLICATION, PERFORMANCE
from lender_ops.ledger.view import View
from lender_ops.results import Unknown
from lender_ops.settings import Settings
from lender_ops.stats.ranking import ranking

_ORDERED = (("applied_on", "booked_on"), ("booked_on", "status_on"), ("booked_on", "bad_on"), ("booked_on", "as_of"))
_USUAL_BAD_DAYS = 60


class Sanity:
    def __init__(self, bound: Sequence[Bound], settings: Settings, today: int) -> None:
        self._settings, self._today = settings, today
        self._names = {each.column.stored: each.column.name for each in bound}
        self._dates = [each.column.stored for each in bound if each.column.type in ("date", "moment")]
        self._rows_that: Counter[str] = Counter()

    def look_at(self, rows: pa.Table) -> None:
        days = {name: floats(rows[name]) for name in self._dates}
        for name, day in days.items():
            future = f"have {self._names[name]} in the future, and take effect only then. Check the date's spelling"
            self._rows_that[future] += int((day > self._today + 1).sum())
        for first, second in _ORDERED:
            if first in days and second in days:
                backwards = f"have {self._names[second]} before {self._names[first]}. Check these dates, and the map"
                self._rows_that[backwards] += int((days[second] < days[first]).sum())
        if "status" in rows.column_names and "as_of" not in days:
            undated = "are open with no as_of, so their age is unknown. Give the export's date under [constants]"
            self._rows_that[undated] += int(is_one_of(rows["status"], "open").sum())
        start = days.get("booked_on", days.get("applied_on"))
        if self._settings.outcome and "bad" in rows.column_names and start is not None and "as_of" not in days:
            horizon = Horizon.of(self._settings.outcome)
            young = "have bad = 0 and count as good, though younger than the horizon. If it means not yet, add --as-of"
            too_young = horizon.completed(start, self._today) < horizon.length
            self._rows_that[young] += int((too_young & (floats(rows["bad"]) == 0)).sum())
        if "decision" in rows.column_names and "booked_on" in days:
            funded = "are declined but booked, and count as overrides. Check the map if that is not so"
            self._rows_that[funded] += int(
                (is_one_of(rows["decision"], "declined") & ~np.isnan(days["booked_on"])).sum()
            )
        elif "decision" in rows.column_names:
            outcome = merging.any_stated(rows, [name for name in ("status", "bad") if name in rows.column_names])
            unfunded = "are declined and have an outcome, which no figure uses. Give booked_at for any that were funded"
            self._rows_that[unfunded] += int((is_one_of(rows["decision"], "declined") & outcome).sum())

    def warnings(self) -> Iterator[str]:
        yield from (f"{count:,} rows {finding}." for finding, count in self._rows_that.items() if count)
        if "score" in self._names and self._settings.score is None:
            yield "The score is stored, but nothing uses it until lender-ops.toml has a [score] table."


def score_direction(view: View, settings: Settings, ids: pa.ChunkedArray) -> Iterator[str]:
    """Looks at a sample of the import's applications, with all that the ledger now knows of them."""
    if settings.score is None:
        return
    rows = view.facts(PERFORMANCE, ["status", "days_past_due", "worst_days_past_due", "bad"], ids)
    scored = view.facts(APPLICATION, ["score", "grade"], rows["application_id"])
    owner = places(rows["application_id"], scored["application_id"].combine_chunks())
    threshold = settings.outcome.bad_days_past_due if settings.outcome else _USUAL_BAD_DAYS
    late = np.fmax(floats(rows["days_past_due"]), floats(rows["worst_days_past_due"])) >= threshold
    went_bad = late | is_one_of(rows["status"], "charged_off") | (floats(rows["bad"]) == 1)
    bad = any_in(owner, went_bad & (owner >= 0), len(scored))
    sold = any_in(owner, is_one_of(rows["status"], "sold") & (owner >= 0), len(scored))
    safety = np.where(sold & ~bad, np.nan, scale.safety(settings.score, scored))
    found = ranking(-safety[~np.isnan(safety)], bad[~np.isnan(safety)])
    if not isinstance(found, Unknown) and found.auc.high < 0.5:
        setting = "the order of grades" if settings.score.grades else f'higher_is = "{settings.score.higher_is}"'
        yield (
            f"Outcomes contradict the declared score direction: loans with safer scores went bad more often "
            f"(AUC {found.auc.value:.2f}). Check {setting} in lender-ops.toml, and that bad means bad in the map."
        )
