"""Clients that stall, crowd in or leave, on a real socket."""

import gzip
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse

import anyio
import pytest

from app.core import cancellation
from app.database import engine
from app.features.series import latest
from app.features.serving import service as serving
from app.formats.limits import MB
from app.web import admission, keys, uploads
from tests.client import ok, refusal
from tests.server.processes.service import until

CALIBRATE = "/v1/stations/puli/calibrate"
READING = {"sensor": "bystander", "pm2_5": 9}
TABLE = "time,pm2_5\n" + "2024-05-01T00:00Z,9\n" * 1000


@pytest.fixture
def begin(admin, address):
    """Sends a POST's head and the start of its body, and gives the open socket."""
    admin.station()
    with ExitStack() as sockets:

        def send(client, path, start, length):
            port = int(address.rpartition(":")[2])
            sent = sockets.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            head = f"POST {path} HTTP/1.1\r\nhost: x\r\nx-api-key: {client.key}\r\n"
            sent.sendall(f"{head}content-length: {length}\r\n\r\n".encode() + start)
            return sent

        yield send
    budgets = admission.READINGS, admission.BUFFERS, admission.DISK, admission.MEMORY
    until(lambda: not any(budget.used for budget in budgets))


def status_of(sent):
    with HTTPResponse(sent) as reply:
        reply.begin()
        return reply.status


@pytest.fixture
def gate(monkeypatch):
    """Makes a function wait, once it is called, until `gate.open` is set."""

    def close(module, name):
        real = getattr(module, name)

        def waiting(*arguments, **options):
            close.entered.append(cancellation.current.get())
            assert close.open.wait(90)
            answer = real(*arguments, **options)
            close.finished.append(name)
            return answer

        monkeypatch.setattr(module, name, waiting)

    close.open, close.entered, close.finished = threading.Event(), [], []
    yield close
    close.open.set()


@pytest.mark.parametrize("path", ["/v1/readings", "/write", "/v1/keys", "/v1/files/preview"])
def test_the_role_is_checked_before_the_body_is_read(admin, begin, path):
    assert status_of(begin(admin.with_key("read"), path, b"", 500_000)) == 403


@pytest.mark.parametrize("path", ["/v1/readings", "/v1/keys", CALIBRATE])
def test_a_stalled_body_is_given_up(admin, begin, monkeypatch, path):
    monkeypatch.setattr(admission, "BODY_PAUSE", 0.2)
    assert status_of(begin(admin, path, b"[" + b" " * 50_000, 500_000)) == 503


def test_a_trickle_does_not_keep_a_body_alive(admin, begin, monkeypatch):
    monkeypatch.setattr(admission, "BODY_PAUSE", 0.3)
    sent = begin(admin, "/v1/readings", b"[", 500_000)
    sent.settimeout(0.05)
    for _ in range(1000):
        try:
            assert sent.recv(12) == b"HTTP/1.1 503"
            return
        except TimeoutError:
            sent.sendall(b" ")
    pytest.fail("It was never given up.")


def test_stalled_uploads_use_up_only_their_own_keys_share(admin, begin, monkeypatch):
    monkeypatch.setattr(admission.READINGS, "share", MB)
    monkeypatch.setattr(admission.READINGS, "total", 2 * MB)
    staller = admin.with_key("ingest")
    for _ in range(2):
        begin(staller, "/v1/readings", b" " * (MB // 2), MB)
    until(lambda: admission.READINGS.used == MB)
    batch = [READING | {"time": 1_714_557_600 + n} for n in range(6000)]
    refusal(staller.post("/v1/readings", json=batch), 429)
    lines = "air,sensor=a pm2_5=1 1714557600\n" * 200
    refusal(staller.post("/api/v2/write", content=lines), 429)
    refusal(staller.post("/write", content=lines), 503)
    assert len(ok(admin.post("/v1/readings", json=batch))) == 6000


def test_readings_need_none_of_the_threads_or_connections_that_others_use(admin):
    async def leave_no_thread():
        anyio.to_thread.current_default_thread_limiter().total_tokens = 1
        await anyio.to_thread.current_default_thread_limiter().acquire()

    admin.portal.call(leave_no_thread)
    keys.forget()
    with ExitStack() as crowd:
        for _ in range(20):
            crowd.enter_context(engine.autocommit())
        assert ok(admin.post("/v1/readings", json=READING))["status"] == "stored"
        batch = [READING | {"time": 1_714_557_600 + n} for n in range(1000)] + [{"sensor": "bad"}]
        assert ok(admin.post("/v1/readings", json=batch))[-1]["status"] == "rejected"


def test_a_crowd_of_dashboards_waits_and_others_pass(admin, gate):
    gate(latest, "list_latest")
    dashboard = admin.with_key("read").headers
    with ThreadPoolExecutor(8) as crowd:
        replies = [crowd.submit(admin.get, "/v1/latest", headers=dashboard) for _ in range(8)]
        until(lambda: sum(map(len, admission.READS.waiting.values())) == 8 - admission.READS.share)
        ok(admin.post("/v1/readings", json=READING))
        ok(admin.get("/v1/sensors"))
        assert len(gate.entered) <= 2
        gate.open.set()
    assert [reply.result().status_code for reply in replies] == [200] * 8


def test_uploads_queue_for_memory_and_leave_the_queue_with_their_client(admin, begin, gate):
    gate(serving, "calibrate_upload")
    body = gzip.compress(TABLE.encode())
    running = [begin(admin, CALIBRATE, body, len(body)) for _ in range(2)]
    until(lambda: len(gate.entered) == 2)
    queued = begin(admin, CALIBRATE, body, len(body))
    until(lambda: admission.MEMORY.waiting)
    ok(admin.post(CALIBRATE, json=READING))
    queued.close()
    until(lambda: not admission.MEMORY.waiting)
    gate.open.set()
    assert list(map(status_of, running)) == [200, 200]
    assert len(gate.entered) == 2


def test_work_stops_once_its_client_has_left(admin, begin, gate):
    gate(serving, "calibrate_upload")
    sent = begin(admin, CALIBRATE, TABLE.encode(), len(TABLE))
    until(lambda: gate.entered)
    sent.close()
    until(lambda: gate.entered[0].reason)
    gate.open.set()
    until(lambda: not admission.MEMORY.used)
    assert gate.finished == []


def test_past_the_disks_budget_an_upload_or_its_reply_gets_429(admin, begin, monkeypatch):
    monkeypatch.setattr(uploads, "_IN_MEMORY", 0)
    monkeypatch.setattr(admission.DISK, "share", 50_000)
    stalled = begin(admin, CALIBRATE, b" " * 45_000, MB)
    until(lambda: admission.DISK.used)
    refusal(admin.post(CALIBRATE, content=TABLE), 429)
    refusal(admin.post(CALIBRATE, files={"file": ("a.csv", TABLE)}), 429)
    refusal(admin.post(CALIBRATE, content=gzip.compress(TABLE.encode())), 429)
    assert admin.with_key("read").post(CALIBRATE, content=TABLE).is_success
    stalled.close()
    until(lambda: admin.post(CALIBRATE, content=TABLE).is_success)


def test_a_reply_that_nobody_reads_is_given_up(admin, begin, gate, monkeypatch):
    monkeypatch.setattr(uploads, "SEND_SECONDS", 0.2)
    table = "time,pm2_5,note\n" + f"2024-05-01T00:00Z,9,{'x' * 50_000}\n" * 500
    sent = begin(admin, CALIBRATE, table.encode(), len(table))
    assert sent.recv(12) == b"HTTP/1.1 200"
    until(lambda: not admission.DISK.used)


def test_a_long_array_gets_the_same_answers_as_short_ones(admin):
    admin.station()
    admin.preset()
    rows = [{"pm2_5_cf1": n / 7, "humidity": 50, "note": "a"} for n in range(9000)]
    whole = ok(admin.post(CALIBRATE, json=rows))
    assert [row["pm2_5_cf1"] for row in whole] == [row["pm2_5_cf1"] for row in rows]
    assert whole[3990:4010] == ok(admin.post(CALIBRATE, json=rows[3990:4010]))
