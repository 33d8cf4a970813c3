"""Makes the Nth thing that is said to the database go wrong. As a program, it kills itself there or fills the disk."""

import os
import resource
import signal
import sys
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

import sqlalchemy as sa

from lender_ops.cli.main import app
from lender_ops.ledger import bulk, drivers


class Fault(Exception):
    pass


def _raise():
    raise Fault


@contextmanager
def at_statement(number, go_wrong=_raise):
    """Counts SQLAlchemy's statements and commits, bulk copies, and what small writes send through the driver."""
    said = count(1)

    def counted(*_):
        if next(said) == number:
            go_wrong()

    def counting(original):
        return lambda *arguments: counted() or original(*arguments)

    with ExitStack() as stack:
        for event in ("before_cursor_execute", "commit"):
            sa.event.listen(sa.Engine, event, counted)
            stack.callback(sa.event.remove, sa.Engine, event, counted)
        raw = [(kind, name) for kind in (drivers.SqliteDriver, drivers.PostgresDriver) for name in ("begin", "write")]
        for holder, name in [(bulk, "insert"), *raw]:
            stack.enter_context(patch.object(holder, name, counting(getattr(holder, name))))
        yield said


if __name__ == "__main__":
    fault, number, *words = sys.argv[1:]
    if fault == "fill":  # no file can then grow past this size
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(number), int(number)))
    with at_statement(int(number) * (fault == "kill"), lambda: os.kill(os.getpid(), signal.SIGKILL)):
        app(words)
