"""`pmcal sources`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli import output
from app.cli.arguments import (
    Json,
    OfStation,
    Start,
    StationId,
    Timezone,
    assignments,
    connect,
    connect_to,
)
from app.cli.exits import Failure
from app.cli.waiting import follow
from app.client.requests import between, path_of, present

commands = typer.Typer(
    help="Let pmcal fetch readings and reference values by itself.",
    epilog="With no command, it lists the sources. To begin, see: pmcal sources setup --help",
)

Cloud = Literal["purpleair", "airgradient", "sensor_community"]
Name = Annotated[str, typer.Argument(help="The source's name.")]
KeyOption = Annotated[
    str | None, typer.Option(envvar="PMCAL_SOURCE_KEY", help="The provider's key.")
]
OpenAQKey = Annotated[
    str | None, typer.Option(envvar="PMCAL_OPENAQ_KEY", help="To use OpenAQ and not AirNow.")
]
SiteOption = Annotated[str | None, typer.Option(help="The monitor's id.")]
Monitor = Annotated[
    Literal["same", "new"] | None, typer.Option(help="Whether it is the station's monitor so far.")
]
At = Annotated[
    tuple[float, float] | None, typer.Option(metavar="LAT LON", help="By default, the station's.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

COLUMNS = {
    name.capitalize(): name for name in ("name", "kind", "station", "state", "newest", "error")
}
KEYED = ("openaq", "purpleair", "airgradient")
MONITORS = {"Site": "id", "Name": "name", "Metres": "metres"}


@commands.callback(invoke_without_command=True)
def list_sources(context: typer.Context, station: OfStation = None, json: Json = False) -> None:
    if context.invoked_subcommand is None:
        found = connect_to(station).items(path_of("sources"), station=station)
        output.show(found, COLUMNS, "There are no sources.", json)
        advice = "{0} has a gap. To fill it: pmcal sources pull {0} --from {1} --to {2}"
        output.warn([advice.format(x["name"], *x["missed"]) for x in found if x["missed"]])


@commands.command()
def add(
    name: Name,
    kind: Annotated[
        str,
        typer.Argument(help="airnow, openaq, purpleair, airgradient, sensor_community or mqtt."),
    ],
    station: StationId,
    site: SiteOption = None,
    sensor: Annotated[list[str] | None, typer.Option(help="The provider's id.")] = None,
    key: KeyOption = None,
    read_key: Annotated[
        list[str] | None, typer.Option(metavar="INDEX=KEY", help="Of a private PurpleAir.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A broker's, like mqtts://host:8883.")] = None,
    topic: Annotated[list[str] | None, typer.Option(help="Like 'tele/+/SENSOR'.")] = None,
    username: str | None = None,
    password: Annotated[str | None, typer.Option(envvar="PMCAL_SOURCE_PASSWORD")] = None,
    ca: Annotated[Path | None, typer.Option(help="A private authority's certificate.")] = None,
    monitor: Monitor = None,
    paused: bool = False,
    test: Annotated[bool, typer.Option("--test", help="Show rows, and save nothing.")] = False,
    json: Json = False,
) -> None:
    """Add or replace a source. A secret that is left out keeps its value."""
    # The environment may hold the secret of another kind.
    key, password = key if kind in KEYED else None, password if kind == "mqtt" else None
    settings = present(kind=kind, station=station, site=site, sensors=sensor, key=key, url=url)
    settings |= present(topics=topic, username=username, password=password, paused=paused)
    settings |= present(
        read_keys=dict(assignments(read_key)) or None, ca=ca and ca.read_text("utf-8-sig")
    )
    if test:
        return _preview(name, settings, json)
    saved = connect().call("PUT", path_of("sources", name), settings, monitor=monitor)
    return output.report(saved, f"The source {name} is saved.", json)


@commands.command("test")
def try_source(name: Name, json: Json = False) -> None:
    """Show a source's first rows, and store nothing."""
    _preview(name, None, json)


@commands.command()
def pull(
    name: Name,
    start: Start = None,
    to: Annotated[str | None, typer.Option(help="Exclusive.")] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Fetch now, or backfill from a date."""
    client, period = connect(), between(start, to)
    _agree(client.call("GET", path_of("sources", name, "estimate"), **period), [], yes)
    result = follow(client, client.call("POST", path_of("sources", name, "pulls"), period))
    output.warn(result["warnings"])
    output.report(result, _counted(result["counts"]), json)


@commands.command()
def delete(name: Name) -> None:
    """Remove a source. What it has fetched stays."""
    connect().call("DELETE", path_of("sources", name))
    output.say(f"The source {name} is deleted.")


@commands.command()
def monitors(
    station: StationId, at: At = None, openaq_key: OpenAQKey = None, json: Json = False
) -> None:
    """List the reference monitors near a station, nearest first."""
    search = _position(at) | present(openaq_key=openaq_key)
    found = connect().call("POST", path_of("stations", station, "monitors", "preview"), search)
    output.show(found["items"], MONITORS, "There is no working monitor near there.", json)


@commands.command()
def setup(
    station: StationId,
    sensor: Annotated[str, typer.Argument(metavar="ID[=ID]", help="The provider's id, and ours.")],
    at: At = None,
    kind: Cloud = "purpleair",
    key: KeyOption = None,
    read_key: Annotated[str | None, typer.Option(help="Of a private PurpleAir.")] = None,
    openaq_key: OpenAQKey = None,
    site: SiteOption = None,
    monitor: Monitor = None,
    timezone: Timezone = None,
    start: Start = None,
    every: Annotated[
        Literal["daily", "weekly", "monthly", "yearly"] | None,
        typer.Option(help="How often to retrain: by default as before, or else monthly."),
    ] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Go from coordinates and a sensor's id to the nearest monitor, a model and a schedule.

    It takes the sensor to have stood there for 90 days, unless --from says since when.
    """
    key = key if kind in KEYED else None
    theirs, _, ours = sensor.partition("=")
    asked = _position(at) | present(kind=kind, sensor=theirs, sensor_as=ours or None, key=key)
    asked |= present(read_key=read_key, openaq_key=openaq_key, site=site, monitor=monitor)
    asked |= present(timezone=timezone, every=every) | between(start, None)
    client, path = connect(), path_of("stations", station, "setups")
    plan = client.call("POST", f"{path}/preview", asked)
    output.note("The monitor is {name} ({id}), {metres:,} m away.".format(**plan["monitor"]))
    _agree(plan["backfill"], plan["warnings"], yes)
    done = follow(client, client.call("POST", path, asked | {"site": plan["monitor"]["id"]}))
    for name, counts in done["counts"].items():
        output.note(f"{name}: {_counted(counts)}")
    trained = follow(client, client.job(done["training_job"]))
    output.warn(trained["warnings"])
    if not trained["activated"]:
        raise Failure(
            f"The sources and the schedule are set, but no new model is active. {trained['reason']}"
        )
    active = f"Version {trained['model_version']} is active, and {station} retrains by itself."
    output.report(trained, active, json)


def _position(at: tuple[float, float] | None) -> dict[str, Any]:
    return {"latitude": at[0], "longitude": at[1]} if at else {}


def _agree(estimate: dict[str, Any], warnings: list[str], yes: bool) -> None:
    """Say what a backfill costs. If it does, or has warnings, ask whoever is at the terminal."""
    if points := estimate["points"]:
        output.note(f"From {estimate['from'][:10]}, this costs up to about {points:,} points.")
    output.warn(warnings)
    if (points or warnings) and not yes and sys.stdin.isatty():
        typer.confirm("Go on?", abort=True, err=True)


def _counted(counts: dict[str, int]) -> str:
    return f"{', '.join(f'{count:,} {name}' for name, count in counts.items()) or 'Nothing new'}."


def _preview(name: str, settings: dict[str, Any] | None, json: bool) -> None:
    preview = connect().call("POST", path_of("sources", name, "preview"), settings)
    output.warn(preview["warnings"])
    rows = preview["rows"]
    output.show(rows, {name: name for row in rows for name in row}, "There are no rows.", json)
    if preview["credit"]:
        output.note(f"Data: {preview['credit']}")
