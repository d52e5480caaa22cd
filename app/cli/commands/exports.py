"""`pmcal export`, `events` and `report`: what is stored, as files for other programs and people."""

from pathlib import Path
from typing import IO, Annotated, Any, Literal

import typer

from app.cli import output
from app.cli.arguments import End, Json, OfStation, Start, connect, connect_to
from app.cli.exits import Exit, Failure
from app.cli.waiting import progress
from app.client.api import Api
from app.client.requests import between, path_of, present

commands = typer.Typer()

TABLES = ("csv", "parquet", "arrow")
EVENTS = {name.capitalize(): name for name in ("time", "station", "action", "actor", "reason")}


@commands.command()
def export(
    file: Annotated[Path, typer.Argument(help="A .csv, .parquet or .arrow, or - to print CSV.")],
    station: Annotated[str | None, typer.Option(help="All its sensors.")] = None,
    sensor: Annotated[list[str] | None, typer.Option(help="Or this one. Repeatable.")] = None,
    place: Annotated[str | None, typer.Option(help="Or whichever held this place.")] = None,
    interval: Literal["raw", "hour", "day"] = "raw",
    start: Start = None,
    end: End = None,
    as_published: Annotated[
        bool, typer.Option("--as-published", help="The values from before any recalibration.")
    ] = False,
) -> None:
    """Write stored readings, or their hourly or daily means, to a file."""
    if sum(map(bool, (station, sensor, place))) != 1:
        raise Failure("Give one of --station, --sensor and --place.", Exit.USAGE)
    query = between(start, end) | {"interval": interval, "as_published": as_published}
    kind = _format_of(file, TABLES)
    with output.saving(file) as out, progress("Exporting"):
        connect().series(out, station, sensor, place, format=kind, **query)
        empty = not _has_rows(out, kind)
    if empty:
        period = " in that period" if start or end else ""
        output.warn([f"The export has no rows, as nothing is stored for it{period}."])


@commands.command()
def events(
    station: OfStation = None,
    sensor: Annotated[str | None, typer.Option(help="Only those that name it.")] = None,
    action: Annotated[str | None, typer.Option(help="Like model.activated.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, show_default="50")] = None,
    save: Annotated[
        Path | None, typer.Option(help="Write them all to a .csv, .parquet or .arrow.")
    ] = None,
    json: Json = False,
) -> None:
    """Show the audit trail, newest first."""
    if save and (limit or json):
        raise Failure("--save writes every event, so --limit and --json do not go.", Exit.USAGE)
    client, query = connect_to(station), present(station=station, sensor=sensor, action=action)
    page = client.call("GET", path_of("events"), **query, limit=limit or 50)
    if sensor and not page["items"]:
        client.call("GET", path_of("sensors", sensor))  # refuses a mistyped one
    if save:
        _download(client, save, TABLES, path_of("events"), query)
        if not page["items"]:
            output.warn(["The export has no rows, as there are no such events."])
    else:
        output.show_page(page, EVENTS | {"Details": "details"}, "There are no events.", json)


@commands.command()
def report(
    station: Annotated[str | None, typer.Argument(help="The station's id.")] = None,
    version: Annotated[int | None, typer.Argument(help="By default, the active one.")] = None,
    dataset: Annotated[
        int | None, typer.Option(help="This dataset's performance report, after the US EPA's.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(help="An .html or .json, or - to print.", show_default="named after it"),
    ] = None,
    json: Json = False,
) -> None:
    """Write a version's or a dataset's report, as one HTML file to print or send."""
    if json and save:
        raise Failure("Give either --json or --save.", Exit.USAGE)
    client, query = connect(), dict[str, Any]()
    if dataset is not None:
        home = client.call("GET", path_of("datasets", dataset))["station"]
        if station not in (None, home):
            raise Failure(f"Dataset {dataset} is of {home}, not {station}.", Exit.USAGE)
        path, name = path_of("datasets", dataset, "performance"), f"{home}-dataset-{dataset}"
        query["version"] = version
    elif station:
        version = version or client.active_version(station)
        path = path_of("stations", station, "models", version, "report")
        name = f"{station}-version-{version}"
    else:
        raise Failure("Give a station, or --dataset.", Exit.USAGE)
    if json:
        output.as_json(client.call("GET", path, **query))
    else:
        _download(client, save or Path(f"{name}.html"), ("html", "json"), path, query)


def _download(
    client: Api, file: Path, formats: tuple[str, ...], path: str, query: dict[str, Any]
) -> None:
    kind = _format_of(file, formats)
    with output.saving(file) as out:
        client.download(path, out, format=kind, **query)


def _has_rows(table: IO[bytes], kind: str) -> bool:
    table.seek(0)
    if kind == "csv":
        return bool(table.readline() and table.readline())
    from pyarrow import ipc, parquet

    if kind == "parquet":
        return bool(parquet.read_metadata(table).num_rows)
    return any(batch.num_rows for batch in ipc.open_stream(table))


def _format_of(file: Path, formats: tuple[str, ...]) -> str:
    """The format that the file's name asks for. Standard output gets the first."""
    kind = formats[0] if file == output.STDOUT else file.suffix.lower().removeprefix(".")
    if kind not in formats:
        raise Failure(f"End the name {file} with .{' or .'.join(formats)}.", Exit.USAGE)
    return kind
