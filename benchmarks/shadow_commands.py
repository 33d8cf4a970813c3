"""The shadow world's commands as whole processes, on books sampled from the consumer scenario."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.import_and_night import measure

_SETTINGS = Path(__file__).parents[1] / "simulation/consumer.settings.toml"
_PLAN = """kind = "lottery"
name = "p"
starts = 2026-07-01
ends = 2026-12-31
worst_score = 640
max_amount = 15000
max_principal = 3000000
"""


def main(*sizes):
    for rows in sizes or (20_000, 1_000_000):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            shutil.copy(_SETTINGS, folder / "lender-ops.toml")
            (folder / "plan.toml").write_text(_PLAN)
            commands = {
                "shadow sample, of a scenario": [
                    "shadow",
                    "sample",
                    folder / "a.csv",
                    "--scenario",
                    "consumer",
                    "--rows",
                    rows,
                ],
                "import": ["import", folder / "a.csv"],
                "nightly, with no fit": ["nightly"],
                "shadow fit": ["shadow", "fit"],
                "nightly, with one": ["nightly"],
                "shadow frontier": ["shadow", "frontier"],
                "shadow what-if": ["shadow", "what-if"],
                "dry-run": ["dry-run", folder / "plan.toml"],
                "drill --seeds 2": ["drill", "--seeds", 2],
            }
            for name, arguments in list(commands.items())[: None if rows < 100_000 else 5]:
                seconds, peak = measure("-m", "lender_ops", "-w", folder, "--now", "2026-07-01T09:00", *arguments)
                print(f"{rows:>9,} rows  {name:30}{seconds:6.1f} s {peak:6,.0f} MB", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
