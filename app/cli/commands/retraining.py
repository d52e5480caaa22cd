"""`pmcal retrain`, `schedule` and `recalibrate`, which work on what a station has stored."""

from typing import Annotated, Any, Literal

import typer

from app.cli import output, trained
from app.cli.arguments import (
    End,
    Json,
    ListsByDefault,
    Params,
    ReasonOption,
    Start,
    StationId,
    connect,
    json_values,
)
from app.cli.commands.datasets import ClockShiftOption
from app.cli.exits import Exit, Failure
from app.cli.waiting import follow
from app.client.api import Api
from app.client.errors import JobFailed
from app.client.replies import JobReply
from app.client.requests import between, path_of, present
from app.core.errors import NotFound
from app.core.fixes import SetSchedule

commands = typer.Typer()
schedule = typer.Typer(
    cls=ListsByDefault,
    help="Let stations retrain by themselves.",
    epilog="With no command, it lists the schedules.",
)

MethodOption = Annotated[str | None, typer.Option(help="One of `pmcal methods`.")]
ActivateOption = Annotated[
    Literal["if_better", "always", "never"] | None, typer.Option(help="Whether to let it serve.")
]
ReferenceMeanOption = Annotated[
    Literal["hour", "nowcast", "24h"] | None,
    typer.Option(help="What each reference value is a mean of."),
]
AnswersOption = Annotated[
    list[str] | None,
    typer.Option("--option", "-o", metavar="NAME=VALUE", help="Settles a doubt, like pm10=drop."),
]
SCHEDULES = {
    "Station": "station",
    "Every": "every",
    "Next run": "next_run",
    "Months": "months",
    "Method": "method",
    "Activate": "activate",
    "Reference mean": "reference_mean",
}


@commands.command()
def retrain(
    station: Annotated[str | None, typer.Argument(help="The station's id.")] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every station.")] = False,
    start: Start = None,
    end: End = None,
    method: MethodOption = None,
    param: Params = None,
    activate: ActivateOption = None,
    reference_mean: ReferenceMeanOption = None,
    clock_shift: ClockShiftOption = None,
    option: AnswersOption = None,
    json: Json = False,
) -> None:
    """Train now on the stored readings and reference, by default as the schedule would."""
    if bool(station) == everywhere:
        raise Failure("Give either a station or --all.", Exit.USAGE)
    request = between(start, end) | present(method=method, params=json_values(param) or None)
    request |= present(activate=activate, reference_mean=reference_mean, clock_shift=clock_shift)
    request |= json_values(option)
    client = connect()
    if station:
        raise typer.Exit(_outcome(client, client.submit(station, "retrainings", request), json))
    codes, jobs = set[int](), client.call("POST", path_of("retrainings"), request)["items"]
    for job in jobs:
        (output.note if json else output.say)(f"{job['station']}:")
        codes.add(_outcome(client, job, json, quiet=json))
    if json:
        output.as_json([client.job(job["id"]) for job in jobs])
    elif not jobs:
        output.say("No station has sensors yet.")
    raise typer.Exit(min(codes - {0}, default=0))


def _outcome(client: Api, job: JobReply, json: bool, quiet: bool = False) -> int:
    """Follow a retraining, say what came of it, and return the exit code."""
    try:
        result = follow(client, job)
    except JobFailed as failure:
        output.note(f"pmcal: {failure}")
        return Exit.REFUSED
    if result["model_version"] is None:
        output.note(f"pmcal: No model was made. {result['reason']}")
        return Exit.REFUSED
    if not quiet:
        trained.show(client, job["station"], result, json)
    as_asked = result["activated"] or job["request"]["activate"] == "never"
    return 0 if as_asked else Exit.NOT_ACTIVATED


@commands.command()
def recalibrate(
    station: StationId,
    version: Annotated[int | None, typer.Option(show_default="the active one")] = None,
    start: Start = None,
    end: End = None,
    sensor: Annotated[list[str] | None, typer.Option(help="Only its readings. Repeatable.")] = None,
    only_no_model: Annotated[
        bool, typer.Option("--only-no-model", help="Only readings that came before any model.")
    ] = False,
    reason: ReasonOption = None,
    json: Json = False,
) -> None:
    """Compute stored readings' values again. Raw channels stay, and it can be undone."""
    request = present(version=version, sensors=sensor, only_no_model=only_no_model, reason=reason)
    client = connect()
    job = client.submit(station, "recalibrations", request | between(start, end))
    result = follow(client, job)
    said = "Version {model_version} changed {rows:,} readings.".format(**result)
    output.report(result | {"job": job["id"]}, said, json)
    if result["rows"]:
        output.note(f"To take it back: pmcal jobs undo {job['id']}")


@schedule.command("list")
def list_schedules(
    station: Annotated[str | None, typer.Argument(help="Only this station's.")] = None,
    json: Json = False,
) -> None:
    """Show when stations retrain."""
    if station:
        _show(connect().call("GET", path_of("stations", station, "schedule")), json)
    else:
        output.show(connect().items(path_of("schedules")), SCHEDULES, "There are none.", json)


@schedule.command("set")
def set_schedule(
    station: StationId,
    every: Literal["daily", "weekly", "monthly", "yearly"] | None = None,
    delay_hours: Annotated[int | None, typer.Option(help="To wait for the agency's data.")] = None,
    months: Annotated[int | None, typer.Option(help="How far a run looks back.")] = None,
    method: MethodOption = None,
    param: Params = None,
    activate: ActivateOption = None,
    reference_mean: ReferenceMeanOption = None,
    clock_shift: ClockShiftOption = None,
    option: AnswersOption = None,
    json: Json = False,
) -> None:
    """Make or change a schedule. What is left out stays, and --option NAME=null clears it."""
    asked = present(every=every, delay_hours=delay_hours, months=months, method=method)
    asked |= present(params=json_values(param) or None, activate=activate, clock_shift=clock_shift)
    asked |= present(reference_mean=reference_mean) | json_values(option)
    client, path = connect(), path_of("stations", station, "schedule")
    try:
        before = client.call("GET", path)
    except NotFound as error:
        if not isinstance(error.fix, SetSchedule):
            raise
        if every is None:
            raise Failure("A new schedule needs --every.", Exit.USAGE) from None
        before = {}
    # A delay belongs to its cadence, and settings to their method.
    stale = {"station", "timezone", "next_run"} | {
        follower
        for leader, follower in (("every", "delay_hours"), ("method", "params"))
        if leader in asked and asked[leader] != before.get(leader)
    }
    kept = {name: value for name, value in before.items() if name not in stale}
    _show(client.call("PUT", path, present(**(kept | asked))), json)


@schedule.command()
def delete(station: StationId) -> None:
    """Stop a station's retraining."""
    connect().call("DELETE", path_of("stations", station, "schedule"))
    output.say(f"{station} no longer retrains by itself.")


def _show(one: dict[str, Any], json: bool) -> None:
    return output.as_json(one) if json else output.table([one], SCHEDULES, "")
