import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lender_ops import Lender, Refused
from lender_ops.bundled import bundled
from lender_ops.ledger import tables
from lender_ops.ledger.database import Ledger
from lender_ops.ledger.verify import verify
from tests.decisions.helpers import WITH_SEX, Bank
from tests.helpers import held, rows

LATER_REVISION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9000", "{latest}"
def upgrade():
    op.add_column("applications", sa.Column("channel", sa.Text))
    with op.batch_alter_table("batches", recreate="always" if op.get_bind().dialect.name == "sqlite" else "auto") as t:
        t.add_column(sa.Column("note", sa.Text))
    {ending}
"""


@pytest.fixture
def open_with_later_release(any_lender, database_url, tmp_path):
    any_lender.import_data(rows("application_id,amount,dti\nA1,100,5"))
    migrations = shutil.copytree(bundled("migrations"), tmp_path / "migrations")
    latest = max(path.name[:4] for path in (migrations / "versions").glob("0*.py"))

    def open_ledger(ending="pass"):
        (migrations / "versions/9000_later.py").write_text(LATER_REVISION.format(latest=latest, ending=ending))
        if database_url:
            return Ledger.on_server(database_url, migrations)
        return Ledger.in_file(any_lender._workspace.folder / "ledger.db", migrations)

    return open_ledger


def columns_of(lender, table):
    with lender._workspace.ledger.read() as view:
        return {column["name"] for column in sa.inspect(view.connection).get_columns(table)}


def test_the_migrations_build_the_tables_that_the_code_expects(any_lender):
    with any_lender._workspace.ledger.read() as view:
        assert compare_metadata(MigrationContext.configure(view.connection), tables.metadata) == []


def test_an_older_ledger_upgrades_itself_and_keeps_its_seals(any_lender, open_with_later_release, database_url):
    before = any_lender.verify()
    with closing(open_with_later_release()) as ledger, ledger.read() as view:
        assert verify(view) == before
    assert "channel" in columns_of(any_lender, "applications")
    if not database_url:
        (backup,) = any_lender._workspace.folder.glob("*.backup")
        assert backup.stat().st_mode & 0o077 == 0
        with closing(sqlite3.connect(backup)) as copy:
            assert copy.execute("SELECT amount FROM applications").fetchall() == [(10_000,)]
            assert copy.execute("SELECT version_num FROM alembic_version").fetchone() != ("9000",)


def test_a_migration_that_fails_changes_nothing(any_lender, open_with_later_release):
    with pytest.raises(ZeroDivisionError):
        open_with_later_release(ending="1 / 0")
    assert "channel" not in columns_of(any_lender, "applications")
    assert any_lender.verify().ok


def test_a_newer_ledger_is_refused(any_lender, open_with_later_release, database_url):
    open_with_later_release().close()
    with pytest.raises(Refused, match=r"format 9000.*Upgrade lender-ops"):
        Lender.open(any_lender._workspace.folder, database_url=database_url)


def test_only_its_owner_can_read_the_ledger(lender):
    assert (lender._workspace.folder / "ledger.db").stat().st_mode & 0o077 == 0


def written_in(format, tmp_path, database_url):
    up_to_then = shutil.copytree(
        bundled("migrations"),
        tmp_path / "migrations",
        ignore=lambda _, names: [n for n in names if "0" < n[:4] < ":" and n[:4] > format],
    )
    old = (
        Ledger.on_server(database_url, up_to_then)
        if database_url
        else Ledger.in_file(tmp_path / "ledger.db", up_to_then)
    )
    text = Path(__file__).with_name(f"format_{format}.json").read_text()
    stored = json.loads(text, object_hook=lambda value: bytes.fromhex(value["hex"]) if "hex" in value else value)
    with closing(old), old._engine.begin() as connection:
        connection.execute(tables.head.delete())
        for name, its_rows in stored.items():
            for row in its_rows:
                connection.execute(tables.metadata.tables[name].insert().values(row))
        if database_url:
            connection.exec_driver_sql("SELECT setval('batches_id_seq', max(id)) FROM batches")
    return stored


@pytest.mark.parametrize("format", sorted(path.name[:4] for path in bundled("migrations").glob("versions/0*.py"))[:-1])
def test_a_ledger_written_in_each_earlier_format_opens_whole_and_verifies(format, tmp_path, database_url):
    """Each file holds what the code of that time wrote."""
    stored = written_in(format, tmp_path, database_url)
    with Bank.at(tmp_path, database_url, WITH_SEX) as bank, bank.workspace.ledger.read() as view:
        assert (bank.verify().ok, bank.verify().head) == (True, stored["head"][0]["hash"])
        for name, its_rows in stored.items():
            table = tables.metadata.tables[name]
            found = [dict(row) for row in view.connection.execute(table.select()).mappings()]
            assert len(found) == len(its_rows) and all(dict.fromkeys(table.c.keys()) | row in found for row in its_rows)


def test_a_ledger_written_in_format_0006_keeps_its_alerts_waivers_holds_and_erasures(tmp_path, database_url):
    stored = written_in("0006", tmp_path, database_url)
    with Bank.at(tmp_path, database_url, WITH_SEX) as bank:
        assert (bank.verify().head, bank.verify().erased) == (stored["head"][0]["hash"], 1)
        bank.wait(2)
        assert [(each.state, each.owner) for each in bank.alerts.listed(resolved=True)] == [
            *(("resolved", "approver"), ("open", "approver"))
        ]
        assert (bank.money(), len(bank.status().waivers), len(bank.tokens())) == ((0, 13_000), 1, 1)
        assert bank.audit("A1").replay.matches and bank.audit("A3").erased
        assert bank.alerts.acknowledge(1, "officer") and bank.release("P-A1", "officer") == ("A1",)
        assert {job.state for job in bank.jobs.run()} == {"done"}
        assert bank.verify().ok


def test_a_ledger_written_in_format_0003_keeps_its_plans_and_answers(tmp_path, database_url):
    stored = written_in("0003", tmp_path, database_url)
    with Bank.at(tmp_path, database_url, WITH_SEX) as bank:
        assert bank.verify().head == stored["head"][0]["hash"]
        assert (bank.money(), bank.status()["spring"].fairness, bank.status().findings) == ((0, 5_000), None, ())
        assert bank.ask("A1", features={"dti": 20.5, "sex": "f"}) == bank.audit("A1").answer
        assert bank.ask("A3").route == "lottery"
        bank.wait(70)
        assert bank.ask("A4", score=700).policy_version == "2"
        assert bank.audit("A4").request["score_version"] == "v2"
        assert bank.nightly().fairness.status == "insufficient"
        assert bank.verify().ok


def test_a_ledger_written_in_format_0001_opens_whole_and_can_then_decide(tmp_path, database_url):
    stored = written_in("0001", tmp_path, database_url)
    with Bank.at(tmp_path, database_url) as bank:
        assert bank.verify().head == stored["head"][0]["hash"]
        first = held(bank)["applications"]["A1"]
        assert (first["score"], first["amount"], first["purpose"], first["applicant_id"]) == (
            700,
            100_000,
            "café",
            "P1",
        )
        assert bank.ask("A3", score=700).decision == "approved"
        assert bank.nightly("2027-01-01").evidence.approved.bads == 1
        assert bank.verify().ok
