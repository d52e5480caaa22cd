"""`pmcal demo`: a simulated city, in a database of its own that is thrown away."""

import os
import secrets
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from app.calibration.simulation import KINDS, MONITORS, City, CitySensor, simulate_city
from app.cli import output
from app.cli.trained import summary
from app.cli.waiting import follow
from app.client.api import Api
from app.client.replies import JobReply
from app.client.requests import path_of
from app.core import settings
from app.core.errors import PmcalError
from app.core.readings import Readings
from app.core.time_zones import HOUR
from app.formats.output.writer import json_rows, readings_frame
from app.server import run as server

HOURS = 45 * 24


def run(port: int | None) -> None:
    # PostgreSQL's own user, under root, must be able to pass through to the folder.
    with TemporaryDirectory(prefix="pmcal-demo-", dir="/tmp") as name:
        key, folder, failures = f"demo_{secrets.token_hex(16)}", Path(name), list[PmcalError]()
        folder.chmod(0o711)
        given = settings.load(port=port, data_dir=folder, admin_key=key, log_level="warning")
        own = given.model_copy(update={"database_url": None})
        os.environ["PMCAL_LOG_LEVEL"] = own.log_level

        def show() -> None:
            try:
                _walk_through(Api(server.address(own), key), key)
            except PmcalError as failure:
                failures.append(failure)
                os.kill(os.getpid(), signal.SIGTERM)

        with suppress(SystemExit):
            server.serve(own, started=threading.Thread(target=show, daemon=True).start)
        if failures:
            raise failures[0]


def _walk_through(client: Api, key: str) -> None:
    city = simulate_city(HOURS, start=(time.time() // HOUR - HOURS) * HOUR)
    output.say("\nEverything here is SIMULATED, and is thrown away when you stop the demo.\n")
    _feed_monitors(client, city)
    kinds = {kind: [one for one in city.sensors if one.kind == kind] for kind in KINDS}
    trainings = {kind: _collocate(client, kind, sensors) for kind, sensors in kinds.items()}
    for kind, training in trainings.items():
        version = client.version(kind, follow(client, training)["model_version"])
        output.say(f"{kind}, pooled from {len(MONITORS)} monitors: {summary(version)}\n")
        _post(client, [one for one in kinds[kind] if not one.monitor])
        client.call("GET", path_of("stations", kind, "health"))  # so that the console has it
    shown = city.sensors[0]
    output.say(f"""\
{len(city.sensors)} sensors have sent {HOURS // 24} days of readings. One of them is failing.
Find it in the console, or by its `health` in {client.url}/v1/latest.

Console   {client.url}
API docs  {client.url}/docs
Key       {key}

curl {client.url}/v1/readings -H 'Authorization: Bearer {key}' \\
  -d '{{"sensor": "{shown.id}", "pm1": 14, "pm2_5": 21, "pm10": 26,
       "temperature": {shown.readings.channel("temperature").mean():.0f}, "humidity": 62}}'

Press Ctrl-C to stop.""")


def _feed_monitors(client: Api, city: City) -> None:
    for monitor, (latitude, longitude) in MONITORS.items():
        name = f"Simulated monitor: {monitor}"
        client.put_station(
            monitor, timezone="UTC", name=name, latitude=latitude, longitude=longitude
        )
        hours = zip(city.time.tolist(), city.references[monitor].tolist(), strict=True)
        values = [{"time": hour, "reference": value} for hour, value in hours]
        client.call("POST", path_of("stations", monitor, "reference"), values)


def _collocate(client: Api, kind: str, sensors: list[CitySensor]) -> JobReply:
    """Set up a kind's station and sensors, and queue a training on those beside the monitors."""
    client.put_station(kind, timezone="UTC", name=f"Simulated sensors: {kind}")
    for one in sensors:
        position = dict(zip(("latitude", "longitude"), one.position, strict=True))
        client.call("PUT", path_of("sensors", one.id), {"station": kind, **position})
        if one.monitor:
            mark = {"sensor": one.id, "monitor": one.monitor}
            client.call("POST", path_of("stations", kind, "collocations"), mark)
    _post(client, [one for one in sensors if one.monitor])
    dataset = client.call("POST", path_of("stations", kind, "datasets", "cut"), {})
    return client.submit(kind, "trainings", {"datasets": [dataset["id"]]})


def _post(client: Api, sensors: list[CitySensor]) -> None:
    readings = Readings.join([one.readings for one in sensors])
    client.call("POST", path_of("readings"), json_rows(readings_frame(readings)))
