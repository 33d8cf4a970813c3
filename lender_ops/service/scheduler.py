"""APScheduler wakes each lane every few seconds. What is due, and who runs it, is settled in the database."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from joblib.externals.loky.backend.context import get_context
lazy from apscheduler.schedulers.background import BackgroundScheduler

from lender_ops.errors import Busy, Refused
from lender_ops.ledger.jobs import Claim
from lender_ops.service.logs import log_as_json
from lender_ops.service.workers import Lost, Workers, follow_parent
from lender_ops.workflows import job_work
from lender_ops.workflows.jobs import Jobs, Stopping
from lender_ops.workflows.schedule import LANES, Lane
from lender_ops.workflows.workspace import SettingsWatch, Workspace

_IDLE_SECONDS, _RESTART_SECONDS, _STOP_SECONDS = 20, 2, 15
_log = logging.getLogger("lender_ops.scheduler")


class _Scheduler:
    def __init__(self, workspace: Workspace, stopping: threading.Event) -> None:
        self._workspace, self._stopping = workspace, stopping
        self._workers = Workers(workspace, 1, _IDLE_SECONDS)
        self._jobs = {"book": Jobs(workspace, self._in_a_worker), "alerts": Jobs(workspace)}
        self._watch = SettingsWatch(workspace)

    def run(self) -> None:
        """An interval in UTC is not moved by a change of the clocks, as a cron trigger would be."""
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns of each look skipped during a long job
        timer = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        seconds = self._workspace.logged_settings().schedule.look_seconds
        for lane in LANES:
            timer.add_job(self._look, "interval", [lane], seconds=seconds, next_run_time=datetime.now(UTC))
        timer.start()
        _log.info("scheduler started")
        with closing(self._workers):
            self._stopping.wait()
            timer.shutdown()
        _log.info("scheduler stopped")

    def _look(self, lane: Lane) -> None:
        try:
            if lane == "book":
                self._log_any_edit()
            while not self._stopping.is_set() and self._jobs[lane].run_next(lane):
                pass
        except Stopping:
            pass
        except Busy:
            _log.warning("the ledger is busy or out of reach")

    def _log_any_edit(self) -> None:
        try:
            self._watch.log_any_edit()
        except Refused, OSError:
            _log.warning("lender-ops.toml is refused, and `lender-ops status` says why")

    def _in_a_worker(self, claim: Claim) -> str:
        work = self._workers.submit(job_work.perform, claim)
        while wait([work], timeout=0.1).not_done:
            if self._stopping.is_set():
                self._workers.close()
                raise Stopping
        try:
            return work.result()
        except Lost as error:
            if self._stopping.wait(1):  # a signal to the whole group reaches the worker first
                raise Stopping from error
            raise Refused("Its process was lost. It may have run out of memory.") from error


def run(workspace: Workspace) -> None:
    """Until SIGINT or SIGTERM. A job that is under way is undone, and given back."""
    log_as_json()
    stopping = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stopping.set())
    _Scheduler(workspace, stopping).run()


def _as_a_child(again: Callable[[], Workspace], parent: int) -> None:
    log_as_json()
    follow_parent(parent, lambda: os.kill(os.getpid(), signal.SIGTERM))
    try:
        run(again())
    except KeyboardInterrupt:
        pass
    except Exception:
        _log.exception("the scheduler could not start")


@contextmanager
def beside(workspace: Workspace) -> Iterator[None]:
    """Runs the scheduler in a process of its own, and starts it again if it dies."""

    def supervise() -> None:
        while not stopping.is_set():
            child = get_context("loky").Process(target=_as_a_child, args=(workspace.again, os.getpid()))
            child.start()
            while not stopping.wait(_RESTART_SECONDS) and child.is_alive():
                pass
            child.terminate()
            child.join(_STOP_SECONDS)
            if child.is_alive():
                os.kill(child.pid, signal.SIGKILL)

    stopping, supervisor = threading.Event(), threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
