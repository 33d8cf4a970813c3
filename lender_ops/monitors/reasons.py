"""The mix of declines' first reasons. A sudden or lopsided one usually means a broken feature or a leak."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.ledger import log
from lender_ops.moments import DAY
from lender_ops.monitors.periods import MIN_ROWS, nightly_error_rate
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check, by_gravity, verdict
from lender_ops.stats.shift import shift

_CHECK = "reasons", "mix"
_MOST_READ, _MOST_SHOWN, _NIGHTS = 50_000, 12, (7, 28)
_LOPSIDED, _FEWEST = 0.9, 10
_OTHERS = "Other reasons"


@dataclass(frozen=True)
class Reason:
    text: str
    share: float
    earlier_share: float | None


@dataclass(frozen=True)
class Mix:
    check: Check
    declines: int
    nights: int
    reasons: tuple[Reason, ...]


def reason_mix(book: Book) -> Mix | None:
    """Declines under the latest policy are compared with its own earlier ones, since another has other reasons."""
    logged = log.latest_declines(book.view, book.ends_at, _MOST_READ)
    if not len(logged):
        return None
    answers = list(map(json.loads, logged["answer"].to_pylist()))
    alike = np.array([each["policy_version"] == answers[0]["policy_version"] for each in answers])
    answers = [each for each, kept in zip(answers, alike, strict=True) if kept]
    firsts = [each["reasons"][0] for each in answers]
    # A rare reason may be free text about one person.
    common = {text: place for place, (text, n) in enumerate(Counter(firsts).most_common(_MOST_SHOWN)) if n >= _FEWEST}
    codes, texts = np.array([common.get(each, len(common)) for each in firsts]), [*common, _OTHERS]
    nights_ago, mixes = (book.ends_at - logged["at"].to_numpy()[alike]) // DAY, []
    for nights in _NIGHTS:
        latest = (nights_ago < nights) & ((np.arange(len(codes)) < _MOST_READ // 2) | (len(logged) < _MOST_READ))
        now, before = (np.bincount(codes[each], minlength=len(texts)) for each in (latest, ~latest))
        shares = now / (now.sum() or 1), before / (before.sum() or 1)
        check = cannot_judge(
            *_CHECK, f"it needs {MIN_ROWS} recent declines under this policy, and {MIN_ROWS} earlier ones"
        )
        if min(now.sum(), before.sum()) >= MIN_ROWS:
            moved, most = shift(before, now), int(np.abs(shares[0] - shares[1]).argmax())
            is_real = bool(moved.p_value < nightly_error_rate(book) / len(_NIGHTS))
            message = (
                f"“{texts[most]}” came first in {percent(shares[0][most])} of declines over the last {nights} nights, "
                f"against {percent(shares[1][most])} before."
            ) + " Check the feature behind it." * is_real
            check = Check(
                *_CHECK,
                verdict(is_real, bool(moved.psi_beyond_noise >= book.settings.monitoring.material_psi)),
                message,
            )
        is_ours = np.array([bool(each.get("scored")) and "below_cutoff" in each["rules"] for each in answers]) & latest
        if (
            check.status != "fail"
            and is_ours.sum() >= MIN_ROWS
            and (tally := np.bincount(codes[is_ours])).max() > _LOPSIDED * tally.sum()
        ):
            message = (
                f"“{texts[tally.argmax()]}” comes first in {percent(tally.max() / tally.sum())} of the "
                f"model's declines."
            )
            check = Check(
                *_CHECK, "watch", f"{message} Confirm that its feature is no leak, and arrives as it did in training."
            )
        shown = (
            Reason(text, a, b if before.any() else None)
            for text, a, b in zip(texts, *(s.tolist() for s in shares), strict=True)
        )
        mixes.append(
            Mix(check, int(now.sum()), nights, tuple(each for each in shown if each.share or each.earlier_share))
        )
    judged = [each for each in mixes if each.check.status != "insufficient"]
    return min(reversed(judged or mixes), key=lambda each: by_gravity(each.check))
