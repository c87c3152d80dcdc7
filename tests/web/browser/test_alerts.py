"""Forecasts, and the alerts that are no glucose episode."""

import re
from datetime import timedelta

import pytest
from playwright.async_api import expect

from tests.web.browser.screen import STEADY
from vitalmend.stream.readings import Reading

pytestmark = pytest.mark.asyncio(loop_scope="module")

FALL = [140, 128, 115, 101, 88, 74]


async def test_a_forecast_is_drawn_apart_and_a_silence_gives_the_chance_of_a_low(screen):
    await screen.feed({"ann": [*STEADY * 3, *FALL]})
    await screen.open(subject="ann", hours=3)
    await expect(screen("#open-alerts")).to_contain_text(
        re.compile(r"Low soon, >?\d+% likely.*expected at 12:")
    )
    await expect(screen("#story")).to_contain_text(re.compile(r"Forecast: .* begins by 13:00"))
    assert await screen.painted("forecast", 0.7, 1) > 0 == await screen.painted("forecast", 0, 0.6)
    assert await screen.painted("ink", 0.7, 1) == await screen.painted("fill") == 0
    await screen.hover(0.83)
    await expect(screen("#charts .tip")).to_contain_text(re.compile("forecast, not a reading"))
    await expect(screen(".row .latest b")).to_have_text("74")

    screen.wait(25)
    await expect(screen(".row .chip.urgent")).to_have_text(
        re.compile(r"No data, >?\d+% chance of a low now")
    )
    screen.wait(60)
    await expect(screen("#forecast-key")).to_be_hidden()
    await expect(screen("#story")).not_to_contain_text("Forecast")


async def test_each_bedside_alert_is_named_with_its_signal_and_limit(screen):
    await screen.feed({"bed": [96] * 10 + [84, 83] * 5}, "spo2", minutes=1)
    await screen.feed({"bed": [120, 85]}, "sbp_cuff", minutes=15)
    await screen.feed({"bed": [98.6, 103.0]}, "temperature", minutes=60)
    await screen.open(subject="bed")
    for name, cause in (
        ("Desaturation", "Oxygen saturation past its limit of"),
        ("Low systolic", "Systolic cuff pressure past its limit of 90 mmHg"),
        ("Fever", "Temperature past its limit of 102.4 °F"),
    ):
        await expect(screen(".row")).to_contain_text(name)
        await expect(screen("#open-alerts li", has_text=name).first).to_contain_text(cause)
    await expect(screen(".episode", has_text="Fever")).to_contain_text("up to 103.0 °F")


async def test_a_low_on_a_second_sensor_names_it_beside_the_well_looking_trace(screen):
    times = [screen.site.now - timedelta(minutes=5 * ago) for ago in range(12, -1, -1)]
    readings = [
        Reading("ann", "glucose", time - timedelta(seconds=early), level, source=source)
        for time in times
        for source, early, level in (("left", 70, 120), ("right", 0, 50))
    ]
    await screen.site.feed(readings, screen.app)
    await screen.open(subject="ann")
    await expect(screen(".row .latest b")).to_have_text("120")
    await expect(screen(".row")).to_contain_text("Sensors disagree")
    await expect(screen(".row")).to_contain_text("Urgent low: 50 mg/dL on right")
