"""Waiting for an upload or a job, with a progress bar on a terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from app.cli import output
from app.client.api import Api
from app.client.replies import JobReply
from app.client.requests import Progress, Query, UploadPart


@contextmanager
def progress(doing: str) -> Iterator[Progress]:
    """Show a progress bar on a terminal. Yields a function that takes the share done, 0 to 1."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich import progress as rich
    from rich.console import Console

    columns = doing, rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn()
    with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(doing, total=None)

        def update(share: float) -> None:
            bars.tasks[task].total = 1 if 0 < share < 1 else None
            bars.update(task, completed=share)

        yield update


def send_files(
    client: Api,
    path: str,
    parts: Sequence[UploadPart],
    options: Query = (),
    doing: str = "Uploading",
) -> Any:
    with progress(doing) as update:
        return client.upload(path, parts, options, update)


def follow(client: Api, job: JobReply) -> dict[str, Any]:
    """Wait for the job, and return its result. Raises `JobFailed` unless it succeeds."""
    try:
        with progress(job["kind"].capitalize()) as update:
            return client.wait(job, update)["result"]
    except KeyboardInterrupt:
        output.note(f"The job goes on. Stop it with: pmcal jobs cancel {job['id']}")
        raise
