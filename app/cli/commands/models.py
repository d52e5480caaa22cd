"""`pmcal train`, `compare`, `models` and `activate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli import output, trained
from app.cli.arguments import (
    End,
    Json,
    Params,
    ReadOptionFlags,
    ReasonOption,
    Start,
    StationId,
    Timezone,
    connect,
    json_values,
)
from app.cli.commands.datasets import (
    ClockShiftOption,
    CollocationFiles,
    Exclude,
    ReferenceFiles,
    SensorFiles,
    Tables,
    TakesFiles,
    describe,
    ensure_station,
)
from app.cli.exits import Exit, Failure
from app.cli.waiting import follow
from app.client.api import Api
from app.client.requests import between, path_of, present

commands = typer.Typer()

DatasetsOption = Annotated[
    list[int] | None, typer.Option(help="A stored dataset. Repeatable.", show_default="the newest")
]
TestFrom = Annotated[str | None, typer.Option(metavar="TIME", help="Score on the hours from here.")]

VERSION_COLUMNS = {
    "Version": "version",
    "Active": "active",
    "Method": "method",
    "RMSE": "scores.held_out.rmse",
    "Raw RMSE": "scores.raw.rmse",
    "R²": "scores.held_out.r2",
    "Datasets": "datasets",
    "Made": "created_at",
}
COMPARISON_COLUMNS = {
    "Method": "label",
    "RMSE": "held_out.rmse",
    "MAE": "held_out.mae",
    "Bias": "held_out.bias",
    "R²": "held_out.r2",
    "NME": "held_out.nme",
    "": "reason",
}


@commands.command(cls=TakesFiles)
def train(
    station: StationId,
    tables: Tables = None,
    sensor: SensorFiles = None,
    reference: ReferenceFiles = None,
    timezone: Timezone = None,
    clock_shift: ClockShiftOption = None,
    exclude: Exclude = None,
    option: ReadOptionFlags = None,
    dataset: DatasetsOption = None,
    method: Annotated[str, typer.Option(help="One of `pmcal methods`.")] = "auto",
    param: Params = None,
    start: Start = None,
    end: End = None,
    test_from: TestFrom = None,
    activate: Annotated[
        Literal["if_better", "always", "never"],
        typer.Option(help="if_better: only if it beats the raw sensor and the active version."),
    ] = "if_better",
    json: Json = False,
) -> None:
    """Go from files, or a stored dataset, to an active model.

    For example: pmcal train puli --timezone Asia/Taipei --sensor logs/ --reference agency.csv
    """
    collocation = CollocationFiles(tables, sensor, reference, clock_shift, exclude, option)
    has_files, ids, params = bool(collocation.parts()), dataset or [], json_values(param)
    found = ensure_station(client := connect(), station, timezone)
    if has_files:
        made = collocation.send(client, found)
        (output.note if json else output.say)(describe(made))
        ids.append(made["id"])
    ids = ids if method == "preset" else _or_newest(client, station, ids)
    for stored in ids[:-1] if has_files else ids:
        doubts = client.call("GET", path_of("datasets", stored))["warnings"]
        output.warn(f"Dataset {stored}: {doubt}" for doubt in doubts)
    request = _pairs(ids, start, end, test_from)
    request |= {"method": method, "params": params, "activate": activate}
    result = follow(client, client.submit(station, "trainings", request))
    trained.show(client, station, result, json)
    if activate == "if_better" and not result["activated"]:
        raise typer.Exit(Exit.NOT_ACTIVATED)


def _or_newest(client: Api, station: str, ids: list[int]) -> list[int]:
    if ids:
        return ids
    if not (stored := client.datasets(station)):
        raise Failure(f"{station} has no dataset. Give `train` or `upload` its files.", Exit.USAGE)
    output.note(f"Using dataset {stored[0]['id']}, the newest.")
    return [stored[0]["id"]]


def _pairs(
    ids: list[int], start: str | None, end: str | None, test_from: str | None
) -> dict[str, Any]:
    return present(datasets=ids, test_from=test_from) | between(start, end)


@commands.command()
def compare(
    station: StationId,
    method: Annotated[
        list[str] | None, typer.Option(help="Repeatable.", show_default="all that learn")
    ] = None,
    dataset: DatasetsOption = None,
    start: Start = None,
    end: End = None,
    test_from: TestFrom = None,
    random: Annotated[bool, typer.Option("--random", help="Split 70/30 at random.")] = False,
    split: Annotated[
        Literal["later_hours", "monitors"] | None,
        typer.Option(help="monitors: score each monitor by a fit on the others."),
    ] = None,
    json: Json = False,
) -> None:
    """Score several methods on the same hours, and store no model."""
    if random and split:
        raise Failure("Give either --random or --split.", Exit.USAGE)
    client = connect()
    request = _pairs(_or_newest(client, station, dataset or []), start, end, test_from)
    request |= present(methods=method, split="random" if random else split)
    result = follow(client, client.submit(station, "comparisons", request))
    if json:
        return output.as_json(result)
    output.table(result["rows"], COMPARISON_COLUMNS, "")
    return output.say(f"\n{result['note']} RMSE, MAE and bias are in µg/m³.")


@commands.command()
def methods(json: Json = False) -> None:
    """List the ways to fit a calibration. --json shows their settings."""
    columns = {"Method": "name", "What it does": "summary"}
    output.show(connect().items(path_of("methods")), columns, "", json)


@commands.command()
def models(
    station: StationId,
    version: Annotated[int | None, typer.Argument(help="Show this version's report.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="Write that version's, or the active one's, artifact here.")
    ] = None,
    json: Json = False,
) -> None:
    """List a station's model versions, or show or save one."""
    client, path = connect(), path_of("stations", station, "models")
    if save:
        version = version or client.active_version(station)
        with output.saving(save) as out:
            client.artifact(station, version, out)
    elif version:
        report = client.call("GET", f"{path}/{version}/report")
        text = f"{trained.summary(client.version(station, version))}\n{report['equation'] or ''}"
        output.report(report, text.rstrip(), json)
        output.warn(report["warnings"])
    else:
        output.show(client.items(path), VERSION_COLUMNS, "There are no models yet.", json)


@commands.command()
def activate(
    station: StationId,
    version: Annotated[int, typer.Argument(help="Its number in `pmcal models STATION`.")],
    reason: ReasonOption = None,
    json: Json = False,
) -> None:
    """Make a version serve, or roll back to one."""
    path = path_of("stations", station, "active-model")
    done = connect().call("PUT", path, {"version": version, "reason": reason})
    output.report(done, f"Version {version} is active at {station}.", json)
    output.warn(done["warnings"])
