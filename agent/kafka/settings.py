"""Where the broker is, how to log in to it, and what the topics are called."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from vitalmend.agent.settings.flags import Settings

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?", re.ASCII)


class TopicSettings(Settings):
    topic_prefix: str = Field(
        "vitals.", pattern=r"^[A-Za-z0-9._-]{0,200}$", description="Starts every topic's name."
    )
    partitions: int = Field(6, ge=1, le=4096, description="Partitions of a topic that is created.")

    def topic(self, name: str) -> str:
        """The full name of "readings", "traces" and so on."""
        return self.topic_prefix + name


class KafkaSettings(TopicSettings):
    broker: str = Field("127.0.0.1:9092", description="HOST:PORT, or several with commas between.")
    group: str = Field("vitalmend", min_length=1, description="The workers' consumer group.")
    replication: int | None = Field(
        None, ge=1, description="Replicas of a topic that is created: 3, or one per broker."
    )
    session_timeout_s: float = Field(
        10.0, ge=1, le=30, description="A worker that is silent this long loses its partitions."
    )
    tls: bool = Field(False, description="Connect with TLS. Any of the TLS files implies it.")
    tls_ca_file: Path | None = Field(None, description="Trust these authorities alone (PEM).")
    tls_cert_file: Path | None = Field(None, description="The client's certificate (PEM).")
    tls_key_file: Path | None = Field(None, description="The client's private key (PEM).")
    tls_key_password: SecretStr | None = Field(None, description="Unlocks the private key.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = Field(
        None, description="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    sasl_username: str | None = Field(
        None, description="The SASL user. The password is VITALMEND_SASL_PASSWORD."
    )
    sasl_password: SecretStr | None = Field(None, description="The SASL password.")

    @property
    def uses_tls(self) -> bool:
        return self.tls or self.tls_ca_file is not None or self.tls_cert_file is not None

    @field_validator("broker")
    @classmethod
    def _check_addresses(cls, broker: str) -> str:
        addresses = [address.strip() for address in broker.split(",")]
        for address in addresses:
            match = _ADDRESS.fullmatch(address)
            if match is None or not 0 < int(match["port"] or 9092) < 65_536:
                raise ValueError("write it as HOST:PORT, such as kafka.example.org:9092")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of sasl_mechanism, sasl_username and sasl_password")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file needs tls_cert_file")
        return self
