"""This process's connections to the database."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import Connection, Engine, create_engine, exc

from app.errors import Invalid, Unavailable

# A vanished server is noticed within seconds, not at TCP's leisure.
CONNECTION_OPTIONS = {"connect_timeout": 3, "keepalives_idle": 10, "tcp_user_timeout": 15_000}

_SESSION = """
    SET timezone = 'UTC';
    SET extra_float_digits = 1;  -- floats come back exactly
    SET jit = off;  -- compiling a query costs more here than it ever saves
    SET tcp_keepalives_idle = 10;  -- a vanished machine must not keep its locks
    SET tcp_keepalives_interval = 2;
"""

_engine: Engine


def conninfo(url: str) -> str:
    """What libpq needs to reach the database at this URL."""
    try:
        return psycopg.conninfo.make_conninfo(
            url.replace("postgresql+psycopg://", "postgresql://", 1), **CONNECTION_OPTIONS
        )
    except psycopg.ProgrammingError:
        example = "postgresql://user:password@host/database"
        raise Invalid(f"PMCAL_DATABASE_URL is not a URL like {example}.") from None


def connect(url: str) -> Engine:
    """Points this process at a database. Connections open when they are needed."""
    global _engine
    target = conninfo(url)

    def open_connection() -> psycopg.Connection:
        connection = psycopg.connect(target, autocommit=True)
        connection.execute(_SESSION)
        connection.autocommit = False
        return connection

    _engine = create_engine(
        "postgresql+psycopg://",
        creator=open_connection,
        pool_pre_ping=True,
        pool_size=8,
        max_overflow=12,
        pool_timeout=10,
        hide_parameters=True,
    )
    return _engine


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise Unavailable("The database cannot be used right now. Try again shortly.") from error
    except exc.DataError as error:
        cause = str(error.orig).partition("\n")[0]
        raise Invalid(f"The database cannot hold this value: {cause}.") from error


@contextmanager
def transaction() -> Iterator[Connection]:
    """Commits when the block ends, and rolls back if it raises."""
    with _translated(), _engine.begin() as connection:
        yield connection


@contextmanager
def autocommit() -> Iterator[Connection]:
    """Each statement commits by itself, which saves two round trips."""
    with _translated(), _engine.connect() as connection:
        yield connection.execution_options(isolation_level="AUTOCOMMIT")
