"""The page must not look well, or current, where it does not know."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect

from tests.web.browser.screen import STEADY, Screen, port_of
from vitalmend.agent.kafka.subjects import send_settings
from vitalmend.stream.readings import Reading
from vitalmend.stream.subjects import SubjectSettings

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_restart_leaves_the_last_ward_in_grey(site, page):
    async with site.worker() as app:
        screen = Screen(site, app, page)
        await screen.feed({"ann": [*STEADY, 50]})
        await screen.open(subject="ann")
        await screen.record_counts()
    await expect(screen("#trouble")).to_contain_text("Not updated since")
    await expect(screen("#link")).to_have_text("Not updating")
    assert await screen.is_grey(".row")
    assert await screen.is_grey("#charts")
    await expect(screen("#open-alerts")).to_contain_text("Urgent low")

    async with site.worker(ready=False, web_port=port_of(app)):
        await expect(screen("#link")).to_have_text("Live")
    assert await screen.counts_seen() == {"Subjects1Urgent1Warning0"}


async def test_a_silent_workers_subjects_stay_in_grey_beside_the_live_ones(site, page):
    async with site.worker() as one, site.worker() as other:
        await site.until(lambda: len(one.readings.partitions) == len(other.readings.partitions))
        await site.feed([site.readings(f"p{n}", [50])[0] for n in range(12)], one, other)
        screen = Screen(site, one, page)
        await screen.open()
        await expect(screen(".row")).to_have_count(12)
        await other.http.stop()
        await expect(screen("#trouble")).to_contain_text("Part of the ward is not updated")
        await expect(screen("#link")).to_have_text("Partly live")
        await expect(screen("#counts")).to_contain_text("Urgent12?")
        grey = await screen(".row.lost bdi").all_inner_texts()
        assert 0 < len(grey) < 12
        assert set(grey) == set(other.readings.engine.streams)


async def test_a_new_urgent_case_is_seen_from_any_page(screen):
    await screen.feed({f"p{n}": [200 if n == 120 else 100] for n in range(1, 214)}, ago=5)
    await screen.open(subject="p1")
    await screen("#next").click()
    await expect(screen(".row bdi").first).to_have_text("p50")

    await screen.feed({"p200": [45], "p120": [100]})
    await expect(screen("#urgent")).to_contain_text("p200Urgent low")
    await expect(screen("#urgent")).to_be_in_viewport()

    await screen("#next").click()
    await expect(screen(".row bdi").first).to_have_text("p100")
    assert "p120" not in await screen(".row bdi").all_inner_texts()  # the first page showed it
    await screen("#urgent a").click()
    await expect(screen("#name")).to_have_text("p200")


async def test_a_page_that_empties_gives_way_to_the_one_before(screen):
    await screen.feed({f"p{n}": [100] for n in range(1, 52)}, ago=5)
    await screen.open()
    await screen("#next").click()
    await expect(screen(".row bdi")).to_have_text(["p51"])
    await screen.feed({"p51": [45]})
    await expect(screen("#shown")).to_have_text("1–50 of 51")
    await expect(screen(".row bdi").first).to_have_text("p51")


async def test_an_episodes_minutes_add_up_to_its_trace(screen):
    # The fills soon rise past 54, but only readings end a low.
    await screen.feed({"ann": [*STEADY, 80, 65, 60, 50, 50, *[None] * 9, 75, 90, *STEADY]})
    await screen.open(subject="ann")
    row = screen(".episode", has_text="Urgent low")
    await expect(row).to_contain_text(re.compile(r"10:00.*55 min"))
    await expect(row.locator(".parts > *")).to_have_text(["10 min measured", "45 min filled"])


async def test_an_open_gap_is_drawn_up_to_now_and_old_figures_are_dated(screen):
    await screen.feed({"ann": [*screen.site.days(1), 90, 70, 52]}, ago=100)
    await screen.open(subject="ann", hours=4)
    await expect(screen("#story")).to_contain_text("has had no reading for 1 h 40 min")
    await expect(screen("#story")).to_contain_text("measured for 93% of the last 24 hours")
    await expect(screen(".row .cover")).to_have_text("93%")
    await expect(screen(".row .open-gap")).to_be_visible()
    await expect(screen("#burden caption")).to_contain_text("ended on Tue 10 Mar, 10:20")
    await expect(screen(".episode").first).to_contain_text("1 h 35 min without data")
    await expect(screen.chart).to_have_accessible_name(re.compile("to Tue 10 Mar, 12:00"))
    assert await screen.painted("hatch", 0.6, 1) > 0.02 > await screen.painted("hatch", 0, 0.55)

    screen.wait(30)
    await expect(screen("#story")).to_contain_text("2 h 10 min")
    await expect(screen.chart).to_have_accessible_name(re.compile("to Tue 10 Mar, 12:30"))


async def test_a_stopped_icu_signal_is_not_green_and_its_burden_is_dated(screen):
    await screen.feed({"bed": [80, 81] * 30}, "map", minutes=1, ago=30 * 60)
    await screen.feed({"bed": [70, 71] * 90}, "heart_rate", minutes=1)
    await screen.open(subject="bed", hours=3)
    assert await screen.painted("range", figure=0) == 0
    assert await screen.painted("range", figure=1) > 0.5
    await expect(screen("#burden caption b")).to_have_text([re.compile("Mon 9 Mar, 06:00")])
    await expect(screen(".row .cover").first).to_have_text("0%")


async def test_the_cursor_finds_no_value_where_there_is_none(screen):
    await screen.feed({"ann": [*STEADY, *[None] * 48, *STEADY]}, ago=120)
    await screen.open(subject="ann", hours=12)
    for share, time in ((0.1, "01:1"), (0.6, "07:1"), (0.95, "11:2")):
        await screen.hover(share)
        await expect(screen("#charts .tip")).to_have_text(re.compile(f"^No data.*10 Mar, {time}"))
    await screen.hover(0.8)
    await expect(screen("#charts .tip")).to_contain_text("110 mg/dL measured")


async def test_episodes_stay_as_they_were_published_when_a_threshold_moves(screen):
    await screen.feed({"ann": [*STEADY, *[65] * 4, *STEADY, *[80] * 4, *STEADY]})
    await screen.open(subject="ann")
    await send_settings(screen.site.kafka, [SubjectSettings("ann", thresholds={"hypo_l1": 90})])
    await expect(screen("#burden")).to_contain_text("Below 90")
    await expect(screen(".episode")).to_have_text([re.compile("down to 65 mg/dL limit 70")])


async def test_an_episode_on_fills_keeps_its_probability_over_a_restart(site, page):
    async with site.worker() as app:
        screen = Screen(site, app, page)
        await screen.feed({"ann": [*STEADY, 90, 75, 66, None, None, None, 65]})
        await screen.open(subject="ann")
        chip = screen(".row .chip", has_text=re.compile(r"^Low, \d+% likely"))
        before = await chip.inner_text()
    async with site.worker() as screen.app:
        await screen.open(subject="ann")
        await expect(chip).to_have_text(before)
        await expect(screen(".episode")).to_contain_text(before.removeprefix("Low, "))


async def test_another_subjects_episodes_open_at_the_top(screen):
    lows = [*[60] * 4, *[100] * 6] * 20
    await screen.feed({"ann": lows, "bob": [*lows, 45]})
    await screen.open(subject="ann")
    await screen(".episode").last.scroll_into_view_if_needed()
    await screen(".row", has_text="bob").click()
    await expect(screen(".episode").first).to_contain_text("under way")
    assert await screen("#episodes").evaluate("list => list.scrollTop") == 0
    await expect(screen("#name")).to_be_in_viewport()


async def test_each_reading_has_its_own_local_time(screen):
    new_york = ZoneInfo("America/New_York")  # its clocks went forward on 8 March
    start = datetime(2026, 3, 7, 8, tzinfo=UTC)
    times = [(start + timedelta(minutes=5 * n)).astimezone(new_york) for n in range(600)]
    readings = [Reading("ann", "glucose", t, 60 if n < 4 else 110) for n, t in enumerate(times)]
    await screen.site.feed(readings, screen.app)
    await screen.open(subject="ann", hours=2, end="2026-03-07T10:00:00Z")
    await expect(screen(".episode")).to_contain_text("Sat 7 Mar, 03:00 UTC−05:00")
    await expect(screen("#zone")).to_have_text("UTC−05:00, then UTC−04:00")
    await screen.hover(0.5)
    await expect(screen("#charts .tip")).to_contain_text("Sat 7 Mar, 04:00")


async def test_two_tabs_agree_on_the_unit(screen):
    await screen.feed({"ann": [108]})
    await screen.open(subject="ann")
    second = await screen.page.context.new_page()
    await second.goto(screen.app.http.url)
    await second.get_by_role("button", name="mmol/L").click()
    await expect(screen("#units [aria-pressed=true]")).to_have_text("mmol/L")
    await expect(screen(".latest b")).to_have_text(["6.0", "6.0"])
