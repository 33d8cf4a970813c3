import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from subprocess import PIPE

import httpx
import psutil
import pytest

from lender_ops import Busy, Conflict, Lender, Refused
from lender_ops.ledger import jobs, records, tables
from lender_ops.moments import day_of
from lender_ops.workflows import job_work
from lender_ops.workflows.jobs import Jobs, Stopping
from tests.decisions.helpers import SETTINGS, Bank, request
from tests.service.helpers import are_gone, bearer, eventually, served

DROP = SETTINGS + '[sources.feed]\nfolder = "drop"\n'


def done(bank, name="night"):
    return sorted(job.date for job in bank.jobs.listed() if job.name == name and job.state == "done")


def stored_nights(bank, day):
    with bank.workspace.ledger.read() as view:
        return len(records.runs_at(view, "nightly", day_of(day)))


def pretending(bank, night=lambda claim: "Done."):
    """Only the bookkeeping is real."""
    return Jobs(bank.workspace, lambda claim: night(claim) if claim.name == "night" else "Done.")


def drop(bank, name, content, minutes_ago=10):
    (path := bank.folder / "drop" / name).parent.mkdir(exist_ok=True)
    path.write_text(content)
    os.utime(path, (time.time() - 60 * minutes_ago,) * 2)


def pulled(bank):
    bank.wait(1 / 90)

    def perform(claim):
        return job_work.perform(bank.workspace, claim) if "pull" in claim.name else ""

    return next(job for job in Jobs(bank.workspace, perform).run(in_full=True) if "pull" in job.name)


def test_one_run_expires_offers_runs_the_missed_nights_and_writes_the_pack(any_bank):
    bank = any_bank
    bank.start(probability=1, offer_days=1)
    bank.clock.now = datetime(2027, 3, 31, 9, tzinfo=UTC)
    bank.ask("A")
    assert "no world yet" in {job.name: job.note for job in bank.jobs.run()}["shadow"]
    bank.wait(2)
    assert [(job.name, job.state) for job in bank.jobs.run()] == [
        (name, "done") for name in ("night", "pack", "night", "expire")
    ]
    assert done(bank) == [date(2027, 3, 30), date(2027, 3, 31), date(2027, 4, 1)]
    assert (bank.folder / "out/quarterly-2027Q1.html").is_file() and bank.report.verify().ok
    assert bank.jobs.listed()[0].state == "done" and not bank.jobs.run()
    with bank.workspace.ledger.read() as view:
        assert [row.step for row in view.connection.execute(tables.budget_entries.select())] == ["reserved", "expired"]


def test_runners_at_once_do_each_night_once_in_order(any_bank):
    order = []

    def night(claim):
        order.append(claim.key)
        time.sleep(0.01)
        return ""

    pretending(any_bank, night).run()
    any_bank.wait(30)

    def compete(_):
        while len(done(any_bank)) < 31:
            pretending(any_bank, night).run_next("book")

    with ThreadPoolExecutor(4) as runners:
        list(runners.map(compete, range(4)))
    assert order == list(range(order[0], order[0] + 31))


def test_a_night_that_was_stored_just_before_a_crash_is_not_stored_again(bank):
    def crashing(claim):
        job_work.perform(bank.workspace, claim)
        raise Stopping

    bank.wait(1.5)
    with pytest.raises(Stopping):
        pretending(bank, crashing).run()
    bank.ask("A", score=700)  # so that the ledger's inputs have moved
    bank.jobs.run()
    assert done(bank) == [date(2027, 1, 1)] and stored_nights(bank, date(2027, 1, 1)) == 1


def test_a_claim_is_renewed_while_its_job_runs_and_one_that_was_taken_over_cannot_finish(tmp_path, database_url):
    started, released = threading.Event(), threading.Event()

    def slow(_):
        started.set()
        released.wait(60)
        return "By the first."

    with (
        Bank.at(tmp_path, database_url, SETTINGS + "[schedule]\nlease_seconds = 2") as bank,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(pretending(bank, slow).run_next, "book")
        started.wait(60)
        with bank.workspace.ledger.read() as view:
            (held,) = jobs.claims(view.connection)

        def is_renewed():
            with bank.workspace.ledger.read() as view:
                return jobs.claims(view.connection)[0].held_until > held.held_until

        assert eventually(is_renewed)
        with bank.workspace.ledger.unsealed() as connection:  # as if its replica had been cut off
            jobs.update(connection, held, holder="gone", held_until=0)
        assert pretending(bank, lambda _: "By the second.").run_next("book").state == "done"
        released.set()
        first.result()
        assert bank.jobs.listed()[0].note == "By the second."


def test_a_failure_is_retried_then_has_one_alert_that_ends_when_the_job_succeeds(bank):
    def failing(claim):
        raise ValueError("P-1234 earns 52,000")

    states = []
    for seconds in (0, 29, 1, 119, 1):
        bank.clock.now += timedelta(seconds=seconds)
        states.append(
            [job.state for job in pretending(bank, failing).run() if job.name == "night"] + bank.alert_kinds()
        )
    assert states == [["waiting"], [], ["waiting"], [], ["failing", "job"]]
    for _ in range(4):
        bank.wait(0.5)
        pretending(bank, failing).run()
    (alert,) = bank.alerts.listed()
    assert (alert.title, alert.owner) == ("The job night fails", "admin")
    assert "ValueError" in alert.message and "P-1234" not in repr([alert, bank.jobs.listed()])
    bank.jobs.retry()
    pretending(bank).run()
    assert not bank.alert_kinds() and len(done(bank)) == 3


def test_a_drop_folder_is_imported_oldest_first_once_and_only_when_a_file_is_whole(tmp_path):
    with Bank.at(tmp_path, settings=DROP) as bank:
        drop(bank, "b.CSV", "application_id,amount\nA1,100\n", 30)
        drop(bank, "a.csv", "application_id,amount\nA1,200\n", 20)
        for name, age in (("growing.csv", 0), ("c.csv.part", 30), (".hidden.csv", 30), ("~$open.xlsx", 30)):
            drop(bank, name, "application_id,amount\nB1,1\n", age)
        assert "added 1 of 1 rows from a.csv" in pulled(bank).note
        assert [each.source for each in bank.imports()] == ["b.CSV", "a.csv"]
        bank.undo_import(2)
        assert pulled(bank).note == "There was nothing new." and bank.audit("A1").facts["amount"] == 100
        drop(bank, "a.csv", "application_id,amount\nA1,300\n", 5)
        pulled(bank)
        assert bank.audit("A1").facts["amount"] == 300


def test_a_bad_file_holds_up_later_ones_and_its_values_are_not_kept(tmp_path):
    with Bank.at(tmp_path, settings=DROP) as bank:
        drop(bank, "first.csv", "application_id,amount\nA1,Rosalind\n", 30)
        drop(bank, "second.csv", "application_id,amount\nA2,5\n", 20)
        assert all("Rosalind" in pulled(bank).note for _ in range(3)) and not bank.imports()
        assert "first.csv was refused" in bank.alerts.listed()[0].message
        bank.jobs.retry()
        ran = subprocess.run(
            [sys.executable, "-m", "lender_ops", "-w", tmp_path, "--now", "2027-01-01T01:00", "jobs", "run"],
            capture_output=True,
        )
        assert ran.returncode == 1 and b"first.csv" in ran.stdout and b"Rosalind" not in ran.stdout + ran.stderr
        for minutes_ago, imported in ((0, []), (5, ["first.csv", "second.csv"])):  # mended, and so the newest
            drop(bank, "first.csv", "application_id,amount\nA1,4\n", minutes_ago)
            bank.jobs.retry()
            bank.wait(0.05)
            assert pulled(bank).state == "done" and [each.source for each in bank.imports()] == imported
        assert "job" not in bank.alert_kinds()
        assert not any(b"Rosalind" in path.read_bytes() for path in tmp_path.glob("ledger.db*"))


def test_what_a_person_would_have_noticed_in_an_import_becomes_an_alert_once(tmp_path):
    with Bank.at(tmp_path, settings=DROP) as bank:
        files = ["amount\nA1,1", "amount\nA1,2", "amount\nA1,1", "amount", "amount,Late\nA2,1,9", "amount,Late\nA3,1,9"]
        for place, content in enumerate(files):
            drop(bank, f"{place}.csv", f"application_id,{content}\n", 30 - place)
        assert pulled(bank).state == "done" and len(bank.imports()) == 4
        ignored, empty, repeated = (each.message for each in bank.alerts.listed())
        assert ("Late" in ignored, "3.csv" in empty, "2.csv" in repeated and "--again" in repeated) == (True,) * 3


def test_a_snapshot_takes_its_date_from_its_name_and_never_from_a_constant(tmp_path):
    (tmp_path / "map.toml").write_text("[constants]\nas_of = 2026-01-31")
    with Bank.at(tmp_path, settings=DROP + 'map = "map.toml"\n') as bank:
        drop(bank, "tape_202611.csv", "application_id,amount,status,status_at\nA1,5,open,2030-01-01\n")
        assert "constant as_of" in pulled(bank).note
        (tmp_path / "lender-ops.toml").write_text(DROP + 'as_of_in_name = "tape_%Y%m.csv"\n')
        assert pulled(bank).state == "done"
        assert bank.audit("A1").performance[0]["as_of"] == date(2026, 11, 30)
        assert "in the future" in bank.alerts.listed()[0].message
        (tmp_path / "lender-ops.toml").write_text(DROP + 'as_of_in_name = "tape_%Y%m%d.csv"\npattern = "*.xlsx, *.csv"')
        drop(bank, "tape_202611.csv", "application_id,status\nA1,open\n", 5)
        assert "does not fit" in pulled(bank).note


def test_a_query_is_pulled_from_the_database_that_its_variable_names(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.executescript("CREATE TABLE loans AS SELECT 'A1' application_id, 70 amount")
    source = '[sources.warehouse]\nquery = "SELECT * FROM loans"\nurl_from = "WAREHOUSE"\nevery_minutes = 5'
    with Bank.at(tmp_path, settings=SETTINGS + source) as bank:
        assert "WAREHOUSE is not set" in pulled(bank).note
        monkeypatch.setenv("WAREHOUSE", f"sqlite:///{tmp_path}/theirs.db")
        assert "added 1 of 1" in pulled(bank).note and pulled(bank).note == "There was nothing new."
        with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
            theirs.executescript("DELETE FROM loans")
        assert pulled(bank).note == "There was nothing new." and not bank.alert_kinds()


def test_serve_runs_the_night_in_another_process_logs_no_values_and_leaves_nothing_running(bank):
    token = bank.create_token("system", "admin")
    with served(bank.folder, stderr=PIPE) as server, httpx.Client(base_url=server.url, headers=bearer(token)) as http:
        assert http.post("/v1/decisions", json=request("Rosalind", amount="Rosalind")).status_code == 422
        assert http.get("/v1/audit?application_id=Rosalind", timeout=60).status_code == 422
        assert http.get("/Rosalind").status_code == 404
        assert eventually(lambda: done(bank))
        assert "lender_ops_night_finished_timestamp_seconds 1.79" in http.get("/metrics").text
        children = psutil.Process(server.pid).children(recursive=True)
        assert not any("matplotlib" in each.path for each in psutil.Process(server.pid).memory_maps())
        server.terminate()
        assert server.wait(30) == 0 and are_gone(children)
        log = server.stderr.read()
    events = [json.loads(line)["event"] for line in log.splitlines()]
    assert {"serving", "request", "job done", "scheduler stopped", "stopped"} <= set(events)
    assert "Rosalind" not in log and token not in log


def test_a_scheduler_that_dies_is_started_again_and_none_outlives_a_killed_service(bank):
    def scheduler():
        children = psutil.Process(server.pid).children()
        return next((c for c in children if "--process-name" in (c.as_dict(["cmdline"])["cmdline"] or ())), None)

    with served(bank.folder) as server:
        (first := eventually(scheduler)).kill()
        assert eventually(lambda: scheduler() not in (None, first))
        children = psutil.Process(server.pid).children(recursive=True)
        server.kill()
        assert are_gone(children)


def test_moving_to_postgres_keeps_everything_and_shuts_the_old_file(bank, postgres_url):
    bank.start(probability=1)
    bank.ask("A")
    pretending(bank).run()
    with Lender.open(bank.folder, now=bank.clock, database_url="") as still_running:
        still_running.decide(request("B"))
        before = bank.verify()
        assert bank.move_to_postgres(postgres_url).head == before.head
        with pytest.raises(Busy):
            still_running.decide(request("C"))
    with pytest.raises(Refused, match="moved to PostgreSQL"):
        Lender.open(bank.folder, database_url="")
    assert not any(b"P-A" in path.read_bytes() for path in bank.folder.glob("ledger.db*"))
    with Bank.at(bank.folder, postgres_url) as moved:
        assert moved.verify() == before and len(done(moved)) == 1
        assert moved.ask("C").route == "lottery" and moved.money() == (15_000, 0)


def test_a_move_never_overwrites_another_ledger(bank, tmp_path, postgres_url):
    with Bank.at(tmp_path / "other", postgres_url) as other:
        other.ask("theirs", score=700)
        bank.ask("ours", score=700)
        with pytest.raises(Conflict, match="another ledger"):
            bank.move_to_postgres(postgres_url)
        assert other.audit("theirs").answer and bank.audit("ours").answer
