"""Runs the API and the console under uvicorn."""

import gc
import logging
import signal
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import uvicorn
from fastapi import FastAPI

from lender_ops.errors import Refused
from lender_ops.service import scheduler
from lender_ops.service.app import create_app
from lender_ops.service.logs import log_as_json
from lender_ops.workflows.workspace import Workspace

_DRAIN_SECONDS, _MOST_AT_ONCE = 10, 2_000
_log = logging.getLogger("lender_ops.server")


def serve(workspace: Workspace, host: str, port: int, announce: Callable[[str], None], *, with_jobs: bool) -> None:
    listen(create_app(workspace), host, port, announce, scheduler.beside(workspace) if with_jobs else nullcontext())


def listen(
    app: FastAPI, host: str, port: int, announce: Callable[[str], None], beside: AbstractContextManager[object]
) -> None:
    """The port is opened first, so that a taken one is a plain refusal and port 0 can be announced."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        raise Refused(f"Port {port} on {host} cannot be opened: {error.strerror}.") from error
    log_as_json()
    options = {"access_log": False, "log_config": None, "server_header": False, "limit_concurrency": _MOST_AT_ONCE}
    config = uvicorn.Config(app, proxy_headers=False, timeout_graceful_shutdown=_DRAIN_SECONDS, **options)  # type: ignore[arg-type]
    server = uvicorn.Server(config)
    for each in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes a signal on, and by default that would end us
        signal.signal(each, lambda *_: setattr(server, "should_exit", True))
    with listener, beside:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        _log.info("serving", extra={"fields": {"port": listener.getsockname()[1]}})
        gc.freeze()  # or each full collection walks every imported module, in the middle of someone's request
        server.run([listener])
    _log.info("stopped")
