"""`evidence` and the commands of an expansion against `import`, on a tape with a randomized test below its cutoff.

python -m benchmarks.evidence_speed [ROWS [SEED]]
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.import_and_night import RUNS, measure

_WRITE_TAPE = """
import sys
from pathlib import Path
from benchmarks import books

folder, (rows, seed) = Path(sys.argv[1]), map(int, sys.argv[2:])
tape = books.tape(seed, rows, 1_000, tested=0.05)
tape.to_csv(folder / "tape.csv", index=False)
tape[["application_id", "pd"]].to_csv(folder / "rival.csv", index=False)
economics = "[economics]\\nmargin = 0.3\\nloss_given_default = 0.6\\nshare_of_bads_by_horizon = 0.5"
(folder / "lender-ops.toml").write_text("rehearsal = true" + books.SETTINGS + economics)
"""
_PLAN = 'name = "p"\nstarts = {}\nends = 2028-01-01\nmax_amount = 30000\nmax_principal = 1e9\n'


def main(rows=1_000_000, seed=2028):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        measure("-c", _WRITE_TAPE, folder, rows, seed)
        ladder, lottery = folder / "ladder.toml", folder / "lottery.toml"
        ladder.write_text(_PLAN.format("2026-07-01") + 'kind = "expansion"\ncutoffs = [630, 620]')
        lottery.write_text(_PLAN.format("2024-01-01") + 'kind = "lottery"\nworst_score = 640\nprobability = 0.02')
        command = ("-m", "lender_ops", "-w", folder, "--now", "2026-07-01T09:00")
        compared = {
            "import": ["import", folder / "tape.csv"],
            "evidence": ["evidence"],
            "evidence --applicants": ["evidence", "--applicants", folder / "pds.csv"],
            "evidence --scores": ["evidence", "--scores", folder / "rival.csv"],
        }
        found = {name: [] for name in compared}
        for _ in range(RUNS):
            for path in folder.glob("*.db*"):
                path.unlink()
            for name, arguments in compared.items():
                found[name].append(measure(*command, *arguments))
        for arguments in (
            ["replay", lottery, "--cutoff", 660],
            ["propose", ladder, "--by", "analyst"],
            ["approve", "p", "--by", "officer"],
            ["status"],
            ["nightly", "--date", "2026-07-01"],
        ):
            found[arguments[0]] = [measure(*command, *arguments)]
    seconds = {name: statistics.median(s for s, _ in each) for name, each in found.items()}
    for name, each in found.items():
        peak = max(peak for _, peak in each)
        print(f"{name:24}{seconds[name]:6.1f} s{peak:6.0f} MB{seconds[name] / seconds['import']:6.2f} of the import")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
