"""What one process gives to requests: the budgets, each request's part of them, and its turn.

Posted readings wait for none of the queues here. They have threads and connections of their own.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core import cancellation
from app.core.errors import Overloaded, Unavailable
from app.formats.limits import MB
from app.web.budgets import Budget, Queue

# Bytes of posted readings that are not answered yet
READINGS = Budget(total=96 * MB, share=48 * MB)
# Bytes of uploads and of replies, in memory. What does not fit goes to disk.
BUFFERS = Budget(total=128 * MB, share=64 * MB)
DISK = Budget(total=8192 * MB, share=4096 * MB)
# The memory that working on uploads and exports is reckoned to take
MEMORY = Queue(total=768 * MB, share=512 * MB)
# Each counts as at least this much, so few run at once: every thread slows ingest, by the GIL.
LEAST_MEMORY = 192 * MB
# Other reads are brief, and so do not wait behind those. More than there are cores would finish
# no sooner, and ingest would wait for a core at each of its steps.
_READS = 4 if (os.cpu_count() or 1) >= 4 else 2
READS = Queue(total=_READS, share=_READS // 2)

# A body may pause for this many seconds, and must bring this many bytes a second on average.
BODY_PAUSE = 30.0
BODY_RATE = 1000
# In the scope of a request whose body has all arrived, if the server can tell
ARRIVED = "pmcal.arrived"


class Usage(cancellation.Cancellation):
    """What one request holds until it is answered."""

    key = ""  # whose share it counts against, once the caller is known

    def __init__(self, receive: Receive) -> None:
        self.held: dict[Budget, int] = {}
        self._receive = receive
        self._patience: float | None = BODY_PAUSE  # None once the body is whole

    def take(self, budget: Budget, amount: int, *, overdraw: bool = False) -> bool:
        held = self.held.get(budget, 0)
        if taken := budget.take(self.key, amount, held, overdraw=overdraw):
            self.held[budget] = held + amount
        return taken

    def require(self, budget: Budget, amount: int, *, overdraw: bool = False) -> None:
        """Take this much more, or raise `Overloaded`."""
        if not self.take(budget, amount, overdraw=overdraw):
            self.reason = Overloaded("Too many large requests are under way. Send this one again.")
            raise self.reason

    async def receive(self) -> Message:
        """The next ASGI message. Raises `Unavailable` if the body is too slow in coming."""
        if self._patience is None:
            return await self._receive()
        clock = asyncio.get_running_loop().time
        try:
            async with asyncio.timeout_at(deadline := clock() + self._patience):
                message = await self._receive()
        except TimeoutError:
            # Not 408, since gateways take that as final and drop their readings.
            raise Unavailable(
                "The body stopped arriving, or was too slow. Send it again."
            ) from None
        if message.get("more_body"):
            earned = len(message.get("body", b"")) / BODY_RATE
            self._patience = min(BODY_PAUSE, deadline - clock() + earned)
        else:
            self._patience = None
        return message


usage: ContextVar[Usage] = ContextVar("usage")


class UsageMiddleware:
    """Gives each request its `usage`, and takes back what that holds once it is answered."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        usage.set(own := Usage(receive))
        try:
            await self.app(scope, receive if ARRIVED in scope else own.receive, send)
        finally:
            for budget, amount in own.held.items():
                budget.give_back(own.key, amount)


@asynccontextmanager
async def turn(request: Request, queue: Queue, amount: int = 1) -> AsyncIterator[None]:
    """Wait for the request's turn, and stop the block's threads if its client leaves.

    The body must have been read. Raises `Overloaded` if the wait is too long.
    """
    own = usage.get()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        own.reason = Overloaded("The client has left.")

    watcher, token = asyncio.create_task(watch()), cancellation.current.set(own)
    try:
        await queue.enter(own.key, amount, gone=watcher)
        try:
            yield
        finally:
            queue.give_back(own.key, amount)
    except Exception:
        own.check()  # a library may have wrapped it in an error of its own
        raise
    finally:
        watcher.cancel()
        cancellation.current.reset(token)
