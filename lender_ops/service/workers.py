"""Processes for work that reads the book, so that it never holds up a decision."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from joblib.externals import loky

from lender_ops.errors import Busy
from lender_ops.service.logs import log_as_json
from lender_ops.workflows.workspace import Workspace

Lost = loky.BrokenProcessPool
_NICENESS = 19


class Workers:
    """They start when needed and leave when idle, which gives their memory back. One that dies is replaced."""

    def __init__(self, workspace: Workspace, count: int, idle_seconds: float) -> None:
        self._again, self._count, self._idle_seconds = workspace.again, count, idle_seconds
        self._lock, self._is_closed = threading.Lock(), False
        self._pool: Any = None

    def submit[Result](self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """`work` is called with the workspace, and then the arguments."""
        with self._lock:
            if self._is_closed:
                raise Busy("The service is shutting down. Try again.")
            try:
                return self._submit(work, arguments)
            except Lost:
                self._pool = None
                return self._submit(work, arguments)

    def _submit[Result](self, work: Callable[..., Result], arguments: tuple[Any, ...]) -> Future[Result]:
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self._count, timeout=self._idle_seconds, initializer=_begin, initargs=(os.getpid(),)
        )
        found: Future[Result] = self._pool.submit(_call, self._again, work, arguments)
        return found

    def close(self) -> None:
        """At once. Whatever a worker was writing is a transaction, and so is undone."""
        with self._lock:
            self._is_closed = True
            if self._pool:
                self._pool.shutdown(kill_workers=True)


def follow_parent(parent: int, when_gone: Callable[[], object]) -> None:
    """A parent that is killed outright cannot stop its children, so they watch it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        when_gone()

    threading.Thread(target=watch, daemon=True).start()


def _begin(parent: int) -> None:
    log_as_json()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    follow_parent(parent, lambda: os._exit(1))


def _call[Result](again: Callable[[], Workspace], work: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    workspace = again()
    with closing(workspace.ledger):
        return work(workspace, *arguments)
