"""What an operator does to a cluster, through librdkafka's admin client."""

import time

from aiokafka.protocol.admin import AlterPartitionReassignmentsRequest
from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    ElectionType,
    KafkaException,
    TopicPartition,
)
from confluent_kafka import admin as api

from tests.kafka.apache.cluster import START_PATIENCE_S
from tests.kafka.apache.secured import PASSWORD
from vitalmend.agent.kafka.clients import open_admin
from vitalmend.agent.kafka.settings import KafkaSettings


class Admin:
    """Its calls block. Each returns once the controller has the change; brokers learn it later."""

    def __init__(self, address):
        self._client = api.AdminClient({"bootstrap.servers": address, "log_level": 0})

    def create(self, topic, partitions=None, replicas=None, config=None):
        """`replicas` lists each partition's brokers."""
        placing = {"replica_assignment": replicas} if replicas else {"replication_factor": 3}
        new = api.NewTopic(topic, partitions or len(replicas), config=config or {}, **placing)
        _results(self._client.create_topics([new]))

    def partitions(self, topic):
        listed = self._client.list_topics(timeout=60).topics.get(topic)
        return [listed.partitions[n] for n in sorted(listed.partitions)] if listed else []

    def brokers(self):
        return set(self._client.list_topics(timeout=60).brokers)

    def _all_in_sync(self):
        try:
            listed = self._client.list_topics(timeout=5)
        except KafkaException:
            return False
        return len(listed.brokers) == 3 and all(
            one.leader >= 0 and len(one.isrs) == len(one.replicas)
            for topic in listed.topics.values()
            for one in topic.partitions.values()
        )

    def wait_until_in_sync(self):
        deadline = time.monotonic() + START_PATIENCE_S
        while not self._all_in_sync():
            assert time.monotonic() < deadline, "the replicas do not catch up"
            time.sleep(0.2)

    def config(self, topic):
        (entries,) = _results(self._client.describe_configs([api.ConfigResource("topic", topic)]))
        return {name: entry.value for name, entry in entries.items()}

    def configure(self, topic, config):
        change = api.AlterConfigOpType.SET
        entries = [
            api.ConfigEntry(k, str(v), incremental_operation=change) for k, v in config.items()
        ]
        resource = api.ConfigResource("topic", topic, incremental_configs=entries)
        _results(self._client.incremental_alter_configs([resource]))

    def delete(self, topic):
        _results(self._client.delete_topics([topic]))

    def delete_records(self, topic, partition, before):
        _results(self._client.delete_records([TopicPartition(topic, partition, before)]))

    def delete_group(self, group):
        _results(self._client.delete_consumer_groups([group]))

    def committed(self, group):
        asked = [ConsumerGroupTopicPartitions(group)]
        (found,) = _results(self._client.list_consumer_group_offsets(asked))
        return {place.partition: place.offset for place in found.topic_partitions}

    def elect_preferred_leaders(self):
        """Returns how many leaders moved."""
        elected = self._client.elect_leaders(ElectionType.PREFERRED).result()
        return sum(error is None for error in elected.values())

    def add_scram_user(self, user, mechanism="SCRAM-SHA-512"):
        info = api.ScramCredentialInfo(api.ScramMechanism[mechanism.replace("-", "_")], 4096)
        upsert = api.UserScramCredentialUpsertion(user, info, PASSWORD.encode())
        _results(self._client.alter_user_scram_credentials([upsert]))

    def allow(self, user, rights):
        """Each right is like ("TOPIC", its name, "READ")."""
        bindings = [
            api.AclBinding(kind, name, "LITERAL", f"User:{user}", "*", operation, "ALLOW")
            for kind, name, operation in rights
        ]
        _results(self._client.create_acls(bindings))


async def prefer_other_leaders(address):
    """Put each partition's replicas in another order. The next election then moves its leader."""
    async with open_admin(KafkaSettings(broker=address)) as admin:
        moves = [
            (
                topic["topic"],
                [
                    (p["partition"], p["replicas"][1:] + p["replicas"][:1], {})
                    for p in topic["partitions"]
                ],
                {},
            )
            for topic in await admin.describe_topics()
        ]
        response = await admin._send_request(AlterPartitionReassignmentsRequest(60_000, moves, {}))
    assert response.error_code == 0


def _results(futures):
    return [future.result() for future in futures.values()]
