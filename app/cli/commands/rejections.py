"""`pmcal rejections`: what ingest did not store, and sending it through again."""

from typing import Annotated

import typer

from app.cli import output
from app.cli.arguments import Json, Limit, ListsByDefault, OfStation, connect, connect_to
from app.cli.exits import Exit
from app.cli.waiting import follow
from app.client.requests import path_of, present

commands = typer.Typer(
    cls=ListsByDefault,
    help="See which readings were rejected and why, and replay them.",
    epilog="With no command, it lists the rejections.",
)

SensorOption = Annotated[str | None, typer.Option(help="Only this sensor's, as it was sent.")]
FingerprintOption = Annotated[str | None, typer.Option(help="Only this rejection's.")]
REJECTIONS = {
    "Last seen": "last_seen",
    "Station": "station",
    "Sensor": "sensor",
    "Count": "count",
    "Loss": "loss",
    "Kept": "kept",
    "Reason": "reason",
}
KEPT = {"Arrived": "arrived", "Sensor": "sensor", "Reason": "reason", "Message": "message"}


@commands.command("list")
def list_rejections(
    station: OfStation = None,
    sensor: SensorOption = None,
    search: Annotated[str | None, typer.Option(help="Text to look for.")] = None,
    loss: Annotated[bool, typer.Option("--loss", help="Leave out harmless notes.")] = False,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List the causes, each with its count. --json has their fingerprints."""
    query = present(station=station, sensor=sensor, search=search, loss=loss or None, limit=limit)
    page = connect_to(station).call("GET", path_of("rejections"), **query)
    output.show_page(page, REJECTIONS, "Nothing was rejected.", json)


@commands.command()
def kept(
    station: OfStation = None,
    sensor: SensorOption = None,
    fingerprint: FingerprintOption = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List the rejected readings that are kept, as they were sent."""
    query = present(station=station, sensor=sensor, fingerprint=fingerprint, limit=limit)
    page = connect_to(station).call("GET", path_of("rejections", "readings"), **query)
    output.show_page(page, KEPT, "No readings are kept.", json)


@commands.command()
def replay(
    station: OfStation = None,
    sensor: SensorOption = None,
    fingerprint: FingerprintOption = None,
    as_sensor: Annotated[str | None, typer.Option(help="The id to store them under.")] = None,
    at_arrival: Annotated[
        bool, typer.Option("--at-arrival", help="Use the times of arrival, for a wrong clock.")
    ] = False,
    json: Json = False,
) -> None:
    """Send kept readings through ingest again, once their cause is mended."""
    request = present(station=station, sensor=sensor, fingerprint=fingerprint, as_sensor=as_sensor)
    client, path = connect(), path_of("rejections", "replays")
    done = follow(client, client.call("POST", path, request | {"at_arrival": at_arrival}))
    output.report(done, f"Readings: {output.counted(done['counts'])}.", json)
    if done["still_kept"]:
        output.note("\n  ".join([f"{done['still_kept']:,} are still kept:", *done["reasons"]]))
        raise typer.Exit(Exit.REFUSED)
