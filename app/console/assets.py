"""The stylesheets and scripts that pages load, and the route that serves them."""

import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from mimetypes import guess_type
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, Response

from app.console.security import HEADERS
from app.core.errors import NotFound

FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()} | {
    # Found without importing the package, of which nothing else is used
    "plotly.js": Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
}

router = APIRouter()


@dataclass(frozen=True, slots=True)
class Asset:
    content: bytes
    url: str  # changes with the content, so that a browser may keep it for good


@cache
def asset(name: str) -> Asset:
    if name not in FILES:
        raise NotFound("There is no such file.")
    content = FILES[name].read_bytes()
    return Asset(content, f"/assets/{name}?v={hashlib.sha256(content).hexdigest()[:12]}")


@cache
def map_style() -> str:
    """Plotly adds an inline style for its maps unless a page has an element with this id."""
    found = re.search(rb'getElementById\("([0-9a-f]{64})"\)', asset("plotly.js").content)
    return found[1].decode() if found else "no-map-style"


@cache
def gzipped(name: str) -> bytes:
    return gzip.compress(asset(name).content, 5)


@router.get("/assets/{name}")
def send_asset(name: str, accept_encoding: Annotated[str, Header()] = "") -> Response:
    headers = HEADERS | {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in accept_encoding:
        content, headers["Content-Encoding"] = gzipped(name), "gzip"
    else:
        content = asset(name).content
    return Response(content, headers=headers, media_type=guess_type(name)[0])
