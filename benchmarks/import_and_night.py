"""`import` against a bare SQLAlchemy Core insert of the same file, and a night on the imported book.

python -m benchmarks.import_and_night [ROWS [SEED]]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 3
_BARE_INSERT = """
import sys
import pandas as pd
import sqlalchemy as sa

frame = pd.read_csv(sys.argv[1])
types = {"f": sa.Float, "i": sa.Integer}
columns = [sa.Column(name, types.get(kind.kind, sa.Text)) for name, kind in frame.dtypes.items()]
table = sa.Table("tape", sa.MetaData(), *columns)
with sa.create_engine("sqlite:///" + sys.argv[2]).connect() as connection:
    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    connection.exec_driver_sql("PRAGMA synchronous = FULL")
    table.create(connection)
    names = list(frame)
    for start in range(0, len(frame), 50_000):
        values = [frame[name].iloc[start : start + 50_000].tolist() for name in names]
        connection.execute(table.insert(), [dict(zip(names, row)) for row in zip(*values)])
    connection.commit()
"""
_WRITE_TAPE = """
import sys
from pathlib import Path
from benchmarks import books

folder, (rows, days, seed) = Path(sys.argv[1]), map(int, sys.argv[2:])
books.tape(seed, rows, days).to_csv(folder / "tape.csv", index=False)
(folder / "lender-ops.toml").write_text(books.SETTINGS + "[monitoring]\\nreference = [2025-12-01, 2026-02-28]")
"""
_WRITE_PANEL = """
import sys
from datetime import date
from pathlib import Path
from lender_ops.bundled import bundled
from lender_ops.shadow import exports, scenario, world

folder, (rows, _, seed) = Path(sys.argv[1]), map(int, sys.argv[2:])
lender = scenario.Scenario.shipped("consumer").model_copy(update={"applications_a_day": rows / 5_000})
simulated = world.simulate(lender, date(2026, 6, 30), seed)
exports.originations(simulated).to_csv(folder / "originations.csv", index=False)
exports.performance(simulated)[:rows].to_csv(folder / "tape.csv", index=False)
(folder / "lender-ops.toml").write_text((bundled("simulation") / "consumer.settings.toml").read_text())
"""
_TIME_DRIFT = """
import sys, time
from datetime import date
from pathlib import Path
from lender_ops.book.book import Book
from lender_ops.moments import day_of
from lender_ops.monitors.drift import nightly_drift
from lender_ops.monitors.periods import reference_for
from lender_ops.workflows.workspace import Workspace

workspace = Workspace.open(Path(sys.argv[1]), None, None)
with workspace.ledger.read() as view:
    book, times = Book(view, workspace.settings(), day_of(date(2026, 6, 30))), []
    for _ in range(5):
        started = time.perf_counter()
        nightly_drift(book, reference_for(book, None))
        times.append(time.perf_counter() - started)
print(sorted(times)[2])
"""


def measure(*arguments):
    """Seconds and peak megabytes of a whole Python process. This one stays small, since a child inherits its peak."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def run_book(folder, title, writer, rows, days, seed, runs):
    measure("-c", writer, folder, rows, days, seed)
    command, found = ("-m", "lender_ops", "-w", folder), {"bare insert": [], "import": [], "night": []}
    for _ in range(runs):
        for path in folder.glob("*.db*"):
            path.unlink()
        found["bare insert"].append(measure("-c", _BARE_INSERT, folder / "tape.csv", folder / "bare.db"))
        if writer is _WRITE_PANEL:
            found.setdefault("originations", []).append(measure(*command, "import", folder / "originations.csv"))
        found["import"].append(measure(*command, "import", folder / "tape.csv"))
        found["night"].append(measure(*command, "nightly", "--date", "2026-06-30"))
    seconds = {name: statistics.median(s for s, _ in each) for name, each in found.items()}
    print(f"{title}, {rows:,} rows, median of {runs}")
    for name, each in found.items():
        print(f"  {name:12}{seconds[name]:7.2f} s{max(peak for _, peak in each):7.0f} MB")
    print(f"  import / bare insert {seconds['import'] / seconds['bare insert']:.2f}")
    print(f"  night / importing the book {seconds['night'] / (seconds['import'] + seconds.get('originations', 0)):.2f}")
    print(f"  drift part {float(subprocess.check_output([sys.executable, '-c', _TIME_DRIFT, folder])):.2f} s")
    print(f"  report {(folder / 'out/nightly-2026-06-30.html').stat().st_size / 1000:.0f} kB", flush=True)


def main(rows=1_000_000, seed=2027):
    # The same volume a night with a quarter of the history shows whether drift slows as history grows.
    for title, writer, share, runs in (
        ("Flat tape of 1,000 days", _WRITE_TAPE, 1, RUNS),
        ("Flat tape of 250 days", _WRITE_TAPE, 4, 1),
        ("Monthly performance file of 6 columns", _WRITE_PANEL, 1, RUNS),
    ):
        with tempfile.TemporaryDirectory() as folder:
            run_book(Path(folder), title, writer, rows // share, 1_000 // share, seed, runs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
