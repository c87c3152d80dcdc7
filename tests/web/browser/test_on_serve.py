"""The page of `vitalmend serve`, which has no Kafka and sends its own notifications."""

import time

import pytest
from playwright.async_api import expect

from benchmarks.box import rig

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_urgent_low_is_shown_sent_and_acknowledged(tmp_path, page):
    async with rig.webhook() as hook, rig.Server(tmp_path / "store", hook) as server:
        await page.goto(server.url)
        await expect(page.locator("#no-rows")).to_have_text("No readings have come yet.")
        await server.store_readings(rig.glucose("ann", time.time(), 45))
        await expect(page.locator("#link")).to_have_text("Live")
        await expect(page.locator("#open-alerts")).to_contain_text("Urgent low")
        await expect(page.locator("#notifications")).to_contain_text("Sent to")
        await page.get_by_role("button", name="Acknowledge").click()
        await expect(page.locator("#notifications")).to_contain_text("Acknowledged.")
    await expect(page.locator("#trouble")).to_contain_text("vitalmend does not answer")
