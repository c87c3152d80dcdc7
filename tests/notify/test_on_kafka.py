"""`vitalmend notify` as a process, on the embedded broker or, with --kafka, on Apache Kafka."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from pydantic import SecretStr

from tests.feeds.services import command, logged, until
from tests.kafka.rig import Rig
from tests.notify.people import MINUTE, SECRET, alert, now_ms
from vitalmend.agent.kafka.embedded import EmbeddedBroker
from vitalmend.agent.kafka.outbox import Outbox
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.stream.time import moment


@asynccontextmanager
async def notifying(rig, webhook, **variables):
    for name, value in rig.settings:
        if value is not None:
            variables[name] = (
                value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            )
    flags = "--web-port", 0, "--session-timeout-s", 6, "--log-level", "debug"
    async with command("notify", *flags, notify=webhook.address(), **variables) as process:
        process.url = (await logged(process, message="listening"))["url"]
        await logged(process, message="following alerts")
        yield process


async def publish(rig, *alerts):
    outbox = Outbox()
    outbox.add_messages(rig.settings.topic("alerts"), rig.settings.partitions, alerts)
    async with Producer(rig.settings) as producer:
        await producer.send(outbox)


def low(subject, state="started"):
    return alert("urgent_low", state, now_ms(), subject)


async def saved(rig, word):
    async with asyncio.timeout(120):
        while not any(  # noqa: ASYNC110
            word in (record.value or b"") for record in await rig.records("notifications")
        ):
            await asyncio.sleep(0.1)


async def test_a_low_from_a_worker_pages_and_can_be_acknowledged(kafka, webhook):
    await publish(kafka, low("over"), low("over", "ended"), low("open"))  # before it first ran
    await kafka.send_raw("alerts", b"not an alert")
    token = {"Authorization": f"Bearer {SECRET * 2}"}
    async with kafka.worker(), notifying(kafka, webhook, web_token=SECRET * 2) as process:
        await kafka.send(kafka.glucose("anna", [0], 45, moment(now_ms() - MINUTE)))
        await until(lambda: len(webhook.messages) == 2)
        async with aiohttp.ClientSession(process.url, raise_for_status=True) as page:
            assert "notifications" in await (await page.get("/")).text()
            assert (await page.get("/ready")).ok
            assert (await page.get("/api/notifications", raise_for_status=False)).status == 401
            status = await (await page.get("/api/notifications?subject=anna", headers=token)).json()
            await page.post(
                "/api/notifications/acknowledge", json=status["events"][0], headers=token
            )
        await saved(kafka, b'"acknowledged":true')
    assert sorted(webhook.titles()) == [
        f"URGENT: {who}, very low glucose" for who in ("anna", "open")
    ]
    assert process.returncode == 0
    assert not any(word in process.logs for word in (SECRET, "anna", "Traceback"))


async def test_the_rights_in_the_manual_are_enough(cluster, webhook):
    await ensure_topics(cluster.settings, ["alerts", "notifications"])
    alerts, state = map(cluster.settings.topic, ("alerts", "notifications"))
    rights = [("TOPIC", alerts, "READ"), ("TOPIC", state, "READ"), ("TOPIC", state, "WRITE")]
    rig = await cluster.user_with([*rights, ("GROUP", f"{cluster.settings.group}-notify", "READ")])
    async with notifying(rig, webhook):
        await publish(cluster, low("anna"))
        await saved(cluster, b'"told":{')
    assert webhook.titles() == ["URGENT: anna, very low glucose"]


async def test_a_broker_that_comes_back_empty_is_followed_again(webhook):
    first = EmbeddedBroker().__enter__()
    rig = Rig(first.settings)
    async with notifying(rig, webhook) as process:
        try:
            await publish(rig, *(low("anna") for _ in range(9)))
            await saved(rig, b'"told":{')
        finally:
            first.__exit__()
        with EmbeddedBroker(port=first.port):
            await publish(rig, alert("urgent_low", at=now_ms(), id="new", event="new"))
            await until(lambda: len(webhook.messages) == 2)
    assert process.returncode == 0  # it was stopped with no broker


async def test_a_kill_loses_no_page_and_repeats_none_that_was_saved(kafka, webhook):
    async with notifying(kafka, webhook) as process:
        await publish(kafka, low("told"))
        await saved(kafka, b'"told":{')
        webhook.status = 503
        await publish(kafka, low("owed"))
        await until(lambda: webhook.attempts > 1)
        process.kill()
        await process.wait()
    webhook.status = 200
    await publish(kafka, low("meanwhile"), low("meanwhile", "ended"), low("told", "ended"))
    async with notifying(kafka, webhook):
        await until(lambda: len(webhook.messages) >= 4)
    assert sorted(title.partition(",")[0] for title in webhook.titles()) == [
        "All clear: told",
        "Missed: meanwhile",
        "URGENT: owed",
        "URGENT: told",
    ]
