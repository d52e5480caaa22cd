"""`pmcal backup` and `pmcal restore`, which work on the database itself."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.core.errors import Invalid, NotFound
from app.core.settings import Settings
from app.database import backup, engine
from app.database.embedded.server import PrivatePostgres
from app.server import run


def save(settings: Settings, file: Path) -> None:
    run.prepare(settings)
    try:
        # A failed backup must not replace a good one. Only its owner can read the new file.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".pmcal-") as folder:
            (draft := Path(folder) / "draft").touch(0o600)
            with _source(settings) as url, run.explained(), draft.open("wb") as output:
                engine.connect(url)
                manifest = backup.dump(output)
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Saved {_contents(manifest)} to {file}.")


def load(settings: Settings, file: Path) -> None:
    run.prepare(settings)
    with run.database(settings) as url, run.explained():
        engine.connect(url)
        manifest = backup.restore(file)
    print(f"Restored {_contents(manifest)}. The backup's keys work as before.")


@contextmanager
def _source(settings: Settings) -> Iterator[str]:
    """The URL of the database to back up: the configured one, or else the embedded one."""
    if settings.database_url is None:
        private = PrivatePostgres(settings.data_dir)
        if not private.cluster.exists():
            raise NotFound(f"There is no database in {settings.data_dir}. Give its --data-dir.")
        if url := private.url:
            yield url
            return
    with run.database(settings) as url:
        yield url


def _contents(manifest: backup.Manifest) -> str:
    rows = manifest.rows
    return (
        f"{rows['stations']:,} stations, {rows['model_versions']:,} model versions"
        f" and {rows['readings']:,} readings"
    )
