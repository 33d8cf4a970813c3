"""Compares observe-only answers with what the lender's own system decided."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow.compute as pc

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, is_one_of, places
from lender_ops.moments import DAY, date_of
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check
from lender_ops.stats.shares import Share

_WOULD_HAVE = r'"would_have":\{"decision":"(?P<decision>\w+)","route":"(?P<route>\w+)".*"rules":\[(?P<rules>.*)\]'
_LISTED, _RECENT_DAYS = 1_000, 28
_MOST_DIFFERING = 0.02


@dataclass(frozen=True)
class Difference:
    application_id: str
    ours: str
    theirs: str
    rules: str


@dataclass(frozen=True)
class Reconciliation:
    """The lottery's would-be winners count as declines here, since the lender's own system has no lottery."""

    date: date
    observed: int
    agreed: int
    we_approve_they_decline: int
    we_decline_they_approve: int
    referred: int
    unreported: int
    """The lender has not said that it approved or declined these."""
    lottery_winners: int
    differences: tuple[Difference, ...]
    """The latest thousand."""


def reconciliation(book: Book, days: int | None = None) -> Reconciliation:
    answers = book.observed_answers().sort_by("at")
    answers = answers.filter(floats(answers["at"]) >= (book.ends_at - days * DAY if days else -np.inf))
    place = places(answers["application_id"], book.applications.ids)
    parts = pc.extract_regex(answers["answer"], _WOULD_HAVE)
    decision, route, rules = (pc.struct_field(parts, name) for name in ("decision", "route", "rules"))
    won = is_one_of(decision, "approved") & is_one_of(route, "lottery", "expansion")
    approved, referred = is_one_of(decision, "approved") & ~won, is_one_of(decision, "referred")
    they_approved, they_declined = (
        np.append(each, False)[place] for each in (book.applications.approved, book.applications.declined)
    )
    looser, stricter = approved & they_declined, ~approved & ~referred & they_approved
    reported = (they_approved | they_declined) & ~referred
    differences = tuple(
        Difference(
            answers["application_id"][row].as_py(),
            *(("approved", "declined") if looser[row] else ("declined", "approved")),
            rules[row].as_py().replace('"', ""),
        )
        for row in np.flatnonzero(looser | stricter)[::-1][:_LISTED]
    )
    masks = reported & ~looser & ~stricter, looser, stricter, referred, ~reported & ~referred, won
    agreed, only_we, only_they, referrals, unreported, winners = (int(mask.sum()) for mask in masks)
    return Reconciliation(
        date_of(book.day), len(answers), agreed, only_we, only_they, referrals, unreported, winners, differences
    )


def observed_checks(book: Book) -> Iterator[Check]:
    if not any(policy.observe_only for _, policy in book.standing.policies):
        return
    found, monitor, subject = reconciliation(book, _RECENT_DAYS), "observe_only", "agreement"
    if not found.observed:
        return
    differing = found.we_approve_they_decline + found.we_decline_they_approve
    if found.referred + found.unreported > found.observed / 2:
        lack = f"of {found.observed:,} observed answers, {found.referred:,} were referrals and {found.unreported:,}"
        yield cannot_judge(monitor, subject, f"{lack} have no decision of yours to compare with")
        return
    share = Share(differing, differing + found.agreed)
    message = (
        f"Over {_RECENT_DAYS} days, {differing:,} of {share.trials:,} observed answers ({percent(share.rate)}) differ "
        f"from your own decision.{' The reconcile command lists them.' * bool(differing)}"
    )
    yield Check(monitor, subject, "watch" if share.rate > _MOST_DIFFERING else "pass", message).showing(
        share.estimate()
    )
