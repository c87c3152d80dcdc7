"""A first look round the page, with ordinary and hostile subjects, and its lock."""

import re
from datetime import timedelta

import pytest
from playwright.async_api import expect

from tests.web.browser.screen import Screen, port_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

TOKEN = "a-token-for-the-tests"


async def test_the_ward_and_a_subject_follow_the_data(site, page):
    low = [90, 75, 66, *[None] * 5, 62, 65, 80, 95, *[108] * 12]
    async with site.worker() as app:
        screen = Screen(site, app, page)
        await page.goto(app.http.url)
        await expect(page.locator("#no-rows")).to_have_text("No readings have come yet.")
        ann, bob = site.readings("ann", site.days(2) + low), site.readings("bob", [99] * 12)
        await site.feed(ann, app)
        await expect(page.locator("#name")).to_have_text("ann")
        await site.feed(bob, app)

        await expect(page.locator("#story")).to_contain_text("25 min more was filled")
        await expect(page.locator("#burden")).to_contain_text("Below 70")
        below_70 = page.locator("#burden tr", has_text="Below 70")
        await expect(below_70).to_contain_text(re.compile(r"\d\.\d–\d\.\d%"))
        await expect(page.locator("#drift svg")).to_have_count(2)
        assert await screen.painted("fill") > 0

        await page.get_by_role("button", name="mmol/L").click()
        await expect(page.locator("#charts .latest")).to_have_text(re.compile(r"^6\.0.*mmol/L"))
        await expect(page.locator("#burden")).to_contain_text("Below 3.9")

        charts = page.locator("#charts")
        await page.get_by_role("button", name="7 d").click()
        await expect(charts).to_have_attribute("data-hours", "168.0")
        await screen.drag(0.75, 0.875)
        await expect(charts).to_have_attribute("data-hours", re.compile(r"^2[01]\."))
        assert await screen.painted("fill") == 0

        await page.locator(".episode", has_text=re.compile("^Low")).click()
        await screen.hover(0.45)
        await expect(charts.locator(".tip")).to_contain_text(re.compile("filled.*90% interval"))

        await page.locator(".row", has_text="bob").click()
        await expect(page.locator("#charts .latest")).to_contain_text("5.5")
        site.now += timedelta(minutes=5)
        await site.feed(site.readings("bob", [45], end=site.now), app)
        await expect(page.locator("#open-alerts")).to_contain_text("Urgent low")
        await expect(page.locator(".row").first).to_contain_text(re.compile(r"^bob.*2\.5"))

    await expect(page.locator("#trouble")).to_contain_text("Not updated since")


async def test_names_stay_text_and_every_kind_of_subject_opens(site, page):
    subjects = {
        '<img src=x onerror="document.title=1">': ("glucose", [100, "high"]),
        "../a b+c&d=e#f?%41": ("map", [70, 71]),
        "__proto__": ("glucose", [5.5]),
        "患者 ✚ " + "x" * 240: ("spo2", [97, 98]),
        "cuff": ("map_cuff", [80, None, None, 60]),
    }
    async with site.worker() as app:
        for name, (signal, values) in subjects.items():
            await site.feed(site.readings(name, values, signal), app)
        await page.goto(app.http.url)
        for name in subjects:
            await page.locator(".row", has=page.get_by_text(name, exact=True)).click()
            await expect(page.locator("#name")).to_have_text(name)
            await expect(page).to_have_title(f"{name} · vitalmend")
            if name == "__proto__":
                await expect(page.locator("#open-alerts")).to_contain_text("probably mmol/L")
            else:
                await expect(page.locator("#charts canvas")).to_have_count(1)
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert await page.locator("main img").count() == 0

        await page.goto(f"{app.http.url}#subject=nobody")
        await expect(page.locator("#story")).to_have_text("There is no such subject.")


async def test_the_token_opens_a_ward_that_can_be_paged_and_searched(site, page):
    async with site.worker(web_token=TOKEN) as app:
        await site.feed([site.readings(f"p{n:02}", [100])[0] for n in range(60)], app)
        await page.goto(app.http.url)
        await page.fill("#token", "wrong")
        await page.keyboard.press("Enter")
        await expect(page.locator("#refused")).to_be_visible()
        await page.fill("#token", TOKEN)
        await page.keyboard.press("Enter")
        await expect(page.locator("#shown")).to_have_text("1–50 of 60")
        await page.get_by_role("button", name="Next").click()
        await expect(page.locator("#shown")).to_have_text("51–60 of 60")
        await page.fill("#search", "P07")
        await expect(page.locator(".row bdi")).to_have_text(["p07"])
        assert TOKEN not in page.url
        assert await page.context.cookies() == []


async def sign_in(page):
    await page.fill("#token", TOKEN)
    await page.keyboard.press("Enter")


async def test_the_page_works_with_storage_blocked(site, page):
    await page.add_init_script(
        """for (const area of ["localStorage", "sessionStorage"]) {
            Object.defineProperty(window, area, { get() { throw new DOMException("denied"); } });
        }"""
    )
    async with site.worker(web_token=TOKEN) as app:
        await site.feed(site.readings("ann", [108]), app)
        await page.goto(app.http.url)
        await sign_in(page)
        await expect(page.locator("#link")).to_have_text("Live")
        await page.get_by_role("button", name="mmol/L").click()
        await expect(page.locator(".row .latest b")).to_have_text("6.0")


async def test_a_tab_that_is_locked_again_holds_nothing_of_the_ward(site, page):
    async with site.worker(web_token=TOKEN) as app:
        await site.feed(site.readings("ann-lee", [108, 50]), app)
        await page.goto(app.http.url)
        await sign_in(page)
        await expect(page.locator("#name")).to_have_text("ann-lee")
    async with site.worker(web_token=f"not-{TOKEN}", web_port=port_of(app)):
        await expect(page.locator("#link")).to_have_text("Locked")
        assert "ann-lee" not in await page.content()
