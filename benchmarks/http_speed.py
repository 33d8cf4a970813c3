"""HTTP decisions against a bare endpoint, side by side, on an empty ledger and on one that holds a million."""

import argparse
import json
import os
import random
import re
import selectors
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import sqlalchemy as sa

from benchmarks.lenders import databases, new_database, request, start_lottery
from lender_ops import Lender

PACED = {"max_principal": 4_000_000_000, "assume": {"applications_a_day": 100_000, "amount": 5_500, "take_up": 0.6}}


@contextmanager
def server(*command, url=""):
    environment = os.environ | {"LENDER_OPS_DATABASE_URL": url}
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, command)], stdout=subprocess.PIPE, env=environment
    ) as process:
        try:
            yield next(int(found[1]) for line in process.stdout if (found := re.search(rb"127.0.0.1:(\d+)", line)))
        finally:
            process.terminate()


def load(port, path, token, callers, requests, rng, request=request):
    """Each caller sends its next request as soon as it has an answer. Returns requests a second, and p99 in ms."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    bodies = (json.dumps(request(rng)) for _ in range(requests))
    unsent = [f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]
    waits, sent_at, received = [], {}, {}
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())

        def send(connection):
            sent_at[connection], received[connection] = time.perf_counter(), b""
            connection.sendall(unsent.pop())

        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(callers)]
        start = time.perf_counter()
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ)
            send(connection)
        while len(waits) < requests:
            for (connection, *_), _ in selector.select():
                received[connection] += connection.recv(65_536)
                if received[connection].endswith(b"}"):
                    assert received[connection].startswith(b"HTTP/1.1 200"), received[connection]
                    waits.append(time.perf_counter() - sent_at[connection])
                    if unsent:
                        send(connection)
        return requests / (time.perf_counter() - start), 1_000 * np.quantile(waits, 0.99)


def fill(folder, url, decisions, rng):
    """Returns the seconds spent in `decide_all`."""
    seconds = 0
    with Lender.open(folder, database_url=url) as lender:
        for done in range(0, decisions, 20_000):
            batch = [request(rng) for _ in range(min(20_000, decisions - done))]
            start = time.perf_counter()
            lender.decide_all(batch)
            seconds += time.perf_counter() - start
    if url:  # or autovacuum would catch up with months of decisions in the middle of the measurement
        engine = sa.create_engine(url.replace(":", "+psycopg:", 1), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    return seconds


def measure(kind, options, rng):
    with ExitStack() as stack:
        folder, url = stack.enter_context(new_database(kind))
        port = stack.enter_context(server("benchmarks.bare_endpoint", url or folder / "bare.db"))
        targets = {f"bare, {style}": (port, f"/{style}", "") for style in ("threaded", "blocking")}
        for held in dict.fromkeys((0, options.held)):
            folder, url = stack.enter_context(new_database(kind))
            token = start_lottery(folder, url, **PACED)
            if held:
                print(f"{kind}: decide_all made {held / fill(folder, url, held, rng):,.0f} decisions a second")
            port = stack.enter_context(
                server("lender_ops", "-w", folder, "serve", "--only", "api", "--port", 0, url=url)
            )
            targets[f"ours, {held:,} held"] = (port, "/v1/decisions", token)
        for target in targets.values():
            load(*target, 1, 6_000, rng)  # warms up, and lets each write-ahead log reach its full size
        for callers in options.callers:
            runs = [
                [load(*each, callers, options.requests, rng) for each in targets.values()] for _ in range(options.runs)
            ]
            found = dict(zip(targets, np.median(runs, axis=0), strict=True))
            usual, quickest = found["bare, threaded"], found["bare, blocking"]
            for name, figures in found.items():
                ratios = [
                    f"{rate:.2f} and {wait:.2f} of {of}"
                    for (rate, wait), of in ((figures / usual, "threaded"), (figures / quickest, "blocking"))
                ]
                line = f"{kind}, {callers:2} callers, {name:22}{figures[0]:7,.0f} a second, p99 {figures[1]:6.2f} ms"
                print(line, *ratios * name.startswith("ours"), sep="; ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held", type=int, default=1_000_000)
    parser.add_argument("--requests", type=int, default=3_000)
    parser.add_argument("--callers", type=int, nargs="+", default=[1, 8, 32])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for kind in databases():
        measure(kind, options, random.Random(options.seed))


if __name__ == "__main__":
    main()
