"""A book in which one protected group, with an unmistakable name, is treated worse."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from tests.decisions.helpers import SETTINGS, Bank

GROUP = "Zorblian"
EXPANSION = {
    "kind": "expansion", "name": "ladder", "starts": "2027-01-01", "ends": "2028-12-31", "cutoffs": [650],
    "max_amount": 10_000, "max_principal": 500_000,
}  # fmt: skip


def with_a_book(folder, settings=SETTINGS, applications=4_000):
    rng, bank = np.random.default_rng(0), Bank.at(folder, settings=settings)
    is_worse, days = rng.random(applications) < 0.3, rng.integers(0, 730, applications)
    score = (rng.normal(685, 40, applications) - 35 * is_worse).round()
    applied, approved = pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"), score >= 660
    bad = rng.random(applications) < 1 / (1 + np.exp((score - 560) / 40))
    table = pd.DataFrame(
        {
            "application_id": [f"H{each}" for each in range(applications)],
            "applicant_id": [f"P{each}" for each in range(applications)],
            "applied_at": applied,
            "amount": 5_000,
            "score": score,
            "dti": rng.normal(20, 5, applications).round(1),
            "origin": np.where(is_worse, GROUP, "other"),
            "decision": np.where(approved, "approved", "declined"),
            "booked_at": applied.where(approved),
            "principal": np.where(approved, 5_000, np.nan),
            "bad": np.where(approved & (days < 365), bad, np.nan),
        }
    )
    bank.clock.now = datetime(2027, 1, 1, 9, tzinfo=UTC)
    bank.import_data(table)
    return bank
