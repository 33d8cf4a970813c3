"""The shadow world beside cldd: one thread each, the median of three interleaved runs, imports left out."""

import time

import lightgbm  # noqa: F401  (the product imports it when first used)
import numpy as np

from benchmarks.peer import Peer
from lender_ops.inference.corrections import USUAL
from lender_ops.shadow.frontier import SEVERITIES, curves
from lender_ops.shadow.grading import Grader
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep, on_one_thread
from lender_ops.shadow.what_if import what_if
from lender_ops.shadow.world import cohort

WORLD, TWO_SEEDS = Scenario.shipped("small-business"), Sweep(2, workers=1)
LOOP = Grader({name: USUAL[name] for name in ("no correction", "IPW", "retraining")}, (), "trees", 4_000)
WORK = {
    "a cohort of 1,000,000": (
        "cldd.StructuralBorrowerGenerator(1_000_000, 0.4).generate_cohort()",
        lambda: cohort(WORLD.turned(cutoff_depth=0.55), 1_000_000, 1),
        1,
    ),
    "a cohort of 4,000": (
        "[cldd.StructuralBorrowerGenerator(4_000, 0.4).generate_cohort() and 0 for _ in range(20)]",
        lambda: [cohort(WORLD.turned(cutoff_depth=0.55), 4_000, 1) and 0 for _ in range(20)],
        1,
    ),
    "a frontier loop of 4 rounds": (
        "cldd.SelectiveLabelsLoop(generator='scm', max_rounds=4, target_declined_ece=1).run()",
        lambda: curves(WORLD, LOOP, 1, TWO_SEEDS, SEVERITIES[:4]),
        2,
    ),
    "a counterfactual evaluation": (
        "cldd.run_counterfactual_eval(selection_severity=0.4)",
        lambda: what_if(WORLD, {}, 4_000, TWO_SEEDS),
        2,
    ),
}


def seconds(work):
    began = time.perf_counter()
    on_one_thread(work)
    return time.perf_counter() - began


def main():
    on_one_thread(int)  # imports scikit-learn
    with Peer() as peer:
        for name, (code, ours, seeds) in WORK.items():
            theirs, mine = np.median([(peer.timed(code)[0], seconds(ours) / seeds) for _ in range(3)], axis=0)
            print(f"{name:30}cldd {theirs:6.2f} s, ours {mine:6.3f} s: {theirs / mine:.1f} times", flush=True)


if __name__ == "__main__":
    main()
