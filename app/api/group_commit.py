"""Requests that arrive while one write is under way share the next one."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from prometheus_client import Counter as Metric

from app.errors import Overloaded
from app.formats.messages import Dialect, Message
from app.services.access import Caller
from app.services.ingest import Delivery, Receipt, ingest

# Readings that may wait in one lane before further requests get 429
MAX_WAITING = 100_000
# A request with more readings than this takes the second lane, and so delays no single reading.
BULK = 200

_READINGS = Metric("pmcal_readings", "Readings that were posted, by their status.", ["status"])


class _Lane:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "ingest")
        self._waiting: list[tuple[Delivery, asyncio.Future[list[Receipt]]]] = []
        self._readings = 0
        self._writer: asyncio.Task[None] | None = None

    def submit(self, delivery: Delivery) -> asyncio.Future[list[Receipt]]:
        if self._waiting and self._readings + len(delivery.messages) > MAX_WAITING:
            raise Overloaded("Too many readings are waiting to be stored. Send these again.")
        loop = asyncio.get_running_loop()
        self._waiting.append((delivery, answer := loop.create_future()))
        self._readings += len(delivery.messages)
        if self._writer is None or self._writer.done():
            self._writer = loop.create_task(self._write())
        return answer

    async def _write(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            group, self._waiting, self._readings = self._waiting, [], 0
            try:
                receipts = await loop.run_in_executor(self._thread, ingest, [d for d, _ in group])
            except Exception as error:
                for _, answer in group:
                    if not answer.done():
                        answer.set_exception(error)
            else:
                statuses = Counter(receipt.status for theirs in receipts for receipt in theirs)
                for status, count in statuses.items():
                    _READINGS.labels(status).inc(count)
                for (_, answer), theirs in zip(group, receipts, strict=True):
                    if not answer.done():
                        answer.set_result(theirs)


_singles, _bulk = _Lane(), _Lane()


async def commit(caller: Caller, messages: Sequence[Message], dialect: Dialect) -> list[Receipt]:
    """Each reading's receipt, once it is committed."""
    caller.needs("ingest")
    lane = _bulk if len(messages) > BULK else _singles
    return await lane.submit(Delivery(caller, messages, dialect, time.time()))
