"""Eight processes make 100,000 distinct requests, with retries and repeat applicants, while being killed."""

import sys
import time

from benchmarks.lenders import databases, new_database
from tests.decisions.crashes import under_fire

CAP = 15_000_000
"""Reached well before the end, so that the rest run against a budget that is full but for releases and expiries."""

if __name__ == "__main__":
    for kind in databases():
        with new_database(kind) as (folder, url):
            start = time.perf_counter()
            found = under_fire(folder, url, 8, 13_200, CAP, 2, seed=int(sys.argv[1]) if sys.argv[1:] else 0)
            figures = ", ".join(f"{name} {value:,.0f}" for name, value in found.items())
            print(f"{kind}: {figures} of a cap of {CAP:,}, in {time.perf_counter() - start:.0f} s", flush=True)
