"""`pmcal jobs`."""

from typing import Annotated

import typer

from app.cli import output
from app.cli.arguments import Json, OfStation, ReasonOption, connect, connect_to
from app.cli.waiting import follow
from app.client.requests import path_of

commands = typer.Typer(
    help="List, follow, cancel and undo jobs.", epilog="With no command, it lists them."
)

JobId = Annotated[int, typer.Argument(metavar="JOB")]
COLUMNS = {
    "Job": "id",
    "Kind": "kind",
    "Station": "station",
    "Status": "status",
    "Queued": "created_at",
    "Error": "error",
}


@commands.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context, station: OfStation = None, limit: int = 20, json: Json = False
) -> None:
    if context.invoked_subcommand is None:
        page = connect_to(station).call("GET", path_of("jobs"), station=station, limit=limit)
        output.show_page(page, COLUMNS, "There are no jobs yet.", json)


@commands.command()
def wait(job: JobId) -> None:
    """Follow a job to its end, and print its result as JSON."""
    client = connect()
    output.as_json(follow(client, client.job(job)))


@commands.command()
def cancel(job: JobId, json: Json = False) -> None:
    """Stop a job."""
    output.report(
        connect().call("POST", path_of("jobs", job, "cancel")), f"Job {job} is cancelled.", json
    )


@commands.command()
def undo(job: JobId, reason: ReasonOption = None, json: Json = False) -> None:
    """Take back an import or a recalibration."""
    client = connect()
    done = follow(client, client.call("POST", path_of("jobs", job, "undo"), reason=reason))
    restored = done.get("restored", done.get("rows", 0))
    counts = {"deleted": done.get("deleted", 0), "restored": restored}
    output.report(done, f"Job {job} is undone. Readings: {output.counted(counts)}.", json)
