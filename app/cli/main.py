"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys

import typer

from app.cli import server_commands
from app.errors import PmcalError

cli = typer.Typer(
    help="Calibrates low-cost PM2.5 sensors against reference monitors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.add_typer(server_commands.commands)


def main() -> None:
    try:
        cli()
    except PmcalError as error:
        sys.exit(f"pmcal: {error}")


if __name__ == "__main__":
    main()
