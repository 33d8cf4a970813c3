"""Lending Club with grades C to G hidden and about 1,000 loans bought, at a flat rate and at rates of 10 to 1."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from lender_ops import Lender
from lender_ops.decisions.plan_files import read_plan
from lender_ops.experiments.replay import Replay

ROOT = Path(__file__).parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(ROOT / "examples/lending-club", Path(temporary) / "book")
        with Lender.open(folder, database_url="") as lender:
            lender.import_data(ROOT.parent / "shared/data/lending_club_2007_2011.csv.gz", folder / "map.toml")
            with lender.workspace.book(None) as book:
                replay = Replay(book, read_plan(folder / "lottery.toml"), book.score.with_cutoff("B5"))
                hidden = book.applications.safety[replay.hiding.hidden]
                floors = np.array(replay.terms.rates.floors)
                counts = np.bincount(np.searchsorted(-floors, -hidden))
                for place, (name, shape) in enumerate((("Flat", np.ones(5)), ("10:1", np.geomspace(10, 1, 5)))):
                    rates = replay.terms.rates.model_copy(update={"rates": tuple(1_000 * shape / (shape @ counts))})
                    replay.terms = replay.terms.model_copy(update={"rates": rates})
                    first, started = options.seed + place * options.seeds, time.perf_counter()
                    found = replay.result(range(first, first + options.seeds), lambda _: None)
                    print(
                        f"{name}, {time.perf_counter() - started:.0f} s: truth {found.whole.truth:.2%}; {found.sweep}"
                    )
                    print(*found.shortcuts, f"With no lottery: {found.without_the_plan.support}", sep="\n", flush=True)


if __name__ == "__main__":
    main()
