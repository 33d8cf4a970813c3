"""Three whole services on one PostgreSQL, killed at random through 60 simulated nights and a crash of the database.

Casablanca's clocks went back on 15 February 2026 and forward on 22 March, so 60 nights in a row hold both changes and a
quarter's end. The night is set for 02:30, which the first change repeats and the second skips.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil
import sqlalchemy as sa

from benchmarks.lenders import SETTINGS, request
from benchmarks.postgres import own_server
from lender_ops import Busy, Lender
from lender_ops.ledger import tables
from lender_ops.moments import date_of
from tests.service.helpers import bearer, eventually, free_port

ZONE, FIRST, NIGHTS, CAP = ZoneInfo("Africa/Casablanca"), date(2026, 2, 2), 60, 3_000_000
SCHEDULE = '[schedule]\nnight_at = "02:30"\nlook_seconds = 0.3\nlease_seconds = 3\n'
STEP = timedelta(minutes=15)


@dataclass
class Clock:
    """One time for every process."""

    path: Path

    def __call__(self):
        return datetime.fromisoformat(self.path.read_text())

    def set(self, when):
        self.path.with_suffix(".new").write_text(when.isoformat())
        self.path.with_suffix(".new").replace(self.path)


class Replicas:
    def __init__(self, folder, url):
        self.folder, self.url, self.ports, self.kills = folder, url, [free_port() for _ in range(3)], Counter()
        self.log = (folder / "log").open("a")
        self.running = [self.started(port) for port in self.ports]

    def started(self, port):
        command = [sys.executable, "-m", __spec__.name, "--replica", self.folder, self.url, str(port)]
        return subprocess.Popen(command, stderr=self.log, start_new_session=True)

    def kill_one(self, rng):
        """A whole machine, or its service, its scheduler or its job's worker alone."""
        place, what = rng.randrange(3), rng.choice(["machine", "machine", "service", "scheduler", "worker"])
        with suppress(psutil.Error):
            victims = [psutil.Process(self.running[place].pid)]
            for _ in range({"scheduler": 1, "worker": 2}.get(what, 0)):
                victims = [each for one in victims for each in one.children() if "--process-name" in each.cmdline()]
            for victim in victims:
                (os.killpg if what == "machine" else os.kill)(victim.pid, signal.SIGKILL)
                self.kills[what] += 1

    def restart_the_dead(self):
        for place, process in enumerate(self.running):
            if process.poll() is not None:
                self.running[place] = self.started(self.ports[place])

    def ready(self):
        with suppress(httpx.HTTPError):
            return all(httpx.get(f"http://127.0.0.1:{port}/readyz").status_code == 200 for port in self.ports)


def calling(ports, token, answers, is_over, rng):
    """Sends each request again until some replica answers it, and books most offers."""

    def sent(path, body):
        while True:
            with suppress(httpx.TransportError):
                response = http.post(f"http://127.0.0.1:{rng.choice(ports)}{path}", json=body)
                if response.status_code != 503:
                    return response.raise_for_status().json()
            time.sleep(0.02)

    with httpx.Client(headers=bearer(token), timeout=30) as http:
        while not is_over.wait(0.03):
            answer = sent("/v1/decisions", request(rng))
            answers[answer["application_id"]] = answer
            if "won" in answer["rules"] and rng.random() < 0.6:
                sent("/v1/facts", {"application_id": answer["application_id"], "principal": answer["amount"]})


def crash_the_database(replicas, control, token, rng):
    assert eventually(lambda: replicas.restart_the_dead() or replicas.ready())
    processes, waits, codes = [each.pid for each in replicas.running], [], Counter()
    control("-m", "immediate", "stop")
    with httpx.Client(headers=bearer(token), timeout=30) as http:
        for port in replicas.ports * 10:
            for path in ("/v1/decisions", "/v1/facts", "/v1/status", "/readyz", "/console"):
                began, url = time.perf_counter(), f"http://127.0.0.1:{port}{path}"
                is_a_post = path in ("/v1/decisions", "/v1/facts")
                codes[(http.post(url, json=request(rng)) if is_a_post else http.get(url)).status_code] += 1
                waits.append(time.perf_counter() - began)
            time.sleep(0.2)
    control("start")
    began = time.perf_counter()
    assert eventually(replicas.ready) and processes == [each.pid for each in replicas.running if each.poll() is None]
    print(f"Database down: statuses {dict(codes)}, the slowest in {max(waits):.2f} s.", end=" ")
    print(f"The same processes were ready {time.perf_counter() - began:.2f} s after it was.", flush=True)


def check(lender, answers):
    """From the raw tables, without the product's own arithmetic."""
    with lender.workspace.ledger.read() as view:
        runs, jobs, entries, logged = (
            view.connection.execute(query).all()
            for query in (
                sa.select(tables.runs.c.kind, tables.runs.c.business_day).order_by(tables.runs.c.id),
                tables.jobs.select(),
                tables.budget_entries.select().order_by("number"),
                sa.select(tables.answers.c.application_id, tables.answers.c.answer),
            )
        )
    nights, wanted = [date_of(day) for kind, day in runs if kind == "nightly"], range(NIGHTS)
    assert nights == [FIRST + timedelta(days=each) for each in wanted], "a night is missing, doubled or out of order"
    assert all((lender.workspace.report(f"nightly-{night}.html")).is_file() for night in nights)
    assert sum(kind == "pack" for kind, _ in runs) == 1 and lender.report.verify("2026Q1").ok
    held, total, peak = {}, 0, 0
    for entry in entries:
        total -= held.get(entry.application_id, 0)
        held[entry.application_id] = entry.amount if entry.step in ("reserved", "booked") else 0
        peak = max(peak, total := total + held[entry.application_id])
    assert peak <= 100 * CAP, "the cap was exceeded"
    assert {name: json.loads(answer) for name, answer in logged} == answers and lender.verify().ok
    cut_off = sum(job.interruptions + job.failures for job in jobs if job.name == "night")
    shut_out = sum("draw_closed" in answer["rules"] for answer in answers.values())
    print(f"{len(nights)} nights and the pack, each stored once and in order. Nights were cut off {cut_off} times.")
    print(f"{len(answers):,} decisions, {shut_out:,} at a closed draw. The peak was {peak / 100:,.0f} of {CAP:,}.")


def main(folder, url, control, seed, seconds_a_day):
    rng, clock, answers, is_over = random.Random(seed), Clock(folder / "clock"), {}, threading.Event()
    start = datetime.combine(FIRST + timedelta(days=1), datetime.min.time(), UTC) + timedelta(hours=12)
    times = [start + STEP * each for each in range((NIGHTS - 1) * 96 + 1)]
    assert (
        len({each.astimezone(ZONE).utcoffset() for each in times[:2_000]}) == 2
        and times[-1].astimezone(ZONE).hour == 13
    )
    clock.set(start)
    (folder / "lender-ops.toml").write_text(f'timezone = "{ZONE}"\n{SETTINGS}{SCHEDULE}')
    with Lender.open(folder, now=clock, database_url=url) as lender:
        plan = {"kind": "lottery", "name": "test", "starts": FIRST, "ends": date(2026, 12, 31), "worst_score": 620}
        lender.propose(plan | {"max_amount": 10_000, "max_principal": CAP, "probability": 0.7}, by="analyst")
        lender.approve("test", by="officer")
        token, replicas = lender.create_token("system", "admin"), Replicas(folder, url)
        caller = threading.Thread(
            target=calling, args=(replicas.ports, token, answers, is_over, random.Random(seed)), daemon=True
        )

        def nights_done():
            replicas.restart_the_dead()
            with suppress(Busy):
                return sum(job.name == "night" and job.state == "done" for job in lender.jobs.listed())

        try:
            assert eventually(nights_done)
            caller.start()
            for place, when in enumerate(times):
                clock.set(when)
                time.sleep(seconds_a_day / 96)
                replicas.restart_the_dead()
                if rng.random() < 1 / 96:
                    replicas.kill_one(rng)
                if place == len(times) // 2:
                    crash_the_database(replicas, control, token, rng)
            print(f"Kills: {dict(replicas.kills)}. {nights_done()} nights were done as the last fell due.", flush=True)
            is_over.set()
            caller.join()
            for _ in range(40):  # a retry waits on the simulated clock
                clock.set(clock() + timedelta(minutes=10))
                if eventually(lambda: nights_done() == NIGHTS, 15):
                    break
            assert eventually(lambda: {job.state for job in lender.jobs.listed()} == {"done"})
        finally:
            for process in replicas.running:
                process.terminate()
                process.wait()
        check(lender, answers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replica", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds-a-day", type=float, default=4)
    options = parser.parse_args()
    if options.replica:
        from benchmarks import replicas as importable
        from lender_ops.service.server import serve

        folder, url, port = options.replica
        workspace = Lender.open(folder, now=importable.Clock(Path(folder, "clock")), database_url=url).workspace
        serve(workspace, "127.0.0.1", int(port), lambda _: None, with_jobs=True)
    else:
        with tempfile.TemporaryDirectory() as folder, own_server() as server:
            main(Path(folder), *server, options.seed, options.seconds_a_day)
