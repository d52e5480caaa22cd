import gc
import json
import subprocess
import threading
import time
from datetime import timedelta

import pytest

from app.core.errors import Unavailable
from app.features.sources import listener, storing
from tests.client import ok, refusal
from tests.features.sources.samples import add, readings, settings, state, until
from tests.server.processes.service import free_port


def reading(value, **more):
    return "air/roof", json.dumps({"pm2_5": value, **more})


def values(admin):
    return [row["pm2_5"] for row in readings(admin)]


@pytest.fixture
def worker(admin, broker, listen):
    """One that listens to the broker."""
    broker.publish(reading(99), retain=True)
    add(admin, "mqtt", url=broker.url)
    started = listen()
    until(lambda: state(admin)["reached"])
    return started


def test_of_many_workers_one_listens_and_a_retained_message_is_no_reading(
    admin, broker, listen, worker
):
    listen(), listen()
    broker.publish(*map(reading, range(50)))
    until(lambda: len(values(admin)) >= 50)
    assert broker.connections() == 1
    worker.stop()
    broker.publish(reading(50))
    until(lambda: 50 in values(admin))
    assert (values(admin), broker.connections()) == (list(range(51)), 2)


def test_a_message_is_acknowledged_only_after_its_commit(
    admin, broker, listen, worker, monkeypatch
):
    tried = threading.Event()

    def fail(*_):
        tried.set()
        raise Unavailable("The database is away.")

    with monkeypatch.context() as patch:
        patch.setattr(storing, "store", fail)
        broker.publish(reading(5))
        assert tried.wait(30)
        worker.stop()
    listen()
    assert until(lambda: values(admin)) == [5]


def test_a_message_whose_acknowledgement_was_lost_is_stored_once(
    admin, broker, listen, worker, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("paho.mqtt.client.Client.ack", lambda *_: None)
        broker.publish(reading(5))
        until(lambda: values(admin))
        worker.stop()
    listen()
    broker.publish(reading(5), reading(6))
    until(lambda: 6 in values(admin))
    assert values(admin) == [5, 5, 6]


def test_a_topic_may_name_an_alias(admin, broker, worker):
    ok(admin.put("/v1/sensors/g7", json={"station": "puli", "aliases": ["roof"]}))
    broker.publish(reading(5))
    assert [row["sensor"] for row in until(lambda: readings(admin))] == ["g7"]


def test_a_message_that_waited_long_needs_its_own_time(admin, broker, listen, worker, monkeypatch):
    worker.stop()
    broker.publish(reading(1), reading(2, time=time.time() - 900))
    monkeypatch.setattr(listener, "SHORT_ABSENCE", timedelta(0))
    listen()
    assert until(lambda: values(admin)) == [2]
    assert (
        "waited at the broker"
        in until(lambda: ok(admin.get("/v1/rejections"))["items"])[0]["reason"]
    )


def test_it_outlasts_a_bad_message_and_the_brokers_restart(admin, broker, worker):
    broker.publish(("air/roof", b"\xff\x00 no JSON"))
    assert "not JSON" in until(lambda: ok(admin.get("/v1/rejections"))["items"])[0]["reason"]
    broker.stop()
    until(lambda: state(admin)["state"] == "failing")
    broker.start()
    until(lambda: state(admin)["state"] == "working")
    broker.publish(reading(3))
    assert until(lambda: values(admin)) == [3]


# paho leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket")
def test_tls_checks_the_brokers_certificate_whatever_its_line_ends(admin, broker, listen, tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    broker.stop()
    broker.start(f"listener {port} 127.0.0.1\nkeyfile {key}\ncertfile {certificate}\n")
    url = f"mqtts://127.0.0.1:{port}"
    admin.station()
    untrusted = admin.post("/v1/sources/it/preview", json=settings("mqtt", url=url))
    assert "certificate is not trusted" in refusal(untrusted, 422)
    gc.collect()
    add(admin, "mqtt", url=url, ca=certificate.read_text())
    # A browser sends the certificate back with its own line ends, and without the password.
    again = settings("mqtt", url=url, ca=certificate.read_text().replace("\n", "\r\n"))
    del again["password"]
    assert ok(admin.put("/v1/sources/it", json=again))["secrets"] == ["password"]
    listen()
    until(lambda: state(admin)["state"] == "working")
    broker.publish(reading(4))
    assert until(lambda: values(admin)) == [4]
