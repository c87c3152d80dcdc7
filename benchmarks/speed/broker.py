"""The embedded broker in a process of its own, so that it never waits for the driver's GIL."""

from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.managers import BaseManager

from vitalmend.agent.kafka.embedded import EmbeddedBroker


class Broker:
    def __init__(self) -> None:
        self._broker = EmbeddedBroker().__enter__()  # it ends with its process

    def address(self) -> str:
        return self._broker.address

    def create_topic(self, topic: str, partitions: int) -> None:
        self._broker.create_topic(topic, partitions)


class _Manager(BaseManager):
    pass


_Manager.register("Broker", Broker)


@contextmanager
def broker_process() -> Iterator[Broker]:
    with _Manager(ctx=get_context("spawn")) as manager:
        yield manager.Broker()
