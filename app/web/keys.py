"""Looking up the caller of an API key, through a short-lived cache."""

import hashlib
import time
from collections.abc import Sequence

from app.core.caller import Caller
from app.database.engine import autocommit
from app.web import key_queries

# Seconds for which a key is trusted without asking the database, and so the longest that a
# revoked key still works at another process.
TRUST = 0.8
_MOST_REMEMBERED = 50_000

_remembered: dict[str, tuple[float, Caller]] = {}


def digest(key: str) -> bytes:
    # Keys are long and random, so a slow hash would add nothing.
    return hashlib.sha256(key.encode(errors="replace")).digest()


def remembered(key: str) -> Caller | None:
    """The key's caller, if it was checked a moment ago. This never waits."""
    entry = _remembered.get(key)
    return entry[1] if entry and time.monotonic() < entry[0] else None


def seen_before(key: str) -> bool:
    return key in _remembered


def look_up(keys: Sequence[str]) -> list[Caller | None]:
    """Return each key's caller, or None if it is unknown or revoked, by one query at most."""
    callers = {key: remembered(key) for key in set(keys)}
    if asked := {digest(key): key for key, caller in callers.items() if not caller}:
        expiry = time.monotonic() + TRUST
        with autocommit() as db:
            found = key_queries.find_valid(db, list(asked))
        if len(_remembered) >= _MOST_REMEMBERED:
            forget()
        for hashed, key in asked.items():
            if hashed in found:
                callers[key] = caller = found[hashed].caller()
                _remembered[key] = expiry, caller
            else:
                _remembered.pop(key, None)
    return [callers[key] for key in keys]


def forget() -> None:
    _remembered.clear()
