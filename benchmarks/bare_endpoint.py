"""The yardstick: a FastAPI endpoint that commits one row, with the ledger's database settings and the same server.

It calls the driver directly. `blocking` does so on the event loop, which is quickest for one caller, and `threaded`
is FastAPI's usual `def`, with a connection for each thread.
"""

import sqlite3
import sys
import threading
from contextlib import nullcontext

from fastapi import FastAPI
from pydantic import BaseModel

from lender_ops.ledger.database import SQLITE_SETTINGS
from lender_ops.service.server import listen


class Application(BaseModel):
    application_id: str
    applicant_id: str
    amount: float
    score: float
    checks: dict[str, bool]
    features: dict[str, float | str]


def main(address):
    on_server, local = "://" in address, threading.local()
    one_writer = nullcontext() if on_server else threading.Lock()  # SQLite's own waiting is by sleeping

    def connect():
        if on_server:
            import psycopg

            return psycopg.connect(address, autocommit=True)
        connection = sqlite3.connect(address, isolation_level=None, timeout=60)
        for setting in SQLITE_SETTINGS:
            connection.execute(f"PRAGMA {setting}")
        return connection

    connect().execute("CREATE TABLE applications (application_id TEXT PRIMARY KEY, body TEXT)")
    insert = f"INSERT INTO applications VALUES ({'%s, %s' if on_server else '?, ?'})"
    app = FastAPI()

    @app.post("/threaded")
    def threaded(application: Application):
        with one_writer:
            local.connection = getattr(local, "connection", None) or connect()
            local.connection.execute(insert, (application.application_id, application.model_dump_json()))
        return {"application_id": application.application_id}

    @app.post("/blocking")
    async def blocking(application: Application):
        return threaded(application)

    listen(app, "127.0.0.1", 0, lambda url: print(url, flush=True), nullcontext())


if __name__ == "__main__":
    main(sys.argv[1])
