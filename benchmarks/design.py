"""The precision for the next band that the planner's design buys, against a flat rate over all declines.

The next band is the quarter of declines nearest the cutoff. Both plans are replayed, at an equal expected loss.
"""

import argparse
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from lender_ops import Lender
from lender_ops.bundled import bundled
from lender_ops.decisions.plan_files import read_plan
from lender_ops.experiments.replay import Replay
from lender_ops.shadow import exports, scenario, world

PLAN = {"kind": "lottery", "name": "n", "starts": date(2024, 1, 1), "ends": date(2024, 12, 31), "max_amount": 25_000}
CUTOFF = 660


def everyone_funded(seed):
    lender = scenario.Scenario.shipped("consumer")
    policy = lender.policy.model_copy(update={"cutoff": 0})
    lender = lender.model_copy(update={"policy": policy, "changes": (), "earlier_test": None, "days": 1_400})
    return world.simulate(lender, date(2026, 6, 30), seed)


def errors_and_losses(book, plan, floor, seeds):
    replay, found = Replay(book, read_plan(PLAN | plan), book.score.with_cutoff(CUTOFF)), []
    for seed in seeds:
        assessor = replay.run(seed)[1]
        lost = assessor.book.applications.principal[assessor.trials.bought & assessor.trials.bad].sum() / 100
        found.append([replay.graded(assessor, floor, CUTOFF).error, lost])
    return pd.DataFrame(found, columns=["error", "lost"], dtype=float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=300_000)
    options = parser.parse_args()
    simulated, seeds = everyone_funded(options.seed), range(options.seed, options.seed + options.seeds)
    floor = float(np.quantile(simulated.score[simulated.score < CUTOFF], 0.75))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lender-ops.toml").write_text((bundled("simulation") / "consumer.settings.toml").read_text())
        with Lender.open(folder, database_url="") as lender:
            lender.import_data(exports.originations(simulated))
            lender.import_data(exports.performance(simulated))
            with lender.workspace.book(None) as book:
                ours = errors_and_losses(book, {"worst_score": floor, "max_principal": 2_500_000}, floor, seeds)
                flat = {"worst_score": 0, "max_principal": 1e9, "probability": 0.1}
                flat["probability"] *= (
                    ours["lost"].mean() / errors_and_losses(book, flat, floor, range(40))["lost"].mean()
                )
                theirs = errors_and_losses(book, flat, floor, seeds)
    for name, found in (("The planner", ours), ("A flat rate", theirs)):
        rmse, failed = np.sqrt((found["error"] ** 2).mean()), found["error"].isna().sum()
        print(f"{name}: RMSE {rmse:.2%}; {found['lost'].mean():,.0f} lent to bads; {failed} runs unidentified")
    ratio = (theirs["error"] ** 2).mean() * theirs["lost"].mean() / (ours["error"] ** 2).mean() / ours["lost"].mean()
    print(f"Scores from {floor:g}: {ratio:.1f} times the precision for the same loss, ± {2 / np.sqrt(len(seeds)):.0%}")


if __name__ == "__main__":
    main()
