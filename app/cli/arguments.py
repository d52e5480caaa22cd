"""Arguments that several commands share, and the connection to the server."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from app.cli.exits import Exit, Failure
from app.client.api import Api
from app.client.requests import UploadPart, files_at, path_of
from app.core.errors import NotFound

Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
StationId = Annotated[str, typer.Argument(metavar="STATION", help="The station's id.")]
SensorId = Annotated[str, typer.Argument(metavar="SENSOR", help="The sensor's id.")]
Start = Annotated[str | None, typer.Option("--from", metavar="TIME", help="From this time on.")]
End = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Before this time.")]
ReasonOption = Annotated[str | None, typer.Option(help="For the audit trail.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to list.")]
OfStation = Annotated[str | None, typer.Option("--station", help="Only this station's.")]
Timezone = Annotated[
    str | None,
    typer.Option(help="The station's zone, like Asia/Taipei or -05:00. A new station needs one."),
]
Params = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the method.")
]
MapOption = Annotated[
    list[str] | None,
    typer.Option(
        "--map", metavar="FIELD=CHANNEL", help="Like dust=pm2_5. Together they replace the map."
    ),
]
ReadOptionFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--option",
        "-o",
        metavar="NAME=VALUE",
        help="How to read the files, like reference.day_first=true or layout=@mine.json.",
    ),
]


class ListsByDefault(TyperGroup):
    """Runs `list` unless another command is named, as in `pmcal collocations puli`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if named else ["list", *args])


def parts_of(role: str, text: str) -> list[UploadPart]:
    """The files that a path names: itself, or all in a folder. A sensor's path may be ID=PATH."""
    path = Path(text)
    if role == "sensor" and "=" in text and not path.exists():
        unit, _, rest = text.partition("=")
        role, path = f"sensor:{unit}", Path(rest).expanduser()
    try:
        return files_at(role, path)
    except NotFound as error:
        raise Failure(error.cause, Exit.USAGE) from None


def existing_file(about: str) -> Any:
    return typer.Argument(exists=True, dir_okay=False, help=about)


def connect() -> Api:
    from app.cli.discovery import server

    return Api(*server())


def connect_to(station: str | None) -> Api:
    """Connect for a list that `station` may narrow. A mistyped one must not pass for no rows."""
    client = connect()
    if station:
        client.call("GET", path_of("stations", station))
    return client


def assignments(given: list[str] | None) -> list[tuple[str, str]]:
    """Split each NAME=VALUE. A value like @FILE stands for that file's text."""
    pairs = []
    for text in given or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise Failure(f"Write {text!r} as NAME=VALUE.", Exit.USAGE)
        pairs.append((name, Path(value[1:]).read_text("utf-8-sig") if value[:1] == "@" else value))
    return pairs


def json_values(given: list[str] | None) -> dict[str, Any]:
    """Split each NAME=VALUE. A value that is valid JSON is parsed, and any other stays text."""

    def parsed(value: str) -> Any:
        try:
            return json.loads(value)
        except ValueError:
            return value

    return {name: parsed(value) for name, value in assignments(given)}
