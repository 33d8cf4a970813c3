"""A workspace with a running lottery, and requests for it, on SQLite or on a new PostgreSQL database."""

import os
import tempfile
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from lender_ops import Lender
from tests.ledger.empty import start_ledger

NUMERIC = [f"n{number}" for number in range(8)]
SETTINGS = f"""
rehearsal = true
[score]
higher_is = "safer"
cutoff = 660
[features]
numeric = {NUMERIC}
categorical = ["purpose", "region"]
"""


def databases():
    """PostgreSQL is measured when LENDER_OPS_TEST_POSTGRES names a server."""
    return ["SQLite"] + ["PostgreSQL"] * bool(os.environ.get("LENDER_OPS_TEST_POSTGRES"))


@contextmanager
def new_database(kind):
    """Yields a folder, and the URL of an empty database or "" for SQLite."""
    with tempfile.TemporaryDirectory() as folder:
        if kind == "SQLite":
            yield Path(folder), ""
            return
        url, name = sa.make_url(os.environ["LENDER_OPS_TEST_POSTGRES"]), f"bench_{uuid.uuid4().hex}"
        engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
        with engine.connect() as admin:
            admin.exec_driver_sql(f"CREATE DATABASE {name}")
            try:
                yield Path(folder), url.set(database=name).render_as_string(hide_password=False)
            finally:
                admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def lender_with(settings):
    """A rehearsal workspace on SQLite."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lender-ops.toml").write_text(f"rehearsal = true\n{settings}")
        start_ledger(folder)
        with Lender.open(folder, database_url="") as lender:
            yield lender


def start_lottery(folder, url, **terms):
    """Returns a token that may decide."""
    (folder / "lender-ops.toml").write_text(SETTINGS)
    today = datetime.now(UTC).date()
    plan = {"kind": "lottery", "name": "test", "starts": today, "ends": today + timedelta(days=179), "worst_score": 620}
    with Lender.open(folder, database_url=url) as lender:
        lender.propose(plan | {"max_amount": 10_000} | terms, by="analyst")
        lender.approve("test", by="officer")
        return lender.create_token("origination system", "origination")


def request(rng, application_id=None, applicant_id=None):
    """About a quarter fall in the lottery's band. Ids are random, as that is hardest on an index."""
    return {
        "application_id": application_id or f"{rng.getrandbits(96):024x}",
        "applicant_id": applicant_id or f"{rng.getrandbits(96):024x}",
        "amount": rng.randrange(1_000, 10_001, 100),
        "score": round(rng.gauss(675, 50)),
        "checks": {"identity": rng.random() > 0.03, "affordability": True},
        "features": {name: round(rng.gauss(20, 6), 2) for name in NUMERIC}
        | {"purpose": rng.choice(["car", "home", "other"]), "region": rng.choice("NESW")},
    }
