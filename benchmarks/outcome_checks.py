"""How often each check raises an alarm on a healthy shadow-world lender, through the real import and night.

python -m benchmarks.outcome_checks [LENDERS [SEED]]
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from lender_ops import Lender
from lender_ops.bundled import bundled
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import simulate

NIGHTS_EACH, DAYS_APART = 4, 37


def nights(seed):
    scenario = Scenario.shipped("consumer").model_copy(update={"changes": (), "applications_a_day": 30})
    last = date(2026, 12, 31) - timedelta(days=seed % 365)
    world = simulate(scenario, last, seed)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(bundled("simulation") / "consumer.settings.toml", f"{folder}/lender-ops.toml")
        with Lender.open(folder, database_url="") as lender:
            lender.import_data(exports.originations(world))
            lender.import_data(exports.performance(world))
            found = [lender.nightly(last - timedelta(days=DAYS_APART * back)) for back in reversed(range(NIGHTS_EACH))]
    return Counter((c.monitor, c.subject, c.status) for night in found for c in night.checks)


def main(lenders=30, seed=2027_000):
    with ProcessPoolExecutor() as pool:
        found = sum(pool.map(nights, range(seed, seed + lenders)), Counter())
    alarms = {key: count for key, count in sorted(found.items()) if key[2] in ("watch", "fail")}
    judged = sum(count for key, count in found.items() if key[2] != "insufficient")
    print(f"{lenders} healthy lenders, {NIGHTS_EACH} nights each: {sum(alarms.values())} alarms in {judged:,} checks")
    for key, count in alarms.items():
        print(f"  {count} {' / '.join(key)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
