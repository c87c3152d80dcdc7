"""The running service: real Apprise, a webhook on loopback, and the page's routes."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from tests.feeds.services import command, until
from tests.notify.people import MINUTE, SECRET, alert, now_ms
from vitalmend.agent.notify import courier, service
from vitalmend.agent.notify.routes import routes
from vitalmend.agent.notify.service import Notifications
from vitalmend.agent.notify.settings import NotifySettings
from vitalmend.stream.readings import InputError


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(service, "BUSY_TICK_S", 0.02)
    monkeypatch.setattr(courier, "LONGEST_RETRY_S", 0.05)


class Box:
    """The least that a host does."""

    def __init__(self):
        self.rows, self.ahead_ms = {}, 0
        self.disk_has_room = self.is_healthy = True

    @asynccontextmanager
    async def running(self, **settings):
        self.notifications = Notifications(
            NotifySettings(**settings), self.rows, self.commit, lambda: now_ms() + self.ahead_ms
        )
        task = asyncio.create_task(self.notifications.run(lambda: self.is_healthy))
        app = web.Application()
        app.add_routes(routes(self.notifications))
        async with TestClient(TestServer(app, host="127.0.0.1")) as self.page:
            try:
                yield self.notifications
            finally:
                task.cancel()
                await asyncio.wait([task])

    def publish(self, *alerts):
        self.notifications.observe(alerts)
        self.commit()

    def commit(self):
        changes = self.notifications.take_changes()
        if self.disk_has_room:
            self.rows = {key: row for key, row in (self.rows | changes).items() if row}
        self.notifications.settled(self.disk_has_room)

    async def status(self):
        return await (await self.page.get("/notifications")).json()


@pytest.fixture
def box():
    return Box()


def low(**fields):
    return alert("urgent_low", at=now_ms(), **fields)


async def test_a_failed_send_is_shown_and_retried_across_a_restart(box, webhook):
    webhook.status = 503
    async with box.running(notify=webhook.address()) as notifications:
        box.publish(low())
        await until(lambda: webhook.attempts >= 3)
        status = await box.status()
        assert notifications.failing == 1 and status["recipients"][0]["problem"] == "HTTP 503"
        assert status["events"][0]["told"] == [] and SECRET not in str(status)
    async with box.running(notify=webhook.address()) as notifications:
        await until(lambda: notifications.failing)
        webhook.status = 200
        await until(lambda: not notifications.failing)
        assert (await box.status())["events"][0]["told"] == ["URL 1 (json)"]
    async with box.running(notify=webhook.address()):
        box.publish(low(subject="ben"))
        await until(lambda: len(webhook.messages) > 1)
    assert [title.split()[1] for title in webhook.titles()] == ["anna,", "ben,"]
    assert webhook.messages[0]["type"] == "failure"


async def test_a_service_that_hangs_delays_no_other(box, webhook):
    async with await asyncio.start_server(lambda *_: asyncio.sleep(600), "127.0.0.1", 0) as silent:
        hanging = f"json://127.0.0.1:{silent.sockets[0].getsockname()[1]}/?rto=600"
        async with box.running(notify=f"{hanging} {webhook.address()}") as notifications:
            box.publish(alert(subject="warned"), low(subject="first"))
            await until(lambda: len(webhook.messages) == 2)
            assert notifications.failing == 0  # its first send is still under way
    assert "first" in webhook.titles()[0]


async def test_a_full_disk_silences_nothing_and_is_itself_a_page(box, webhook):
    async with box.running(notify=f"{webhook.address()} subject=anna") as notifications:
        box.disk_has_room = False
        box.publish(low())
        for _ in range(3):
            notifications.alarm("disk", "The disk is full.")
        await until(lambda: len(webhook.messages) == 2)
        assert "URGENT: vitalmend, monitoring is impaired" in webhook.titles() and not box.rows
        box.disk_has_room = True
        notifications.alarm("disk", None)
        box.commit()
        assert list(box.rows) == [("anna", "anna/low")]
        box.ahead_ms = 5000
        await until(lambda: len(webhook.messages) == 3)
    assert webhook.titles()[-1] == "All clear: vitalmend, monitoring is impaired"


async def test_the_page_acknowledges_snoozes_and_tests(box, webhook):
    async with box.running(notify=webhook.address(), page_url="https://box.example/"):
        box.publish(low(), low(subject="ben"), low(subject="cem"))
        await until(lambda: len(webhook.messages) == 3)
        assert webhook.messages[0]["message"].endswith("https://box.example/#subject=anna")
        anna, ben = ({"subject": who, "event": f"{who}/low"} for who in ("anna", "ben"))
        for action, body, status in (
            ("acknowledge", {"json": anna}, 200),
            ("snooze", {"json": ben | {"minutes": 30}}, 200),
            ("snooze", {"json": ben | {"minutes": 10_000}}, 400),
            ("acknowledge", {"json": anna | {"event": "other"}}, 404),
            ("test", {"data": "{}"}, 415),
        ):
            assert (await box.page.post(f"/notifications/{action}", **body)).status == status
        answer = await box.page.post("/notifications/test", json={})
        assert await answer.json() == [{"name": "URL 1 (json)", "problem": None}]
    box.ahead_ms = 11 * MINUTE
    async with box.running(notify=webhook.address()):
        await until(lambda: len(webhook.messages) == 5)
        box.ahead_ms = 31 * MINUTE
        await until(lambda: len(webhook.messages) == 7)
    assert [title.split(", ")[1] for title in webhook.titles()[4:]] == [
        "URGENT: cem",
        "URGENT: ben",
        "URGENT: cem",
    ]


async def test_the_heartbeat_stops_when_the_box_is_unwell_or_reaches_nobody(box, webhook, caplog):
    def stops():
        return caplog.text.count("no heartbeat")

    heartbeat = {"heartbeat_url": f"{webhook.url}beat", "heartbeat_s": 0.02}
    async with box.running(notify=webhook.address(), **heartbeat) as notifications:
        await until(lambda: webhook.beats >= 2)
        box.is_healthy = False
        await until(stops)
        beats, box.is_healthy, webhook.status = webhook.beats, True, 500
        box.publish(low())
        await until(lambda: notifications.failing and webhook.beats > beats)
        box.ahead_ms = 6 * MINUTE
        await until(lambda: stops() == 2)


def test_a_url_that_apprise_cannot_use_is_refused_at_the_start():
    with pytest.raises(InputError, match="URL 2") as refusal:
        Notifications(NotifySettings(notify=f"json://127.0.0.1/ nosuch://{SECRET}"), {}, None)
    assert SECRET not in str(refusal.value)


def test_a_common_service_loads_alone_and_any_other_still_loads():
    """Nothing is sent: the URLs are only parsed."""
    script = """
import sys
from vitalmend.agent.notify.channel import Channel
from vitalmend.agent.notify.recipients import recipients_in
for urls in sys.argv[1:]:
    channels = [Channel(recipient) for recipient in recipients_in(urls)]
    print("apprise.plugins.matrix" in sys.modules)
"""
    common = (
        "jsons://127.0.0.1/ ntfy://127.0.0.1/topic gotify://127.0.0.1/key hassio://127.0.0.1/key "
        "mailtos://me:word@127.0.0.1?from=me@example.org pover://user@key tgram://1:key/2 "
        f"discord://{'1' * 24}/{'k' * 64} twilio://AC{'a' * 32}:key@15555550100/15555550101"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, common, "form://127.0.0.1/ json://127.0.0.1/"],
        capture_output=True,
        text=True,
    )
    assert run.stdout.split() == ["False", "True"], run.stderr


async def test_the_test_message_needs_no_broker_and_shows_no_url(webhook):
    urls = (
        f"{webhook.address()} name=Dad json://127.0.0.1:{webhook.url.split(':')[2]}wrong/{SECRET}"
    )
    async with command("notify", "--test", "--log-level", "debug", notify=urls) as process:
        assert await process.wait() == 1
    assert process.output == "Dad: sent\nURL 2 (json): failed (HTTP 404)\n"
    assert webhook.titles() == ["Test from vitalmend"] and SECRET not in process.logs
