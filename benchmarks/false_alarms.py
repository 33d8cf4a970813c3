"""The nightly drift rule over simulated years: false alarms with no drift, and how soon a real shift fails.

    python -m benchmarks.false_alarms [YEARS [SEED]]

It calls the night's own `judge` with the default settings, on 30 features and a segment, without a ledger.
"""

import os
import sys
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pyarrow as pa

from benchmarks import books
from lender_ops.monitors.baseline import Baseline
from lender_ops.monitors.drift import judge
from lender_ops.monitors.periods import NIGHTS
from lender_ops.settings import Monitoring

REFERENCE_ROWS = 20_000
SEGMENT = "c1"
DEFAULTS = Monitoring()


def columns(table):
    return {name: table[name].to_numpy() if name in books.NUMERIC else pa.array(table[name]) for name in table}


def verdict(baseline, nights):
    ago = np.arange(len(nights))[::-1].repeat(nights[0].shape[1])
    error_rate = DEFAULTS.false_alarm_nights_per_year / 365
    return judge(baseline, np.hstack(nights), ago, NIGHTS, error_rate, DEFAULTS.material_psi)


def quarter(task):
    """91 nights against a fresh reference, and then a shift of half a standard deviation in each of five columns."""
    rows, seed = task
    rng = np.random.default_rng([rows, seed])
    reference = books.features(rng, REFERENCE_ROWS)
    baseline = Baseline(columns(reference), SEGMENT)
    calm, found = deque(maxlen=NIGHTS[-1]), Counter()
    per_draw = max(20_000 // rows, 1)
    drawn = []
    for night in range(-NIGHTS[-1] + 1, 91):
        drawn = drawn or np.hsplit(baseline.encode(columns(books.features(rng, rows * per_draw))), per_draw)
        calm.append(drawn.pop())
        if night >= 0:
            found["alarm nights"] += verdict(baseline, calm).status in ("watch", "fail")
    for name in ("n00", "n04", "n01", "n02", "n03"):  # normal, normal with 30% missing, skewed, counts, mostly zero
        nights, failed = calm.copy(), False
        for night in (1, 2):
            table = books.features(rng, rows)
            table[name] += 0.5 * reference[name].std()
            nights.append(baseline.encode(columns(table)))
            failed = failed or verdict(baseline, nights)[name].status == "fail"
            found[f"failed by night {night}"] += failed
        found["shifts"] += 1
    return found


def main(years=5, seed=2027_000):
    with ProcessPoolExecutor() as pool:
        for rows in (200, 2_000, 20_000):
            found = sum(pool.map(quarter, [(rows, seed + i) for i in range(4 * years)]), Counter())
            print(
                f"{rows:>6,} rows a night: {found['alarm nights'] / years:.2f} alarm nights a year over {years} years; "
                f"of {found['shifts']} shifts, {found['failed by night 1']} failed on night 1 and "
                f"{found['failed by night 2']} by night 2",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
