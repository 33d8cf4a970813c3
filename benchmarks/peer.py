"""cldd, the reference harness, in an environment of its own. `Peer` asks it for cohorts, queries and timings."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

HOME = Path(os.environ.get("LENDER_OPS_CLDD", Path(tempfile.gettempdir(), "lender-ops-peers/cldd")))
_SERVER = """
import json, sys, time
import cldd
from cldd import counterfactual, scm

DECOYS = ["prior_underwriter_score", "prior_decision", "prior_approved_amount"]

def cohort(path, rows, severity, seed, independent=True, hidden=0.55):
    found = cldd.StructuralBorrowerGenerator(
        rows, severity, seed=seed, independent_selection_noise=independent, unobserved_strength=hidden
    ).generate_cohort()
    keys = {"approved": found["approved"], "truth": found["true_default"] == 1, "true_pd": found["true_pd"]}
    found["features"].drop(columns=DECOYS).assign(**keys).to_parquet(path)

def queries(path, severity, seed):
    found = cldd.run_counterfactual_eval(selection_severity=severity, seed=seed).queries
    found.assign(strong=found["feature_name"].isin(counterfactual._MULTI_DESCENDANT_FEATURES)).to_parquet(path)
    return scm.dag_parents()

def timed(path, code):
    began = time.perf_counter()
    found = eval(code)
    return time.perf_counter() - began, len(getattr(found, "rounds", ()))

for line in sys.stdin:
    name, arguments = json.loads(line)
    print(json.dumps(globals()[name](**arguments)), flush=True)
"""


def python_with(home, *packages, base=sys.executable):
    python, done = home / "bin/python", home / "installed"
    if not done.exists():
        subprocess.run([base, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        done.touch()
    return python


class Peer:
    def __enter__(self):
        python = python_with(HOME, "closed-loop-default-detection==0.3.0", "pyarrow")
        self._folder, one_thread = tempfile.TemporaryDirectory(), {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._path, pipes = (
            Path(self._folder.name, "answer.parquet"),
            dict.fromkeys(["stdin", "stdout"], subprocess.PIPE),
        )
        self._process = subprocess.Popen([python, "-c", _SERVER], text=True, env=os.environ | one_thread, **pipes)
        return self

    def __exit__(self, *_):
        self._process.communicate()
        self._folder.cleanup()

    def _ask(self, name, **arguments):
        print(json.dumps([name, arguments | {"path": str(self._path)}]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def cohort(self, rows, severity, seed, **options):
        """The features without its decoys, who was approved, who would go bad, and the true PDs."""
        self._ask("cohort", rows=rows, severity=severity, seed=seed, **options)
        table = pd.read_parquet(self._path)
        return table.iloc[:, :-3], *(column.to_numpy() for _, column in table.iloc[:, -3:].items())

    def queries(self, severity, seed):
        """Its graded counterfactual queries, and its graph."""
        graph = self._ask("queries", severity=severity, seed=seed)
        return pd.read_parquet(self._path), graph

    def timed(self, code):
        """Seconds, and the rounds that a loop ran."""
        return self._ask("timed", code=code)
