"""Approval rates and ratios against Fairlearn's: their values on HMDA, and their speed with intervals."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

import lender_ops
from benchmarks.lenders import lender_with
from benchmarks.peer import python_with

HOME = Path(os.environ.get("LENDER_OPS_FAIRLEARN", Path(tempfile.gettempdir(), "lender-ops-peers/fairlearn")))
HMDA = Path(__file__).parents[2] / "shared/data/hmda_texas_2022.csv.gz"
REFERENCES = {"race": 5, "sex": 1, "age": "35-44"}
_THEIRS = """
import json, sys, time
import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate

table, by, draws = pd.read_csv(sys.argv[1], dtype=str), sys.argv[2].split(","), int(sys.argv[3])
approved, began = table["approved"].astype(int), time.perf_counter()
options = {"n_boot": draws, "ci_quantiles": [0.025, 0.975], "random_state": 0} if draws else {}
found = MetricFrame(metrics=selection_rate, y_true=approved, y_pred=approved, sensitive_features=table[by], **options)
rates = {" × ".join([k] if len(by) == 1 else k): v for k, v in found.by_group.dropna().items()}
print(json.dumps([rates, time.perf_counter() - began]))
"""


def theirs(table, by, draws=0):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.dropna(subset=by).to_csv(file.name, index=False)
        command = [python_with(HOME, "fairlearn==0.16.0"), "-c", _THEIRS, file.name, ",".join(by), str(draws)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def through_a_ledger(table, attributes):
    settings = "".join(f"[protected.{name}]\nreference = {REFERENCES[name]!r}\n" for name in attributes)
    with lender_with(settings) as lender:
        decision = table["approved"].map({1: "approved", 0: "declined"})
        lender.import_data(table.assign(decision=decision, application_id=range(len(table))))
        lender.fairness()
        began = time.perf_counter()
        return lender.fairness().groups, time.perf_counter() - began


def main():
    names = {"applicant_race-1": "race", "applicant_sex": "sex", "applicant_age": "age"}
    table = pd.read_csv(HMDA).rename(columns=names)[["approved", *REFERENCES]].astype({"race": "Int64"})
    groups, compared, worst = through_a_ledger(table, REFERENCES)[0], 0, 0
    for by in (["race"], ["sex"], ["age"], ["race", "sex"], ["race", "age"], ["sex", "age"]):
        ours, rates = {g.group: g for g in groups if g.attribute == " × ".join(by)}, theirs(table, by)[0]
        base = rates[" × ".join(str(REFERENCES[name]) for name in by)]
        for group, rate in rates.items():
            worst = max(worst, abs(ours[group].approval_rate - rate), abs(ours[group].air - rate / base))
        compared += len(rates)
    print(f"HMDA: over {compared} groups, rates and ratios differ from Fairlearn's by at most {worst:.1e}")
    large = table.dropna().sample(100_000, replace=True, random_state=1)
    lender_ops.disparity(table.head(100), "approved", "race")
    began = time.perf_counter()
    lender_ops.disparity(large, "approved", "race")
    direct, whole = time.perf_counter() - began, through_a_ledger(large, ["race"])[1]
    peer = theirs(large, ["race"], 200)[1]
    print(f"100,000 rows: Fairlearn with 200 draws {peer:.1f} s; disparity {direct:.4f} s ({peer / direct:,.0f}x)")
    print(f"Lender.fairness, from the ledger to its report: {whole:.2f} s ({peer / whole:,.0f}x)")


if __name__ == "__main__":
    main()
