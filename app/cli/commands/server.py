"""The commands that run the service."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

Host = Annotated[
    str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
]
Port = Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")]
DataDir = Annotated[
    Path | None,
    typer.Option(
        help="Where the private database lives.",
        show_default="~/.local/share/pmcal, or /var/lib/pmcal for root",
    ),
]


@commands.command()
def serve(host: Host = None, port: Port = None, data_dir: DataDir = None) -> None:
    """Run the whole service.

    That is the API, a worker and, unless PMCAL_DATABASE_URL is set, a private PostgreSQL.
    """
    from app.core import settings
    from app.server import run as server

    server.serve(settings.load(host=host, port=port, data_dir=data_dir))


@commands.command()
def api(host: Host = None, port: Port = None) -> None:
    """Run one API process against PMCAL_DATABASE_URL."""
    from app.core import settings
    from app.server import run as server

    server.api(settings.load(host=host, port=port))


@commands.command()
def worker(attached: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Run one worker against PMCAL_DATABASE_URL."""
    from app.core import settings
    from app.server import run as server

    server.worker(settings.load(), attached)


@commands.command()
def migrate(data_dir: DataDir = None) -> None:
    """Bring the database to this release's schema."""
    from app.core import settings
    from app.server import run as server

    server.migrate(settings.load(data_dir=data_dir))


@commands.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Save everything to one file. The service may keep running."""
    from app.cli.backup import save
    from app.core import settings

    save(settings.load(data_dir=data_dir), file)


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], data_dir: DataDir = None
) -> None:
    """Fill an empty database, or a new data directory, from a backup."""
    from app.cli.backup import load
    from app.core import settings

    load(settings.load(data_dir=data_dir), file)


@commands.command()
def demo(port: Port = None) -> None:
    """Try pmcal on simulated data, which is thrown away afterwards."""
    from app.cli.demo import run

    run(port)
