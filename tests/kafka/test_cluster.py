"""Topics, TLS and SASL, against a relay that answers the requests which the mock broker lacks."""

import asyncio
import base64
import hashlib
import hmac
import shutil
import ssl
import struct
import subprocess

import pytest
from aiokafka.protocol import admin
from pydantic import SecretStr, ValidationError

from vitalmend.agent.kafka import wire
from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.relay import Relay
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import ensure_topics

HANDSHAKE, API_VERSIONS, CREATE_TOPICS, DESCRIBE_CONFIGS, AUTHENTICATE = 17, 18, 19, 32, 36
PASSWORD = "correct horse"


class Cluster(Relay):
    def __init__(self, tls=None, needs_login=False):
        super().__init__()
        self.tls, self.needs_login = tls, needs_login
        self.created, self.policies, self.refuses_creation = {}, {}, False
        self.logins = {}  # by connection

    async def serve(self, listener, mock_port, stop):
        self._mock_port = mock_port
        server = await asyncio.start_server(self._connect, sock=listener, ssl=self.tls)
        await stop.wait()
        server.close()

    async def answer(self, request, exchange):
        api, body = struct.unpack_from(">h", request)[0], request[wire.body_start(request) :]
        login = self.logins.setdefault(exchange, {"done": not self.needs_login})
        if api == API_VERSIONS:
            theirs = admin.ApiVersionResponse_v0.decode((await exchange(request))[4:]).api_versions
            ours = {HANDSHAKE: 1, AUTHENTICATE: 0, CREATE_TOPICS: 1, DESCRIBE_CONFIGS: 0}
            reply = admin.ApiVersionResponse_v0(0, theirs + [(k, v, v) for k, v in ours.items()])
        elif api == HANDSHAKE:
            login["mechanism"] = body[2:].decode()
            reply = admin.SaslHandShakeResponse_v1(0, [login["mechanism"]])
        elif api == AUTHENTICATE:
            token = authenticate(login, body[4:])
            failure = (58, "Authentication failed", b"")
            reply = admin.SaslAuthenticateResponse_v0(
                *(failure if token is None else (0, "", token))
            )
        elif not login["done"]:
            raise ConnectionError
        elif api == CREATE_TOPICS:
            asked = admin.CreateTopicsRequest_v1.decode(body).create_topic_requests
            reply = admin.CreateTopicsResponse_v1([self.create(*topic) for topic in asked])
        elif api == DESCRIBE_CONFIGS:
            asked = admin.DescribeConfigsRequest_v0.decode(body).resources
            reply = admin.DescribeConfigsResponse_v0(0, [self.describe(t) for _, t, _ in asked])
        else:
            return await super().answer(request, exchange)
        return request[4:8] + reply.encode()

    def create(self, topic, partitions, replicas, _, configs):
        if self.refuses_creation:
            return topic, 29, "Authorization failed."
        self.created[topic] = partitions, replicas
        self.policies[topic] = dict(configs)["cleanup.policy"]
        self.broker.create_topic(topic, partitions)
        return topic, 0, None

    def describe(self, topic):
        usual = "compact" if topic.endswith(("state", "subjects")) else "delete"
        return 0, None, 2, topic, [("cleanup.policy", self.policies.get(topic, usual), 0, 0, 0)]


def authenticate(login, token):
    """The server's side of PLAIN (RFC 4616) and SCRAM (RFC 5802). None refuses."""
    if login["mechanism"] == "PLAIN":
        login["done"] = token.split(b"\0")[1:] == [b"agent", PASSWORD.encode()]
        return b"" if login["done"] else None
    if "so far" not in login:
        nonce = token.rpartition(b"r=")[2]
        challenge = b"r=%sserver,s=%s,i=16" % (nonce, base64.b64encode(b"salt"))
        login["so far"] = token.removeprefix(b"n,,") + b"," + challenge
        return challenge
    digest = "sha" + login["mechanism"][-3:]
    final, _, proof = token.rpartition(b",p=")
    signed = login["so far"] + b"," + final
    salted = hashlib.pbkdf2_hmac(digest, PASSWORD.encode(), b"salt", 16)
    key = hmac.digest(salted, b"Client Key", digest)
    signature = hmac.digest(hashlib.new(digest, key).digest(), signed, digest)
    login["done"] = base64.b64decode(proof) == bytes(map(int.__xor__, key, signature))
    answer = hmac.digest(hmac.digest(salted, b"Server Key", digest), signed, digest)
    return b"v=" + base64.b64encode(answer) if login["done"] else None


@pytest.fixture
def cluster():
    relay = Cluster()
    with EmbeddedBroker(relay=relay) as relay.broker:
        relay.settings = relay.broker.settings.model_copy(update={"topic_prefix": "ward."})
        yield relay


async def test_missing_topics_are_created_to_match_the_readings(cluster):
    cluster.broker.create_topic("ward.readings", 5)
    assert set((await ensure_topics(cluster.settings)).values()) == {5}
    assert set(cluster.created.values()) == {(5, 1)}
    compacted = {topic for topic, policy in cluster.policies.items() if policy == "compact"}
    assert compacted == {"ward.state", "ward.subjects"}


async def test_each_mismatch_is_named(cluster):
    cluster.broker.create_topic("ward.readings", 5)
    cluster.broker.create_topic("ward.state", 2)
    cluster.broker.create_topic("ward.alerts", 1)
    cluster.policies |= {"ward.state": "compact,delete", "ward.alerts": "compact"}
    with pytest.raises(SetupError) as refusal:
        await ensure_topics(cluster.settings)
    assert str(refusal.value).split("; ") == [
        "ward.state has 2 partitions and ward.readings has 5, but they must be equal",
        "ward.state has cleanup.policy=compact,delete, but needs compact",
        "ward.alerts has cleanup.policy=compact, but needs delete",
    ]


async def test_a_refusal_to_create_gives_its_cause(cluster):
    cluster.refuses_creation = True
    with pytest.raises(SetupError, match=r"ward\.readings: Authorization failed"):
        await ensure_topics(cluster.settings)


async def test_the_embedded_broker_needs_the_same_prefix(embedded):
    with pytest.raises(SetupError, match="the same --topic-prefix"):
        await ensure_topics(embedded.settings.model_copy(update={"topic_prefix": "ward."}))


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if shutil.which("openssl") is None:
        pytest.skip("openssl is needed to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_a_worker_over_mutual_tls_and_sasl(embedded, certificate, mechanism, caplog):
    caplog.set_level("DEBUG", "vitalmend")
    cert, key = certificate
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    with EmbeddedBroker(relay=Cluster(context, needs_login=True)) as broker:
        settings = KafkaSettings(
            broker=broker.address,
            tls_ca_file=cert,
            tls_cert_file=cert,
            tls_key_file=key,
            sasl_mechanism=mechanism,
            sasl_username="agent",
            sasl_password=PASSWORD,
        )
        rig = type(embedded)(settings)
        async with rig.worker() as worker:
            await rig.send(rig.glucose("ann", range(3), 123.0))
            await rig.settle(worker)
        assert len(await rig.messages("traces")) == 3
        for change, cause in [
            ({"sasl_password": SecretStr("wrong")}, "Authentication failed"),
            ({"tls_ca_file": None}, "certificate verify failed"),
        ]:
            with pytest.raises(BrokerError, match=cause):
                await ensure_topics(settings.model_copy(update=change))
    assert PASSWORD not in caplog.text + repr(settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"broker": "kafka://localhost:9092"},
        {"broker": "localhost:99999"},
        {"topic_prefix": "a b"},
        {"sasl_username": "agent"},
        {"tls_key_file": "key.pem"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        KafkaSettings(**settings)
