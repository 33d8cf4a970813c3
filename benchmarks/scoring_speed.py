"""HTTP decisions with a challenger's scoring and reasons against ones without, and each command on a large book."""

import argparse
import random
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from benchmarks.challenger import taiwan
from benchmarks.http_speed import load, server
from benchmarks.lenders import databases, lender_with, new_database, request
from lender_ops import Lender
from tests.fairness import worlds


def over_http(kind, rng):
    """Both kinds of request carry the same features, to one server. Those with a score are not scored again."""
    table, numeric, categorical = taiwan()
    rows = table.drop(columns="bad").to_dict("records")
    kinds = {
        "without": lambda rng: request(rng) | {"score": rng.random() / 2, "features": rng.choice(rows)},
        "with": lambda rng: request(rng) | {"score": None, "features": rng.choice(rows)},
    }
    with new_database(kind) as (folder, url):
        (folder / "lender-ops.toml").write_text(
            'rehearsal = true\n[score]\nhigher_is = "riskier"\n[outcome]\nhorizon_months = 1\n'
            f"[features]\nnumeric = {numeric}\ncategorical = {categorical}\n"
        )
        with Lender.open(folder, database_url=url) as lender:
            lender.import_data(table.assign(application_id=table.index))
            card = lender.model.train()
            lender.propose({"kind": "policy", "name": "live", "cutoff": 0.17, "model": card.name}, by="analyst")
            lender.approve("live", by="officer")
            token = lender.create_token("origination system", "origination")
            assert lender.decide(kinds["with"](rng)).scored
        with server("lender_ops", "-w", folder, "serve", "--port", 0, url=url) as port:
            target = port, "/v1/decisions", token
            load(*target, 1, 3_000, rng, kinds["with"])
            for callers in (1, 8, 32):
                runs = [[load(*target, callers, 2_000, rng, each) for each in kinds.values()] for _ in range(5)]
                (plain, plain_wait), (scored, wait) = np.median(runs, axis=0)
                print(
                    f"{kind}, {len(card.inputs)} inputs, "
                    f"{callers:2} callers: {scored:,.0f} a second against {plain:,.0f}, "
                    f"so {plain / scored:.2f}x as long; p99 {wait:.2f} ms against {plain_wait:.2f}",
                    flush=True,
                )


def commands(rows, extra):
    world = worlds.world("one proxy", 3, rows=rows)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, extra)).round(2)).add_prefix("x")
    settings = worlds.settings(world, "[protected.sex]\n[protected.age]\nbins = [30, 62]")
    with lender_with(
        settings.replace("numeric = [", f"numeric = [{''.join(f'{name!r}, ' for name in noise)}")
    ) as lender:
        folder, table = lender.workspace.folder, worlds.tape(world, matured=False).join(noise)
        table.to_parquet(folder / "book.parquet")
        (folder / "plan.toml").write_text('kind = "policy"\nname = "p"\ncutoff = 660\nmodel = "challenger-1"')
        del table, noise, world
        for command in (
            "import book.parquet", "fairness", "model train", "model score book.parquet --out scores.csv",
            "model export", "plan plan.toml", "nightly --date 2026-12-31", "fairness --alternatives",
        ):  # fmt: skip
            began = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "lender_ops", *command.split()], cwd=folder, capture_output=True
            )
            assert done.returncode < 2, done.stderr
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1_024
            print(
                f"{rows:,} x {7 + extra}: {command}: {time.perf_counter() - began:.1f} s, peak so far {peak:,.0f} MB",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["http", "commands"])
    only = parser.parse_args().only
    for kind in databases() * (only != "commands"):
        over_http(kind, random.Random(0))
    for size in [(20_000, 0), (100_000, 293), (1_000_000, 23)] * (only != "http"):
        commands(*size)


if __name__ == "__main__":
    main()
