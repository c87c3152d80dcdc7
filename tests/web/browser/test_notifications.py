"""Answering a notification from the page of `serve`, and from that of `notify`."""

import time

import pytest
from playwright.async_api import expect

from benchmarks.box import rig
from tests.feeds.services import serving
from tests.notify.people import SECRET, Webhook
from tests.notify.test_on_kafka import low, notifying, publish

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_failing_send_is_shown_and_a_low_is_acknowledged_and_snoozed(page, tmp_path):
    async with rig.webhook() as hook, rig.Server(tmp_path / "store", hook) as server:
        hook.is_down = True
        await server.store_readings(rig.glucose("<b>anna</b>", time.time(), 45))
        await page.goto(server.url)
        panel = page.get_by_role("region", name="Notifications")
        await expect(panel).to_contain_text("<b>anna</b>, very low glucose")
        await expect(panel.get_by_role("alert")).to_contain_text("(HTTP 503)")
        hook.is_down = False
        await expect(panel).to_contain_text("Sent to URL 1 (json).")
        await expect(panel.get_by_role("alert")).to_be_hidden()
        await panel.get_by_role("button", name="Acknowledge").click()
        await expect(panel).to_contain_text("Acknowledged.")
        await panel.get_by_role("button", name="Snooze 2 h").click()
        await expect(panel).to_contain_text("Snoozed for another")
        await panel.get_by_role("button", name="Send a test").click()
        await expect(panel).to_contain_text("test sent")
        assert hook.first_with("Test from vitalmend")


async def test_the_page_of_notify_asks_for_its_token_and_acknowledges(page, embedded):
    async with (
        serving(Webhook()) as hook,
        notifying(embedded, hook, web_token=SECRET * 2) as notify,
    ):
        await publish(embedded, low("anna"))
        await page.goto(notify.url)
        await page.get_by_label("Token").fill(SECRET * 2)
        await page.get_by_role("button", name="Open").click()
        await page.get_by_role("button", name="Acknowledge").click()
        await expect(page.get_by_role("listitem")).to_contain_text("Acknowledged.")
        await expect(page.get_by_label("Token")).to_be_hidden()
