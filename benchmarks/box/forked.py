"""A `serve` process that is forked with its modules already imported, so that it starts quickly."""

import asyncio
import multiprocessing
import os
import socket
from collections.abc import Mapping, Sequence

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        "apprise",
        "vitalmend.agent.commands.serve",
        "vitalmend.agent.serve.app",
        "vitalmend.models.cair.runner",
        "vitalmend.models.forecast.runner",
        "vitalmend.models.ter.runner",
    ]
)


def _main(arguments: Sequence[str], environment: Mapping[str, str], log: socket.socket) -> None:
    from vitalmend.agent.cli import main

    os.environ.update(environment)
    os.dup2(log.fileno(), 2)
    main(arguments)


class Forked:
    """It has as much of `asyncio.subprocess.Process` as the rig uses."""

    returncode = None

    async def start(self, arguments: Sequence[str], environment: Mapping[str, str]) -> "Forked":
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = _context.Process(target=_main, args=(arguments, environment, theirs))
            self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.stderr, self._writer = await asyncio.open_connection(sock=ours)
        return self

    async def wait(self) -> int | None:
        await asyncio.to_thread(self._process.join)
        self._writer.close()
        return self._process.exitcode
