"""`lender_ops.drift` beside NannyML and Evidently, on the same two tables.

python -m benchmarks.drift_speed [FOLDER_FOR_THE_PEERS_ENVIRONMENTS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import books
from benchmarks.peer import python_with

_TIMER = """
import sys, time, warnings
import pandas as pd
warnings.simplefilter("ignore")
reference, current = (pd.read_parquet(f"{sys.argv[1]}/{name}.parquet") for name in ("reference", "current"))
numeric, categorical = ([name for name in reference if name.startswith(letter)] for letter in "nc")
%s
times = []
for _ in range(3):
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    times.append((time.perf_counter() - wall, time.process_time() - cpu))
print(*sorted(times)[1])
"""
_OURS = """
from lender_ops import drift
run = lambda: drift(reference, current)
"""
_AS_OBJECTS = """
reference, current = (frame.astype(dict.fromkeys(categorical, object)) for frame in (reference, current))
"""
_PEERS = {
    "nannyml": (
        ["nannyml==0.13.1", "statsmodels", "pyarrow"],
        """
import nannyml
def run():
    calculator = nannyml.UnivariateDriftCalculator(
        column_names=list(reference), treat_as_categorical=categorical, chunk_number=12
    )
    calculator.fit(reference).calculate(current)
""",
    ),
    "evidently": (
        ["evidently==0.7.23", "pandas<3.1", "pyarrow"],
        """
from evidently import DataDefinition, Dataset, Report
from evidently.presets import DataDriftPreset
def run():
    kinds = DataDefinition(numerical_columns=numeric, categorical_columns=categorical)
    now, before = (Dataset.from_pandas(frame, data_definition=kinds) for frame in (current, reference))
    Report([DataDriftPreset(method="psi")]).run(now, before)
""",
    ),
}
_PEERS_PYTHON = os.environ.get("LENDER_OPS_PYTHON_312", "python3.12")  # NannyML installs on nothing newer
# Without the first of these, NannyML sends telemetry.
_ENVIRONMENT = {
    "NML_DISABLE_USAGE_LOGGING": "1",
    "DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def timed(python, code, folder):
    printed = subprocess.check_output([python, "-c", _TIMER % code, folder], env=os.environ | _ENVIRONMENT)
    return map(float, printed.split()[-2:])


def main(peers=Path(__file__).parent / ".peers"):
    with tempfile.TemporaryDirectory() as folder:
        rng = np.random.default_rng(2027)
        for name, rows in (("reference", 200_000), ("current", 1_000_000)):
            books.features(rng, rows).to_parquet(f"{folder}/{name}.parquet")
        ours, cpu = timed(sys.executable, _OURS, folder)
        print("200,000 + 1,000,000 rows of 30 columns, one thread, median of 3")
        print(f"  lender_ops {ours:6.2f} s ({cpu:.2f} CPU)")
        as_objects, _ = timed(sys.executable, _AS_OBJECTS + _OURS, folder)
        print(f"  lender_ops {as_objects:6.2f} s with text held as Python objects, as before pandas 3")
        for name, (packages, code) in _PEERS.items():
            python = python_with(Path(peers) / name, *packages, base=_PEERS_PYTHON)
            theirs, cpu = timed(python, code, folder)
            print(f"  {name:10} {theirs:6.2f} s ({cpu:.2f} CPU), {theirs / ours:.1f} times as long", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
