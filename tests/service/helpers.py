import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def eventually(is_so, seconds=90):
    gives_up_at = time.monotonic() + seconds
    while time.monotonic() < gives_up_at:
        if found := is_so():
            return found
        time.sleep(0.1)
    return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def served(folder, *options, now="2027-01-01", database_url="", **popen):
    """A real `serve` on a free loopback port. The process gains `url`."""
    command = [sys.executable, "-m", "lender_ops", "-w", folder, "--now", now, "serve", "--port", "0", *options]
    environment = os.environ | {"LENDER_OPS_DATABASE_URL": database_url}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, **popen) as server:
        try:
            announced = next(line for line in server.stdout if line.startswith(("Serving", "Running")))
            server.url = next(iter(re.findall(r"http://127[.\d:]+\d", announced)), None)
            yield server
        finally:
            server.terminate()


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return eventually(lambda: all(map(is_gone, processes)), 20)
