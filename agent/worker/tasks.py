"""Background tasks that end together, and whose first error is someone's to raise."""

import asyncio
from collections.abc import Coroutine, Hashable
from typing import Any


class Tasks:
    def __init__(self, failure: "asyncio.Future[None]") -> None:
        self._failure = failure
        self._running: dict[asyncio.Task[None], Hashable] = {}

    def start(self, work: Coroutine[Any, Any, None], label: Hashable = None) -> None:
        task = asyncio.create_task(work)
        self._running[task] = label
        task.add_done_callback(self._ended)

    async def cancel(self, label: Hashable = None) -> None:
        """Those with this label, or else all."""
        while tasks := [task for task, its in self._running.items() if label in (None, its)]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)  # aiokafka can swallow a cancellation

    def _ended(self, task: "asyncio.Task[None]") -> None:
        del self._running[task]
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)
