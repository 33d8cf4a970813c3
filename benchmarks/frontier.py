"""Our graders on cldd's cohorts of 4,000, with its kind of model and its target."""

import argparse
from collections import Counter

import numpy as np

from benchmarks.peer import Peer
from lender_ops.inference.corrections import USUAL
from lender_ops.inference.observed import Observed
from lender_ops.shadow.frontier import SEVERITIES, curves_of
from lender_ops.shadow.grading import Grader


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--seed", type=int, default=52_000)
    options, grades = parser.parse_args(), []
    grader = Grader({name: USUAL[name] for name in ("no correction", "IPW")}, [300], "trees", 4_000)
    with Peer() as peer:
        for severity in SEVERITIES:
            for seed in range(options.seed, options.seed + options.seeds):
                features, approved, truth, risk = peer.cohort(grader.applicants, severity, seed)
                seen = Observed(features, approved, np.where(approved, truth, np.nan), "trees")
                grades.append(grader.graded(seen, risk, truth, seed, None))
    for curve in curves_of(grades, 0.1, SEVERITIES)[:-1]:
        eces = " ".join(f"{step.ece.value:.3f}" for step in curve.steps)
        print(f"{curve.correction:22}ECE at 0 to 1: {eces}; frontiers {dict(Counter(curve.frontiers))}")


if __name__ == "__main__":
    main()
