"""Requests whose head never ends or is repeated, on a real socket."""

import json
import random
import socket
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection, parse_headers
from itertools import pairwise

import pytest
import uvicorn

from app.web.speed import protocol
from tests.client import ok

HEAD = b"GET /healthz HTTP/1.1\r\nhost: x\r\n"


@contextmanager
def serving(site, **options):
    config = uvicorn.Config(
        site, http=protocol.Protocol, log_config=None, lifespan="off", **options
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def listening(site):
    with serving(site, timeout_keep_alive=600) as address:
        yield address


@pytest.mark.parametrize("start", [b"", HEAD])
def test_a_silent_client_is_hung_up_on(listening, monkeypatch, start):
    monkeypatch.setattr(protocol, "HEAD_SECONDS", 0.1)
    with socket.create_connection(listening, 30) as client:
        client.sendall(start)
        assert client.recv(1) == b""


@pytest.mark.parametrize(
    ("seconds", "piece"), [(0.2, b"a"), (600, b"a" * 50_000)], ids=["slow", "long"]
)
def test_a_later_requests_head_cannot_go_on_for_ever(listening, monkeypatch, seconds, piece):
    client = HTTPConnection(*listening, timeout=30)
    client.request("GET", "/healthz")
    assert client.getresponse().read()
    monkeypatch.setattr(protocol, "HEAD_SECONDS", seconds)

    def go_on():
        for _ in range(1000):
            sent.sendall(piece)
            time.sleep(0.005)

    with client.sock as sent:
        sent.sendall(HEAD + b"x-note: ")
        with pytest.raises(ConnectionError):
            go_on()


def test_a_body_has_longer_than_its_head(listening, admin, monkeypatch):
    def slowly():
        time.sleep(0.7)
        yield b'{"sensor": "a", "pm2_5": 1}'

    monkeypatch.setattr(protocol, "HEAD_SECONDS", 0.5)
    client = HTTPConnection(*listening, timeout=30)
    client.request("POST", "/v1/readings", slowly(), {"x-api-key": admin.key})
    assert client.getresponse().status == 200
    client.close()


def posted(key, pm2_5, time=1_714_557_600):
    body = json.dumps({"sensor": "a", "time": time, "pm2_5": pm2_5})
    head = f"POST /v1/readings HTTP/1.1\r\nhost: x\r\nx-api-key: {key}\r\n"
    return f"{head}content-length: {len(body)}\r\n\r\n{body}".encode()


def reply_on(file):
    status = int(file.readline().split()[1])
    return status, json.loads(file.read(int(parse_headers(file)["content-length"])))


@pytest.fixture
def line(listening):
    with socket.create_connection(listening, 30) as client, client.makefile("rb") as file:
        yield client, file


def test_requests_with_one_head_are_each_answered_for_their_own_body(line, admin):
    client, file = line
    for pm2_5, status in ((1, 200), (1, 200), (2, 409), ("", 422), (1, 200)):
        client.sendall(posted(admin.key, pm2_5))
        assert reply_on(file)[0] == status


def test_a_repeated_head_does_not_outlive_its_key(line, admin):
    client, file = line
    key = ok(admin.post("/v1/keys", json={"role": "ingest"}))
    for _ in range(2):
        client.sendall(posted(key["key"], 1))
        assert reply_on(file)[0] == 200
    admin.delete(f"/v1/keys/{key['id']}").raise_for_status()
    client.sendall(posted(key["key"], 1))
    assert reply_on(file)[0] == 401


@pytest.mark.parametrize("seed", range(5))
def test_replies_keep_their_order_however_the_requests_are_cut(line, admin, seed):
    client, file = line
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    rng, times = random.Random(seed), range(1_714_557_600, 1_714_557_630)
    stream = b"".join(posted(admin.key, 1, at) for at in times)
    size = len(stream) // len(times)
    cuts = {*rng.sample(range(size, len(stream), size), 24), *rng.sample(range(len(stream)), 6)}
    for start, end in pairwise(sorted({0, *cuts, len(stream)})):
        client.sendall(stream[start:end])
        time.sleep(rng.choice([0, 0.001, 0.03]))
    answered = [reply_on(file)[1]["time"] for _ in times]
    assert answered == [f"2024-05-01T10:00:{second:02}Z" for second in range(30)]


def test_a_body_that_looks_like_an_earlier_request_stays_a_body(line, admin):
    client, file = line
    client.sendall(inner := posted(admin.key, 1))
    assert reply_on(file)[0] == 200
    client.sendall(b"POST /v1/readings HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % len(inner))
    assert reply_on(file)[0] == 401
    client.sendall(inner)
    time.sleep(0.1)
    client.sendall(b"GET /v1/nowhere HTTP/1.1\r\nhost: x\r\n\r\n")
    assert reply_on(file)[0] == 404


def test_a_connection_is_closed_once_it_is_idle_and_not_before(site, admin):
    with (
        serving(site, timeout_keep_alive=1) as address,
        socket.create_connection(address, 30) as client,
        client.makefile("rb") as file,
    ):
        for _ in range(12):
            client.sendall(posted(admin.key, 1))
            assert reply_on(file)[0] == 200
            time.sleep(0.1)
        assert file.read() == b""


@pytest.mark.parametrize("ending", [b"", b", close"])
@pytest.mark.parametrize("pause", [0, 0.05])
@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_does_not_cost_the_body(line, admin, ending, pause, chunked):
    client, file = line
    for second in range(1 if ending else 3):
        head, body = posted(admin.key, 1, 1_714_557_600 + second).split(b"\r\n\r\n")
        if chunked:
            head = head.partition(b"content-length")[0] + b"transfer-encoding: chunked"
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        head += b"\r\nUpgrade: h2c\r\nConnection: Upgrade%b\r\n\r\n" % ending
        for piece in (head, body) if pause else (head + body,):
            client.sendall(piece)
            time.sleep(pause)
        status, reply = reply_on(file)
        assert (status, reply.get("time")) == (200, f"2024-05-01T10:00:0{second}Z")
