"""Each way of deciding and posting, and the commands that read the log afterwards."""

import json
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime

import pandas as pd

from benchmarks.lenders import databases, new_database, request, start_lottery
from lender_ops import Lender


def timed(name, calls, work):
    start = time.perf_counter()
    found = work()
    seconds = time.perf_counter() - start
    print(f"  {name:34}{seconds:8.2f} s{f'{calls / seconds:10,.0f} a second' * (calls > 1)}", flush=True)
    return found


def measure(folder, url, rows, rng):
    def command(*arguments):
        line = [sys.executable, "-m", "lender_ops", "-w", folder, *map(str, arguments)]
        done = subprocess.run(line, env=os.environ | {"LENDER_OPS_DATABASE_URL": url}, stdout=subprocess.DEVNULL)
        assert done.returncode in (0, 1)

    start_lottery(folder, url, probability=0.05, max_principal=10**10)
    for size in (1, rows):
        path = folder / "requests.jsonl"
        path.write_text("".join(json.dumps(request(rng)) + "\n" for _ in range(size)))
        timed(f"decide, {size:,} JSON Lines", size, lambda path=path: command("decide", path))
    table = pd.json_normalize([request(rng) for _ in range(rows)])
    table.rename(columns=lambda name: name.split(".")[-1]).to_csv(folder / "requests.csv", index=False)
    timed(f"decide, {rows:,} CSV rows", rows, lambda: command("decide", folder / "requests.csv"))
    with Lender.open(folder, database_url=url) as lender:
        requests = [request(rng) for _ in range(20_000)]
        answers = timed("Lender.decide", len(requests), lambda: [lender.decide(each) for each in requests])
        for route in ("policy", "lottery"):
            approved = [a for a in answers if (a.decision, a.route) == ("approved", route)][:2_000]
            facts = [{"application_id": each.application_id, "principal": each.amount} for each in approved]
            lender.post(facts[0])
            timed(f"Lender.post, a {route} booking", len(facts), lambda facts=facts: list(map(lender.post, facts)))
    for arguments in (["status"], ["verify"], ["nightly", "--date", datetime.now(UTC).date()]):
        timed(arguments[0], 1, lambda arguments=arguments: command(*arguments))


if __name__ == "__main__":
    for kind in databases():
        print(kind)
        with new_database(kind) as (folder, url):
            measure(folder, url, int(sys.argv[1]) if sys.argv[1:] else 100_000, random.Random(0))
