"""Signing in to the console. A session has its key's rights, and ends with it."""

import secrets
from datetime import timedelta

from app.core.caller import Caller
from app.core.errors import Forbidden, Unauthenticated
from app.core.times import now
from app.database.engine import autocommit, transaction
from app.features.access import session_queries
from app.web import key_queries
from app.web.keys import digest

LIFETIME = timedelta(hours=12)


def new_token() -> str:
    return secrets.token_urlsafe(32)


def begin(key: str) -> str:
    """Sign in with a key, and return the new session's token.

    Raises `Unauthenticated` for an unknown or revoked key, and `Forbidden` for a key that is not
    an admin's or a reader's.
    """
    token = new_token()
    with transaction() as db:
        found = key_queries.find_valid(db, [hashed := digest(key)]).get(hashed)
        if found is None:
            raise Unauthenticated("This key is unknown or revoked.")
        if found.role not in ("admin", "read"):
            whose = "a device's" if found.role == "ingest" else "a public page's"
            raise Forbidden(f"This is {whose} key. Sign in with an admin key or a read key.")
        session_queries.add(db, digest(token), found.id, now() + LIFETIME)
    return token


def caller_of(token: str) -> Caller | None:
    """Return who is signed in with this token, or None if the session or its key has ended."""
    with autocommit() as db:
        key = session_queries.key_of(db, digest(token))
    return key.caller() if key else None


def end(token: str) -> None:
    with transaction() as db:
        session_queries.delete(db, digest(token))
