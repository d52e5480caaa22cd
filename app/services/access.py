"""Who is calling, and what they may do."""

import hashlib
import time
from dataclasses import dataclass

from app.db import keys
from app.db.engine import autocommit
from app.db.keys import Key, Role
from app.errors import Forbidden, Unauthenticated

# Seconds for which a key is trusted without asking the database, and so the longest that a
# revoked key still works at another process.
TRUST = 0.8
_MOST_REMEMBERED = 50_000

_remembered: dict[str, tuple[float, "Caller"]] = {}


@dataclass(frozen=True, slots=True)
class Caller:
    actor: str  # how events name them
    role: Role
    station: str | None = None  # the only one that they reach

    @classmethod
    def of(cls, key: Key) -> "Caller":
        actor = f"key {key.id} ({key.name})" if key.name else f"key {key.id}"
        return cls(actor, key.role, key.station)

    def needs(self, *roles: Role) -> None:
        """Refuses unless they have one of these roles. An admin has them all."""
        if self.role != "admin" and self.role not in roles:
            wanted = " or ".join(dict.fromkeys((*roles, "admin")))
            raise Forbidden(f"This needs a key with the role {wanted}; yours has {self.role}.")

    def needs_at(self, station: str | None, *roles: Role) -> None:
        """The same, for something of this station, or of the whole installation if None."""
        self.needs(*roles)
        if self.station not in (None, station):
            raise Forbidden(f"This key reaches only the station {self.station!r}.")

    def narrow(self, station: str | None, *roles: Role) -> str | None:
        """The station that a list is held to: the one asked for, or else their own."""
        self.needs_at(station or self.station, *roles)
        return station or self.station


SYSTEM = Caller("pmcal", "admin")


def digest(key: str) -> bytes:
    # Keys are long and random, so a slow hash would add nothing.
    return hashlib.sha256(key.encode(errors="replace")).digest()


def remembered(key: str) -> Caller | None:
    """The key's caller, if it was checked a moment ago. This never waits."""
    entry = _remembered.get(key)
    return entry[1] if entry and time.monotonic() < entry[0] else None


def authenticate(key: str) -> Caller:
    if caller := remembered(key):
        return caller
    expiry = time.monotonic() + TRUST
    with autocommit() as db:
        found = keys.find_valid(db, digest(key))
    if found is None:
        raise Unauthenticated("This key is unknown or revoked.")
    caller = Caller.of(found)
    if len(_remembered) >= _MOST_REMEMBERED:
        forget()
    _remembered[key] = expiry, caller
    return caller


def forget() -> None:
    _remembered.clear()
