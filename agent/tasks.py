"""Running a command's long-lived coroutines."""

import asyncio
import signal
from collections.abc import Awaitable, Coroutine, Iterable
from contextlib import suppress
from typing import Any


async def run_together(
    jobs: Iterable[Awaitable[object]], until: str = asyncio.FIRST_EXCEPTION
) -> None:
    """Like a task group, but the first error is raised as it is, not in a group."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        # Not `gather`, which cancels them by itself: a second cancellation cuts their clean-up.
        done, _ = await asyncio.wait(tasks, return_when=until)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()


def run_until_stopped(job: Coroutine[Any, Any, None]) -> None:
    """SIGTERM or Ctrl-C cancels the job, and is a clean end."""

    async def until_terminated() -> None:
        task = asyncio.create_task(job)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await task

    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(until_terminated())
