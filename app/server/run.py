"""Starting the service's processes. Slow imports are put off until the port is open."""

import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from app.core import logs
from app.core.errors import Invalid, Unavailable
from app.core.settings import Settings
from app.database.embedded.server import PrivatePostgres
from app.server import data_dir, forkserver
from app.server.announcement import announced
from app.server.supervisor import WorkerProcess, kept_running

if TYPE_CHECKING:
    import uvicorn

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(settings: Settings, started: Callable[[], None] | None = None) -> None:
    """Run the database, the worker and the API until a signal stops them.

    `started` is called once the port is open. Without it, the server announces itself to the
    commands on this machine.
    """
    prepare(settings)
    with _listen(settings) as listener, ExitStack() as running:
        url = running.enter_context(database(settings))
        if settings.database_url:
            running.enter_context(data_dir.claim(settings.data_dir))
        _migrate(url, settings, keep_key=True)
        if started is None:
            key_file = settings.data_dir / data_dir.KEY_FILE
            running.enter_context(announced(address(settings), key_file))
        server = _api_server(settings)  # first, as the worker's start would slow it
        running.enter_context(kept_running(WorkerProcess(url), "The worker"))
        print(f"pmcal is at {address(settings)}", flush=True)
        if started:
            started()  # its requests wait at the open port
        server.run([listener])


def api(settings: Settings) -> None:
    """Run only the API, on the database at PMCAL_DATABASE_URL."""
    prepare(settings)
    with _listen(settings) as listener:
        _open_shared(settings)
        if settings.admin_key:
            _first_key(settings)
        server = _api_server(settings)
        print(f"pmcal's API is at {address(settings)}", flush=True)
        server.run([listener])


def worker(settings: Settings, attached: bool) -> None:
    """Run only a worker. An `attached` one stops when its parent closes its standard input."""
    prepare(settings)
    if attached:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    forkserver.warm_up()  # it imports while this process does
    url = _open_shared(settings)
    from app.server.worker import work

    work(url, settings)


def migrate(settings: Settings) -> None:
    prepare(settings)
    with database(settings) as url:
        _migrate(url, settings, keep_key=settings.database_url is None)
    print("The database is up to date.")


@contextmanager
def database(settings: Settings) -> Iterator[str]:
    """The URL of the database that is set, or of a private one that runs for the block."""
    if settings.database_url:
        yield settings.database_url.get_secret_value()
        return
    postgres = PrivatePostgres(settings.data_dir)
    with data_dir.claim(settings.data_dir), kept_running(postgres, "PostgreSQL"):
        yield postgres.url or postgres.start()


def address(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def prepare(settings: Settings) -> None:
    """Sets up the log, and makes the signals that stop a program unwind this one."""
    logs.configure(settings.log_level)
    for stop in _STOPS:
        if signal.getsignal(stop) is not signal.SIG_IGN or stop != signal.SIGHUP:  # as by nohup
            signal.signal(stop, _leave)


def _leave(number: int, frame: object) -> None:
    """Unwinds through each `with`, and lets no further signal cut that short."""
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    sys.exit(0)


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown address"
        raise Unavailable(
            f"Cannot listen on {settings.host} port {settings.port}: {cause}."
            " Choose another --port or --host."
        ) from None


@contextmanager
def explained() -> Iterator[None]:
    """Put the driver's reason into an `Unavailable`, for the operator who is starting pmcal."""
    try:
        yield
    except Unavailable as error:
        if cause := error.__cause__:
            raise Unavailable(
                f"The database cannot be used: {' '.join(str(cause).split())}"
            ) from None
        raise


def _open_shared(settings: Settings) -> str:
    if settings.database_url is None:
        raise Invalid(
            "Set PMCAL_DATABASE_URL, or run `pmcal serve`, which brings its own database."
        )
    from app.database import engine, migrate as schema

    engine.connect(url := settings.database_url.get_secret_value())
    with explained():
        schema.check()
    return url


def _migrate(url: str, settings: Settings, keep_key: bool) -> None:
    from app.database import engine, migrate as schema

    engine.connect(url)
    with explained():
        schema.to_newest()
    key, file = _first_key(settings), settings.data_dir / data_dir.KEY_FILE
    if key and keep_key:
        data_dir.write_private(file, key)
    # What is not a terminal is often a log, so the key goes there only if it has no other place.
    if key and not settings.admin_key and (sys.stdout.isatty() or not keep_key):
        print(f"The first admin key: {key}")
    if keep_key and file.exists():
        print(f"An admin key is in {file}")


def _first_key(settings: Settings) -> str | None:
    from app.features.access import service as access

    return access.first_key(settings.admin_key.get_secret_value() if settings.admin_key else None)


def _api_server(settings: Settings) -> "uvicorn.Server":
    import uvicorn

    from app.server.application import build
    from app.web.speed.protocol import Protocol

    config = uvicorn.Config(
        build(settings),
        http=Protocol,
        ws="none",
        proxy_headers=False,
        log_config=None,
        access_log=False,  # it would show keys that stand in URLs
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=8,
        timeout_keep_alive=75,
    )
    gc.freeze()  # what is imported stays, so collections need not walk it
    gc.set_threshold(20_000, 2, 2)  # seldom during a request, but soon over all generations
    # A reading needs the GIL dozens of times, and waits this long each time for each busy thread.
    sys.setswitchinterval(0.001)
    return uvicorn.Server(config)
