"""Replies: pages, redirects and downloads."""

from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from app import __version__
from app.calibration.methods import METHODS
from app.calibration.reports.scorecards import MIN_DAYS
from app.console import channel_maps, charts, template_filters
from app.console.assets import asset, map_style
from app.console.security import HEADERS, SESSION_COOKIE, csrf_token, set_cookie
from app.core.time_zones import moment
from app.features.health import missing_inputs
from app.features.retraining.job import MONTHS
from app.formats.containers.archives import CLUTTER

NOTICE_COOKIE = "pmcal_notice"
# Escaped, this many characters still fit in a cookie.
NOTICE_LENGTH = 1000

templates = Environment(
    loader=PackageLoader("app.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= template_filters.FILTERS
templates.globals |= {
    "asset": asset,
    "charts": charts,
    "release": __version__,
    "words": template_filters,
    "channel_maps": channel_maps,
    "map_style": map_style,
    "missing_inputs": missing_inputs,
    "CLUTTER": CLUTTER.pattern,
    "moment": moment,
    "METHODS": METHODS,
    "MIN_DAYS": MIN_DAYS,
    "MONTHS": MONTHS,
}


def is_live(request: Request) -> bool:
    """Whether our script sent the request, and so wants a fragment instead of a whole page."""
    return "x-csrf-token" in request.headers


def render(
    request: Request, template: str, status: int = 200, /, **context: object
) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    notice = "" if is_live(request) else request.cookies.get(NOTICE_COOKIE, "")
    shared = {
        "viewer": caller,
        "admin": caller and caller.role == "admin",
        "csrf": csrf_token(request.cookies.get(SESSION_COOKIE, "")),
        "frame": "fragment.html" if is_live(request) else "base.html",
        "notice": unquote(notice),
        "url": request.url,
    }
    html = templates.get_template(template).render(shared | context)
    response = HTMLResponse(html.encode(errors="replace"), status, HEADERS)
    if notice:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def redirect(request: Request, path: str, notice: str | None = None) -> Response:
    """Redirect to another page, which shows the notice once."""
    # A script cannot see a 303: the browser follows it unasked.
    status = 204 if is_live(request) else 303
    response = Response(status_code=status, headers=HEADERS | {"Location": path})
    if notice:
        set_cookie(request, response, NOTICE_COOKIE, quote(notice[:NOTICE_LENGTH]), 60)
    return response


def download(response: Response, name: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    response.headers.update(HEADERS | {"Content-Disposition": disposition})
    return response
