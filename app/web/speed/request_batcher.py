"""Requests that arrive while one piece of work is under way share the next one."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from app.core.errors import Overloaded
from app.web.speed.threads import ReservedThreads

# Readings that may wait in one batcher before further requests get 429: one key's, and all
MAX_WAITING = 100_000
MAX_WAITING_IN_ALL = 300_000
# Turns of the event loop in which a reply goes out, and its client's next request comes here
_TURNS = 4

Work = TypeVar("Work")
Answer = TypeVar("Answer")


class RequestBatcher(Generic[Work, Answer]):
    """Calls `work` on a thread with the waiting items, for an answer to each in order.

    Once a key has `share` readings in a batch, its other items wait for the next one.
    """

    def __init__(
        self,
        work: Callable[[Sequence[Work]], Sequence[Answer]],
        thread: ReservedThreads,
        share: int = 1000,
    ) -> None:
        self._work, self._thread, self._share = work, thread, share
        self._waiting: list[tuple[Work, asyncio.Future[Answer], str, int]] = []
        self._readings: defaultdict[str, int] = defaultdict(int)
        self._total = 0
        self._running: asyncio.Task[None] | None = None

    def submit(self, item: Work, readings: int, key: str) -> asyncio.Future[Answer]:
        """Queue a key's item of this many readings, and return its answer's future.

        Raises `Overloaded` if too many wait. If `work` raises, the whole batch gets that error.
        """
        own = self._readings[key]
        if (own and own + readings > MAX_WAITING) or self._total + readings > MAX_WAITING_IN_ALL:
            raise Overloaded("Too many readings are waiting. Send these again.")
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._drain())
        answer = self._running.get_loop().create_future()  # `get_running_loop` is a system call
        self._waiting.append((item, answer, key, readings))
        self._readings[key] += readings
        self._total += readings
        return answer

    def _next_batch(self) -> list[tuple[Work, asyncio.Future[Answer], str, int]]:
        waiting, total = self._waiting, self._total
        self._waiting, self._readings, self._total = [], defaultdict(int), 0
        if total <= self._share:
            return waiting
        batch, taken = [], defaultdict[str, int](int)
        for entry in waiting:
            *_, key, readings = entry
            if taken[key] < self._share:
                taken[key] += readings
                batch.append(entry)
            else:
                self._waiting.append(entry)
                self._readings[key] += readings
                self._total += readings
        return batch

    async def _drain(self) -> None:
        while self._waiting:
            items, futures, *_ = zip(*self._next_batch(), strict=True)
            try:
                answers = await self._thread.run(self._work, items)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
            else:
                for future, answer in zip(futures, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
            # Those just answered soon send again, and one batch is cheaper than two.
            for _ in range(_TURNS if len(items) > 1 else 0):
                await asyncio.sleep(0)
