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

_LAST_DAY = 150


def requests_of(worker, each, seed):
    """One in five is a repeat applicant, and one in ten is also sent by the next worker."""
    for line in range(each):
        shared = line % 10 == 0
        rng = random.Random(f"{seed}/{worker // 2 if shared else worker}/{line}/{shared}")
        name = f"S{worker // 2}-{line}" if shared else f"W{worker}-{line}"
        person = f"P{rng.randrange(each)}" if rng.random() < 0.2 else f"P-{name}"
        yield request(name, applicant_id=person, amount=rng.randrange(500, 10_001), score=rng.randrange(600, 680)), rng


def work(folder, url, worker, each, seed):
    """Acknowledges each answer in a file. After a kill it goes back a few requests, as a caller would."""
    journal = Path(folder, f"acknowledged-{worker}.jsonl")
    done = journal.read_text().splitlines()[-1:] if journal.exists() else []
    first, line = max(json.loads(done[0])[0] - 3, 0) if done else 0, 0
    acknowledged = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    with Lender.open(folder, now=lambda: START + timedelta(days=_LAST_DAY * line / each), database_url=url) as lender:
        for line, (asked, rng) in enumerate(requests_of(worker, each, seed)):
            if line < first:
                continue
            for _ in range(1 + (rng.random() < 0.1)):
                answer = _retrying(lender.decide, asked)
                os.write(acknowledged, json.dumps([line, answer.application_id, repr(answer)]).encode() + b"\n")
            if "won" in answer.rules and (fate := rng.random()) < 0.7:
                later = {"principal": answer.amount} if fate < 0.5 else {"decision": "withdrawn"}
                _retrying(lender.post, {"application_id": answer.application_id} | later)


def _retrying(call, argument):
    while True:
        try:
            return call(argument)
        except Busy:
            time.sleep(0.01)


def under_fire(folder, url, workers, each, cap, seconds_between_kills, seed, most_kills=1_000):
    """Offers outlast the plan, since a booking that came after its expiry could rightly breach the cap."""
    with Bank.at(folder, url) as bank:
        bank.start(probability=0.2, max_principal=cap, offer_days=365)

    def started(worker):
        arguments = json.dumps([str(folder), url, worker, each, seed])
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
    return {"kills": kills} | checked(folder, url, workers, each, cap, seed)


def checked(folder, url, workers, each, cap, seed):
    """Recounts the budget from the raw tables, without the product's own arithmetic."""
    answers, calls = defaultdict(set), 0
    for journal in folder.glob("acknowledged-*"):
        for line in journal.read_text().splitlines():
            _, name, answer = json.loads(line)
            answers[name].add(answer)
            calls += 1
    asked = {r["application_id"]: r for worker in range(workers) for r, _ in requests_of(worker, each, seed)}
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
        winners = [name for name, answer in logged if '"won"' in answer]
        assert sorted(winners) == sorted(held)
        assert len({asked[name]["applicant_id"] for name in winners}) == len(winners), "someone won twice"
        assert round(100 * sum(bank.money())) == total
        assert bank.verify().ok
        closed = sum("draw_closed" in answer for _, answer in logged)
    return {"calls": calls, "decisions": len(logged), "offers": len(held), "shut out": closed, "peak": highest / 100}


if __name__ == "__main__":
    work(*json.loads(sys.argv[1]))
