"""Answering a notification from the page of `serve`."""

import time

import pytest
from playwright.async_api import expect

from benchmarks.box import rig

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
