"""Decisions over HTTP while `serve` runs a night on a large book in PostgreSQL, and its memory over many requests."""

import argparse
import http.client
import json
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks import books
from benchmarks.http_speed import PACED, load
from benchmarks.lenders import request
from benchmarks.postgres import own_server
from lender_ops import Lender
from lender_ops.ledger import tables
from tests.service.helpers import bearer, eventually, served

NOW = "2026-07-01T09:00"
SCHEDULE = "[schedule]\nshadow_every_days = 0\nlook_seconds = 1\n"
PLAN = {"kind": "lottery", "name": "test", "starts": date(2026, 7, 1), "ends": date(2026, 12, 27), "worst_score": 600}


def waits_while(is_wanted, port, token, callers, pause, rng):
    """In ms. Each caller pauses between its requests."""

    def call(seed):
        own, waits, connection = random.Random(seed), [], http.client.HTTPConnection("127.0.0.1", port)
        while goes_on:
            body, began = json.dumps(request(own)).encode(), time.perf_counter()
            connection.request("POST", "/v1/decisions", body, bearer(token))
            response = connection.getresponse()
            assert response.read() and response.status == 200
            waits.append(1_000 * (time.perf_counter() - began))
            time.sleep(pause)
        return waits

    goes_on = True
    with ThreadPoolExecutor(callers) as pool:
        calls = [pool.submit(call, rng.random()) for _ in range(callers)]
        while is_wanted():
            time.sleep(0.5)
        goes_on = False
        return [wait for each in calls for wait in each.result()]


def beside_a_night(lender, port, token, options, rng):
    def night_is(state):
        return any(job.name == "night" and job.state == state for job in lender.jobs.listed())

    for callers, pause in ((1, 0.01), (8, 0.01), (8, 0)):
        found = []
        for _ in range(options.runs):
            ends_at = time.monotonic() + 10
            idle = waits_while(
                lambda at=ends_at: not night_is("running") and time.monotonic() < at, port, token, callers, pause, rng
            )
            with lender.workspace.ledger.unsealed() as connection:  # so that the night is due again
                connection.execute(tables.jobs.delete().filter_by(name="night"))
            assert eventually(lambda: night_is("running"))
            began = time.monotonic()
            busy = waits_while(lambda: not night_is("done"), port, token, callers, pause, rng)
            p99s, seconds = [np.quantile(each, 0.99) for each in (idle, busy)], time.monotonic() - began
            found.append((*p99s, p99s[1] / p99s[0], seconds, len(busy) / seconds))
        idle, busy, ratio, seconds, rate = np.median(found, axis=0)
        print(
            f"{callers} callers at {rate:,.0f} a second: p99 {idle:.1f} ms idle and {busy:.1f} ms in a night of "
            f"{seconds:.0f} s. Ratio {ratio:.2f}, at worst {max(each[2] for each in found):.2f}.",
            flush=True,
        )


def memory(server, port, token, requests, rng):
    process, sizes = psutil.Process(server.pid), []
    for _ in range(10):
        for _ in range(10):
            load(port, "/v1/decisions", token, 32, requests // 100, rng)
            httpx.get(f"{server.url}/metrics", headers=bearer(token), timeout=60).raise_for_status()
        sizes.append(process.memory_info().rss / 1e6)
    print(f"MB after each tenth of {requests:,} requests:", *(f"{each:.0f}" for each in sizes), flush=True)


def main(folder, url, options):
    rng = random.Random(options.seed)
    (folder / "lender-ops.toml").write_text(f"rehearsal = true\n{books.SETTINGS}{SCHEDULE}")
    with Lender.open(folder, now=books.LAST_DAY.to_pydatetime(), database_url=url) as lender:
        lender.import_data(books.tape(options.seed, options.applications, 1_000))
        lender.propose(PLAN | {"max_amount": 10_000} | PACED | {"max_principal": options.cap}, by="analyst")
        lender.approve("test", by="officer")
        token = lender.create_token("system", "admin")
        with served(folder, now=NOW, database_url=url, stderr=subprocess.DEVNULL) as server:
            port = int(server.url.rpartition(":")[2])
            assert eventually(
                lambda: {job.name for job in lender.jobs.listed() if job.state == "done"} >= {"night", "pack"}, 600
            )
            load(port, "/v1/decisions", token, 8, 3_000, rng)
            beside_a_night(lender, port, token, options, rng)
            memory(server, port, token, options.requests, rng)
        print(f"The lottery made {lender.status()['test'].offers:,} offers.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--applications", type=int, default=1_000_000)
    parser.add_argument("--requests", type=int, default=200_000)
    parser.add_argument("--cap", type=int, default=PACED["max_principal"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder, own_server() as (url, _):
        main(Path(folder), url, parser.parse_args())
