"""Small request bodies, which are read into memory."""

import gzip
import io
import zlib

from fastapi import Request

from app.api.conventions import MAX_JSON_BYTES
from app.errors import Invalid, TooLarge

_TOO_LARGE = f"The body is over {MAX_JSON_BYTES // 2**20} MB. Send it in several requests."


async def read_body(request: Request) -> bytes:
    """The whole body, unpacked if it came gzipped."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_JSON_BYTES:
            raise TooLarge(_TOO_LARGE)
    return _gunzip(body) if body.startswith(b"\x1f\x8b") else bytes(body)


def _gunzip(packed: bytearray) -> bytes:
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_JSON_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"The gzipped body is damaged: {error}.") from None
    if len(body) > MAX_JSON_BYTES:
        raise TooLarge(_TOO_LARGE)
    return body
