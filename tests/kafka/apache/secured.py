"""The tests' cluster: three brokers with every kind of login, and a managed service's limits."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.kafka.apache.cluster import HERE, Cluster, classpath

PASSWORD = "correct horse"
_MODULES = "org.apache.kafka.common.security"
# What a test can wait for, in place of minutes or hours.
IMPATIENT = {
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "log.segment.delete.delay.ms": 0,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
    "auto.create.topics.enable": "false",
    "socket.request.max.bytes": 1_000_000,  # as on Azure Event Hubs
}


@contextmanager
def secured_cluster():
    """PLAINTEXT has every right. MTLS takes a certificate, LOGIN that and a SASL login as well."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        certificate, key = _make_certificate(folder)
        (folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
        subprocess.run(
            ["javac", "-proc:none", "-cp", classpath(), "-d", name, HERE / "ManagedPolicy.java"],
            check=True,
        )
        scram = f"{_MODULES}.scram.ScramLoginModule required;"
        settings = IMPATIENT | {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:CN=test;User:agent",
            "create.topic.policy.class.name": "ManagedPolicy",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": certificate,
            "listener.name.mtls.ssl.client.auth": "required",
            "listener.name.login.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.login.plain.sasl.jaas.config": (
                f'{_MODULES}.plain.PlainLoginModule required user_agent="{PASSWORD}";'
            ),
            "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
            # Kafka's own validator for development, which takes a JWT with no signature.
            "listener.name.login.oauthbearer.sasl.jaas.config": (
                f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
        }
        listeners = {"MTLS": "SSL", "LOGIN": "SASL_SSL"}
        with Cluster(3, listeners=listeners, settings=settings, classes=name) as cluster:
            cluster.tls = {
                "tls_ca_file": certificate,
                "tls_cert_file": certificate,
                "tls_key_file": key,
            }
            yield cluster


def _make_certificate(folder):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
