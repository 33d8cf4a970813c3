"""A PostgreSQL server of a benchmark's own, which it may stop and start."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def own_server():
    """Yields its URL, and a function that takes pg_ctl's words."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or Path(shutil.which("initdb")).parent
    as_its_user = ["runuser", "-u", "postgres", "--"] * (os.geteuid() == 0)  # it refuses to run as root

    def run(program, *words):
        command = [*as_its_user, programs / program, "-D", f"{home}/data", *words]
        subprocess.run(command, check=True, cwd="/", stdout=subprocess.DEVNULL)

    def control(*words):
        run(
            "pg_ctl",
            "-l",
            f"{home}/log",
            "-w",
            "-o",
            f"-c listen_addresses='' -c unix_socket_directories={home}",
            *words,
        )

    with tempfile.TemporaryDirectory() as home:
        if as_its_user:
            shutil.chown(home, "postgres")
        run("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale")
        control("start")
        try:
            yield f"postgresql://bench@/postgres?host={home}", control
        finally:
            control("-m", "immediate", "stop")
