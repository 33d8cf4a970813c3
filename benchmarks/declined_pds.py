"""`evidence --applicants` on cldd's cohorts, whose declined applicants' outcomes are known.

Each draw is a new cohort of 40,000, with about 160 declines bought, and goes through a real import.
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from benchmarks.peer import Peer
from lender_ops import Lender
from lender_ops.stats.calibration import brier, expected_calibration_error


@contextmanager
def lender_of(features, approved, truth, bought, chance):
    numeric = list(features.select_dtypes("number"))
    table = features.assign(
        decision=np.where(approved | bought, "approved", "declined"),
        approval_probability=np.where(approved, 1, chance),
        bad=np.where(approved | bought, truth, np.nan),
    )
    with tempfile.TemporaryDirectory() as folder:
        categorical = [name for name in features if name not in numeric]
        settings = f"[outcome]\nhorizon_months = 12\n[features]\nnumeric = {numeric}\ncategorical = {categorical}"
        Path(folder, "lender-ops.toml").write_text(settings)
        with Lender.open(folder, database_url="") as lender:
            lender.import_data(table.rename_axis("application_id"))
            yield lender


def ours(features, approved, truth, bought, chance):
    with lender_of(features, approved, truth, bought, chance) as lender:
        lender.evidence(applicants=(written := lender.workspace.folder / "pds.csv"))
        return pd.read_csv(written, index_col="application_id")["pd"].loc[np.flatnonzero(~approved)].to_numpy()


def logistic_and_offset(features, approved, truth, bought):
    """scikit-learn's model of the approved, and one logit offset with a standard normal prior."""
    x = ((features - features.mean()) / features.std()).fillna(0).to_numpy()
    odds = LogisticRegression(solver="newton-cholesky").fit(x[approved], truth[approved]).decision_function(x)
    offset = optimize.brentq(lambda by: (truth[bought] - special.expit(odds[bought] + by)).sum() - by, -10, 10)
    return special.expit(odds[~approved] + offset)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=9_000)
    options = parser.parse_args()
    with Peer() as peer:
        for severity in (0.6, 0.8, 1.0):
            scores = []
            for seed in range(options.seed, options.seed + options.draws):
                features, approved, truth, _ = peer.cohort(40_000, severity, seed)
                chance = 160 / (~approved).sum()
                bought = ~approved & (np.random.default_rng([seed, int(10 * severity)]).random(len(truth)) < chance)
                both = (
                    ours(features, approved, truth, bought, chance),
                    logistic_and_offset(features, approved, truth, bought),
                )
                scores.append(
                    [score(pds, truth[~approved]) for pds in both for score in (expected_calibration_error, brier)]
                )
            mean, error = np.mean(scores, axis=0), np.std(scores, axis=0) / np.sqrt(len(scores))
            print(
                f"Severity {severity}: ECE {mean[0]:.4f} ± {error[0]:.4f} and Brier {mean[1]:.4f}; "
                f"logistic and one offset {mean[2]:.4f} and {mean[3]:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
