"""All that one process serves over HTTP."""

from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.application import build_api, wrap
from app.api.observation import Observed
from app.console.application import SECTIONS, build_console
from app.settings import Settings


def build(settings: Settings) -> ASGIApp:
    api, console = wrap(build_api(), settings), Observed(build_console())

    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope["type"] == "http" and scope["path"][1:].partition("/")[0] in SECTIONS
        await (console if is_page else api)(scope, receive, send)

    return site
