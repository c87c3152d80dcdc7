"""aiokafka's clients, connected as the settings say and closed even when the broker is gone."""

import asyncio
import logging
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.helpers import create_ssl_context

from vitalmend.agent.kafka.settings import KafkaSettings

CONNECT_TIMEOUT_S = 15
CLOSE_TIMEOUT_S = 3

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
    producer = AIOKafkaProducer(**_connection(settings), enable_idempotence=True)
    try:
        await _connect(producer.start(), settings)
        yield producer
    finally:
        # stop() waits for unsent batches without end, and only the sender can abandon them.
        await _close(producer.stop())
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
    consumer = AIOKafkaConsumer(**_connection(settings), **careful | options)
    try:
        await _connect(consumer.start(), settings)
        yield consumer
    finally:
        # stop() gives up half way if the group's coordinator has failed or cannot be reached.
        await _close(consumer.stop())
        if consumer._fetcher is not None:
            await _close(consumer._fetcher.close())
        await _close(consumer._client.close())


@asynccontextmanager
async def open_admin(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**_connection(settings))
    try:
        await _connect(admin.start(), settings)
        yield admin
    finally:
        await _close(admin.close())


def _connection(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": settings.broker.split(","),
        "client_id": f"vitalmend-{os.getpid()}",
        "retry_backoff_ms": 200,
        "security_protocol": "SSL" if settings.uses_tls else "PLAINTEXT",
        "ssl_context": _tls_context(settings) if settings.uses_tls else None,
    }
    if settings.sasl_password is not None:
        options["security_protocol"] = "SASL_" + options["security_protocol"]
        options["sasl_mechanism"] = settings.sasl_mechanism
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
