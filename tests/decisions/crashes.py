"""Processes that decide, book and withdraw while being killed. `benchmarks/crashes.py` runs it at full size."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from lender_ops import Busy, Lender
from lender_ops.decisions.requests import ANSWER
from lender_ops.ledger import tables
from tests.decisions.helpers import START, Bank, request

_SECONDS_A_DAY = 5


def requests_of(worker, each, seed, first=0):
    """One in five is a repeat applicant, and one in ten is also sent by the next worker."""
    for line in range(first, each):
        shared = line % 10 == 0
        rng = random.Random(f"{seed}/{worker // 2 if shared else worker}/{line}/{shared}")
        name = f"S{worker // 2}-{line}" if shared else f"W{worker}-{line}"
        person = f"P{rng.randrange(each)}" if rng.random() < 0.2 else f"P-{name}"
        yield (
            line,
            request(name, applicant_id=person, amount=rng.randrange(500, 10_001), score=rng.randrange(600, 680)),
            rng,
        )


def work(folder, url, worker, each, seed, began):
    """Acknowledges each call in a file. After a kill it looks for the last ones, and sends them again."""

    def now():
        return START + timedelta(days=(time.time() - began) / _SECONDS_A_DAY)

    def acknowledge(*entry):
        os.write(acknowledged, json.dumps(entry).encode() + b"\n")

    journal = Path(folder, f"acknowledged-{worker}.jsonl")
    acknowledged = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    latest = [json.loads(line) for line in journal.read_text().splitlines()[-3:]]
    with Lender.open(folder, now=now, database_url=url) as lender:
        for _, name, said in latest:
            found = lender.audit(name)
            assert said in (repr(found.answer), found.offer)
        for line, asked, rng in requests_of(worker, each, seed, latest[0][0] if latest else 0):
            for _ in range(1 + (rng.random() < 0.1)):
                answer = _retrying(lender.decide, asked)
                acknowledge(line, answer.application_id, repr(answer))
            # Nobody books near an expiry, since a late booking could rightly breach the cap.
            if answer.offer_expires_at and answer.offer_expires_at > now() + timedelta(days=13):
                if (fate := rng.random()) < 0.5:
                    _retrying(lender.post, {"application_id": answer.application_id, "principal": answer.amount})
                    acknowledge(line, answer.application_id, "booked")
                elif fate < 0.7:
                    _retrying(lender.post, {"application_id": answer.application_id, "decision": "withdrawn"})
                    acknowledge(line, answer.application_id, "released")


def _retrying(call, argument):
    while True:
        try:
            return call(argument)
        except Busy:
            time.sleep(0.01)


def under_fire(folder, url, workers, each, cap, seconds_between_kills, seed, most_kills=1_000):
    began = time.time()
    with Bank.at(folder, url) as bank:
        bank.start(probability=0.2, max_principal=cap, ends="2030-01-01")

    def started(worker):
        arguments = json.dumps([str(folder), url, worker, each, seed, began])
        return subprocess.Popen([sys.executable, "-m", __name__, arguments], cwd=Path(__file__).parents[2])

    def progress(worker):
        journal = folder / f"acknowledged-{worker}.jsonl"
        return journal.stat().st_size if journal.exists() else 0

    rng, running, kills = random.Random(seed), {worker: started(worker) for worker in range(workers)}, 0
    at_start = dict.fromkeys(running, 0)
    try:
        while running:
            time.sleep(rng.uniform(0, 2 * seconds_between_kills))
            for worker in [worker for worker, process in running.items() if process.poll() is not None]:
                assert running.pop(worker).returncode == 0
            if at_work := [worker for worker in running if progress(worker) > at_start[worker] and kills < most_kills]:
                victim = rng.choice(at_work)
                running[victim].kill()
                kills += running[victim].wait() != 0
                running[victim], at_start[victim] = started(victim), progress(victim)
    finally:
        for process in running.values():
            process.kill()
    assert kills
    return {"kills": kills} | checked(folder, url, workers, each, cap, seed)


def checked(folder, url, workers, each, cap, seed):
    """Recounts the budget from the raw tables, without the product's own arithmetic."""
    answers, posts, calls = defaultdict(set), defaultdict(set), 0
    for journal in folder.glob("acknowledged-*"):
        for line in journal.read_text().splitlines():
            _, name, answer = json.loads(line)
            (posts if answer in ("booked", "released") else answers)[name].add(answer)
            calls += 1
    asked = {r["application_id"]: r for worker in range(workers) for _, r, _ in requests_of(worker, each, seed)}
    assert answers.keys() == asked.keys()
    assert all(len(given) == 1 for given in answers.values()), "one request got two answers"
    with Bank.at(folder, url) as bank, bank.workspace.ledger.read() as view:
        logged = view.connection.execute(sa.select(tables.answers.c.application_id, tables.answers.c.answer)).all()
        applications = view.connection.execute(sa.select(tables.applications.c.application_id)).scalars().all()
        entries = view.connection.execute(tables.budget_entries.select().order_by("number")).all()
        assert Counter(name for name, _ in logged) == Counter(applications) == Counter(asked.keys())
        assert all(answers[name] == {repr(ANSWER.validate_json(answer))} for name, answer in logged)
        held, total, highest = {}, 0, 0
        for entry in entries:
            total -= held.get(entry.application_id, 0)
            held[entry.application_id] = entry.amount if entry.step in ("reserved", "booked") else 0
            total += held[entry.application_id]
            highest = max(highest, total)
        assert highest <= 100 * cap, "the cap was exceeded"
        assert max(Counter((e.application_id, e.step == "reserved") for e in entries).values()) == 1
        settled = {entry.application_id: entry.step for entry in entries}
        assert all(steps == {settled[name]} for name, steps in posts.items()), "a booking or withdrawal was lost"
        winners = [name for name, answer in logged if '"won"' in answer]
        assert sorted(winners) == sorted(held)
        assert len({asked[name]["applicant_id"] for name in winners}) == len(winners), "someone won twice"
        assert round(100 * sum(bank.money())) == total
        assert bank.verify().ok and not bank.alert_kinds()
        closed = sum("draw_closed" in answer for _, answer in logged)
    return {
        "calls": calls,
        "decisions": len(logged),
        "offers": len(held),
        **Counter(settled.values()),
        "shut out": closed,
        "peak": highest / 100,
    }


if __name__ == "__main__":
    work(*json.loads(sys.argv[1]))
