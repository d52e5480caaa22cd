"""Keeping polled sources current: the newest data first, then revisions and whatever was missed."""

import time
from datetime import datetime, timedelta

from app.core.errors import Unavailable
from app.core.time_zones import moment
from app.core.times import now
from app.database.engine import transaction
from app.features.sources import queries, storing
from app.features.sources.fetcher import Fetcher
from app.features.sources.providers import PROVIDERS
from app.features.sources.providers.contract import Polled
from app.features.sources.queries import StoredSource

POLLED = [kind for kind, provider in PROVIDERS.items() if issubclass(provider, Polled)]
REVISIONS_EVERY = timedelta(hours=6)
# Seconds that one poll spends on catching up, before other sources have their turn
CATCH_UP_SECONDS = 60.0
_PATIENCE = 10.0
_FILES_KEPT = timedelta(days=3)


def due_kinds() -> set[str]:
    with transaction() as db:
        return {one.kind for one in queries.due(db) if one.kind in POLLED}


def poll_due(kind: str) -> None:
    """Poll each source of this kind that is due. Of several workers, one gets each source."""
    began = now()
    with transaction() as db:
        queries.forget_files(db, began - _FILES_KEPT)
        due = [one for one in queries.due(db) if one.kind == kind]
    for source in due:
        try:
            _poll(source, began)
        except Unavailable:
            raise
        except Exception as error:  # it must not starve the others
            storing.note_failure(source, error)


def _poll(source: StoredSource, began: datetime) -> None:
    provider = storing.provider_of(source)
    assert isinstance(provider, Polled)
    # On a common beat, so that sources which need the same file ask for it together
    following = moment((now().timestamp() // provider.every + 1) * provider.every)
    with transaction() as db:
        if not queries.claim(db, source, following):
            return
    revise = not source.revised_at or source.revised_at + REVISIONS_EVERY <= began
    with storing.fetcher_for(provider, source, _PATIENCE, began) as fetcher:
        done = _fetch(source, provider, fetcher, revise)
    state = {"revised_at": began} if revise else {}
    storing.note_success(source, **state, **({} if done else {"due_at": now()}))


def _fetch(source: StoredSource, provider: Polled, fetcher: Fetcher, revise: bool) -> bool:
    """Fetch and store what is new, and return whether the source has caught up."""
    deadline, horizon = time.monotonic() + CATCH_UP_SECONDS, provider.horizon(now().timestamp())
    assert source.reached
    reached = source.reached.timestamp()
    if reached < horizon - provider.catches_up:
        # The rest costs more than anyone has agreed to, so it waits for a pull.
        since = source.memory.get("missed", [reached])[0]
        reached = horizon - provider.catches_up
        source.memory["missed"] = [since, reached]
        with transaction() as db:
            queries.note(db, source, reached=moment(reached), memory=source.memory)
    storing.store(source, provider.latest(fetcher))
    # An old period that keeps failing must not hold up the newest ones, so those come first.
    recent = horizon - (provider.revised_for if revise else provider.overlap)
    for start, end in reversed(list(provider.periods(recent, horizon))):
        storing.store(source, provider.history(fetcher, start, end))
    if horizon - reached > provider.bridges and reached < recent:
        for start, end in provider.periods(reached, recent):
            if start > reached and time.monotonic() > deadline:
                return False
            storing.store(source, provider.history(fetcher, start, end))
            with transaction() as db:
                queries.advance(db, source, moment(start), moment(end))
    with transaction() as db:
        queries.advance(db, source, moment(reached), moment(horizon))
    return True
