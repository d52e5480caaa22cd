"""Who is looking at a page, and whether a form really comes from one of ours."""

import hmac
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, Query, Request, Response
from pydantic import Field, TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import ImmutableMultiDict

from app.console.rendering import redirect, render
from app.console.security import SESSION_COOKIE, csrf_token
from app.core import schemas
from app.core.caller import Caller
from app.core.errors import Forbidden, Invalid, Unauthenticated
from app.core.schemas import ID_PATTERN
from app.database.paging import Paging
from app.features.access import sessions
from app.features.jobs.service import Job
from app.features.stations import service as stations
from app.features.stations.service import Station
from app.web import admission
from app.web.uploads import Received, receive

Item = TypeVar("Item")
Result = TypeVar("Result")
QueryNumber = Annotated[int, Field(ge=1, lt=2**31)]
IdBox = Annotated[str, Query(pattern=f"^$|{ID_PATTERN}")]
FormFields = ImmutableMultiDict[str, str]

EVERYTHING = Paging(100_000)
checked_id = TypeAdapter(schemas.Id).validate_python


class SignInFirst(Unauthenticated):
    def __init__(self, request: Request) -> None:
        super().__init__("Your session has ended.")
        wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
        returns = request.method == "GET" and wanted != "/"
        self.path = f"/sign-in?{urlencode({'next': wanted})}" if returns else "/sign-in"


@dataclass(frozen=True, slots=True)
class PageRequest:
    request: Request
    caller: Caller
    form: FormFields  # the boxes that were filled in; empty for an upload, which its route reads

    @property
    def is_admin(self) -> bool:
        return self.caller.role == "admin"

    def page(self, template: str, /, **context: object) -> Response:
        return render(self.request, template, **context)

    def redirect(self, path: str, notice: str | None = None) -> Response:
        return redirect(self.request, path, notice)

    def follow(self, job: Job) -> Response:
        """Go on to the page of a job that was just queued."""
        return self.redirect(f"/jobs/{job.id}")

    def fields(self, *names: str) -> dict[str, str | None]:
        """The values of the named form fields, with None for an empty one."""
        return {name: self.form.get(name) for name in names}

    def other_fields(self, *names: str) -> dict[str, str]:
        """The form fields that were filled in, except the named ones and the CSRF token."""
        return {name: text for name, text in self.form.items() if name not in ("csrf", *names)}

    async def with_uploads(self, use: Callable[[Received], Result]) -> Result:
        """Run `use` in a thread, on an upload's files and boxes. Authorise the visitor first."""
        if _is_plain_form(self.request):
            raise Invalid("The form came without its files. Reload the page.")
        async with receive(self.request) as received:
            return await run_in_threadpool(use, received)

    def stations(self) -> list[Station]:
        """The stations that the visitor may see."""
        return stations.list_stations(self.caller, EVERYTHING).items


def _is_plain_form(request: Request) -> bool:
    return request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")


async def checked_form(request: Request) -> FormFields:
    """The request's form fields. Raises `Forbidden` unless it carries our CSRF token."""
    if request.method != "POST":
        return FormFields()
    boxes = (await request.form()).multi_items() if _is_plain_form(request) else []
    form = FormFields([(name, text) for name, value in boxes if (text := str(value).strip())])
    shown = request.headers.get("x-csrf-token") or form.get("csrf", "")
    cookie = request.cookies.get(SESSION_COOKIE)
    if not cookie or not hmac.compare_digest(shown.encode(), csrf_token(cookie).encode()):
        raise Forbidden("This form is out of date, or cookies are off. Reload the page.")
    return form


async def _visit(request: Request) -> AsyncIterator[PageRequest]:
    token = request.cookies.get(SESSION_COOKIE)
    caller = await run_in_threadpool(sessions.caller_of, token) if token else None
    if caller is None:
        raise SignInFirst(request)
    request.state.caller = caller
    admission.usage.get().key = caller.actor
    form = await checked_form(request)
    async with (
        admission.turn(request, admission.READS) if request.method == "GET" else nullcontext()
    ):
        yield PageRequest(request, caller, form)


SignedIn = Annotated[PageRequest, Depends(_visit, scope="function")]


def page_of(items: Sequence[Item], cursor: str, size: int) -> tuple[Sequence[Item], dict[str, int]]:
    """Return the items from `cursor` on, and the `page` that the macro `ui.pages` takes."""
    start = Paging(cursor=cursor).position() if cursor else 0
    start = start if start < len(items) else 0  # the list has shrunk since
    return items[start : start + size], {"next": start + size if items[start + size :] else 0}
