"""Simulated 180-day programmes, run in memory or through a ledger. `benchmarks/pacing.py` runs thousands."""

import heapq
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from lender_ops.decisions.budget import Entry
from lender_ops.decisions.draw import draw
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.lottery import Entrant, Lottery
from lender_ops.decisions.standing import Standing
from lender_ops.moments import microseconds
from tests.decisions.helpers import START, request

DAYS, TAKE_UP, LARGEST = 180, 0.6, 10_000


@dataclass(frozen=True)
class Market:
    a_day: float = 6
    change_midway: float = 1
    smallest: int = 2_000
    books_within_days: float = 13
    batch_every_days: int = 0

    def applicants(self, seed, name="A"):
        rng, half = np.random.default_rng(seed), DAYS / 2
        counts = rng.poisson([self.a_day * half, self.a_day * half * self.change_midway])
        day = np.sort(rng.uniform(0, half, counts.sum()) + np.repeat([0, half], counts))
        if self.batch_every_days:
            day = day - day % self.batch_every_days + 0.4
        return pd.DataFrame(
            {
                "application_id": [f"{name}{seed}-{n}" for n in range(len(day))],
                "day": day,
                "amount": rng.integers(self.smallest, LARGEST + 1, len(day)),
                "score": rng.integers(620, 660, len(day)),
                "books_after": np.where(
                    rng.random(len(day)) < TAKE_UP, rng.uniform(0, self.books_within_days, len(day)), np.nan
                ),
            }
        )

    def history(self, seed):
        """The half year before the plan, with as many approved applicants as declined ones."""
        steady = Market(self.a_day, 1, self.smallest, self.books_within_days)
        approved = steady.applicants(seed + 1, "H").assign(score=680, decision="approved")
        table = pd.concat([steady.applicants(seed, "H").assign(decision="declined", books_after=np.nan), approved])
        applied = pd.Timestamp(START) + pd.to_timedelta(table["day"] - DAYS, unit="D")
        booked = applied + pd.to_timedelta(table["books_after"], unit="D")
        return table.assign(applied_at=applied, booked_at=booked.where(booked < START), pd=(700 - table["score"]) / 400)


def run(applicants, decide, book):
    """Returns each applicant's probability, and whether they won."""
    due, found = [], []
    for row in [*applicants.itertuples(), None]:
        while due and (row is None or due[0][0] <= row.day):
            day, winner = heapq.heappop(due)
            book(winner, START + timedelta(days=day))
        if row is not None:
            found.append(decide(row, START + timedelta(days=row.day)))
            if found[-1][1] and row.books_after >= 0:
                heapq.heappush(due, (row.day + row.books_after, row))
    probability, won = np.array(found).T
    return probability, won.astype(bool)


def approved_plan(bank):
    with bank.workspace.ledger.read() as view:
        plan = Standing.of(view).plans["spring"]
    return plan, Keys(bank.folder / "secrets/lottery.key").of(plan)


def in_memory(plan, key, applicants):
    lottery = Lottery(plan)

    def decide(row, when):
        number = draw(key, f"P-{row.application_id}")
        lottery.budget.expire(now := microseconds(when))
        probability = lottery.enter(Entrant(row.application_id, row.score, 100 * row.amount, None, number), now)
        return probability, number < probability

    def book(row, when):
        lottery.budget.enter(Entry("booked", row.application_id, 100 * row.amount, microseconds(when)))

    return *run(applicants, decide, book), lottery.budget.booked / 100


def through_the_ledger(bank, applicants):
    def decide(row, when):
        bank.clock.now = when
        answer = bank.decide(request(row.application_id, amount=row.amount, score=row.score))
        return answer.approval_probability, answer.decision == "approved"

    def book(row, when):
        bank.clock.now = when
        bank.book(row.application_id, row.amount)

    return *run(applicants, decide, book), bank.money()[1]


def is_well_paced(applicants, won, booked, cap):
    return 0.9 * cap <= booked <= cap and (applicants["day"][won] >= 0.9 * DAYS).mean() >= 0.05
