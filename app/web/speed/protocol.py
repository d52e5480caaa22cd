"""uvicorn's HTTP protocol, with less work for a small request, and limits on a slow one.

A gateway sends the same head with each reading, so a head that its connection has seen is not
parsed again, and a small reply leaves in one packet. It also tells when a body has arrived whole,
which spares most requests a timer, and hangs up on a head that never ends.
"""

import asyncio
import time
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from app.web.admission import ARRIVED

# For a request's line and headers, and for the rest of a body that was refused unread
HEAD_SECONDS = 60.0
_HEAD_BYTES = 2**20
_SMALL_BYTES = 4096
_MOST_HEADS = 8  # that one connection remembers
_CONTROL = bytes(range(32))


class _Cycle(RequestResponseCycle):
    """Holds a reply's head until its body comes. uvicorn sends all but the small, plain ones."""

    _start: Any = None

    async def receive(self) -> Any:
        message = await super().receive()
        self.body = cast(bytearray, b"")  # a piece that is added to no bytes is not copied
        return message

    async def send(self, message: Any) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        start, self._start = self._start, None
        if start and self._sent_at_once(start, message):
            return
        if start:
            await super().send(start)
        await super().send(message)

    def _sent_at_once(self, start: Any, message: Any) -> bool:
        body, headers = message.get("body", b""), [*self.default_headers, *start.get("headers", ())]
        if (
            message.get("more_body")
            or len(body) > _SMALL_BYTES
            or self.scope["method"] == "HEAD"
            or (self.disconnected or self.flow.write_paused or not self.keep_alive)
            or (b"content-length", b"%d" % len(body)) not in headers
        ):
            return False
        lines = b"\r\n".join(map(b": ".join, headers))
        breaks = len(lines) - len(lines.translate(None, _CONTROL))
        if breaks != 2 * (len(headers) - 1) or b"connection:" in lines:
            return False
        self.transport.write(b"".join((STATUS_LINE[start["status"]], lines, b"\r\n\r\n", body)))
        self.response_started = self.response_complete = True
        self.waiting_for_100_continue = False
        self.message_event.set()
        self.on_response()
        return True


class Protocol(HttpToolsProtocol):
    _hang_up: asyncio.TimerHandle | None = None
    _idle_check: asyncio.TimerHandle | None = None
    _head_bytes = 0
    _between_requests = True  # as far as the parser goes

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._scopes: dict[tuple[bytes, int], Any] = {}  # by head and length of body
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        if self._idle_check:
            self._idle_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        idle = self._between_requests and (not self.cycle or self.cycle.response_complete)
        head, _, body = data.partition(b"\r\n\r\n") if len(data) < _SMALL_BYTES else (b"",) * 3
        if idle and (scope := self._scopes.get((head, len(body)))):
            self._repeat(scope, body)
            return
        self._parse(data)
        if self.cycle and not self.cycle.response_complete:
            if idle and body and self._is_just(body):
                if len(self._scopes) >= _MOST_HEADS:
                    self._scopes.clear()
                self._scopes[head, len(body)] = self.scope.copy()
            return
        if not self.cycle or ARRIVED in self.cycle.scope:
            self._head_bytes += len(data)
        if self._head_bytes > _HEAD_BYTES:
            self.send_400_response("The request's headers are too long.")
        self._await_head()

    def _parse(self, data: bytes) -> None:
        """Pass over an offer of another protocol, such as `curl --http2` makes.

        The parser skips such a request's body, so a new one reads it again without the offer.
        """
        while True:
            try:
                self.parser.feed_data(data)
            except HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
            except HttpParserUpgrade as offer:
                if self._should_upgrade():
                    data = self._head_without_offer() + data[offer.args[0] :]
                    self.parser = HttpRequestParser(self)
                    self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
                    continue
            return

    def _should_upgrade(self) -> bool:
        """uvicorn starts no request of which this is true."""
        return self.parser.should_upgrade() and b"upgrade" in dict(self.headers)

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        first = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        lines = [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([first, *lines, b"\r\n"])

    def _is_just(self, body: bytes) -> bool:
        """Whether what was just parsed is one whole request with this body, and nothing else."""
        whole = self._between_requests and self.cycle.body == body
        return whole and self.cycle.keep_alive and not self.expect_100_continue

    def _repeat(self, scope: Any, body: bytes) -> None:
        """Start a request that differs from an earlier one only in its body."""
        self._stop_waiting()
        self.cycle = cycle = _Cycle(
            scope | {"state": {}},
            self.transport,
            self.flow,
            self.logger,
            self.access_logger,
            self.access_log,
            self.server_state.default_headers,
            asyncio.Event(),
            expect_100_continue=False,
            keep_alive=time.monotonic() < self.deadline,
            on_response=self.on_response_complete,
        )
        cycle.body, cycle.more_body = cast(bytearray, body), False
        cycle.message_event.set()
        self._task = self.loop.create_task(cycle.run_asgi(self.app))

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()
        if self.cycle:
            self.cycle.__class__ = _Cycle

    def on_message_complete(self) -> None:
        cast(dict[str, object], self.scope)[ARRIVED] = self._between_requests = True
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """uvicorn would set a timer for each request, where one that looks again will do."""
        if self.pipeline:
            super().on_response_complete()
        else:
            self.flow.resume_reading()
            self._answered = time.monotonic()
            self._idle_check = self._idle_check or self._check_idle_in(self.timeout_keep_alive)

    def _check_idle_in(self, seconds: float) -> asyncio.TimerHandle:
        return self.loop.call_later(seconds, self._close_if_idle)

    def _close_if_idle(self) -> None:
        self._idle_check = None
        if self._between_requests and self.cycle.response_complete:
            if (left := self._answered + self.timeout_keep_alive - time.monotonic()) > 0:
                self._idle_check = self._check_idle_in(left)
            else:
                self.transport.close()

    def _await_head(self) -> None:
        self._hang_up = self._hang_up or self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._hang_up:
            self._hang_up.cancel()
            self._hang_up, self._head_bytes = None, 0
