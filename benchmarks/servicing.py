"""The servicing test's verdicts where the truth is known, its harm stop, its scaling, and the shadow world's grid."""

import argparse
import time
from collections import Counter

import numpy as np
from joblib import Parallel, delayed

from benchmarks.lenders import lender_with
from lender_ops.servicing.health import evidence_of_harm
from lender_ops.servicing.transport import transport
from lender_ops.shadow.arrears import BY_SEGMENT, REFERENCE, UNIFORM
from lender_ops.shadow.sweeps import on_one_thread
from tests.servicing import worlds


def verdict(seed, policy, design="split", **terms):
    """Through an import and the test, without its report."""
    world = worlds.world(seed, **terms)
    chance = {"split": 0.5, "follows": world.inside * 1.0, "leans": 0.3 + 0.4 * world.inside}[design]
    with lender_with(worlds.settings(world)) as lender:
        tape = world.tape(policy, chance, logged=design == "split")
        lender.import_data(tape if design == "split" else worlds.dated(tape))
        with lender.workspace.book(None) as book:
            return on_one_thread(transport, book).verdict


def verdicts(options):
    cases = [(options.worlds, policy, {"segment_risk": risk}) for risk in (0, 0.5) for policy in worlds.RIGHT]
    few = options.worlds // 10
    cases += [
        (few, policy, {"design": design}) for design in ("follows", "leans") for policy in (REFERENCE, BY_SEGMENT)
    ]
    cases += [
        (few, policy, {"loans": loans}) for loans in (2_000, 10_000) for policy in (REFERENCE, UNIFORM, BY_SEGMENT)
    ]
    for count, policy, terms in cases:
        found = Parallel(options.workers)(
            delayed(verdict)(options.seed + each, policy, **terms) for each in range(count)
        )
        print(policy, terms, f"of {count}:", dict(Counter(found).most_common()), flush=True)


def harm(options):
    """An even split of 20 accounts a night for a year, looked at every night."""
    rng = np.random.default_rng(options.seed)
    for ratio in (1, 1.25, 1.6, 2):
        stops = []
        for _ in range(1_000):
            new = rng.binomial(20, 0.5, 365)
            bads = rng.binomial(new, 0.3 * ratio).cumsum(), rng.binomial(20 - new, 0.3).cumsum()
            evidence = (
                max(evidence_of_harm(a, b, 1.25), evidence_of_harm(b, a, 1.25)) for a, b in zip(*bads, strict=True)
            )
            stops += [
                20 * night for night in [next((n for n, each in enumerate(evidence, 1) if each >= 40), 0)] if night
            ]
        print(
            f"harm x{ratio}: stopped {len(stops) / 1_000:.1%}, at a median of {np.median(stops or [0]):,.0f} accounts",
            flush=True,
        )


def scaling(options):
    for loans in (10_000, 100_000, 1_000_000):
        world = worlds.world(options.seed, loans)
        with lender_with(worlds.settings(world)) as lender:
            lender.import_data(world.tape(BY_SEGMENT))
            seconds = []
            for _ in range(3):
                began = time.perf_counter()
                lender.servicing()
                seconds.append(time.perf_counter() - began)
        print(f"{loans:,} loans: {np.median(seconds):.2f} s", flush=True)


def grid(options):
    with lender_with("") as lender:
        found = lender.shadow.servicing(
            scenario="consumer", seeds=20, seed=options.seed, workers=None if options.workers < 0 else options.workers
        )
    for gap in found.gaps:
        figures = (
            f"{1e3 * each.value:.2f} ({1e3 * each.low:.2f} to {1e3 * each.high:.2f})"
            for each in (gap.logistic, gap.trees, gap.trees_lose_more)
        )
        print(gap.case, gap.trained_under, *figures, sep=" | ")
    for each in next(iter(found.grids.values())):
        print(each.title, np.round(each.auc, 4).tolist(), "ceiling", np.round(each.ceiling, 4).tolist())


def main():
    parts = {each.__name__: each for each in (grid, verdicts, harm, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--worlds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=7_000)
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
