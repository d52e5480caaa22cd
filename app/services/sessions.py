"""Signing in to the console. A session has its key's rights, and ends with it."""

import secrets
from datetime import timedelta

from app.db import keys, sessions
from app.db.engine import autocommit, transaction
from app.db.tables import now
from app.errors import Forbidden, Unauthenticated
from app.services.access import Caller, digest

LIFETIME = timedelta(hours=12)


def new_token() -> str:
    return secrets.token_urlsafe(32)


def begin(key: str) -> str:
    """The token that stands for this key from now on."""
    token = new_token()
    with transaction() as db:
        found = keys.find_valid(db, digest(key))
        if found is None:
            raise Unauthenticated("This key is unknown or revoked.")
        if found.role == "ingest":
            raise Forbidden("This is a device's key. Sign in with an admin key or a read key.")
        sessions.add(db, digest(token), found.id, now() + LIFETIME)
    return token


def caller_of(token: str) -> Caller | None:
    with autocommit() as db:
        key = sessions.key_of(db, digest(token))
    return Caller.of(key) if key else None


def end(token: str) -> None:
    with transaction() as db:
        sessions.delete(db, digest(token))
