import hashlib
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from lender_ops import Refused
from lender_ops.ledger import tables
from tests.conftest import NOW
from tests.helpers import held, rows, tamper

EVERY_KIND = rows("""
    application_id,applicant_id,applied_at,amount,score,dti,purpose,sex,decision,booked_at,as_of,status,servicing_policy
    A1,P1,2025-01-15,1000,700,21.5,café,f,approved,2025-01-16,2025-06-30,open,v1
    A2,P2,2025-01-17,2000,-0.0,,car,m,approved,2025-01-18,2025-06-30,paid_off,v1
""")


@pytest.fixture
def filled(any_lender):
    any_lender.import_data(EVERY_KIND)
    any_lender.import_data(rows("application_id,score\nA1,700\nA2,650"))
    assert any_lender.verify().ok
    return any_lender


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE applications SET score = 701 WHERE score = 700",
        "UPDATE applications SET amount = NULL",
        "UPDATE applications SET segment = ''",
        "UPDATE decisions SET decision = 'declined' WHERE application_id = 'A2'",
        "UPDATE bookings SET booked_on = booked_on + 1",
        "UPDATE performance SET status = 'open'",
        "UPDATE servicing SET servicing_policy = 'v2'",
        "UPDATE attributes SET application_id = 'A3'",
        "UPDATE imports SET source = 'other.csv'",
        "UPDATE settings SET content = '{}'",
        "UPDATE personal SET applicant_id = 'P9' WHERE applicant_id = 'P1'",
        "UPDATE personal SET packed = (SELECT packed FROM personal WHERE applicant_id = 'P2')",
        "UPDATE protected SET salt = packed",
        "UPDATE layouts SET names = '[[], []]'",
        "UPDATE batches SET recorded_at = 0",
        "UPDATE seals SET contents = '{}' WHERE position = 2",
        "UPDATE head SET position = 2",
        "DELETE FROM performance WHERE application_id = 'A2'",
        "DELETE FROM repeats",
        "DELETE FROM layouts",
        "DELETE FROM seals WHERE position = 2",
        "DELETE FROM seals WHERE position = 3",
        "DELETE FROM head",
        "INSERT INTO decisions (id, application_id, decision) VALUES (1, 'A9', 'approved')",
    ],
)
def test_verify_catches_tampering(filled, statement):
    tamper(filled, statement)
    found = filled.verify()
    assert not found.ok
    assert found.problems


def test_verify_passes_after_a_persons_side_rows_are_deleted(filled):
    tamper(
        filled,
        "DELETE FROM protected WHERE id IN (SELECT id FROM attributes WHERE application_id = 'A1')",
        "DELETE FROM personal WHERE applicant_id = 'P1'",
    )
    found, facts = filled.verify(), held(filled)
    assert (found.ok, found.erased) == (True, 2)
    assert facts["applications"]["A1"].keys() == {"applied_on", "amount", "score"}
    assert facts["applications"]["A2"]["purpose"] == "car"
    assert facts["attributes"] == {"A1": {}, "A2": {"sex": "m"}}
    assert filled.nightly().applications == 2


def test_personal_values_are_only_in_the_side_tables(filled):
    with filled._workspace.ledger.read() as view:
        others = [t for t in tables.metadata.tables.values() if t.name not in ("personal", "protected")]
        dump = repr([view.connection.execute(table.select()).all() for table in others])
    assert "A1" in dump
    assert "P1" not in dump
    assert "café" not in dump and "caf\\xc3" not in dump


def test_seals_follow_the_documented_encoding(filled):
    """Written from docs/ledger.md alone. If this must change, stored ledgers no longer verify."""

    def digest(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    def rows_digest(found):
        streams = {}
        for line, row in enumerate(found):
            for name, value in row._mapping.items():
                if isinstance(value, str | bytes):
                    raw = value.encode() if isinstance(value, str) else value
                    streams[f"{name}/bytes"] = streams.get(f"{name}/bytes", b"") + raw
                    value = len(raw)
                if value is not None:
                    word = (
                        struct.pack("<qd", line, value + 0.0)
                        if isinstance(value, float)
                        else struct.pack("<qq", line, value)
                    )
                    streams[name] = streams.get(name, b"") + word
        return digest({name: hashlib.sha256(stream).hexdigest() for name, stream in streams.items()})

    previous = "0" * 64
    with filled._workspace.ledger.read() as view:
        run = view.connection.execute
        for seal in run(sa.select(tables.seals, tables.batches).join(tables.batches).order_by("position")).all():
            for name, sealed in json.loads(seal.contents).items():
                table = tables.SEALED[name]
                found = run(table.select().where(tables.in_batch(table, seal.batch)).order_by("id")).all()
                assert sealed == [len(found), rows_digest(found)]
            previous = digest([1, previous, seal.position, seal.batch, seal.kind, seal.recorded_at, seal.contents])
        side = run(
            sa.select(tables.personal, tables.applications.c.digest).join(
                tables.applications, tables.personal.c.id == tables.applications.c.id
            )
        ).first()
        assert side.digest == hashlib.sha256(b"\0".join([side.salt, side.applicant_id.encode(), side.packed])).digest()
    assert previous == filled.verify().head


def test_concurrent_writers_leave_one_unbroken_chain(any_lender):
    def write(number):
        return any_lender.import_data(rows(f"application_id,amount\nA{number % 6},100")).added

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(12))) == 6
    found = any_lender.verify()
    assert (found.ok, found.position) == (True, 7)


def test_a_write_that_fails_leaves_nothing(filled):
    before = filled.verify()
    with pytest.raises(ZeroDivisionError), filled._workspace.ledger.write("settings", NOW) as batch:
        batch.record(tables.settings, content="{}")
        raise ZeroDivisionError
    assert filled.verify() == before


def test_a_snapshot_does_not_see_a_later_write(filled):
    with filled._workspace.ledger.read() as view:
        filled.import_data(rows("application_id,amount\nA3,5"))
        assert view.connection.execute(sa.select(sa.func.count()).select_from(tables.applications)).scalar() == 3


def test_a_position_past_the_head_is_refused(filled):
    with pytest.raises(Refused, match="no position 99"):
        filled.evidence(position=99)
