"""`pmcal reference` and `collocations`: a monitor's values, and which sensors stand beside it."""

from typing import Annotated, Any, Literal

import typer

from app.cli import output
from app.cli.arguments import (
    End,
    Json,
    ListsByDefault,
    ReadOptionFlags,
    SensorId,
    Start,
    StationId,
    assignments,
    connect,
    parts_of,
)
from app.cli.exits import Exit, Failure
from app.cli.waiting import send_files
from app.client.requests import between, path_of, present

commands = typer.Typer(
    cls=ListsByDefault,
    help="Add, list and withdraw a monitor's values.",
    epilog="With a station and no command, it lists them.",
)

Interval = Annotated[
    Literal["hour", "day"] | None, typer.Option(help="Daily means are kept apart from the rest.")
]
VALUES = {"Time": "time", "Reference": "reference"}
CHANGES = {
    "Change": "id",
    "Made": "created_at",
    "By": "actor",
    "Added": "added",
    "Revised": "revised",
    "Withdrawn": "withdrawn",
    "Files": "files",
    "Undone": "undone_at",
}

collocations = typer.Typer(
    cls=ListsByDefault,
    help="Mark the sensors that stand beside a monitor.",
    epilog="With a station and no command, it lists the marks.",
)

CollocationNumber = Annotated[
    int, typer.Argument(metavar="COLLOCATION", help="Its number in the list.")
]
MARKS = {
    "Collocation": "id",
    "Sensor": "sensor",
    "Monitor": "monitor",
    "From": "from",
    "To": "to",
}


@commands.command("list")
def list_values(
    station: StationId,
    start: Start = None,
    end: End = None,
    interval: Interval = None,
    json: Json = False,
) -> None:
    """List the stored values, oldest first."""
    client, path = connect(), path_of("stations", station, "reference")
    values = client.items(path, interval=interval, limit=100_000, **between(start, end))
    output.show(values, VALUES, "There are no reference values.", json)
    if credit := client.call("GET", path, limit=1).get("credit"):
        output.note(f"Data: {credit}")


@commands.command()
def add(
    station: StationId,
    paths: Annotated[list[str], typer.Argument(help="The monitor's files, or folders of them.")],
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Go on even if many stored values change.")
    ] = False,
    monitor: Annotated[
        Literal["same", "new"] | None, typer.Option(help="If the files name another monitor.")
    ] = None,
    interval: Interval = None,
    option: ReadOptionFlags = None,
    json: Json = False,
) -> None:
    """Store the values in a monitor's files. A later value replaces an earlier one."""
    parts = [part for path in paths for part in parts_of("file", path)]
    answers = {"confirm": confirm or None, "monitor": monitor, "interval": interval}
    path, options = path_of("stations", station, "reference"), answers | dict(assignments(option))
    done = send_files(connect(), path, parts, options)
    _show_change(station, done, json)
    for file in done["files"]:
        output.file_notes(file)


@commands.command()
def withdraw(
    station: StationId, start: Start, end: End, interval: Interval = None, json: Json = False
) -> None:
    """Take a range's values out of the feed."""
    path = path_of("stations", station, "reference")
    done = connect().call("DELETE", path, interval=interval, **between(start, end))
    _show_change(station, done, json)


@commands.command()
def changes(station: StationId, json: Json = False) -> None:
    """List the changes that can be undone, newest first."""
    found = connect().items(path_of("stations", station, "reference", "changes"))
    output.show(found, CHANGES, "There are no changes to undo.", json)


@commands.command()
def undo(
    station: StationId,
    change: Annotated[int, typer.Argument(help="Its number in `pmcal reference changes`.")],
    json: Json = False,
) -> None:
    """Put back the values that a change replaced."""
    path = path_of("stations", station, "reference", "changes", change, "undo")
    _show_change(station, connect().call("POST", path), json)


def _show_change(station: str, done: dict[str, Any], json: bool) -> None:
    counts = {name: done[name] for name in ("added", "revised", "withdrawn")}
    output.report(done, f"Reference values: {output.counted(counts, 'none changed')}.", json)
    if done["change"]:
        output.note(f"To take it back: pmcal reference undo {station} {done['change']}")


@collocations.command("list")
def list_marks(station: StationId, json: Json = False) -> None:
    """List a station's collocations."""
    marks = connect().items(path_of("stations", station, "collocations"))
    output.show(marks, MARKS, "No sensor is marked as collocated.", json)


@collocations.command("add")
def add_mark(
    station: StationId,
    sensor: SensorId,
    start: Start = None,
    end: End = None,
    monitor: Annotated[
        str | None, typer.Option(metavar="STATION", help="Whose monitor, if not its own station's.")
    ] = None,
    json: Json = False,
) -> None:
    """Mark a sensor. Without --from or --to, the period is open at that end."""
    asked = between(start, end) | present(sensor=sensor, monitor=monitor)
    mark = connect().call("POST", path_of("stations", station, "collocations"), asked)
    output.report(mark, f"Collocation {mark['id']} of {sensor} is saved.", json)


@collocations.command("set")
def change_mark(
    collocation: CollocationNumber, start: Start = None, end: End = None, json: Json = False
) -> None:
    """End or correct one. The time `none` opens that end again."""
    asked = {name: None if time == "none" else time for name, time in between(start, end).items()}
    if not asked:
        raise Failure("Give --from or --to.", Exit.USAGE)
    mark = connect().call("PUT", path_of("collocations", collocation), asked)
    output.report(mark, f"Collocation {collocation} is saved.", json)


@collocations.command("delete")
def delete_mark(collocation: CollocationNumber) -> None:
    """Remove a mark that was wrong. Datasets and versions stay."""
    connect().call("DELETE", path_of("collocations", collocation))
    output.say(f"Collocation {collocation} is deleted.")
