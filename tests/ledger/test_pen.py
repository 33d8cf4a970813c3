from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest
import sqlalchemy as sa

from lender_ops.errors import Busy
from lender_ops.ledger import tables
from tests.conftest import NOW
from tests.service.helpers import eventually


@pytest.fixture
def on_server(new_lender, postgres_url):
    return new_lender(database_url=postgres_url)


def write(pen, *queries):
    with pen.turn("test", lambda: 0) as turn:
        turn.record(tables.disclosures, {"applications": 1})
        return [turn.rows(each)[0][0] for each in queries]


def test_a_long_read_does_not_make_each_write_slower_than_the_last(on_server):
    ledger = on_server.workspace.ledger
    with closing(ledger.pen(5)) as pen, ledger.read():
        for _ in range(1_500):
            write(pen)
        (pages,) = write(pen, "SELECT pg_relation_size('head') / 8192")
        counts = [write(pen, "SELECT pg_stat_get_xact_blocks_fetched('head'::regclass)")[0] for _ in range(6)]
    read_by_a_write = sorted(later - earlier for earlier, later in pairwise(counts))[2]
    assert 0 < read_by_a_write < 10 < pages


def test_writers_who_waited_for_each_other_keep_one_chain_while_the_head_moves(on_server):
    ledger = on_server.workspace.ledger

    def many(_):
        with closing(ledger.pen(30)) as pen:
            for _ in range(150):
                write(pen)

    with ledger.read() as before, ThreadPoolExecutor(3) as pool:
        list(pool.map(many, range(3)))
    with closing(ledger.pen(5)) as pen:
        write(pen)
        with ledger.unsealed() as connection:  # the row goes back to the first page
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM FULL head")
        write(pen)
    with ledger.read() as after:
        assert after.position == before.position + 452
    assert on_server.verify().ok


def test_a_pen_outlives_a_rollback_on_a_connection_that_has_done_other_work(on_server):
    ledger = on_server.workspace.ledger
    for _ in range(8):  # psycopg would prepare a statement at its sixth use
        with ledger.write("test", NOW) as batch:
            batch.record(tables.disclosures, applications=1)
    with closing(ledger.pen(5)) as pen:
        write(pen)
        with pen.turn("writes nothing", lambda: 0):
            pass
        assert write(pen, "SELECT count(*) FROM disclosures") == [9]


def test_a_writer_that_waited_through_a_restore_is_told_to_try_again(on_server):
    ledger, waiting = (
        on_server.workspace.ledger,
        sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted AND pid = :pid"),
    )
    with closing(ledger.pen(30)) as pen, ThreadPoolExecutor(1) as pool:
        (pid,) = write(pen, "SELECT pg_backend_pid()")
        with ledger.unsealed() as connection:
            connection.exec_driver_sql("WITH old AS (DELETE FROM head RETURNING *) INSERT INTO head SELECT * FROM old")
            writing = pool.submit(write, pen)
            assert eventually(lambda: connection.execute(waiting, {"pid": pid}).scalar())
        with pytest.raises(Busy, match="restored"):
            writing.result()
        assert write(pen, "SELECT count(*) FROM disclosures") == [1]
