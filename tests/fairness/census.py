"""Made-up surname and ZIP tables, and applicants who are drawn from them."""

from itertools import product
from string import ascii_uppercase

import numpy as np
import pandas as pd

SETTINGS = """
[protected.race]
reference = "white"
estimate = "bisg"
[fairness]
surname_table = "surnames.csv"
zip_table = "zips.csv"
"""
NAMES = ["".join(each) + "SON" for each in product(ascii_uppercase[:20], repeat=2)]


def applicants(folder, seed, rows=20_000, ratio=0.75, neighbourhood=0.0):
    """Writes the tables. `neighbourhood` lowers everyone's approval where the minority lives."""
    rng, sizes = np.random.default_rng(seed), np.array([0.75, 0.25])
    by_name, by_zip = (rng.dirichlet(4 * sizes, count) for count in (len(NAMES), 200))
    by_name, by_zip = by_name / by_name.sum(axis=0), by_zip / by_zip.sum(axis=0)
    zips = [f"{number:05}" for number in range(1_000, 1_200)]
    chances = by_name * sizes / (by_name @ sizes)[:, None]
    pd.DataFrame({"name": NAMES, "white": chances[:, 0], "black": chances[:, 1]}).to_csv(
        folder / "surnames.csv", index=False
    )
    heads = (1e7 * by_zip * sizes).round()
    pd.DataFrame({"zip": zips, "white": heads[:, 0], "black": heads[:, 1]}).to_csv(folder / "zips.csv", index=False)
    black = rng.random(rows) < sizes[1]
    name, place = (
        np.where(black, *(rng.choice(len(table), rows, p=table[:, group]) for group in (1, 0)))
        for table in (by_name, by_zip)
    )
    chance = 0.75 * np.where(black, ratio, 1) - neighbourhood * (heads[:, 1] / heads.sum(axis=1))[place]
    return pd.DataFrame(
        {
            "application_id": np.arange(rows),
            "surname": np.array(NAMES)[name],
            "zip": np.array(zips)[place],
            "decision": np.where(rng.random(rows) < chance, "approved", "declined"),
            "truth": np.where(black, "black", "white"),
        }
    )
