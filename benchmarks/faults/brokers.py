"""The faults of the cluster."""

import asyncio
import random
from contextlib import suppress

from confluent_kafka import KafkaException

from tests.kafka.apache.admin import Admin, prefer_other_leaders
from tests.kafka.apache.cluster import Cluster

BROKER_FAULTS = ("kill a broker", "restart a broker", "freeze all brokers", "move leaders")


class Brokers:
    def __init__(self, cluster: Cluster, chance: random.Random) -> None:
        self.admin = Admin(cluster.address())
        self.leaders_moved = 0  # by elections that were asked for
        self._cluster, self._chance = cluster, chance
        self._one_at_a_time = asyncio.Lock()

    async def inflict(self, fault: str) -> None:
        cluster, node = self._cluster, self._chance.choice(self._cluster.nodes)
        async with self._one_at_a_time:
            if fault == "freeze all brokers":
                with cluster.frozen(*cluster.nodes):
                    await asyncio.sleep(self._chance.uniform(1, 8))
            elif fault == "move leaders":
                await prefer_other_leaders(cluster.address())
            else:
                end = cluster.kill if fault == "kill a broker" else cluster.stop
                await asyncio.to_thread(end, node)
                await asyncio.to_thread(cluster.start, node)
            await asyncio.to_thread(self.admin.wait_until_in_sync)
            with suppress(KafkaException):
                self.leaders_moved += await asyncio.to_thread(self.admin.elect_preferred_leaders)
