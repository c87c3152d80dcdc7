"""Moving about a subject's charts."""

import re

import pytest
from playwright.async_api import expect

from tests.web.browser.screen import STEADY

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_chart_says_that_it_has_stopped_following_and_its_link_keeps_the_zoom(screen):
    await screen.feed({"ann": screen.site.days(1)})
    await screen.open(subject="ann")
    await expect(screen("#past")).to_be_hidden()
    await screen.drag(0.25, 0.5)
    await expect(screen("#past")).to_contain_text("Not following")
    shown = await screen.chart.get_attribute("aria-label")
    await expect(screen.page).to_have_url(re.compile("end="))
    await screen.page.reload()
    await expect(screen.chart).to_have_accessible_name(shown)

    await screen.page.get_by_role("button", name="Back to now").click()
    await expect(screen("#past")).to_be_hidden()
    forecast_end = re.compile("to Tue 10 Mar, 13:00")
    await expect(screen.chart).to_have_accessible_name(forecast_end)


async def test_icu_charts_share_a_cursor_and_show_each_signal_in_its_unit(screen):
    await screen.feed({"bed": [80, 81] * 90}, "map", minutes=1)
    await screen.feed({"bed": [96, 97] * 90}, "spo2", minutes=1)
    await screen.feed({"bed": [98.6, 100.4, 99.0]}, "temperature", minutes=60, ago=30)
    await screen.open(subject="bed")
    await screen.hover(0.5)
    tips = [r"^8. mmHg.*10:30", r"^9. %.*10:30", r"^100\.4 °F.*10:30"]
    await expect(screen("#charts .tip")).to_have_text([re.compile(tip) for tip in tips])
    await screen.hover(0.66)
    await expect(screen("#charts .tip").last).to_contain_text("No data")
    await expect(screen(".row .stream").last).to_contain_text("Temperature99.0°F30 min ago")


async def test_a_clicked_episode_is_marked_and_a_low_is_not_tinted_as_a_gap(screen):
    await screen.feed({"ann": [*STEADY, *[60] * 12, *STEADY, *[None] * 24, *STEADY]})
    await screen.open(subject="ann", hours=7)
    low, gap = (0.17, 0.28), (0.45, 0.71)
    assert await screen.painted("missing", *gap) > 0.9
    assert await screen.painted("range", *gap) == 0
    assert await screen.painted("low", *low) > 0.1 > await screen.painted("missing", *low)

    await screen(".episode").click()
    await expect(screen(".episode")).to_have_attribute("aria-pressed", "true")
    await expect(screen("#charts")).to_have_attribute("data-hours", "2.5")
    assert await screen.painted("ink", 0.29, 0.31) > 0.04  # its outline, from top to bottom


async def test_fingers_zoom_and_move_a_chart(phone):
    await phone.feed({"ann": phone.site.days(2)})
    await phone.open(subject="ann")
    device = await phone.page.context.new_cdp_session(phone.page)

    async def swipe(*steps):
        for number, shares in enumerate(steps):
            places = [await phone.place(share) for share in shares]
            fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            kind = "touchMove" if number else "touchStart"
            await device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        await device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    await swipe((0.4, 0.6), (0.3, 0.7), (0.1, 0.9))
    await expect(phone("#charts")).to_have_attribute("data-hours", "3.0")
    await swipe((0.2,), (0.5,), (0.7,))
    await expect(phone("#past")).to_contain_text(re.compile(r"06:59|07:00"))
    assert await phone.page.evaluate("document.documentElement.scrollWidth") <= 375
