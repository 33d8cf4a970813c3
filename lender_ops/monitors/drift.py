"""Drift of the score and the features: each alone, within segments, and together."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.book.columns import floats
from lender_ops.monitors import periods
from lender_ops.monitors.baseline import Baseline, Comparison, PairChange, Values
from lender_ops.monitors.periods import MIN_ROWS, Reference
from lender_ops.monitors.score_move import ScoreMove, score_move
from lender_ops.monitors.wording import cannot_judge, last_nights, percent
from lender_ops.results import Check, Status, Unknown, by_gravity, gravest
from lender_ops.stats import Codes, Floats, Mask

JOINT = "joint_drift", "correlations"
_ADVICE = {
    "fail": "Check the feed for a fault. If the change is real, revalidate the score on the new applicants.",
    "watch": "The change is real but small, so keep an eye on it.",
}


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    status: Status
    overall: Comparison
    segments: tuple[Comparison, ...]
    new_categories: tuple[str, ...] = ()

    @property
    def gravest(self) -> Comparison:
        """The comparison that set the status. Among equals, everyone comes before any one segment."""
        return next((each for each in (self.overall, *self.segments) if each.status == self.status), self.overall)


@dataclass(frozen=True)
class Drift:
    status: Status
    checks: tuple[Check, ...]
    columns: tuple[ColumnDrift, ...] = ()
    pairs: tuple[PairChange, ...] = ()
    score_move: ScoreMove | Unknown = Unknown("there is no score, or nothing to compare")  # noqa: RUF009

    def __getitem__(self, name: str) -> ColumnDrift:
        return {column.name: column for column in self.columns}[name]


def nightly_drift(book: Book, reference: Reference | Unknown) -> Drift:
    scale, applications = book.settings.score, book.applications
    own: dict[str, pa.ChunkedArray] = {"score_version": applications.score_version, "segment": applications.segment}
    if any(policy.challenger for _, policy in book.standing.policies if not policy.observe_only):
        del own["score_version"]  # two people approved its changes
    if scale:
        own = {"score": pa.chunked_array([applications.plain_score]), **own}
    if not np.isnan(applications.pd).all():
        own["pd"] = pa.chunked_array([applications.pd])
    own = {name: column for name, column in own.items() if column.null_count < len(column) or name == "score"}
    names = list(own | book.settings.feature_types)
    if not names:
        return not_judged(["features"], "the settings declare no [score] and no [features]")
    if isinstance(reference, Unknown):
        return not_judged(names, reference.reason)
    recent, nights = periods.latest(book, reference.precedes(book))

    def columns(among: Mask) -> dict[str, Values]:
        features = book.features(among)
        found = {name: column.filter(among) for name, column in own.items()}
        found |= {name: features[name] for name in features.column_names if name not in found}
        return {n: floats(c) if pa.types.is_floating(c.type) else c.combine_chunks() for n, c in found.items()}

    before, now = columns(reference.holds(book)), columns(recent)
    grade_names = {"score": lambda rank: scale.grades[int(rank)]} if scale and scale.grades else None
    baseline = Baseline(before, "segment" if "segment" in own else None, grade_names)
    codes = baseline.encode(now)
    move = score_move(baseline, codes, "score", before["score"], now["score"]) if scale else Drift.score_move
    error_rate, material_psi = periods.nightly_error_rate(book), book.settings.monitoring.material_psi
    return judge(
        baseline,
        codes,
        book.day - applications.day[recent],
        nights,
        error_rate,
        material_psi,
        move,
        baseline.new_categories(now, codes),
    )


def judge(
    baseline: Baseline,
    codes: Codes,
    nights_ago: Floats | None,
    nights: tuple[int, ...],
    error_rate: float,
    material_psi: float,
    move: ScoreMove | Unknown = Drift.score_move,
    new_categories: dict[str, tuple[str, ...]] | None = None,
) -> Drift:
    """Without `nights_ago`, all the rows are one window."""
    window = None if nights_ago is None else np.searchsorted(nights, nights_ago, side="right")
    columns, checks = [], []
    for place, (overall, *segments) in enumerate(baseline.compare(codes, window, nights, error_rate, material_psi)):
        name = baseline.names[place]
        alarms = [each.status for each in segments if each.status in ("watch", "fail")]
        status = "insufficient" if baseline.is_empty(place) else gravest([overall.status, *alarms])
        segments.sort(key=lambda each: (by_gravity(each), -each.psi))
        columns.append(ColumnDrift(name, status, overall, tuple(segments), (new_categories or {}).get(name, ())))
        checks.append(_check(columns[-1], baseline.is_empty(place), move))
    windows = [codes] if nights_ago is None else [codes, codes[:, nights_ago < nights[-2]]]
    pairs = baseline.pair_changes(windows, error_rate)
    if len(columns) > 1:
        checks.append(_joint_check(pairs))
    # A correlation test that cannot run does not hold back columns that each passed.
    status = gravest(c.status for c in checks if (c.monitor, c.status) != (JOINT[0], "insufficient"))
    return Drift(status, tuple(checks), tuple(columns), () if isinstance(pairs, Unknown) else tuple(pairs), move)


def _check(column: ColumnDrift, reference_is_empty: bool, move: ScoreMove | Unknown) -> Check:
    name, found = column.name, column.gravest
    when = last_nights(found.nights) if found.nights else "the current rows"
    if reference_is_empty:
        return cannot_judge("drift", name, f"{name} has no values in the reference period")
    if column.status == "insufficient":
        return cannot_judge("drift", name, f"{found.rows} rows in {when} are too few, as {MIN_ROWS} are needed")
    if column.status == "pass":
        message = f"No shift in {name} beyond chance over {when} (PSI {found.psi:.3f})."
        return Check("drift", name, "pass", message, found.psi)
    where = "" if found.segment is None else f" in the segment {found.segment}"
    message = f"{name} has shifted{where} over {when} (PSI {found.psi:.2f}): {_largest_move(found)}."
    if column.new_categories:
        message += f" New since the reference: {', '.join(f'“{each}”' for each in column.new_categories)}."
    moved = [each.segment for each in column.segments if each.status in ("watch", "fail")]
    if found.segment is None and len(moved) == 1 < len(column.segments):
        message += f" Among segments it shows only in {moved[0]}."
    if isinstance(move, ScoreMove) and move.score == name and move.main_causes:
        message += f" It was moved mostly by {' and '.join(move.main_causes)}."
    return Check("drift", name, column.status, f"{message} {_ADVICE[column.status]}", found.psi)


def _largest_move(found: Comparison) -> str:
    before, now = np.array(found.reference_shares), np.array(found.current_shares)
    place = int(((now - before) * np.log((now + 1e-3) / (before + 1e-3)) * np.where(now > before, 2, 1)).argmax())
    label = found.bins[place]
    special = {"missing": "missing values", "sentinel": "codes such as 999", "new": "new categories"}
    what = special.get(label, f"the share of “{label}”")
    return f"{what} went from {percent(before[place])} to {percent(now[place])}"


def _joint_check(pairs: list[PairChange] | Unknown) -> Check:
    if isinstance(pairs, Unknown):
        return cannot_judge(*JOINT, pairs)
    if not pairs:
        return Check(*JOINT, "pass", "No pair of columns has changed how it moves together.")
    worst = pairs[0]
    return Check(
        *JOINT,
        worst.status,
        f"The correlation of {worst.first} with {worst.second} went from {worst.before:.2f} to {worst.now:.2f}. "
        "Check for a broken join or a changed definition.",
        abs(worst.now - worst.before),
    )


def not_judged(names: list[str], reason: str) -> Drift:
    return Drift("insufficient", tuple(cannot_judge("drift", name, reason) for name in names))
