"""How often the fairness checks fail in shadow worlds of 20,000 applicants, with a planted proxy and without."""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
from joblib import Parallel, delayed

from benchmarks.lenders import lender_with
from lender_ops.fairness.groups import Groups
from lender_ops.fairness.same_risk import Matured, penalties, same_risk_check
from lender_ops.settings import Fairness
from tests.fairness import census, worlds


def through_a_ledger(kind, seed, gaps):
    world = worlds.world(kind, seed, **gaps)
    with lender_with(worlds.settings(world)) as lender:
        lender.import_data(worlds.tape(world))
        found = lender.fairness()
    failing = {check.subject.removeprefix("group: ") for check in found.checks if check.status == "fail"}
    return [
        *failing,
        *["overall"] * (found.status == "fail"),
        *["other than the raw ratio"] * bool(failing - {"approval"}),
    ]


def on_arrays(kind, seed, gaps):
    """The same-risk test alone, with no ledger."""
    world, settings = worlds.world(kind, seed, **gaps), Fairness()
    loans = world.decisions.approved & ~world.decisions.override & np.isfinite(world.key.books_after_days)
    matured = Matured(loans, world.key.bad, loans & (world.decisions.probability < 1), world.day * 1.0, world.score)
    groups = replace(Groups.of_text("group", pa.array(world.recorded["group"].astype(str).tolist())), reference=0)
    found = penalties(groups, np.array([False, True, False]), matured, settings, settings.error_rate)
    return [same_risk_check("group", found, settings).status]


def estimated(_, seed, options):
    with lender_with(census.SETTINGS) as lender:
        table = census.applicants(lender.workspace.folder, seed, **options)
        lender.import_data(table)
        found = next(each for each in lender.fairness().groups if each.group == "black")
    rates = (table["decision"] == "approved").groupby(table["truth"]).mean()
    return found.status, {"truth": rates["black"] / rates["white"]} | found.estimators


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=1_000)
    parser.add_argument("--ledgers", type=int, default=100)
    parser.add_argument("--seed", type=int, default=5_000)
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()

    def runs(work, count, kind, **gaps):
        return Parallel(options.workers)(delayed(work)(kind, options.seed + each, gaps) for each in range(count))

    def show(work, count, kind, **gaps):
        tally = Counter(name for run in runs(work, count, kind, **gaps) for name in run)
        print(work.__name__, kind, gaps, f"of {count}:", dict(tally.most_common()), flush=True)

    for kind in ("blind", "one proxy", "ten proxies"):
        for gaps in ({}, {"risk_gap": 0.5}):
            show(on_arrays, options.worlds, kind, **gaps)
    for kind, gap in (("blind", 0.25), ("one proxy", 0.1), ("one proxy", 0.25), ("one proxy", 0.5)):
        show(on_arrays, options.worlds, kind, risk_gap=0.5, unobserved_gap=gap)
    for kind in worlds.KINDS:
        show(through_a_ledger, options.ledgers, kind, **{"risk_gap": 0.5} if kind == "blind" else {})
    for case in (
        {"ratio": 0.75},
        {"ratio": 0.82, "neighbourhood": 0.2},
        {"ratio": 0.68, "neighbourhood": -0.35},
        {"ratio": 1},
    ):
        statuses, figures = zip(*runs(estimated, options.ledgers // 5, "", **case), strict=True)
        means = {name: round(float(np.mean([each[name] for each in figures])), 3) for name in figures[0]}
        print("BISG", case, dict(Counter(statuses)), means, flush=True)


if __name__ == "__main__":
    main()
