import gc
import os
import shutil
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import settings
from playwright.sync_api import sync_playwright

from lender_ops import Lender
from tests.decisions.helpers import Bank
from tests.ledger.empty import start_ledger

gc.set_threshold(50_000)  # as the command line does
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

NOW = datetime(2027, 1, 2, 9, tzinfo=UTC)
SCORED = """
[score]
higher_is = "safer"
cutoff = 660
[outcome]
horizon_months = 12
[features]
numeric = ["dti"]
categorical = ["purpose"]
"""


@pytest.fixture(autouse=True)
def never_a_real_database(monkeypatch):
    monkeypatch.delenv("LENDER_OPS_DATABASE_URL", raising=False)
    monkeypatch.delenv("LENDER_OPS_SOURCE_URL", raising=False)


@pytest.fixture
def postgres_url():
    """A new, empty database on the server that LENDER_OPS_TEST_POSTGRES names."""
    server = os.environ.get("LENDER_OPS_TEST_POSTGRES")
    if not server:
        pytest.skip("PostgreSQL tests need LENDER_OPS_TEST_POSTGRES; .ci/run starts a server and sets it")
    url, name = sa.make_url(server).set(drivername="postgresql+psycopg"), f"test_{uuid.uuid4().hex}"
    admin = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else ""


@pytest.fixture
def new_lender(tmp_path):
    """Makes rehearsal workspaces whose clock stands at NOW."""
    opened = []

    def make(toml=SCORED, database_url=""):
        folder = tmp_path / f"workspace{len(opened)}"
        folder.mkdir()
        (folder / "lender-ops.toml").write_text(f"rehearsal = true\n{toml}", encoding="utf-8")
        start_ledger(folder, database_url)
        opened.append(Lender.open(folder, now=NOW, database_url=database_url))
        return opened[-1]

    yield make
    for lender in opened:
        lender.close()


@pytest.fixture
def lender(new_lender):
    return new_lender()


@pytest.fixture
def any_lender(new_lender, database_url):
    """The same test on SQLite and on PostgreSQL."""
    return new_lender(SCORED + "[protected.sex]\n", database_url)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public lending data is not in ../shared/data")
    return folder


@pytest.fixture
def bank(tmp_path):
    with Bank.at(tmp_path / "bank") as opened:
        yield opened


@pytest.fixture
def any_bank(tmp_path, database_url):
    """The same test on SQLite and on PostgreSQL."""
    with Bank.at(tmp_path / "bank", database_url) as opened:
        yield opened


@pytest.fixture
def undrawn(monkeypatch):
    """For tests of findings. Each chart is still built from its data, but not laid out, which takes far longer."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **__: file.write("<svg></svg>"))


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("this needs chromium on PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)
