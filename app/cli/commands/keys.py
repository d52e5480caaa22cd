"""`pmcal keys`."""

from typing import Annotated

import typer

from app.cli import output
from app.cli.arguments import Json, connect
from app.client.requests import path_of
from app.core.caller import Role

commands = typer.Typer(
    help="List, create and revoke keys.", epilog="With no command, it lists them."
)

COLUMNS = {"Key": "id", "Role": "role", "Station": "station", "Name": "name", "Made": "created_at"}


@commands.callback(invoke_without_command=True)
def list_keys(context: typer.Context, json: Json = False) -> None:
    if context.invoked_subcommand is None:
        output.show(connect().items(path_of("keys")), COLUMNS, "There are no keys.", json)


@commands.command()
def create(
    role: Role,
    station: Annotated[str | None, typer.Option(help="The only one that it reaches.")] = None,
    name: Annotated[str | None, typer.Option(help="Who or what holds it.")] = None,
    json: Json = False,
) -> None:
    """Make a key, and print it this once."""
    made = connect().call("POST", path_of("keys"), {"role": role, "station": station, "name": name})
    output.report(made, made["key"], json)


@commands.command()
def revoke(key: Annotated[int, typer.Argument(help="Its number in the list.")]) -> None:
    """Refuse a key from now on."""
    connect().call("DELETE", path_of("keys", key))
    output.say(f"Key {key} is revoked.")
