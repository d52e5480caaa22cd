import secrets
import tempfile
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings
from sqlalchemy import text

from app import settings as pmcal_settings
from app.cli.site import build
from app.db import engine, revision, schema
from app.db.private import PrivatePostgres
from app.db.tables import metadata
from app.services import access, keys, routing
from tests.client import Client

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    """The URL of a real PostgreSQL that lasts for the run."""
    with tempfile.TemporaryDirectory(prefix="pmcal test ") as folder:
        Path(folder).chmod(0o711)
        server = PrivatePostgres(Path(folder).resolve())
        try:
            yield server.start()
        finally:
            server.stop()


@pytest.fixture(scope="session")
def migrated(postgres):
    pool = engine.connect(postgres)
    schema.migrate()
    yield
    pool.dispose()


@pytest.fixture
def database(migrated, monkeypatch):
    """Empty tables. Commits are real, and numbers are never used twice."""
    with engine.transaction() as db:
        for table in reversed(metadata.sorted_tables):
            if table is not revision.revision:
                db.execute(table.delete())
        db.execute(text("DELETE FROM procrastinate_jobs"))
        revision.advance(db)
    access.forget()
    monkeypatch.setattr(routing, "_cached", None)


@pytest.fixture(scope="session")
def site():
    return build(pmcal_settings.load())


@pytest.fixture
def admin(database, site):
    """A client of the whole application, in this process, with an admin key."""
    with Client(site, keys.first_key(None)) as client:
        yield client


@pytest.fixture(scope="session")
def new_database(postgres):
    """Makes an empty database on the tests' server, and gives its URL."""

    def create():
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(postgres, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return f"{postgres.rpartition('/')[0]}/{name}"

    return create
