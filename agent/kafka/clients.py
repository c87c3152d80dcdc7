"""aiokafka's clients, connected as the settings say and closed even when the broker is gone."""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.helpers import create_ssl_context

from vitalmend.agent.kafka import tuning
from vitalmend.agent.kafka.settings import KafkaSettings

CONNECT_TIMEOUT_S = 15
CLOSE_TIMEOUT_S = 3
REQUEST_TIMEOUT_S = 15  # how long a broker that hangs can hold a request up

_LASTING_ERRORS = (
    errors.ClusterAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.TopicAuthorizationFailedError,
    errors.UnsupportedCodecError,
)


class BrokerError(OSError):
    """The broker cannot be used just now. The message is one line for the user."""


class SetupError(BrokerError):
    """Waiting will not help: the topics, the rights or the settings must change."""


@contextmanager
def broker_errors(settings: KafkaSettings) -> Iterator[None]:
    """Turn aiokafka's errors into a line for the user."""
    try:
        yield
    except _LASTING_ERRORS as error:
        raise SetupError(f"Kafka at {settings.broker} refused: {error}") from error
    except errors.KafkaError as error:
        raise BrokerError(f"Kafka at {settings.broker} failed: {error}") from error


@asynccontextmanager
async def open_producer(settings: KafkaSettings) -> AsyncIterator[AIOKafkaProducer]:
    """It waits out an outage, but must be replaced after an error. `Producer` sees to that."""
    producer = AIOKafkaProducer(**connection_options(settings), enable_idempotence=True)
    tuning.keep_unsent_batches(producer)
    tuning.bound_requests(producer)
    tuning.pace_metadata(producer.client)
    try:
        await _connect(producer.start(), settings)
        yield producer
    finally:
        # Not stop(), which waits for unsent batches without end.
        producer._closed = True
        await _close(producer._sender.close())
        await _close(producer.client.close())


@asynccontextmanager
async def open_consumer(settings: KafkaSettings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer that neither commits nor skips by itself, and sees no aborted transactions."""
    careful = {
        "enable_auto_commit": False,
        "auto_offset_reset": "none",
        "isolation_level": "read_committed",
    }
    consumer = AIOKafkaConsumer(**connection_options(settings) | careful | options)
    tuning.pace_metadata(consumer._client)
    try:
        await _connect(consumer.start(), settings)
        if "group_id" in options:
            tuning.heed_offset_errors(consumer)
        yield consumer
    finally:
        # stop() gives up half way if the group's coordinator has failed or cannot be reached.
        await _close(consumer.stop())
        if consumer._fetcher is not None:
            await _close(consumer._fetcher.close())
        await _close(consumer._client.close())


@asynccontextmanager
async def open_admin(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**connection_options(settings))
    try:
        await _connect(admin.start(), settings)
        if not admin._client.cluster.brokers():  # aiokafka overlooks the refusal of a token
            raise BrokerError(
                f"Kafka at {settings.broker} names no broker: it is still starting, or it has "
                "refused the login"
            )
        await _choose_broker(admin._client)
        yield admin
    finally:
        await _close(admin.close())


async def _choose_broker(client: AIOKafkaClient) -> None:
    """aiokafka would ask any that is listed, even one that has just died, and not ask again."""
    for broker in client.cluster.brokers():
        if await client.ready(broker.nodeId):
            client.get_random_node = lambda node=broker.nodeId: node
            return


async def is_answering(consumer: AIOKafkaConsumer, patience_s: float) -> bool:
    with suppress(TimeoutError):
        return bool(await asyncio.wait_for(consumer._client.force_metadata_update(), patience_s))
    return False


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": settings.broker.split(","),
        "client_id": f"vitalmend-{os.getpid()}",
        "retry_backoff_ms": 200,
        "request_timeout_ms": REQUEST_TIMEOUT_S * 1000,
        # Azure drops a connection that is idle for four minutes, and does not say so.
        "metadata_max_age_ms": 180_000,
        "connections_max_idle_ms": 180_000,
        "security_protocol": "SSL" if settings.uses_tls else "PLAINTEXT",
        "ssl_context": _tls_context(settings) if settings.uses_tls else None,
    }
    if settings.sasl_mechanism is not None:
        options["security_protocol"] = "SASL_" + options["security_protocol"]
        options["sasl_mechanism"] = settings.sasl_mechanism
    if settings.sasl_mechanism == "OAUTHBEARER":
        from vitalmend.agent.kafka.tokens import Tokens

        options["sasl_oauth_token_provider"] = Tokens(settings)
    elif settings.sasl_password is not None:
        options["sasl_plain_username"] = settings.sasl_username
        options["sasl_plain_password"] = settings.sasl_password.get_secret_value()
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    password = settings.tls_key_password
    try:
        context: ssl.SSLContext = create_ssl_context(
            cafile=settings.tls_ca_file,
            certfile=settings.tls_cert_file,
            keyfile=settings.tls_key_file,
            password=password.get_secret_value() if password else "",  # never prompt
        )
    except OSError as error:
        raise SetupError(f"cannot load the TLS files: {error}") from error
    return context


class _LastCause(logging.Handler):
    """aiokafka logs why it could not connect, and raises only that it could not."""

    cause = "no answer"

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, Exception):
                self.cause = str(argument) or type(argument).__name__


async def _connect(start: Awaitable[None], settings: KafkaSettings) -> None:
    logger, last = logging.getLogger("aiokafka"), _LastCause()
    logger.addHandler(last)
    try:
        await asyncio.wait_for(start, CONNECT_TIMEOUT_S)
    except (errors.KafkaConnectionError, TimeoutError) as error:
        raise BrokerError(
            f"cannot connect to Kafka at {settings.broker} ({last.cause}): check --broker and "
            "the TLS and SASL settings, or start `vitalmend broker`"
        ) from error
    finally:
        logger.removeHandler(last)


async def _close(closing: Awaitable[None]) -> None:
    # A task of its own, because aiokafka lets the cancellation of its inner tasks escape.
    task = asyncio.ensure_future(closing)
    await asyncio.wait([task], timeout=CLOSE_TIMEOUT_S)
    task.cancel()
    with suppress(asyncio.InvalidStateError, asyncio.CancelledError):
        task.exception()
