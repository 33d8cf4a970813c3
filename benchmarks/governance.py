"""Decisions made again across changes, and the size and speed of a pack, an erasure and a backup."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import books
from benchmarks.lenders import lender_with
from tests.decisions.helpers import Bank
from tests.fairness import worlds
from tests.governance import books as changing


def replays(options):
    world = worlds.world("blind", options.seed, rows=30_000)
    with tempfile.TemporaryDirectory() as folder, Bank.at(Path(folder), settings=changing.settings(world)) as bank:
        answers = changing.decide_through_changes(bank, worlds.tape(world, matured=False), 2_000)
        with bank.workspace.auditor() as auditor:
            found = timed("replays", lambda: Counter(auditor.replay(each.application_id).matches for each in answers))
    print(dict(found), dict(Counter((each.decision, each.route) for each in answers)))


def pack(options):
    for rows in options.rows:
        tape = books.tape(options.seed, rows, 900)
        tape = tape.assign(applicant_id="person-" + tape["application_id"].astype(str), sex=tape.index % 2)
        with lender_with(books.SETTINGS + "[protected.sex]\n[retention]\nmonths = 0") as lender:
            lender.import_data(tape)
            print(f"{rows:,} applications")
            issued = timed("report quarterly", lender.report.quarterly, "2026Q2")
            print(f"  the page has {Path(issued.report).stat().st_size / 1e6:.2f} MB")
            assert timed("report verify", lender.report.verify).ok
            timed("audit", lender.audit, tape["application_id"].iloc[-1])
            assert timed(
                "erase", lender.erase, tape.query("decision == 'declined'")["applicant_id"].iloc[0], "a"
            ).erased
            timed("backup", lender.backup)
            timed("export", lender.export)


def timed(name, work, *arguments):
    began = time.perf_counter()
    found = work(*arguments)
    print(f"  {name}: {time.perf_counter() - began:.2f} s", flush=True)
    return found


def main():
    parts = {each.__name__: each for each in (replays, pack)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--seed", type=int, default=8_000)
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
