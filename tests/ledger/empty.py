"""An empty SQLite ledger, migrated once and then copied, since migrating takes longer than most tests."""

import tempfile
from functools import cache
from pathlib import Path

from lender_ops.ledger.database import Ledger


@cache
def _content():
    with tempfile.TemporaryDirectory() as folder:
        Ledger.in_file(path := Path(folder, "ledger.db")).close()
        return path.read_bytes()


def start_ledger(folder, database_url=""):
    if not database_url and not (path := Path(folder, "ledger.db")).exists():
        path.touch(mode=0o600)
        path.write_bytes(_content())
