"""Messages through a real Mosquitto, from the first one's publishing to the last one's commit.

The broker has its default of 20 messages in flight, but queues any number. The publisher shares
the cores.
"""

import json
from contextlib import ExitStack

from paho.mqtt.client import CallbackAPIVersion, Client

from benchmarks.speed.measure import line, stopwatch
from benchmarks.speed.service import STATION, database, serving, table
from tests.client import ok
from tests.features.sources.conftest import Broker
from tests.features.sources.samples import PASSWORD, settings
from tests.server.processes.service import until

SENSORS = 500


def _publisher(stack, broker):
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set("pmcal", PASSWORD)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    stack.callback(client.loop_stop)
    stack.callback(client.disconnect)
    return client


def _burst(client, db, count, qos):
    """The seconds until so many new readings, one in each message, are stored and calibrated."""

    def stored():
        return db.execute("SELECT count(high) FROM readings").fetchone()[0]

    before = stored()
    rows = table(count, start=1_600_000_000 + before, step=1).iter_rows(named=True)
    payloads = [json.dumps(row, default=str) for row in rows]
    with stopwatch() as burst:
        for number, payload in enumerate(payloads):
            client.publish(f"air/s{number % SENSORS}", payload, qos)
        until(lambda: stored() == before + count, 600)
    return burst.seconds


def run(*, messages=(500, 20_000)):
    print(f"  MQTT: one reading in each message, from {SENSORS} sensors")
    with serving() as server, database(server) as db, ExitStack() as stack:
        (folder := server.folder / "broker").mkdir()
        stack.callback((broker := Broker(folder)).stop)
        broker.stop()
        broker.start("max_queued_messages 0\n")
        source = settings("mqtt", station=STATION, url=broker.url)
        ok(server.http.put("/v1/sources/broker", json=source))
        until(lambda: ok(server.http.get("/v1/sources/broker"))["reached"])
        client = _publisher(stack, broker)
        _burst(client, db, SENSORS, 1)  # registers the sensors
        for qos in (0, 1):
            for count in messages:
                rate = count / _burst(client, db, count, qos)
                line(f"{count:,} messages at QoS {qos}", f"{rate:,.0f} messages/s")
