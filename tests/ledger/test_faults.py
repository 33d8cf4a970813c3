"""Whatever cuts off an import, a night or a migration, nothing is half applied and a rerun ends as a clean run does."""

import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from datetime import date, timedelta
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa

from lender_ops import Lender
from lender_ops.ledger import tables
from lender_ops.ledger.database import Ledger
from lender_ops.ledger.verify import verify
from tests.decisions.helpers import LOTTERY, START, WITH_SEX
from tests.ledger.faults import Fault, at_statement
from tests.ledger.test_upgrade import written_in

pytestmark = pytest.mark.usefixtures("undrawn")

BY_CHANCE = ("id", "batch", "salt", "digest", "hash", "contents")  # PostgreSQL skips a failed batch's number
COMMANDS = {"import": ["import", "later.csv"], "night": ["nightly"]}


def contents(ledger):
    with ledger.read() as view:
        assert verify(view).ok
        return {
            name: view.connection.execute(
                sa.select(*([c for c in table.c if c.name not in BY_CHANCE] or table.c)).order_by(*table.primary_key)
            ).all()
            for name, table in tables.metadata.tables.items()
        }


@pytest.fixture
def scene(any_bank, tmp_path, monkeypatch):
    """A stale feed for the night to alert on, and a file that restates, repeats and overbooks a test offer."""
    bank, header = any_bank, "application_id,applied_at,amount,dti,sex,principal\n"
    monkeypatch.chdir(bank.folder)
    Path("lender-ops.toml").write_text(WITH_SEX)
    days = [date(2026, 1, 1) + timedelta(days=each // 3) for each in range(300)]
    Path("first.csv").write_text(header + "".join(f"A{n},{day},100,5,f,\n" for n, day in enumerate(days)))
    Path("later.csv").write_text(header + "A0,,200,6,m,\nA1,,100,5,f,\nB1,2026-04-10,7,7,f,7\nW,,,,,6000\n")
    bank.import_data("first.csv")
    bank.propose(LOTTERY | {"probability": 1}, by="analyst")
    bank.waive("fairness", "2027-06-30", "Too few so far", by="counsel")
    bank.approve("spring", by="officer")
    bank.ask("W")
    ledger = bank.workspace.ledger
    with closing(Ledger.in_file(tmp_path / "before.db")) as before:
        with ledger.read() as view:
            before.replace_with(view)

        def go_back():
            with before.read() as view:
                ledger.replace_with(view)

        bank.go_back, bank.work = go_back, {"import": lambda: bank.import_data("later.csv"), "night": bank.nightly}
        yield bank


@pytest.mark.parametrize("work", COMMANDS)
def test_every_statement_may_fail(scene, work, monkeypatch):
    monkeypatch.setattr("lender_ops.workflows.night.nightly_report", lambda _: "")  # it is slow, and reads no SQL
    ledger, before = scene.workspace.ledger, contents(scene.workspace.ledger)
    scene.work[work]()
    clean, number = contents(ledger), 0
    assert clean["alerts"] != before["alerts"]
    scene.go_back()
    for number in count(1):
        with at_statement(number), suppress(Fault):
            scene.work[work]()
            break
        if (found := contents(ledger)) != before:
            assert work == "night" and found["runs"] == clean["runs"], number  # only its alerts are still to come
            scene.work[work]()
            assert contents(ledger) == clean, number
            scene.go_back()
    assert number > 40 and contents(ledger) == clean


def cut_off(folder, database_url, fault, number, *words):
    command = [sys.executable, "-m", "tests.ledger.faults", fault, number, "-w", folder, "--now", START.date(), *words]
    environment = os.environ | {"LENDER_OPS_DATABASE_URL": database_url, "PYTHONPATH": str(Path(__file__).parents[2])}
    return subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("work", COMMANDS)
def test_a_kill_just_before_the_last_commit_or_a_full_disk_loses_nothing(scene, database_url, work):
    ledger, before = scene.workspace.ledger, contents(scene.workspace.ledger)
    with at_statement(0) as said, Lender.open(scene.folder, now=START, database_url=database_url) as fresh:
        fresh.nightly() if work == "night" else fresh.import_data("later.csv")
    clean, faults = contents(ledger), [("kill", next(said) - 1, -signal.SIGKILL), ("fill", 40_000, 3)]
    for fault, number, code in faults[: 1 + (work == "night" or not database_url)]:
        scene.go_back()
        assert cut_off(scene.folder, database_url, fault, number, *COMMANDS[work]).returncode == code
        assert contents(ledger) == before or (work == "night" and contents(ledger)["runs"] == clean["runs"])
        assert not list(scene.folder.glob("out/.*"))
        scene.work[work]()
        assert contents(ledger) == clean


def test_a_migration_may_fail_at_any_statement_be_killed_or_fill_the_disk(tmp_path, database_url):
    def opened():
        return closing(Ledger.on_server(database_url) if database_url else Ledger.in_file(tmp_path / "ledger.db"))

    def shape():
        with engine.connect() as connection:
            schema = sa.inspect(connection)
            found = {name: [c["name"] for c in schema.get_columns(name)] for name in schema.get_table_names()}
            return found, connection.exec_driver_sql("SELECT * FROM alembic_version").all()

    stored, number = written_in("0001", tmp_path, database_url), 0
    (tmp_path / "lender-ops.toml").write_text(WITH_SEX)
    engine = sa.create_engine(database_url or f"sqlite:///{tmp_path}/ledger.db", poolclass=sa.NullPool)
    before = shape()
    for fault, at, code in [("kill", 40, -signal.SIGKILL), ("fill", 40_000, 3)][: 1 + (not database_url)]:
        assert cut_off(tmp_path, database_url, fault, at, "verify").returncode == code and shape() == before
    for number in count(1):
        with suppress(Fault), at_statement(number), opened():
            break
        assert shape() == before, number
    with opened() as ledger, ledger.read() as view:
        assert number > 40 and verify(view).ok and view.hash == stored["head"][0]["hash"]
