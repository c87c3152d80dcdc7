"""TLS, SASL and rights."""

import asyncio
import base64
import json
import re
import time
from pathlib import Path

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.kafka.apache.secured import PASSWORD
from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.agent.web.topic import ensure_page_topic
from vitalmend.agent.worker import ledger


def unsigned_token(lifetime_s=3600):
    claims = {"sub": "agent", "iat": int(time.time()) - 7200, "exp": int(time.time()) + lifetime_s}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


async def carries_readings(rig):
    await ensure_topics(rig.settings)
    async with rig.worker() as worker:
        await rig.send(rig.glucose("ann", range(3)))
        await rig.settle(worker)
    return len(await rig.messages("traces")) == 3


async def test_mutual_tls(cluster):
    assert await carries_readings(cluster.logged_in("MTLS"))
    with pytest.raises(BrokerError, match="certificate verify failed"):
        await ensure_topics(cluster.logged_in("MTLS", tls_ca_file=None).settings)
    with pytest.raises(BrokerError, match="check --broker and the TLS"):
        await ensure_topics(
            cluster.logged_in("MTLS", tls_cert_file=None, tls_key_file=None).settings
        )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_a_password(cluster, mechanism, caplog):
    caplog.set_level("DEBUG", "vitalmend")
    if mechanism != "PLAIN":
        cluster.admin.add_scram_user("agent", mechanism)
    await cluster.make_topics()
    login = {"sasl_mechanism": mechanism, "sasl_username": "agent"}
    rig = cluster.logged_in(**login, sasl_password=PASSWORD)
    assert await carries_readings(rig)
    with pytest.raises(BrokerError, match="Authentication failed"):
        await ensure_topics(cluster.logged_in(**login, sasl_password="wrong").settings)
    assert PASSWORD not in caplog.text + repr(rig.settings)


async def test_a_token_file_is_read_anew(cluster, tmp_path):
    file = tmp_path / "token"
    rig = cluster.logged_in(sasl_mechanism="OAUTHBEARER", sasl_token_file=file)
    with pytest.raises(BrokerError, match="No such file"):
        await ensure_topics(rig.settings)
    file.write_text(unsigned_token(lifetime_s=-3600))
    with pytest.raises(BrokerError, match="refused the login"):
        await ensure_topics(rig.settings)
    file.write_text(unsigned_token() + "\r\n", "utf-8-sig")
    assert await carries_readings(rig)


async def test_a_token_from_an_oauth_endpoint(cluster):
    async def grant(request):
        form = await request.post()
        assert (form["grant_type"], form["scope"]) == ("client_credentials", "kafka")
        if (form["client_id"], form["client_secret"]) != ("agent", PASSWORD):
            raise web.HTTPUnauthorized
        return web.json_response({"access_token": unsigned_token(), "expires_in": 3600})

    application = web.Application()
    application.router.add_post("/token", grant)
    async with TestServer(application) as server:
        login = {
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_token_url": str(server.make_url("/token")),
            "sasl_scope": "kafka",
            "sasl_extensions": "logicalCluster=lkc-1,identityPoolId=pool-1",
            "sasl_username": "agent",
        }
        assert await carries_readings(cluster.logged_in(**login, sasl_password=PASSWORD))
        with pytest.raises(BrokerError, match="HTTP 401"):
            await ensure_topics(cluster.logged_in(**login, sasl_password="wrong").settings)


async def test_a_refusal_to_create_gives_its_cause(cluster):
    rig = await cluster.user_with([])
    with pytest.raises(SetupError, match=r"readings: Authorization failed"):
        await ensure_topics(rig.settings)


def documented_rights(settings):
    """From the rows of the docs that are like: | Topic `vitals.state` | Read, Write | ..."""
    page = (Path(__file__).parents[3] / "docs" / "kafka.md").read_text()
    return [
        (kind.upper(), name.replace("vitals.", settings.topic_prefix), right.upper())
        if kind == "Topic"
        else ("GROUP", settings.group, right.upper())
        for kind, names, rights in re.findall(
            r"^\| (Topic|Group)s? (`.*?`) \| (.*?) \|", page, re.M
        )
        for name in re.findall("`(.*?)`", names)
        for right in re.sub("(?<=Describe)(?=Configs)", "_", rights).split(", ")
    ]


async def test_the_documented_rights_are_enough(cluster, caplog, monkeypatch):
    monkeypatch.setattr(ledger, "KEEP_ROLLING_EVERY_S", 0.5)
    await cluster.make_topics()
    await ensure_page_topic(cluster.settings)
    home = home_partition("ann", 3)
    await cluster.send(cluster.glucose("ann", range(5), 45))
    async with cluster.worker() as worker:
        await cluster.settle(worker)
    await cluster.cut_state(home, before=-1)
    rolled = len(await cluster.records("subjects"))
    rig = await cluster.user_with(documented_rights(cluster.settings))
    (stray,) = rig.glucose("ann", [900])
    await cluster.send_raw("readings", msgspec.json.encode(stray), None, (home + 1) % 3)
    await cluster.send_raw("readings", b"garbage")
    await cluster.send(rig.glucose("bob", range(900)))
    caplog.clear()
    async with rig.worker() as worker:
        await cluster.settle(worker)
        await cluster.published("alerts", lambda some: any(a["state"] == "ended" for a in some))
        async with cluster.patience():
            while len(await cluster.records("subjects")) == rolled:  # noqa: ASYNC110
                await asyncio.sleep(0.5)
        assert {"traces", "burden", "embeddings", "rejected"} <= worker.stats.published.keys()
    assert not re.search("(?i)authoriz|refused|cannot|for now", caplog.text)


async def test_a_missing_right_is_named(cluster):
    await cluster.make_topics()
    traces = cluster.settings.topic("traces")
    rights = [r for r in documented_rights(cluster.settings) if r != ("TOPIC", traces, "WRITE")]
    rig = await cluster.user_with([*rights, ("TOPIC", traces, "DESCRIBE")])
    await cluster.send(cluster.glucose("ann", range(5)))
    error = await rig.refusal()
    assert isinstance(error, SetupError)
    assert traces in str(error)
    assert not any(cluster.admin.committed(cluster.settings.group).values())
