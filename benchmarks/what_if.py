"""Our g-computation on cldd's own strongly propagating queries, at severity 0.4."""

import argparse
from graphlib import TopologicalSorter

import numpy as np

from benchmarks.peer import Peer
from lender_ops.inference.gcomputation import GComputation
from lender_ops.inference.observed import Observed
from lender_ops.shadow.what_if import errors_of

METHODS = ("our g-computation", "our overwriting", "its naive", "its g-computation", "no effect")


def errors(features, approved, truth, queries, parents):
    order = [name for name in TopologicalSorter(parents).static_order() if name in features]
    graph = {name: parents.get(name, []) for name in (*features.columns.difference(order), *order)}
    estimator = GComputation(Observed(features, approved, np.where(approved, truth, np.nan)), graph)
    queries = queries[queries["strong"]].copy()
    for name, asked in queries.groupby("feature_name"):
        found = estimator.effects(name, asked["applicant_id"].to_numpy(), asked["intervention_value"])
        queries.loc[asked.index, ["overwritten", "computed"]] = np.transpose(found)
    answers = queries[["computed", "overwritten", "naive_effect", "gcomp_effect"]].assign(none=0)
    return answers.sub(queries["true_effect"], axis=0).abs().mean().to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=51_000)
    options, found = parser.parse_args(), []
    with Peer() as peer:
        for seed in range(options.seed, options.seed + options.seeds):
            found.append(errors(*peer.cohort(4_000, 0.4, seed, independent=False)[:3], *peer.queries(0.4, seed)))
    ours = np.mean(found, axis=0)[0]
    for each in errors_of(np.array(found), METHODS):
        print(
            f"{each.method:20}MAE {each.error.value:.4f}; ours is {1 - ours / each.error.value:.0%} under it, "
            f"by {each.excess.low:.4f} to {each.excess.high:.4f}"
        )


if __name__ == "__main__":
    main()
