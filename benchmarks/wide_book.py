"""A book with 300 features, half of them mostly missing and one with 10,000 categories, and 12 rows for each loan."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import special

NUMERIC, CATEGORICAL = [f"n{each}" for each in range(290)], [f"c{each}" for each in range(10)]
SETTINGS = f"""rehearsal = true
[score]
higher_is = "safer"
cutoff = 640
[outcome]
horizon_months = 12
[economics]
margin = 0.15
loss_given_default = 0.6
share_of_bads_by_horizon = 0.5
[retention]
months = 0
[features]
numeric = {NUMERIC}
categorical = {CATEGORICAL}
[protected.sex]
reference = "male"
[servicing.policies.ours]
approved = "The credit committee"
[servicing.policies.agency]
approved = "The credit committee"
"""
_LEVELS, _LAST_DAY, _DAYS, _A_PIECE = (
    (2, 3, 5, 8, 12, 20, 50, 200, 1_000, 10_000),
    pd.Timestamp("2026-06-30"),
    1_500,
    50_000,
)


def applications(rng, numbers, of):
    rows, factor = len(numbers), rng.standard_normal(len(numbers))
    columns = {}
    for place, name in enumerate(NUMERIC):
        z = 0.4 * factor + rng.standard_normal(rows)
        values = (50 + 10 * z, 1_000 * np.exp(0.8 * z), np.maximum(np.round(1 + 1.5 * z), 0))[place % 3].round(2)
        columns[name] = np.where(rng.random(rows) < (0, 0.9, 0.05, 0.97)[place % 4], np.nan, values)
    for name, levels in zip(CATEGORICAL, _LEVELS, strict=True):
        columns[name] = np.char.add("level ", (levels * rng.random(rows) ** 2).astype(int).astype(str))
    log_odds = -2.4 + 0.06 * (columns["n0"] - 50) + 0.5 * rng.standard_normal(rows)
    applied = _LAST_DAY - pd.to_timedelta(_DAYS - 1 - numbers * _DAYS // of, "D")
    score = (560 - 45 * log_odds).round()
    amount, is_booked = (
        (5_000 * np.exp(0.5 * rng.standard_normal(rows))).round(-1),
        (score >= 640) & (rng.random(rows) < 0.9),
    )
    return pd.DataFrame(
        columns
        | {
            "application_id": [f"A{each:07}" for each in numbers],
            "applicant_id": [f"P{each:07}" for each in numbers],
            "applied_at": applied,
            "amount": amount,
            "score": score,
            "pd": special.expit(log_odds).round(5),
            "sex": rng.choice(["male", "female"], rows),
            "decision": np.where(score >= 640, "approved", "declined"),
            "booked_at": applied.where(is_booked),
            "principal": np.where(is_booked, amount, np.nan),
        }
    )


def performance(rng, loans):
    """Each loan runs for a year, and its twelfth row closes it."""
    stops_paying = np.where(rng.random(len(loans)) < loans["pd"], rng.integers(1, 10, len(loans)), 99)
    for month in range(1, 13):
        late, as_of = 30 * np.maximum(month - stops_paying, 0), loans["booked_at"] + pd.offsets.MonthEnd(month + 1)
        paid = loans["principal"] * np.minimum(month, stops_paying) / 12
        rows = {
            "application_id": loans["application_id"],
            "as_of": as_of,
            "status": np.where(late > 0, "charged_off", "paid_off") if month == 12 else "open",
            "days_past_due": late,
            "balance": (loans["principal"] - paid).round(2),
            "received": (1.15 * paid).round(2),
        }
        yield pd.DataFrame(rows)[as_of <= _LAST_DAY]


def write(folder, count, seed):
    rng, writers = np.random.default_rng(seed), {}
    (folder / "lender-ops.toml").write_text(SETTINGS)
    for first in range(0, count, _A_PIECE):
        table = applications(rng, np.arange(first, min(first + _A_PIECE, count)), count)
        history = pd.concat(performance(rng, table[table["booked_at"].notna()]))
        for name, rows in (("applications", table), ("performance", history)):
            piece = pa.Table.from_pandas(rows, preserve_index=False)
            if name not in writers:
                writers[name] = pq.ParquetWriter(folder / f"{name}.parquet", piece.schema)
            writers[name].write_table(piece)
    for writer in writers.values():
        writer.close()
    behind = table.loc[table["booked_at"].notna(), ["application_id"]][-1_000:]
    behind.assign(days_past_due=3, forbearance_owed=False).to_csv(folder / "accounts.csv", index=False)
