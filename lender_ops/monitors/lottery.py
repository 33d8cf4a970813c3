"""Is each lottery still an experiment: fair draws, balanced groups, spending on pace, and winners left alone?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, is_one_of
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.status import PlanStatus, Status
from lender_ops.moments import DAY
from lender_ops.monitors.wording import cannot_judge, percent
from lender_ops.results import Check
from lender_ops.results import Status as Verdict
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.draws import MOST_VETOED, evidence_of_bias
from lender_ops.stats.shares import Share

MONITOR = "lottery"
_ERROR_RATE = 0.01
"""For each test, over the whole life of a plan."""
_FEWEST_EXPECTED, _FEWEST_FOR_BALANCE = 5, 20
_LEVELS = 8
_WATCHED_DAYS = 60
_QUIET_DAYS, _MISSED_ENTRANTS = 7, 15
_OFF_SHARE, _OFF_LOANS = 0.1, 10


@dataclass(frozen=True)
class Health:
    plan: PlanStatus
    entrants: int
    """People who had a chance."""
    shut_out: int
    """People who came while the draw was closed."""
    winners: int
    expected_winners: float
    vetoed: int
    even_line: float | None
    """What even spending would have reserved and booked by now, for a paced plan."""
    checks: tuple[Check, ...]


def lottery_health(book: Book, status: Status) -> tuple[Health, ...]:
    begun = [each for each in book.standing.lotteries.values() if each.plan.begins_at < book.ends_at]
    return tuple(_health(book, lottery, status[lottery.plan.name]) for lottery in begun)


def _health(book: Book, lottery: Lottery, plan: PlanStatus) -> Health:
    draws = book.applications.draws
    ours = is_one_of(draws.plan, plan.name)
    entered = ours & (draws.probability > 0)
    rows = np.flatnonzero(entered)[np.argsort(draws.application[entered])]
    place, probability, won = draws.application[rows], draws.probability[rows], draws.won[rows]
    overruled, reached = book.applications.override[place], ~book.applications.fell_back[place]
    over_at = min(lottery.plan.over_at, book.ends_at)
    elapsed = max(over_at - lottery.plan.begins_at, 0) / DAY
    line = None if lottery.file.probability else lottery.even_line(elapsed)
    checks: tuple[Check, ...] = ()
    if book.ends_at - over_at < _WATCHED_DAYS * DAY:
        checks = (
            _winners(plan.name, probability, won),
            _balance(book, plan.name, place, probability, won),
            _spend(book, lottery, plan, line, elapsed, book.applications.day[draws.application[ours]]),
            _vetoes(plan.name, Share.of(overruled, won & reached), int((overruled & ~won).sum())),
        )
    even_line = None if line is None else line / book.settings.minor_units
    counts = len(won), int((ours & ~entered).sum()), int(won.sum()), float(probability.sum())
    plan = replace(plan, charged_off=book.lent_and_lost(plan.name)[1] / book.settings.minor_units)
    return Health(plan, *counts, int((overruled & won).sum()), even_line, checks)


def _winners(name: str, probability: Floats, won: Mask) -> Check:
    subject, expected = f"{name}: winners", float(probability.sum())
    biased = evidence_of_bias(probability, won, np.ones((1, len(won)), bool))[0] >= 1 / _ERROR_RATE
    if expected < _FEWEST_EXPECTED and not biased:
        return cannot_judge(MONITOR, subject, f"the draws so far should give fewer than {_FEWEST_EXPECTED} winners")
    message = f"{won.sum():,} of {len(won):,} entrants won, where their logged probabilities give {expected:,.1f}."
    advice = " Stop the plan, and find out whether applicant ids are being chosen or the key has leaked."
    return Check(MONITOR, subject, "fail" if biased else "pass", message + advice * bool(biased), float(won.sum()))


def _balance(book: Book, name: str, place: Ints, probability: Floats, won: Mask) -> Check:
    subject = f"{name}: balance"
    if probability.sum() < _FEWEST_FOR_BALANCE:
        return cannot_judge(MONITOR, subject, f"it needs draws that should give {_FEWEST_FOR_BALANCE} winners")
    among = np.zeros(len(book.applications), bool)
    among[place] = True
    features = book.features(among)
    columns = {
        "score": pa.chunked_array([book.applications.plain_score[among]]),
        "segment": book.applications.segment.filter(among),
    }
    columns["amount"] = pc.divide(book.details(among, ["amount"])["amount"], float(book.settings.minor_units))
    columns |= dict(zip(features.column_names, features.columns, strict=True))
    groups = {label: rows for each in columns.items() for label, rows in _groups(*each) if 0 < rows.sum() < len(rows)}
    if not groups:
        return cannot_judge(MONITOR, subject, "the entrants do not differ in any recorded way")
    evidence = evidence_of_bias(probability, won, np.array(list(groups.values())))
    if evidence.max() < len(groups) / _ERROR_RATE:
        return Check(MONITOR, subject, "pass", f"Winners are like other entrants, in {len(groups)} groups compared.")
    label, rows = list(groups.items())[int(evidence.argmax())]
    message = (
        f"Among entrants with {label}, {won[rows].sum():,} won where {probability[rows].sum():,.1f} were expected. "
        "Find out whether winners' details are being changed after the draw, or the draw is being steered."
    )
    return Check(MONITOR, subject, "fail", message)


def _groups(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, Mask]]:
    if pa.types.is_string(column.type):
        yield f"no {name}", column.is_null().to_numpy()
        tally = pc.value_counts(column.drop_null()).to_pylist()
        for level in sorted(tally, key=lambda each: -each["counts"])[:_LEVELS]:
            if level["counts"] >= _FEWEST_FOR_BALANCE:
                yield f"{name} {level['values'][:60]}", is_one_of(column, level["values"])
        return
    values = floats(column)
    yield f"no {name}", np.isnan(values)
    if len(stated := values[np.isfinite(values)]):
        low, middle, high = np.quantile(stated, [0.1, 0.5, 0.9], method="lower")
        for edge in (low, middle):
            yield f"{name} up to {edge:,.6g}", values <= edge
        for edge in (middle, high):
            yield f"{name} over {edge:,.6g}", values > edge


def _spend(book: Book, lottery: Lottery, plan: PlanStatus, line: float | None, elapsed: float, days: Floats) -> Check:
    committed, money = lottery.budget.committed, book.settings.money
    status: Verdict = "pass"
    message = f"{money(committed)} of {money(lottery.cap)} is reserved or booked"
    message += "." if line is None else f", and an even pace would give {money(line)}."
    quiet_days = min(book.day - days.max(initial=-np.inf), elapsed)
    usually_come = not len(days) or len(days) / max(elapsed - quiet_days, 1) * quiet_days >= _MISSED_ENTRANTS
    if committed > lottery.cap:
        status, message = "fail", f"{message} Bookings have breached the cap: see the alerts."
    elif plan.state != "active":
        message += f" The plan {'has' if plan.state == 'ended' else 'is'} {plan.state}."
    elif quiet_days >= _QUIET_DAYS and usually_come:
        status = "watch"
        message += (
            f" Nobody has been drawn for {quiet_days:.0f} days. Check that requests carry applicant_id, and the "
            "plan's pd and score_version."
        )
    elif trouble := _off_pace(lottery, elapsed):
        status, message = "watch", f"{message} {trouble}"
    return Check(MONITOR, f"{plan.name}: spend", status, message, committed / lottery.cap)


def _off_pace(lottery: Lottery, elapsed_days: float) -> str | None:
    if elapsed_days >= 0.9 * lottery.schedule.days:
        return None
    if lottery.file.probability:
        return None if lottery.is_open else "The draw has closed early, so later applicants are not in the test."
    slack = max(_OFF_SHARE * lottery.cap, _OFF_LOANS * lottery.largest)
    is_off = abs(lottery.budget.committed - lottery.even_line(elapsed_days)) > slack
    return "Check the volume of eligible applicants, and the bookings feed." if is_off else None


def _vetoes(name: str, vetoed: Share, picked: int) -> Check:
    subject = f"{name}: vetoes"
    if not vetoed.trials:
        return cannot_judge(MONITOR, subject, "nobody has won yet")
    rate = vetoed.estimate()
    status: Verdict = "fail" if rate.low > MOST_VETOED else "watch" if rate.value > MOST_VETOED else "pass"
    message = f"{vetoed.events:,.0f} of {vetoed.trials:,.0f} winners ({percent(rate.value)}) were later declined."
    if picked:
        message += f" {picked:,} who lost were approved by hand, outside the budget, and do not count as random."
    if status != "pass":
        message += " The loans that remain are hand-picked. Make the refusal a check that comes before the draw."
    return Check(MONITOR, subject, status, message).showing(rate)
