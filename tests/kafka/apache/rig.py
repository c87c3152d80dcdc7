"""A test's topics on the three brokers, with an operator's means."""

import asyncio
import uuid
from contextlib import suppress
from functools import cached_property

from confluent_kafka import KafkaException

from tests.kafka.apache.admin import Admin
from tests.kafka.apache.secured import PASSWORD
from tests.kafka.rig import Rig
from vitalmend.agent.kafka.clients import open_admin
from vitalmend.agent.kafka.settings import KafkaSettings


class ClusterRig(Rig):
    @cached_property
    def admin(self):
        return Admin(self.broker.address())

    async def eventually(self, condition):
        """For a condition that blocks, or that fails until the brokers have heard of a change."""
        async with self.patience():
            while True:
                with suppress(KafkaException, FileNotFoundError):
                    if await asyncio.to_thread(condition):
                        return
                await asyncio.sleep(0.1)

    async def make_topics(self):
        await super().make_topics()
        await self.spread()

    async def create(self, name, partitions=None, **details):
        self.admin.create(self.settings.topic(name), partitions, **details)
        await self.spread()

    async def spread(self):
        """Until every broker has heard of all changes so far, which they do in order."""
        marker = self.settings.topic(uuid.uuid4().hex[:8])
        self.admin.create(marker, replicas=[[node] for node in self.broker.processes])
        for node in self.broker.processes:
            await self.eventually(lambda n=node: any(self.broker.folder.glob(f"{n}/{marker}-*")))

    async def cut_state(self, partition, before):
        """Kafka deletes nothing of a topic that is only compacted, so this takes a wrong policy."""
        topic = self.settings.topic("state")
        self.admin.configure(topic, {"cleanup.policy": "delete"})
        await self.spread()
        self.admin.delete_records(topic, partition, before)
        self.admin.configure(topic, {"cleanup.policy": "compact"})
        await self.spread()

    def logged_in(self, listener="LOGIN", **login):
        """The same topics, reached over TLS."""
        settings = self.settings.model_dump() | self.broker.tls | login
        return Rig(KafkaSettings(**settings | {"broker": self.broker.address(listener)}))

    async def user_with(self, rights):
        user = uuid.uuid4().hex
        self.admin.add_scram_user(user)
        if rights:
            self.admin.allow(user, rights)
        await self.spread()
        return self.logged_in(
            sasl_mechanism="SCRAM-SHA-512", sasl_username=user, sasl_password=PASSWORD
        )

    async def clean_up(self):
        self.broker.start(*self.broker.nodes)
        self.admin.wait_until_in_sync()
        async with open_admin(self.settings) as admin:
            topics = await admin.list_topics()
            await admin.delete_topics([t for t in topics if self.settings.topic_prefix in t])
