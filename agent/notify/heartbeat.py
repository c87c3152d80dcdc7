"""Tells an outside monitor that all is well, so that it can speak up when the box cannot."""

import asyncio
import logging
from collections.abc import Callable

import aiohttp

log = logging.getLogger(__name__)

_TIMEOUT = aiohttp.ClientTimeout(total=10)
_SOONER_S = 5  # after a beat that was left out or failed


async def beat(url: str, every_s: float, is_well: Callable[[], bool]) -> None:
    last_problem = None
    async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session:
        while True:
            problem = await _request(session, url) if is_well() else "the agent is not well"
            if problem and problem != last_problem:
                log.warning("no heartbeat was sent", extra={"problem": problem})
            last_problem = problem
            await asyncio.sleep(min(every_s, _SOONER_S) if problem else every_s)


async def _request(session: aiohttp.ClientSession, url: str) -> str | None:
    try:
        async with session.get(url) as response:
            return None if response.ok else f"HTTP {response.status}"
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return type(error).__name__  # its text would hold the URL
