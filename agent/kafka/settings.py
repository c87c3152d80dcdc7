"""Where the broker is, how to log in to it, and what the topics are called."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from vitalmend.agent.settings.flags import Settings

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?", re.ASCII)
_SAFE_URL = re.compile(r"https://[^/]|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?/")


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
        None,
        ge=1,
        description="Replicas of a new topic: 3, or fewer on a smaller cluster.",
    )
    session_timeout_s: float = Field(  # Kafka refuses under 6 s
        10.0, ge=6, le=30, description="A worker that is silent this long loses its partitions."
    )
    tls: bool = Field(False, description="Connect with TLS. Any of the TLS files implies it.")
    tls_ca_file: Path | None = Field(None, description="Trust these authorities alone (PEM).")
    tls_cert_file: Path | None = Field(None, description="The client's certificate (PEM).")
    tls_key_file: Path | None = Field(None, description="The client's private key (PEM).")
    tls_key_password: SecretStr | None = Field(None, description="Unlocks the private key.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = (
        Field(None, description="PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.")
    )
    sasl_username: str | None = Field(
        None, description="The SASL user. The password is VITALMEND_SASL_PASSWORD."
    )
    sasl_password: SecretStr | None = Field(None, description="The SASL password.")
    sasl_token_file: Path | None = Field(None, description="OAUTHBEARER: a file with the token.")
    sasl_token_url: str | None = Field(
        None, description="OAUTHBEARER: the endpoint that gives the SASL user a token."
    )
    sasl_scope: str | None = Field(None, description="OAUTHBEARER: the scope to ask it for.")
    sasl_extensions: str | None = Field(
        None,
        pattern=r"^[A-Za-z]+=[^,\s]+(,[A-Za-z]+=[^,\s]+)*$",
        description="OAUTHBEARER: extensions, as NAME=VALUE,NAME=VALUE.",
    )
    msk_region: str | None = Field(
        None, description="OAUTHBEARER: log in to Amazon MSK in this region with IAM. Implies TLS."
    )

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca_file or self.tls_cert_file or self.msk_region)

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
        token_sources = (self.sasl_token_file, self.sasl_token_url, self.msk_region)
        if self.sasl_mechanism == "OAUTHBEARER":
            self._check_token_source(sum(map(bool, token_sources)))
        elif any((*token_sources, self.sasl_scope, self.sasl_extensions)):
            raise ValueError("the settings of a token need sasl_mechanism OAUTHBEARER")
        elif any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of sasl_mechanism, sasl_username and sasl_password")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file needs tls_cert_file")
        return self

    def _check_token_source(self, sources: int) -> None:
        if sources != 1:
            raise ValueError("OAUTHBEARER needs one of sasl_token_file, sasl_token_url, msk_region")
        if self.sasl_token_url and not (self.sasl_username and self.sasl_password):
            raise ValueError("sasl_token_url needs sasl_username and sasl_password")
        if self.sasl_token_url and not _SAFE_URL.match(self.sasl_token_url):
            raise ValueError("sasl_token_url is sent the password, so it must start with https://")
        if self.msk_region and find_spec("aws_msk_iam_sasl_signer") is None:
            raise ValueError("msk_region needs AWS's signer: pip install 'vitalmend[msk]'")
