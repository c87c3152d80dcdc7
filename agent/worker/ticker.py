"""When the engine's timers may run."""

import time
from collections.abc import Collection

from vitalmend.agent.host.host import Host
from vitalmend.agent.worker.partition import Partition
from vitalmend.agent.worker.survey import Ends, Survey


class Ticker:
    """Ticks for a moment once all that had arrived by then is processed: lag is no silence."""

    def __init__(self, host: Host, survey: Survey) -> None:
        self._host, self._survey = host, survey
        self.start_again()

    def start_again(self) -> None:
        """Wait for the next survey, as when the engine has taken on another partition."""
        self._due: Ends | None = None
        self._after = time.monotonic()
        self._moment: int | None = None  # kept through a second survey

    async def run(self, partitions: Collection[Partition]) -> None:
        latest = self._survey.latest
        covered = all(partition.number in latest.offsets for partition in partitions)
        if self._due is None and latest.asked_at > self._after and covered:
            self._due = latest
        due = self._due
        if due is None or any(p.position < due.offsets[p.number] for p in partitions):
            return
        if self._host.stats.forwarded and self._moment is None:
            # What had arrived may since have been forwarded, to behind those ends.
            self.start_again()
            self._moment = due.now
        elif await self._host.tick(self._moment or due.now):
            self._due, self._after, self._moment = None, due.asked_at, None
