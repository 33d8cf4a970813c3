"""Synthetic data for the benchmarks."""

import numpy as np
import pandas as pd
from scipy import special

NUMERIC = [f"n{i:02}" for i in range(20)]
CATEGORICAL = [f"c{i}" for i in range(10)]
_LEVELS = (2, 3, 4, 5, 8, 12, 20, 50, 50, 500)
LAST_DAY = pd.Timestamp("2026-06-30")
SETTINGS = f"""
[score]
higher_is = "safer"
cutoff = 640
[outcome]
horizon_months = 12
[features]
numeric = {NUMERIC}
categorical = {CATEGORICAL}
"""


def features(rng, rows):
    """Thirty correlated columns: normal, skewed, counts and mostly zero, some with gaps, and long-tailed labels."""
    factor = rng.standard_normal(rows)
    columns = {}
    for place, name in enumerate(NUMERIC):
        z = 0.5 * factor + 0.866 * rng.standard_normal(rows)
        values = (
            50 + 10 * z,
            1000 * np.exp(0.8 * z),
            np.maximum(np.round(1 + 1.5 * z), 0),
            400 * np.maximum(z - 1.2, 0),
        )
        gaps = rng.random(rows) < (0, 0, 0.001, 0.03, 0.3)[place % 5]
        columns[name] = np.where(gaps, np.nan, values[place % 4].round(2))
    for name, levels in zip(CATEGORICAL, _LEVELS, strict=True):
        shares = 1 / np.arange(1, levels + 1) ** 1.3
        draw = special.ndtr(0.3 * factor + 0.954 * rng.standard_normal(rows))
        codes = np.minimum(np.searchsorted(shares.cumsum() / shares.sum(), draw), levels - 1)
        columns[name] = pd.array([f"{name}_{level}" for level in range(levels)], dtype="str").take(codes)
    return pd.DataFrame(columns)


def tape(seed, rows, days, tested=0):
    """A flat loan tape: an application on each row, with its decision, booking and latest state.

    `tested` is the chance of approval below the cutoff.
    """
    rng = np.random.default_rng(seed)
    table = features(rng, rows)
    applied = LAST_DAY - pd.to_timedelta(np.sort(rng.integers(0, days, rows))[::-1], unit="D")
    log_odds = -2.6 + 0.06 * (table["n00"] - 50) + 0.6 * rng.standard_normal(rows)
    score = (560 - 45 * log_odds).round()
    approved = score >= 640
    if tested:
        table["approval_probability"] = np.where(approved, 1, tested)
        approved = rng.random(rows) < table["approval_probability"]
    booked = approved & (rng.random(rows) < 0.8)
    amount = (8000 * np.exp(0.5 * rng.standard_normal(rows))).round(-1)
    lost_after = 90 + rng.exponential(275, rows) / special.expit(log_odds)
    paid_after = np.minimum(rng.exponential(1500, rows), 1095)
    closed_at = applied + pd.to_timedelta(np.minimum(lost_after, paid_after).round().to_numpy(), unit="D")
    closed = closed_at <= LAST_DAY
    return table.assign(
        application_id=[f"{value:012x}" for value in rng.permutation(rows) * 104_729],
        applicant_id=[f"P{value:08}" for value in rng.integers(0, 10**8, rows)],
        applied_at=applied,
        amount=amount,
        score=score.astype(int),
        pd=special.expit(log_odds).round(5),
        segment=rng.choice(["direct", "broker", "partner"], rows),
        decision=np.where(approved, "approved", "declined"),
        booked_at=applied.where(booked),
        principal=np.where(booked, amount, np.nan),
        as_of=pd.Series(LAST_DAY, index=table.index).where(booked),
        status=pd.Series(np.select([~closed, lost_after < paid_after], ["open", "charged_off"], "paid_off")).where(
            booked
        ),
        status_at=closed_at.where(booked & closed),
        days_past_due=np.where(booked & ~closed, 0, np.nan),
    )
