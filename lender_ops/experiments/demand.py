"""The applicants that a plan can expect, from the lender's own recent book."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, last_day
from lender_ops.decisions.plan_files import LendingFile
from lender_ops.moments import date_of
from lender_ops.results import Unknown
from lender_ops.stats import Floats, Ints, Mask
from lender_ops.stats.ranking import MIN_OF_EACH
from lender_ops.stats.surrogate import logistic_trend

_RECENT_DAYS, _LONGEST_DAYS = 84, 364
_ENOUGH, _FEWEST = 200, 10
_STALE_DAYS = 45
_FEWEST_MATURED = 100
_MOST_UNREACHED = 0.1


@dataclass(frozen=True)
class Demand:
    """One figure for each step. Amounts are minor units."""

    a_day: Floats
    amount: Floats
    amount_squared: Floats
    sizes: Floats
    """Amounts that span their distribution, for all the steps together."""
    bad_rate: Floats | None
    take_up: float
    assumptions: tuple[str, ...]


def recent(book: Book, among: Mask) -> tuple[Mask, int, float]:
    """Those in the latest twelve weeks, or in the latest year if they are few; its length, and its last day."""
    days = book.applications.day
    last = last_day(days[days < book.day]) if (days < book.day).any() else last_day(days)
    if np.isnan(last):
        return among & False, 0, last
    for length in (_RECENT_DAYS, _LONGEST_DAYS):
        first = max(last - length + 1, float(np.fmin.reduce(days)))
        if (chosen := among & book.applications.between(first, last)).sum() >= _ENOUGH:
            break
    # Where dates are whole months, the window holds everything since the date before it.
    before = last_day(days[days < first])
    return chosen, int(last - before if first - before <= 31 else last - first + 1), last


def demand_for(book: Book, file: LendingFile, floors: Floats, top: float, comparable: bool) -> Demand | Unknown:
    """`comparable` says that the book's scores are of the plan's version."""
    applications, assume, steps = book.applications, file.assume, len(floors)
    in_band = (applications.safety >= floors[-1]) & (applications.safety < top) & ~applications.knocked_out & comparable
    if file.max_pd is not None:
        in_band &= ~(applications.pd > file.max_pd)
    chosen, days, last = recent(book, in_band)
    eligible, amount = _eligible(book, chosen, book.settings.in_minor_units(file.max_amount))
    step = np.searchsorted(-floors, -applications.safety[eligible])
    count, stated = np.bincount(step, minlength=steps).astype(float), ~np.isnan(amount)
    assumptions = []
    if assume.applications_a_day:
        a_day = assume.applications_a_day * (count + 1) / (count + 1).sum()
        assumptions.append(f"The plan assumes {assume.applications_a_day:g} eligible applicants a day.")
    elif count.sum() >= _FEWEST:
        a_day = count / days
        assumptions.append(
            f"Volume and amounts are those of the {count.sum():,.0f} eligible people who applied in the {days} days to "
            f"{date_of(last)}{', which is long ago' * bool(book.day - last > _STALE_DAYS)}."
        )
    else:
        return Unknown(
            f"the book has {count.sum():.0f} recent applicants whom this plan could draw, and {_FEWEST} are needed. "
            "Import declined applications too, or give applications_a_day and amount under [assume] in the plan"
        )
    if assume.amount:
        means = np.full((2, steps), book.settings.in_minor_units(assume.amount)) ** [[1.0], [2.0]]
        assumptions.append(f"The plan assumes loans of {book.settings.money(means[0, 0])}.")
    elif stated.any():
        means = np.array([_means(step[stated], amount[stated] ** power, steps) for power in (1, 2)])
    else:
        return Unknown("those applications have no amount. Import it, or give amount under [assume] in the plan")
    sizes = means[0, :1] if assume.amount else spread_of(amount[stated])
    bad_rate, source = _bad_rates(book, file, eligible, step, steps)
    if not assume.bad_rate:
        bad_rate, source = _with_outcomes(book, in_band, floors, bad_rate, source)
    take_up, take_up_source = _take_up(book, file)
    return Demand(a_day, means[0], means[1], sizes, bad_rate, take_up, (*assumptions, take_up_source, source))


def spread_of(amounts: Floats) -> Floats:
    """The mean of each fiftieth, which keeps the weight of the largest loans."""
    return np.array([part.mean() for part in np.array_split(np.sort(amounts), min(len(amounts), 50))])


def _eligible(book: Book, chosen: Mask, largest: int) -> tuple[Mask, Floats]:
    """Small enough, and each person once."""
    details = book.details(chosen, ["amount", "applicant_id"])
    amount = floats(details["amount"])
    small = np.flatnonzero(~(amount > largest) & ~(amount == 0))
    person = pc.coalesce(details["applicant_id"], details["application_id"]).take(small).combine_chunks()
    firsts = np.sort(small[np.unique(person.dictionary_encode().indices.to_numpy(), return_index=True)[1]])
    eligible = np.zeros_like(chosen)
    eligible[np.flatnonzero(chosen)[firsts]] = True
    return eligible, amount[firsts]


def _means(step: Ints, values: Floats, steps: int) -> Floats:
    """A step with no values takes the mean of all."""
    count = np.bincount(step, minlength=steps)
    return np.where(count, np.bincount(step, values, steps) / np.maximum(count, 1), values.mean())


def _bad_rates(book: Book, file: LendingFile, eligible: Mask, step: Ints, steps: int) -> tuple[Floats | None, str]:
    caveat = "It is a guess that sizes the budget, and is not evidence."
    if file.assume.bad_rate:
        return np.full(steps, file.assume.bad_rate), f"The bad rate is the plan's own. {caveat}"
    pd, safety = book.applications.pd[eligible], book.applications.safety[eligible]
    if (stated := ~np.isnan(pd)).sum() > len(pd) / 2:
        rates = _means(step[stated], pd[stated], steps)
        return np.clip(rates, 0.001, 0.999), f"The bad rate is the mean of your own PDs. {caveat}"
    outcomes, scores = book.outcomes(), book.applications.safety[book.loans]
    if len(safety) and not isinstance(outcomes, Unknown):
        known = outcomes.matured & ~np.isnan(scores)
        bad = outcomes.bad[known]
        if min(bad.sum(), (~bad).sum()) >= MIN_OF_EACH and scores[known].std():
            rates = np.array([logistic_trend(scores[known], bad, at)[0] for at in _by_step(safety, step, steps)])
            return rates, f"The bad rate extends your matured loans' trend with the score. {caveat}"
    return None, "There are no PDs or matured loans to suggest a bad rate, so intervals are at their widest, at 50%."


def _with_outcomes(
    book: Book, in_band: Mask, floors: Floats, guess: Floats | None, source: str
) -> tuple[Floats | None, str]:
    """A step's own matured loans replace the guess. A hand-picked few, or its best scores alone, can only raise it."""
    applications, outcomes = book.applications, book.outcomes()
    if guess is None or isinstance(outcomes, Unknown):
        return guess, source
    rates, step, loans = guess.copy(), np.searchsorted(-floors, -applications.safety), 0
    for each in range(len(floors)):
        here = in_band & (step == each)
        found = outcomes.bads(here[book.loans])
        if not isinstance(found, Unknown) and found.trials >= _FEWEST_MATURED:
            picked = applications.hand_picked[here & book.loans].mean() > 0.5 > applications.approved[here].mean()
            worst = applications.safety[here & book.spread(outcomes.matured)].min(initial=np.inf)
            is_shallow = (applications.safety[here] < worst).mean() > _MOST_UNREACHED
            rates[each] = max(found.rate, guess[each] if picked or is_shallow else 0.001)
            loans += round(found.trials) * bool(rates[each] != guess[each])
    if loans:
        source += f" In steps with enough matured loans of their own, {loans:,} in all, their rate is used instead."
    return np.minimum(rates, 0.999), source


def _by_step(safety: Floats, step: Ints, steps: int) -> Iterator[Floats]:
    return (safety[step == each] if (step == each).any() else safety for each in range(steps))


def _take_up(book: Book, file: LendingFile) -> tuple[float, str]:
    """Among the riskier half of recent offers, who are the most like those in the band."""
    if file.assume.take_up:
        return file.assume.take_up, f"The plan assumes that {file.assume.take_up:.0%} of offers are taken."
    applications = book.applications
    last = last_day(applications.booked_day, applications.day[book.loans]) - file.offer_days
    offers = applications.approved & applications.between(last - _LONGEST_DAYS, last)
    if (scored := offers & ~np.isnan(applications.safety)).sum() >= 2 * _ENOUGH:
        offers = scored & (applications.safety <= np.median(applications.safety[scored]))
    if offers.sum() < 3 * _FEWEST or not book.loans[offers].any():
        return 1.0, "The book shows no take-up, so every offer is counted as taken. Give take_up under [assume]."
    share = float(book.loans[offers].mean())
    return share, f"Take-up is {share:.0%}, as on {offers.sum():,} of your own recent offers nearest the cutoff."
