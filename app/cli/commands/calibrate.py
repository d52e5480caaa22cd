"""`pmcal calibrate`: a table through a station's model, or through a model file with no server."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli import output
from app.cli.arguments import ReadOptionFlags, assignments, connect, existing_file
from app.cli.exits import Exit, Failure
from app.cli.waiting import progress
from app.client.model import calibrate_file, load_model
from app.client.requests import UploadPart
from app.core.errors import Forbidden

commands = typer.Typer()

# The names under which an answer of each media type would be mislabelled
_MISLEADING = {"text/csv": {".xlsx", ".xls", ".parquet", ".arrow", ".json", ".gz", ".zip"}}


@commands.command()
def calibrate(
    table: Annotated[Path, existing_file("Readings, a row for each.")],
    result: Annotated[Path, typer.Argument(help="The same rows with the result fields added.")],
    station: Annotated[str | None, typer.Option(help="Use this station's active model.")] = None,
    version: Annotated[int | None, typer.Option(help="Or this version of its.")] = None,
    model: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Use this artifact, and no server."),
    ] = None,
    sensor: Annotated[
        str | None, typer.Option(help="Whose readings they are: a model may have a gain for each.")
    ] = None,
    laser_off: Annotated[
        Literal["a", "b"] | None, typer.Option(help="With --model: a dead laser to leave out.")
    ] = None,
    option: ReadOptionFlags = None,
) -> None:
    """Correct a file of readings. Nothing is stored."""
    if (station is None) == (model is None):
        raise Failure("Give either --station or --model.", Exit.USAGE)
    if laser_off and not model:
        raise Failure(
            "--laser-off goes with --model. A station uses its sensors' own settings.", Exit.USAGE
        )
    options = assignments(option) + ([("sensor", sensor)] if sensor else [])
    with output.saving(result) as out, progress("Calibrating") as update:
        if model:
            done = calibrate_file(load_model(model, version), table, out, dict(options), laser_off)
        else:
            client, part = connect(), UploadPart("file", table.name, table)
            if version is None:  # without a model the server would answer, with no values
                with suppress(Forbidden):  # an ingest key may calibrate, but not look at models
                    client.active_version(station or "")
            done = client.calibrate(
                station or "", part, out, [*options, ("version", version)], update
            )
        if result.suffix.lower() in _MISLEADING.get(done.media_type, {".csv"}):
            raise Failure(
                f"The answer is {done.media_type}, so give it another name than {result}.",
                Exit.USAGE,
            )
    if done.rows:
        output.note(f"{done.with_value:,} of {done.rows:,} rows have a value.")
