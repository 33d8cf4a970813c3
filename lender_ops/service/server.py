"""Runs the API under uvicorn."""

import gc
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from lender_ops.errors import Refused


def serve(app: Any, host: str, port: int, announce: Callable[[str], None]) -> None:
    """The port is opened first, so that a taken one is a plain refusal and port 0 can be announced."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2_048)
    except OSError as error:
        raise Refused(f"Port {port} on {host} cannot be opened: {error.strerror}.") from error
    with listener:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        gc.freeze()  # or each full collection walks every imported module, in the middle of someone's request
        uvicorn.Server(
            uvicorn.Config(app, access_log=False, proxy_headers=False, log_level="warning", server_header=False)
        ).run([listener])
