"""The commands. Each imports what is heavy only when it runs, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from app import __version__
from app.cli import output
from app.cli.commands import (
    calibrate,
    datasets,
    exports,
    health,
    jobs,
    keys,
    models,
    reference,
    rejections,
    retraining,
    sensors,
    server,
    sources,
    stations,
)
from app.cli.exits import exit_code
from app.cli.wording import terminal_words
from app.core.errors import PmcalError

cli = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (server, datasets, models, calibrate, health, retraining, exports):
    cli.add_typer(module.commands)
cli.add_typer(stations.commands, name="stations")
cli.add_typer(sensors.commands, name="sensors")
cli.add_typer(reference.commands, name="reference")
cli.add_typer(reference.collocations, name="collocations")
cli.add_typer(retraining.schedule, name="schedule")
cli.add_typer(rejections.commands, name="rejections")
cli.add_typer(sources.commands, name="sources")
cli.add_typer(keys.commands, name="keys")
cli.add_typer(jobs.commands, name="jobs")


@cli.callback(invoke_without_command=True)
def about(
    version: Annotated[bool, typer.Option("--version", help="Print the release.")] = False,
) -> None:
    """Calibrates low-cost PM2.5 sensors against reference monitors.

    Commands talk to the server at PMCAL_URL with the key PMCAL_KEY. On the server's own machine
    they find both by themselves.

    To go from a collocation's files to an active model, see: pmcal train --help
    """
    if version:
        print(f"pmcal {__version__}")
        raise typer.Exit


def main() -> None:
    try:
        cli(prog_name="pmcal")
    except (PmcalError, OSError) as error:
        message = error.worded(terminal_words) if isinstance(error, PmcalError) else error
        output.note(f"pmcal: {message}")
        sys.exit(exit_code(error))


if __name__ == "__main__":
    main()
