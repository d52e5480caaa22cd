"""`pmcal upload` and `pmcal datasets`, and the arguments that name a collocation's files."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from app.cli import output
from app.cli.arguments import (
    Json,
    ReadOptionFlags,
    StationId,
    Timezone,
    assignments,
    connect,
    parts_of,
)
from app.cli.exits import Exit, Failure
from app.cli.waiting import send_files
from app.cli.wording import terminal_words
from app.client.api import Api
from app.client.replies import DatasetReply, StationReply
from app.client.requests import UploadPart, path_of
from app.core.errors import Ambiguous, NotFound

commands = typer.Typer()

Tables = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TABLE]...", help="Tables that have sensor and reference side by side."
    ),
]
SensorFiles = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[ID=]PATH...", help="Logs, or folders of them. ID is what the sensor posts as."
    ),
]
ReferenceFiles = Annotated[
    list[str] | None, typer.Option(metavar="PATH...", help="The monitor's files or folders.")
]
ClockShiftOption = Annotated[
    float | None,
    typer.Option(help="Hours added to the sensors' times. 0 says that they are right."),
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="FROM/TO", help="A period to leave out. Repeatable.")
]
COLUMNS = {
    "Dataset": "id",
    "Name": "name",
    "Pairs": "rows",
    "From": "period.from",
    "To": "period.to",
    "r": "correlation",
    "Channels": "channels",
}


class TakesFiles(TyperCommand):
    """Lets one --sensor or --reference take all the files that the shell makes of `*.csv`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or args[0].startswith("-"):  # the station could be taken for a file
            return super().parse_args(ctx, args)
        spread, flag = list[str](), None
        for arg in args:
            if arg.startswith("-"):
                flag = arg if arg in ("--sensor", "--reference") else None
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(arg)
        return super().parse_args(ctx, spread)


@dataclass(frozen=True, slots=True)
class CollocationFiles:
    tables: list[str] | None
    sensor: list[str] | None
    reference: list[str] | None
    clock_shift: float | None
    exclude: list[str] | None
    option: list[str] | None

    def parts(self) -> list[UploadPart]:
        if self.tables and (self.sensor or self.reference):
            raise Failure(
                f"{self.tables[0]} stands alone. Put the station first, and files after a flag.",
                Exit.USAGE,
            )
        if bool(self.sensor) != bool(self.reference):
            raise Failure("--sensor and --reference go together.", Exit.USAGE)
        given = {"table": self.tables, "sensor": self.sensor, "reference": self.reference}
        return [
            p for role, paths in given.items() for text in paths or [] for p in parts_of(role, text)
        ]

    def send(self, client: Api, station: StationReply) -> DatasetReply:
        options = assignments(self.option) + [("exclude", period) for period in self.exclude or []]
        if self.clock_shift is not None:
            options.append(("clock_shift", str(self.clock_shift)))
        path = path_of("stations", station["id"], "datasets")
        try:
            made: DatasetReply = send_files(
                client, path, self.parts(), options, "Uploading and pairing"
            )
        except Ambiguous as error:
            from app.core.time_zones import standard_time_behind

            if not (offset := standard_time_behind(error, station["timezone"])):
                raise
            raise Failure(
                f"{error.worded(terminal_words)}\n{station['timezone']} has summer time, which"
                " monitors and loggers often do not keep. If yours stay on standard time all year,"
                f" use --timezone={offset}"
            ) from None
        return made


def ensure_station(client: Api, station: str, timezone: str | None) -> StationReply:
    found: StationReply | None = None
    with suppress(NotFound):
        found = client.call("GET", path_of("stations", station))
    if found and timezone in (None, found["timezone"]):
        return found
    if timezone is None:
        raise Failure(
            f"There is no station {station}. To make it, add its zone: --timezone Asia/Taipei",
            Exit.USAGE,
        )
    saved = client.put_station(station, timezone=timezone)
    output.note(f"Station {station} is {'now' if found else 'new, and'} on {timezone} time.")
    return saved


def describe(dataset: DatasetReply) -> str:
    period, r = dataset["period"], dataset["correlation"]
    units = [unit["sensor"] for unit in dataset["units"] if unit["sensor"]]
    lines = [
        f"Dataset {dataset['id']}: {dataset['rows']:,} pairs by the {dataset['interval']},"
        f" {period['from'][:10]} to {period['to'][:10]}" + ("" if r is None else f", r = {r:.2f}"),
        f"  Channels: {', '.join(dataset['channels'])}",
        *([f"  Units: {', '.join(units)}"] if units else []),
        *(
            f"  Left out: {left['rows']:,} {left['side']} rows ({left['reason'].replace('_', ' ')})"
            for left in dataset["left_out"]
        ),
        *(f"  Warning: {warning}" for warning in dataset["warnings"]),
    ]
    return "\n".join(lines)


@commands.command(cls=TakesFiles)
def upload(
    station: StationId,
    tables: Tables = None,
    sensor: SensorFiles = None,
    reference: ReferenceFiles = None,
    timezone: Timezone = None,
    clock_shift: ClockShiftOption = None,
    exclude: Exclude = None,
    option: ReadOptionFlags = None,
    json: Json = False,
) -> None:
    """Make a dataset from a collocation's files."""
    collocation = CollocationFiles(tables, sensor, reference, clock_shift, exclude, option)
    if not collocation.parts():
        raise Failure("Give --sensor and --reference, or a paired table.", Exit.USAGE)
    client = connect()
    dataset = collocation.send(client, ensure_station(client, station, timezone))
    output.report(dataset, describe(dataset), json)


@commands.command()
def datasets(station: StationId, json: Json = False) -> None:
    """List a station's datasets."""
    output.show(connect().datasets(station), COLUMNS, "There are no datasets yet.", json)
