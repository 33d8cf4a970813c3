"""Lenders with earlier tests in the ledger, and expansions that run on top of them."""

from datetime import date

import numpy as np
import pandas as pd

from tests.decisions.helpers import request

EXPANSION = {
    "kind": "expansion",
    "name": "down",
    "starts": date(2027, 1, 1),
    "ends": date(2030, 12, 31),
    "cutoffs": [650, 640],
    "shares": [0.5, 1.0],
    "max_amount": 10_000,
    "max_principal": 20_000_000,
}


def earlier_test(bad_rate, seed=0, count=3_000, scores=(640, 660), first="2025-01-01", last="2025-12-15", **columns):
    """Half are funded at random. The bank's economics break even at 10%."""
    rng = np.random.default_rng(seed)
    applied, won = pd.Series(rng.choice(pd.date_range(first, last), count)), rng.random(count) < 0.5
    bad = rng.random(count) < bad_rate
    return pd.DataFrame(
        {
            "application_id": [f"T{seed}-{number}" for number in range(count)],
            "applied_at": applied,
            "score": rng.integers(*scores, count),
            "amount": rng.integers(2_000, 10_001, count),
            "decision": np.where(won, "approved", "declined"),
            "approval_probability": 0.5,
            "booked_at": applied.where(won),
            "as_of": pd.Series(pd.Timestamp("2026-12-31"), applied.index).where(won),
            "status": pd.Series(np.where(bad, "charged_off", "open")).where(won),
            "status_at": (applied + pd.Timedelta(days=200)).where(won & bad),
            "worst_days_past_due": np.where(won & ~bad, 0, np.nan),
        }
    ).assign(**columns)


def expand(bank, history=None, **terms):
    if history is not None:
        bank.import_data(history)
    bank.propose(EXPANSION | terms, by="analyst")
    return bank.approve(terms.get("name", "down"), by="officer")


def progress(bank):
    return bank.status().expansions[-1]


def lend(bank, names, score=655):
    """Returns the winners, all booked."""
    answers = bank.decide_all([request(name, score=score) for name in names])
    winners = [answer.application_id for answer in answers if answer.decision == "approved"]
    bank.post([{"application_id": name, "booked_at": bank.clock.now} for name in winners])
    return winners


def report(bank, names, bad=()):
    """Today's servicer file."""
    late = [75 * (name in bad) for name in names]
    table = {"application_id": names, "status": "open", "days_past_due": late, "worst_days_past_due": late}
    bank.import_data(pd.DataFrame(table), as_of=bank.clock.now.date())


def vetoed(table):
    rows = (table["status"] == "open") & (table.index % 3 == 0)
    table.loc[rows, ["booked_at", "as_of", "status", "worst_days_past_due"]] = None
    return table.assign(decision=table["decision"].mask(rows, "declined"), override=rows)
