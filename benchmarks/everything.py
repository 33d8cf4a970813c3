"""The time and peak memory of each command, endpoint and console page, on books that are wide, sparse and long."""

import argparse
import json
import os
import random
import re
import shlex
import subprocess
import sys
import time
from datetime import date

import httpx

from benchmarks.lenders import databases, new_database, request

NOW = "2026-07-01T09:00"
_WRITE = """
import sys
from pathlib import Path
from benchmarks import wide_book
wide_book.write(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
"""
LOTTERY = {
    "kind": "lottery", "name": "test", "starts": date(2026, 7, 1), "ends": date(2026, 12, 27), "worst_score": 600,
    "worse_than": 630, "max_amount": 10_000, "max_principal": 2_000_000,
}  # fmt: skip
EXPANSION = {name: value for name, value in LOTTERY.items() if not name.startswith("wors")} | {
    "kind": "expansion", "name": "ladder", "ends": date(2029, 6, 30), "cutoffs": [630],
}  # fmt: skip
PLANS = {
    "lottery": LOTTERY,
    "expansion": EXPANSION,
    "replay": LOTTERY | {"starts": date(2023, 1, 1), "ends": date(2023, 12, 31), "worst_score": 640, "worse_than": 660},
    "split": {name: LOTTERY[name] for name in ("starts", "ends")}
    | {"kind": "servicing", "name": "split", "shares": {"ours": 0.5, "agency": 0.5}, "max_accounts": 8_000},
}
SWEEP = "--seeds 2 --workers 1"
COMMANDS = f"""
init drafted --from applications.parquet
import applications.parquet
import performance.parquet
imports
nightly
evidence
fairness
servicing
reconcile
replay replay.toml --cutoff 660
plan lottery.toml
propose lottery.toml --by analyst
propose expansion.toml --by analyst
propose split.toml --by analyst
waive fairness --until 2026-12-31 --reason Timing --by counsel
approve test --by officer
approve ladder --by officer
approve split --by officer
decide requests.jsonl
assign accounts.csv
status
memo ladder
advance ladder --by officer
audit A0000001
alerts list
jobs list
http
stop ladder --by officer
rotate-key --by admin
model train
model card
model score applications.parquet --out scores.csv
model export
shadow fit
shadow sample sample.csv --rows 1000
shadow what-if --do n0=40 {SWEEP}
shadow frontier --budget 300 --applicants 2000 {SWEEP}
shadow servicing --loans 5000 {SWEEP}
drill --only feed-stops {SWEEP}
dry-run lottery.toml {SWEEP}
report quarterly 2026Q2
report verify
verify
erase P0000001 --by admin
backup
export
undo-import 2
restore BACKUP --replace
""".strip().splitlines()
PAGES = ("", "/alerts", "/plans", "/plans/test", "/approvals", "/ladder", "/budget", "/reports", "/jobs", "/tokens")


def measured(folder, url, *words):
    """Seconds, peak megabytes and the exit code. This process stays small, since a child inherits its peak."""
    began, environment = time.perf_counter(), os.environ | {"LENDER_OPS_DATABASE_URL": url}
    with (folder / "errors.txt").open("w") as errors:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": errors}
        process = subprocess.Popen([sys.executable, *map(str, words)], cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - began, usage.ru_maxrss / 1_024, os.waitstatus_to_exitcode(status)


def over_http(folder, url):
    """Yields each request's name and its second time, when the workers are warm."""
    from tests.service.helpers import bearer, served

    command = [sys.executable, "-m", "lender_ops", "-w", folder, *shlex.split("token create admin --role admin --json")]
    token = json.loads(subprocess.check_output(command, env=os.environ | {"LENDER_OPS_DATABASE_URL": url}))["token"]
    loan = (folder / "accounts.csv").read_text().split()[1].split(",")[0]
    rng, plan = random.Random(0), json.loads(json.dumps(LOTTERY, default=str))
    with (
        served(folder, "--only", "api", now=NOW, database_url=url, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=server.url, headers=bearer(token), timeout=900, follow_redirects=True) as http,
    ):

        def form(page):
            return {"csrf": re.search(r'name="csrf" value="(\w+)"', http.get(page).text)[1]}

        http.post("/console/sign-in", data=form("/console/sign-in") | {"token": token})
        signed = form("/console/jobs")
        asked = {
            "POST /v1/decisions": lambda: {"json": request(rng)},
            "POST /v1/facts": lambda: {"json": {"application_id": "A0000002", "balance": 1, "as_of": "2026-07-01"}},
            "POST /v1/assignments": lambda: {
                "json": {"application_id": loan, "days_past_due": 3, "forbearance_owed": False}
            },
            "POST /v1/prices": lambda: {"json": plan},
            "POST /console/budget/price": lambda: {"data": signed | plan},
            "POST /console/decisions": lambda: {"data": signed | {"application_id": "A0000002"}},
            **{f"GET /v1/{each}": dict for each in ("status", "alerts", "jobs", "audit?application_id=A0000002")},
            **{f"GET {each}": dict for each in ("/metrics", "/readyz", "/console/reports/nightly-2026-06-30.html")},
            **{f"GET /console{each}": dict for each in PAGES},
        }
        for name, options in asked.items():
            for _ in range(2):
                response = http.request(*name.split(), **options())
            yield name, response.elapsed.total_seconds(), response.status_code


def run(kind, applications, options):
    import tomli_w

    print(f"{kind}, {applications:,} applications", flush=True)
    with new_database(kind) as (folder, url):
        subprocess.run([sys.executable, "-c", _WRITE, folder, str(applications), str(options.seed)], check=True)
        for name, plan in PLANS.items():
            (folder / f"{name}.toml").write_text(tomli_w.dumps(plan))
        rng = random.Random(options.seed)
        (folder / "requests.jsonl").write_text("".join(json.dumps(request(rng)) + "\n" for _ in range(1_000)))
        for command in (each for each in COMMANDS if not each.startswith(tuple(options.skip))):
            if command == "http":
                for name, seconds, status in over_http(folder, url):
                    print(f"  {name:60}{seconds:8.3f} s{f'  (status {status})' * (status != 200)}", flush=True)
                continue
            words = [next(folder.glob("backups/*")) if each == "BACKUP" else each for each in shlex.split(command)]
            seconds, megabytes, code = measured(folder, url, "-m", "lender_ops", "--now", NOW, *words)
            refusal = f"  (exit {code}: {(folder / 'errors.txt').read_text()[-150:].strip()})" * (code > 1)
            print(f"  {command[:58]:60}{seconds:8.1f} s{megabytes:6.0f} MB{refusal}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--applications", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--databases", nargs="+", default=databases())
    parser.add_argument("--skip", nargs="+", default=[], help="Commands that start with these, or http.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with new_database("SQLite") as nowhere:
        for name, words in (("--help", ("-m", "lender_ops", "--help")), ("import pandas", ("-c", "import pandas"))):
            print(f"{name}: {sorted(measured(*nowhere, *words)[0] for _ in range(5))[2]:.2f} s")
    for applications in options.applications:
        for kind in options.databases:
            run(kind, applications, options)


if __name__ == "__main__":
    main()
