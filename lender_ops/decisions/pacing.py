"""Spreads a budget over a plan's dates. It sees only earlier applicants, so a logged probability is a true one."""

import math
from dataclasses import dataclass

from lender_ops.decisions.budget import Budget

FASTEST = 25.0
"""The most by which pacing multiplies the planner's rates."""
HIGHEST_PROBABILITY = 0.9
_MEMORY_DAYS, _PRIOR_DAYS = 10.0, 3.0
_PRIOR_LOANS = 10
_CATCH_UP_DAYS, _LEAST_GAIN, _MOST_CORRECTION = 25.0, 3.5, 3.0
_SHORTEST_DAYS = 0.3
_STILL_TO_BOOK = 0.7
"""Open offers are taken less often than offers at large, since the keenest have already booked."""
_SMALL_BUDGET_LOANS, _SMALL_BUDGET_EARLY = 50, 0.07


@dataclass(frozen=True)
class Schedule:
    """Amounts are minor units, and `flow` is the principal that the planner's rates would offer in a day."""

    days: float
    held_days: float
    largest: int
    flow: float
    take_up: float

    def days_of_offers(self, days: float, take_up: float) -> float:
        """How many days' offers still count against the cap after so many: the latest count whole, taken or not."""
        return take_up * max(days - self.held_days, 0) + min(days, self.held_days)

    def days_until(self, days_of_offers: float, take_up: float) -> float:
        """The inverse of `days_of_offers`."""
        return max(days_of_offers - self.held_days, 0) / take_up + min(days_of_offers, self.held_days)


def faded(flow: float, days: float) -> float:
    """`flow` is a running sum of rate × amount over the draws, in which old ones count for less."""
    return flow * math.exp(-max(days, 0) / _MEMORY_DAYS)


def take_up_so_far(schedule: Schedule, budget: Budget) -> float:
    prior = _PRIOR_LOANS * schedule.largest
    return min((budget.seasoned_booked + schedule.take_up * prior) / (budget.seasoned_offered + prior), 1)


def pace(schedule: Schedule, cap: float, budget: Budget, flow: float, elapsed: float) -> float:
    """The multiple of the planner's rates that heads back to an even line, and fills the cap at the end."""
    seen_days = _MEMORY_DAYS - faded(_MEMORY_DAYS, elapsed)
    prior_days = faded(_PRIOR_DAYS, elapsed)
    a_day = (flow + schedule.flow * prior_days) / (seen_days + prior_days)
    take_up, left = take_up_so_far(schedule, budget), schedule.days - elapsed
    outlasting = max(1 - left / schedule.held_days, 0)
    kept = outlasting + (1 - outlasting) * take_up * _STILL_TO_BOOK
    room = max(cap - budget.booked - kept * budget.reserved, schedule.largest)
    # A few offers left untaken are a large share of a small budget, so it ends early enough to offer them again.
    smallness = min(_SMALL_BUDGET_LOANS * schedule.largest / cap, 1)
    early = 0 if left > schedule.days / 10 else _SMALL_BUDGET_EARLY * schedule.days * smallness
    steady = room / schedule.days_of_offers(max(left - early, _SHORTEST_DAYS), take_up)
    even = cap / schedule.days_of_offers(schedule.days, take_up)
    wanted = even + (steady - even) * max(left / _CATCH_UP_DAYS, _LEAST_GAIN)
    wanted = min(max(wanted, steady / _MOST_CORRECTION), steady * _MOST_CORRECTION)
    return wanted / max(a_day, wanted / FASTEST)
