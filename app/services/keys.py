"""Making and revoking keys."""

import secrets

from pydantic import Field
from sqlalchemy import Connection

from app.db import events, keys, stations
from app.db.engine import transaction
from app.db.keys import Key, Role
from app.db.paging import Page, Paging
from app.db.tables import Label, Request
from app.errors import Conflict
from app.services import access
from app.services.access import SYSTEM, Caller
from app.services.stations import Id


class KeyRequest(Request):
    role: Role
    station: Id | None = Field(None, description="The only station that the key reaches.")
    name: Label | None = Field(None, description="Who or what holds it.")


class NewKey(Key):
    key: str = Field(description="Shown only this once.")


def create(caller: Caller, request: KeyRequest) -> NewKey:
    caller.needs_at(request.station, "admin")
    with transaction() as db:
        if request.station:
            stations.get(db, request.station)
        made = _add(db, caller, _new_secret(), request)
    assert made
    return made


def browse(caller: Caller, paging: Paging) -> Page[Key]:
    station = caller.narrow(None, "admin")
    with transaction() as db:
        return keys.browse(db, paging, station)


def revoke(caller: Caller, key: int) -> None:
    caller.needs("admin")
    with transaction() as db:
        masters, found = keys.lock_masters(db), keys.get(db, key)
        caller.needs_at(found.station, "admin")
        if masters == [key]:
            raise Conflict("This is the last admin key. Make another before you revoke it.")
        if not found.revoked_at:
            keys.revoke(db, key)
            events.record(db, caller.actor, "key.revoked", found.station, key=key)
    access.forget()


def first_key(given: str | None) -> str | None:
    """Adds the given admin key, or makes one if there is none at all. Returns it if it is new."""
    with transaction() as db:
        if given is None and keys.lock_masters(db):
            return None
        made = _add(db, SYSTEM, given or _new_secret(), KeyRequest(role="admin", name="first key"))
    return made.key if made else None


def _new_secret() -> str:
    # Short, and only of characters that need no escaping in a device's URL field
    return f"pmcal_{secrets.token_hex(16)}"


def _add(db: Connection, caller: Caller, secret: str, request: KeyRequest) -> NewKey | None:
    key = keys.add(db, access.digest(secret), request.role, request.station, request.name)
    if key is None:
        return None
    events.record(db, caller.actor, "key.created", key.station, key=key.id, role=key.role)
    return NewKey(**key.model_dump(), key=secret)
