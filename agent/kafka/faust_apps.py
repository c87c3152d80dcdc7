"""For a Faust app of one's own, whose agents receive the agent's typed messages."""

from collections.abc import Callable
from typing import Any

import faust
import msgspec
from faust.auth import Credentials, OAuthCredentials, SASLCredentials, SSLCredentials
from faust.serializers.codecs import Codec
from faust.types import AppT, TopicT

from vitalmend.agent.kafka.clients import connection_options
from vitalmend.agent.kafka.settings import KafkaSettings, TopicSettings
from vitalmend.stream.messages import TOPIC_TYPES


class _Typed(Codec):
    def __init__(self, kind: type) -> None:
        super().__init__()
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(kind).decode

    def _loads(self, s: bytes) -> Any:
        return self._decode(s)

    def _dumps(self, s: Any) -> bytes:
        return msgspec.json.encode(s)


def typed_topic(app: AppT, name: str, prefix: str | None = None) -> TopicT:
    """The output topic `name`, such as "alerts", for `@app.agent`. Its keys are the subjects.

    The prefix is by default VITALMEND_TOPIC_PREFIX, or else "vitals.".
    """
    if name not in TOPIC_TYPES:
        raise ValueError(f"there is no topic {name!r}: choose from {', '.join(TOPIC_TYPES)}")
    topic = TopicSettings().topic(name) if prefix is None else prefix + name
    schema: faust.Schema[str, Any] = faust.Schema(
        key_type=str, key_serializer="raw", value_serializer=_Typed(TOPIC_TYPES[name])
    )
    return app.topic(topic, schema=schema)


def faust_options(settings: KafkaSettings | None = None) -> dict[str, Any]:
    """Arguments for `faust.App`: the brokers and the login, by default from VITALMEND_*."""
    options = connection_options(settings or KafkaSettings())
    tls = options["ssl_context"]
    credentials: Credentials | None = None
    if tokens := options.get("sasl_oauth_token_provider"):
        credentials = OAuthCredentials(oauth_cb=tokens, ssl_context=tls)
    elif mechanism := options.get("sasl_mechanism"):
        credentials = SASLCredentials(
            username=options["sasl_plain_username"],
            password=options["sasl_plain_password"],
            mechanism=mechanism,
            ssl_context=tls,
        )
    elif tls:
        credentials = SSLCredentials(tls)
    brokers = [f"kafka://{address}" for address in options["bootstrap_servers"]]
    return {"broker": brokers, "broker_credentials": credentials}
