import pytest
import sqlalchemy as sa

from lender_ops.ledger import scanning, tables

WHOLE = [0, None, -(2**63), 2**63 - 1, -1, None, 7]
FLOATS = [0.1 + 0.2, 5e-324, None, 1.7976931348623157e308, -1 / 3, 1e22, None]


@pytest.mark.parametrize("odd", ["plain", "", "a\x1fb", "é ", "007", None])
def test_a_scan_gives_back_exactly_what_was_stored(any_lender, monkeypatch, odd):
    monkeypatch.setattr(scanning, "_ROWS_AT_ONCE", 3)
    table, names = tables.applications, ["id", "segment", "amount", "score"]
    columns = ([2**40, 1, 5, 3, 2**33, 4, 9], ["a", odd, None, "b", "c", None, odd], WHOLE, FLOATS)
    stored = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    with any_lender.workspace.ledger.read() as view:
        assert scanning.scan(view.connection, sa.select(table.c.id, table.c.segment)).to_pydict() == {
            "id": [],
            "segment": [],
        }
        view.connection.execute(table.insert(), stored)
        for wanted in (names[:3], names):
            found = scanning.scan(view.connection, sa.select(*(table.c[name] for name in wanted))).to_pylist()
            assert found == [{name: row[name] for name in wanted} for row in sorted(stored, key=lambda row: row["id"])]
