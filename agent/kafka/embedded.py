"""A Kafka broker inside this process, for the demo, development and tests.

It is librdkafka's mock cluster. It keeps 5 MiB per partition, in memory, and never compacts.
"""

import asyncio
import ctypes
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import c_char_p, c_int, c_int16, c_size_t, c_void_p
from functools import cache
from typing import Self

from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.relay import Relay
from vitalmend.agent.kafka.settings import KafkaSettings, TopicSettings
from vitalmend.agent.kafka.topics import TOPIC_CONFIGS
from vitalmend.agent.kafka.wire import PARSED_VERSIONS

_HOST = "127.0.0.1"
_BROKER_ID = 1
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "conf_new": (c_void_p, []),
    "conf_set": (c_int, [c_void_p, c_char_p, c_char_p, c_char_p, c_size_t]),
    "new": (c_void_p, [c_int, c_void_p, c_char_p, c_size_t]),
    "destroy": (None, [c_void_p]),
    "mock_cluster_new": (c_void_p, [c_void_p, c_int]),
    "mock_cluster_destroy": (None, [c_void_p]),
    "mock_cluster_bootstraps": (c_char_p, [c_void_p]),
    "mock_topic_create": (c_int, [c_void_p, c_char_p, c_int, c_int]),
    "mock_set_apiversion": (c_int, [c_void_p, c_int16, c_int16, c_int16]),
    "mock_group_initial_rebalance_delay_ms": (None, [c_void_p, c_int]),
    "mock_broker_set_host_port": (None, [c_void_p, c_int, c_char_p, c_int]),
    "mock_set_controller_id": (None, [c_void_p, c_int]),
    "mock_broker_set_down": (c_int, [c_void_p, c_int]),
    "mock_broker_set_up": (c_int, [c_void_p, c_int]),
}


@cache
def _librdkafka() -> ctypes.CDLL:
    from confluent_kafka import cimpl

    library = ctypes.CDLL(cimpl.__file__)  # its symbols include those of the bundled librdkafka
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"rd_kafka_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class EmbeddedBroker:
    """A context manager. Inside it, `settings` reaches a broker on loopback with its topics ready.

    Port 0 takes a free one.
    """

    def __init__(
        self, topics: TopicSettings | None = None, port: int = 0, relay: Relay | None = None
    ) -> None:
        self._relay = relay or Relay()
        self._topics = topics or TopicSettings()
        self.port = port

    @property
    def address(self) -> str:
        return f"{_HOST}:{self.port}"

    @property
    def settings(self) -> KafkaSettings:
        # Built without the environment, whose TLS and SASL settings are for some other broker.
        return KafkaSettings.model_construct(
            broker=self.address,
            topic_prefix=self._topics.topic_prefix,
            partitions=self._topics.partitions,
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                listener = stack.enter_context(socket.create_server((_HOST, self.port)))
            except OSError as error:
                raise SetupError(f"cannot listen on {self.address}: {error.strerror}") from None
            self.port = listener.getsockname()[1]
            mock_port = self._start_mock(stack)
            # Before any client is let in, since asking about a topic would create it.
            for name in TOPIC_CONFIGS:
                self.create_topic(self._topics.topic(name), self._topics.partitions)
            self._start_relay(stack, listener, mock_port)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def create_topic(self, topic: str, partitions: int) -> None:
        if self._tell("topic_create", topic.encode(), partitions, 1):
            raise SetupError(f"the embedded broker cannot create {topic}")

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Cut every connection and take no new ones. The records stay."""
        self._tell("broker_set_down", _BROKER_ID)
        try:
            yield
        finally:
            self._tell("broker_set_up", _BROKER_ID)

    def _tell(self, command: str, *arguments: int | bytes) -> int | None:
        # A command that comes straight after another can miss the mock's wake-up, and wait 1 s.
        time.sleep(0.003)
        function = getattr(_librdkafka(), f"rd_kafka_mock_{command}")
        error: int | None = function(self._cluster, *arguments)
        return error

    def _start_mock(self, stack: ExitStack) -> int:
        library, problem = _librdkafka(), ctypes.create_string_buffer(512)
        config = library.rd_kafka_conf_new()
        library.rd_kafka_conf_set(config, b"log_level", b"3", problem, len(problem))
        client = library.rd_kafka_new(0, config, problem, len(problem))
        if not client:
            raise SetupError(f"cannot start the embedded broker: {problem.value.decode()}")
        stack.callback(library.rd_kafka_destroy, client)
        cluster = self._cluster = library.rd_kafka_mock_cluster_new(client, 1)
        if not cluster:
            raise SetupError("cannot start the embedded broker")
        stack.callback(library.rd_kafka_mock_cluster_destroy, cluster)
        mock_port = int(library.rd_kafka_mock_cluster_bootstraps(cluster).rpartition(b":")[2])
        self._tell("broker_set_host_port", _BROKER_ID, _HOST.encode(), self.port)
        self._tell("set_controller_id", _BROKER_ID)
        self._tell("group_initial_rebalance_delay_ms", 50)
        for api, (oldest, newest) in PARSED_VERSIONS.items():
            self._tell("set_apiversion", api, oldest, newest)
        return mock_port

    def _start_relay(self, stack: ExitStack, listener: socket.socket, mock_port: int) -> None:
        loop, stop = asyncio.new_event_loop(), asyncio.Event()

        def serve() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._relay.serve(listener, mock_port, stop))

        thread = threading.Thread(target=serve, name="broker-relay", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, stop.set)
