"""Has the mix of servicing changed since today's labels were made?"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, last_day
from lender_ops.book.spells import AT_BOOKING_DAYS, DETAILS, coded
from lender_ops.monitors.periods import MIN_ROWS, nightly_error_rate
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, verdict
from lender_ops.servicing.health import MONITOR
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.shift import shift

_RECENT_DAYS, _EARLIER_DAYS, _FEWEST, _NAMED = (28, 91), 730, 30, 30
_ADVICE = (
    " Labels made earlier may not hold. Run the servicing test, and review the models and evidence that rest on them."
)


def mix_checks(book: Book) -> Iterator[Check]:
    """The latest spells are compared with those of the two years before, which made today's labels."""
    spells = book.spells
    if not len(spells.stated):
        return
    since = floats(spells.stated["servicing_from"])
    since = np.where(np.isnan(since), book.applications.day[spells.stated_owner], since)
    described = {"policy": coded(spells.stated["servicing_policy"])} | {
        words: coded(spells.stated[name]) for name, words in DETAILS.items()
    }
    if spells.reaged.any():
        described["re-ageing"] = (
            ("no", "yes"),
            np.nan_to_num(floats(spells.stated["servicing_reaged"])).astype(np.int64),
        )
    is_later = since > book.applications.booked_or_applied[spells.stated_owner] + AT_BOOKING_DAYS
    for subject, (names, codes) in described.items():
        if names:
            yield _mix(book, subject, names, codes[codes >= 0], since[codes >= 0], is_later[codes >= 0])


def _mix(book: Book, subject: str, names: tuple[str, ...], codes: Ints, since: Floats, is_later: Mask) -> Check:
    """Spells set at booking are compared apart from later ones, which they would swamp."""
    common = np.argsort(-np.bincount(codes), kind="stable")[:_NAMED]
    place = np.full(len(names), len(common))
    place[common] = np.arange(len(common))
    ago, labels, found = last_day(since) - since, [*(names[each] for each in common), "rare values"], []
    looks = list(product(_RECENT_DAYS, np.unique(is_later)))
    for days, stage in looks:
        now, before = (
            np.bincount(place[codes[each & (is_later == stage)]], minlength=len(labels))
            for each in (ago < days, (ago >= days) & (ago < _EARLIER_DAYS))
        )
        if now.sum() >= _FEWEST and before.sum() >= MIN_ROWS:
            moved = now / now.sum() - before / before.sum()
            is_real = bool(shift(before, now).p_value < nightly_error_rate(book) / len(looks))
            distance, most = float(np.abs(moved).sum() / 2), int(moved.argmax())
            status = verdict(is_real, distance >= book.settings.servicing.material_mix)
            message = (
                f"The {subject} “{labels[most]}” has {percent(now[most] / now.sum())} of the spells begun "
                f"{'after' if stage else 'at'} booking in the latest {days} days, against "
                f"{percent(before[most] / before.sum())} before.{_ADVICE * (status == 'fail')}"
            )
            found.append((distance * is_real, Check(MONITOR, f"mix of {subject}", status, message)))
    lack = f"it needs {_FEWEST} dated spells in the latest {_RECENT_DAYS[-1]} days, and {MIN_ROWS} before"
    return max(found, key=lambda each: each[0])[1] if found else cannot_judge(MONITOR, f"mix of {subject}", lack)
