import base64
from urllib.parse import parse_qs, urlsplit

import pytest
from pydantic import ValidationError

from vitalmend.agent.kafka.clients import SetupError, connection_options
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics

OAUTH = {"sasl_mechanism": "OAUTHBEARER"}
CLIENT = OAUTH | {"sasl_username": "agent", "sasl_password": "secret"}


@pytest.mark.parametrize(
    "settings",
    [
        {"broker": "kafka://localhost:9092"},
        {"broker": "localhost:99999"},
        {"topic_prefix": "a b"},
        {"session_timeout_s": 5.9},
        {"sasl_username": "agent"},
        {"tls_key_file": "key.pem"},
        {"sasl_token_file": "token"},
        OAUTH,
        OAUTH | {"sasl_token_file": "token", "msk_region": "eu-west-1"},
        OAUTH | {"sasl_token_file": "token", "sasl_extensions": "cluster"},
        OAUTH | {"sasl_token_url": "https://login.example.org/token"},
        CLIENT | {"sasl_token_url": "http://login.example.org/token"},
        CLIENT | {"sasl_token_url": "http://localhost.example.org/token"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        KafkaSettings(**settings)


async def test_the_embedded_broker_needs_the_same_prefix(embedded):
    with pytest.raises(SetupError, match="the same --topic-prefix"):
        await ensure_topics(embedded.settings.model_copy(update={"topic_prefix": "ward."}))


async def test_msk_gets_a_token_from_its_makers_signer(monkeypatch, tmp_path):
    pytest.importorskip("aws_msk_iam_sasl_signer")
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "made-up-key",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }.items():
        monkeypatch.setenv(name, value)
    options = connection_options(KafkaSettings(**OAUTH, msk_region="eu-west-1"))
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    token = await options["sasl_oauth_token_provider"].token()
    signed = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    assert signed["Action"] == ["kafka-cluster:Connect"]
    key, _, region, *_ = signed["X-Amz-Credential"][0].split("/")
    assert (key, region) == ("made-up-key", "eu-west-1")
