"""`pmcal sensors`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli import output
from app.cli.arguments import (
    End,
    Json,
    MapOption,
    OfStation,
    ReadOptionFlags,
    ReasonOption,
    SensorId,
    Start,
    StationId,
    assignments,
    connect,
    connect_to,
    existing_file,
    json_values,
    parts_of,
)
from app.cli.exits import Exit, Failure
from app.cli.waiting import follow, send_files
from app.client.requests import UploadPart, between, path_of, present

commands = typer.Typer(
    help="List, register and retire sensors; import their history.",
    epilog="With no command, it lists them.",
)

COLUMNS = {
    "Sensor": "id",
    "Station": "station",
    "Name": "name",
    "Place": "place",
    "Laser off": "laser_off",
}


@commands.callback(invoke_without_command=True)
def list_sensors(
    context: typer.Context, station: OfStation = None, retired: bool = False, json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        sensors = connect_to(station).items(path_of("sensors"), station=station, retired=retired)
        output.show(sensors, COLUMNS, "No sensors yet. Each appears with its first reading.", json)


@commands.command("set")
def put(
    sensor: SensorId,
    station: Annotated[str | None, typer.Option(help="Whose model calibrates it.")] = None,
    name: str | None = None,
    latitude: float | None = None,
    longitude: float | None = None,
    place: Annotated[str | None, typer.Option(help="The place that it takes over.")] = None,
    station_since: Annotated[str | None, typer.Option(help="When it moved, if not now.")] = None,
    place_since: Annotated[str | None, typer.Option(help="When it came to the place.")] = None,
    rebuilt_at: Annotated[
        str | None, typer.Option(help="When it got new lasers. `none` takes the last back.")
    ] = None,
    alias: Annotated[
        list[str] | None, typer.Option(help="Each other id that it arrives under, or `none`.")
    ] = None,
    laser_off: Literal["a", "b", "none"] | None = None,
    channel_map: MapOption = None,
    json: Json = False,
) -> None:
    """Register, change or move a sensor."""
    fields = present(
        station=station,
        name=name,
        latitude=latitude,
        longitude=longitude,
        place=place,
        station_since=station_since,
        place_since=place_since,
        channel_map=json_values(channel_map) or None,
    )
    if rebuilt_at:
        fields["rebuilt_at"] = None if rebuilt_at == "none" else rebuilt_at
    if alias:
        fields["aliases"] = [] if alias == ["none"] else alias
    if laser_off:
        fields["laser_off"] = None if laser_off == "none" else laser_off
    saved = connect().call("PUT", path_of("sensors", sensor), fields)
    output.report(saved, f"Sensor {sensor} is saved.", json)


@commands.command()
def register(
    table: Annotated[Path, existing_file("A row for each sensor, with a column `sensor`.")],
    json: Json = False,
) -> None:
    """Register or change many sensors from one table."""
    done = send_files(connect(), path_of("sensors"), [UploadPart("file", table.name, table)])
    counts = {name: done[name] for name in ("registered", "changed", "unchanged")}
    ignored = ", ".join(done.get("ignored_columns", ()))
    note = f" Columns passed over: {ignored}." if ignored else ""
    output.report(done, f"Sensors: {output.counted(counts)}.{note}", json)


@commands.command("import")
def import_history(
    station: StationId,
    path: Annotated[str, typer.Argument(help="A sensor's log, or a folder or zip of logs.")],
    sensor: Annotated[str | None, typer.Option(help="Whose they are, unless they say.")] = None,
    option: ReadOptionFlags = None,
    json: Json = False,
) -> None:
    """Store and calibrate past readings."""
    client, parts = connect(), parts_of("file", path)
    options = assignments(option) + ([("sensor", sensor)] if sensor else [])
    job = send_files(client, path_of("stations", station, "imports"), parts, options)
    result = follow(client, job)
    valued = f"{result['with_value']:,} have a calibrated value."
    output.report(result, f"Readings: {output.counted(result['counts'])}. {valued}", json)
    output.note(f"To take it back: pmcal jobs undo {job['id']}")


@commands.command("delete-readings")
def delete_readings(
    sensor: SensorId, start: Start, end: End, reason: ReasonOption, json: Json = False
) -> None:
    """Delete a range of a sensor's readings for good."""
    path = path_of("sensors", sensor, "readings")
    done = connect().call("DELETE", path, reason=reason, **between(start, end))
    output.report(done, f"Readings: {done['rows']:,} deleted.", json)


@commands.command()
def retire(
    sensors: Annotated[list[str] | None, typer.Argument(help="Their ids.")] = None,
    prefix: Annotated[str | None, typer.Option(help="Those whose ids start so.")] = None,
    station: OfStation = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    json: Json = False,
) -> None:
    """Refuse their later readings. Nothing is deleted, and `set` brings one back."""
    asked = present(prefix=prefix, station=station, dry_run=dry_run or None)
    if sensors and len(sensors) == 1 and not asked:
        retired = connect().call("DELETE", path_of("sensors", sensors[0]))
        return output.report(retired, f"Sensor {sensors[0]} is retired.", json)
    if not (sensors or prefix or station):
        raise Failure("Name the sensors, or give --prefix or --station.", Exit.USAGE)
    asked |= present(sensors=sensors or None)
    done = connect().call("POST", path_of("sensors", "retirements"), asked)
    if missed := [sensor for sensor in sensors or () if sensor not in done["sensors"]]:
        output.warn([f"These are unknown, retired or do not match: {', '.join(missed)}."])
    said = f"{'Would retire' if dry_run else 'Retired'}: {', '.join(done['sensors']) or 'none'}"
    return output.report(done, said, json)
