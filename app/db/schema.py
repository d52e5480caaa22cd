"""Bringing a database to this release's schema, and checking that it is there."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from app import __version__
from app.db.engine import transaction
from app.errors import Unavailable

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package; a checkout has them beside it.
MIGRATIONS = next(
    p for p in (_PACKAGE / "migrations", _PACKAGE.parent / "migrations") if p.is_dir()
)


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]


def _is_current(db: Connection) -> bool:
    found = MigrationContext.configure(db).get_current_revision()
    if found and found not in _revisions():
        raise Unavailable(
            f"The database is from a newer release than pmcal {__version__}. Upgrade pmcal."
        )
    return found == _revisions()[0]


def migrate() -> None:
    with transaction() as db:
        db.execute(select(func.pg_advisory_xact_lock(func.hashtext("migrate"))))
        if not _is_current(db):
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


def check() -> None:
    with transaction() as db:
        if not _is_current(db):
            raise Unavailable("The database is not migrated. Run `pmcal migrate`.")
