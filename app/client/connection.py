"""HTTP itself: sends a request, again where that is safe, and raises the server's errors."""

import json
import re
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import date
from io import BytesIO
from itertools import count
from typing import IO, Any, cast

import httpx

from app.client.errors import ServerUnavailable
from app.client.requests import Progress, Query, UploadPart
from app.core.errors import Invalid, PmcalError, Unauthenticated, from_problem

# Seconds before each further try. Together they outlast a restart of the server.
PAUSES = (0.2, 0.5, 1, 2, 4, 8)
# An address that has never answered is more likely wrong than restarting.
_FIRST_CONTACT_RETRIES = 2
_LONGEST_PAUSE = 30
# Posts that change nothing, or whose repetition the server recognises
_REPEATABLE_POSTS = ("/calibrate", "/preview", "/datasets")


class Connection:
    def __init__(self, url: str, key: str) -> None:
        if not re.fullmatch("[ -~]+", key := (key or "").strip()):
            raise Unauthenticated("The key is missing, or holds characters that no key has.")
        host, url = "", url or ""
        with suppress(httpx.InvalidURL):
            host = httpx.URL(url).host if url.lower().startswith(("http://", "https://")) else ""
        if not host:
            raise Invalid(f"{url!r} is no address. Write one like http://127.0.0.1:8000.")
        self.url, self._answered = url, False
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {key}"},
            timeout=httpx.Timeout(900, connect=10),
            # A proxy must see neither this machine's own traffic nor its key.
            trust_env=host not in ("127.0.0.1", "::1", "localhost"),
        )
        weakref.finalize(self, self._http.close)

    def send(
        self,
        method: str,
        path: str,
        out: IO[bytes],
        query: Query = (),
        *,
        body: object = None,
        parts: Sequence[UploadPart] = (),
        progress: Progress | None = None,
    ) -> httpx.Headers:
        """Write the reply's body to `out`, which must be seekable, and return its headers.

        The request carries `parts`, or else `body`: bytes as they are, anything else as JSON.
        Whatever the server certainly did not act on is sent again. After a lost reply, or a 502,
        503 or 504, only a request that does the same when repeated is.
        """
        repeatable = method in ("GET", "PUT") or (
            method == "POST" and path.endswith(_REPEATABLE_POSTS)
        )
        for tries in count():
            asked = 0
            try:
                with ExitStack() as stack:
                    request = self._request(method, path, query, body, parts, progress, stack)
                    reply = stack.enter_context(closing(self._http.send(request, stream=True)))
                    self._answered = True
                    if reply.is_success:
                        out.seek(0)
                        out.truncate()
                        out.writelines(reply.iter_bytes())
                        return reply.headers
                    error, status = self._refusal(reply), reply.status_code
                again = status == 429 or (repeatable and status in (502, 503, 504))
                with suppress(ValueError):
                    asked = min(int(reply.headers.get("retry-after", "")), _LONGEST_PAUSE)
            except (httpx.ConnectError, httpx.ConnectTimeout) as fault:
                error = ServerUnavailable(f"Cannot reach {self.url}: {fault}")
                again = self._answered or tries < _FIRST_CONTACT_RETRIES
            except httpx.RequestError as fault:
                doubt = "" if repeatable else " The request may have been carried out."
                error = ServerUnavailable(f"{self.url} gave no whole answer ({fault}).{doubt}")
                again = repeatable and not isinstance(fault, httpx.TimeoutException)
            if not again or tries == len(PAUSES):
                break
            time.sleep(max(PAUSES[tries], asked))
        raise error

    def json(self, method: str, path: str, query: Query = (), **content: Any) -> Any:
        """The same as `send`, for a reply that is JSON or empty."""
        headers = self.send(method, path, out := BytesIO(), query, **content)
        if out.tell() and "json" not in headers.get("content-type", ""):
            raise ServerUnavailable(f"{self.url} is no pmcal server. Check the address.")
        return json.loads(out.getvalue()) if out.tell() else None

    def _request(
        self,
        method: str,
        path: str,
        query: Query,
        body: object,
        parts: Sequence[UploadPart],
        progress: Progress | None,
        stack: ExitStack,
    ) -> httpx.Request:
        params = tuple(_parameters(query))
        if not parts:
            if body is not None and not isinstance(body, bytes):
                body = json.dumps(body, default=_plain).encode()
            return self._http.build_request(method, path, params=params, content=body)
        _allow_open_files(len(parts) + 50)
        files = [
            (role, (name, x if isinstance(x, bytes) else stack.enter_context(x.open("rb"))))
            for role, name, x in parts
        ]
        form = self._http.build_request(method, path, params=params, files=files)
        if progress is None:
            return form
        size, chunks = int(form.headers["content-length"]), cast(Iterable[bytes], form.stream)
        counted = _counted(chunks, size, progress)
        return self._http.build_request(method, form.url, headers=form.headers, content=counted)

    def _refusal(self, reply: httpx.Response) -> PmcalError:
        status = reply.status_code
        if reply.headers.get("content-type") != "application/problem+json":
            return ServerUnavailable(f"{self.url} answers {status} {reply.reason_phrase}.")
        error = from_problem(json.loads(reply.read()))
        return ServerUnavailable(error.cause, error.fix) if status >= 500 else error


def _parameters(query: Query) -> Iterator[tuple[str, Any]]:
    """A list repeats its name, a dict goes as JSON, and None is left out."""
    for name, given in query.items() if isinstance(query, Mapping) else query:
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, dict):
                yield name, json.dumps(value)
            elif value is not None:
                yield name, value.isoformat() if isinstance(value, date) else value


def _plain(value: Any) -> Any:
    """Times and NumPy's values, as JSON can hold them."""
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise Invalid(f"A {type(value).__name__} cannot be sent as JSON.")


def _allow_open_files(wanted: int) -> None:
    """A year of daily logs can be more files than a process may have open by default."""
    with suppress(ImportError):  # Windows
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= usual < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, most % 2**63), most))


def _counted(chunks: Iterable[bytes], size: int, progress: Progress) -> Iterator[bytes]:
    sent = 0
    for chunk in chunks:
        yield chunk
        progress((sent := sent + len(chunk)) / size)
