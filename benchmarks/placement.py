"""Grades the verdict "this correction holds" on lenders of hidden severity, each through a real import.

Half are cldd's, with a severity drawn evenly from 0 to 1. The rest are our three scenarios, in pairs that share a
cutoff depth: one has no hidden confounding, and the other 0.5 to 1.5. Each has 10,000 applicants and buys about 300.
"""

import argparse
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.declined_pds import lender_of
from benchmarks.peer import Peer
from lender_ops.experiments.assessor import Assessor
from lender_ops.inference import plugins
from lender_ops.inference.corrections import USUAL
from lender_ops.inference.placement import placement
from lender_ops.shadow.scenario import SHIPPED, Scenario
from lender_ops.shadow.sweeps import Sweep
from lender_ops.shadow.world import cohort
from lender_ops.stats.calibration import expected_calibration_error

ROWS, BOUGHT, TARGETS = 10_000, 300, (0.1, 0.05)


def our_lenders(rng, seeds):
    for number, seed in enumerate(seeds):
        if number % 2 == 0:
            scenario = Scenario.shipped(SHIPPED[number // 2 % 3]).turned(
                cutoff_depth=rng.random(), private_information=1
            )
        world = cohort(scenario.turned(hidden_confounding=number % 2 * rng.uniform(0.5, 1.5)), ROWS, seed)
        features = world.recorded[scenario.features].add_prefix("x_")
        yield features, world.decisions.approved, world.key.bad, world.key.risk


def graded(source, features, approved, truth, risk, seed):
    chance, model = BOUGHT / (~approved).sum(), ("logistic", "trees")[seed // 2 % 2]
    bought, pds, rows = ~approved & (np.random.default_rng([seed, 3]).random(ROWS) < chance), {}, []

    def remembered(apply, name, *rest):
        return pds[name] if name in pds else pds.setdefault(name, apply(name, *rest))

    with (
        lender_of(features, approved, truth, bought, chance) as lender,
        lender.workspace.book(None) as book,
        mock.patch.object(plugins, "applied", partial(remembered, plugins.applied)),
    ):
        order = book.applications.ids.cast("int64").to_numpy()
        for target in TARGETS:
            for each in placement(Assessor(book), USUAL, model, target).pools[0].corrections:
                true = expected_calibration_error(pds[each.correction][~approved[order]], risk[order][~approved[order]])
                ours, alone = each.ece, each.ece_from_the_loans_alone
                rows.append(
                    {
                        "source": source,
                        "target": target,
                        "correction": each.correction,
                        "holds": true <= target,
                        "right": each.verdict.endswith("holds") == (true <= target),
                        "sure": "probably" not in each.verdict,
                        "covers": ours.low <= true <= ours.high,
                        "width": ours.high - ours.low,
                        "alone covers": alone.low <= true <= alone.high,
                        "alone width": alone.high - alone.low,
                    }
                )
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lenders", type=int, default=160)
    parser.add_argument("--seed", type=int, default=56_000)
    options = parser.parse_args()
    rng, seeds = np.random.default_rng(options.seed), range(options.seed, options.seed + options.lenders // 2)
    with Peer() as peer:
        jobs = [("cldd", *peer.cohort(ROWS, rng.random(), seed), seed) for seed in seeds]
    jobs += [("ours", *lender, seed) for lender, seed in zip(our_lenders(rng, seeds), seeds, strict=True)]
    table = pd.DataFrame([row for rows in Sweep(2).run("", graded, jobs) for row in rows])
    table["right when sure"] = table["right"].where(table["sure"]).astype(float)
    groups = {"all": table, "IPW": table.query("correction == 'IPW'")} | dict(list(table.groupby("source")))
    means = {name: rows.groupby("target").mean(numeric_only=True) for name, rows in groups.items()}
    print(pd.concat(means).round(3).to_string())


if __name__ == "__main__":
    main()
