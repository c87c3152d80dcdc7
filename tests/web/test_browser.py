"""The page in headless Chromium."""

import re
import shutil
from datetime import timedelta

import pytest
from playwright.async_api import async_playwright, expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect.set_options(timeout=30_000)

# The pixels of the first chart that have the fills' violet.
VIOLET = """() => {
    const canvas = document.querySelector("#charts canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
        count += data[at + 3] > 0 && data[at + 2] - data[at + 1] > 100 && data[at] > data[at + 1];
    }
    return count;
}"""


@pytest.fixture
async def page():
    problems = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        page.on("request", lambda it: "//127.0.0.1:" in it.url or problems.append(it.url))
        yield page
        await browser.close()
    assert problems == []


async def test_the_ward_and_a_subject_follow_the_data(site, page):
    low = [90, 75, 66, *[None] * 5, 62, 65, 80, 95, *[108] * 12]
    async with site.worker() as app:
        await page.goto(app.http.url)
        await expect(page.locator("#no-rows")).to_have_text("No readings have come yet.")
        ann, bob = site.readings("ann", site.days(2) + low), site.readings("bob", [99] * 12)
        await site.feed(ann, app)
        await expect(page.locator("#name")).to_have_text("ann")
        await site.feed(bob, app)

        await expect(page.locator("#story")).to_contain_text("25 min more was filled")
        await expect(page.locator("#burden")).to_contain_text("Below 70")
        await expect(page.locator("#drift svg")).to_have_count(2)
        assert await page.evaluate(VIOLET) > 20

        await page.get_by_role("button", name="mmol/L").click()
        await expect(page.locator("#charts .latest")).to_have_text(re.compile(r"^6\.0.*mmol/L"))
        await expect(page.locator("#burden")).to_contain_text("Below 3.9")

        charts = page.locator("#charts")
        await page.get_by_role("button", name="7 d").click()
        await expect(charts).to_have_attribute("data-hours", "168.0")
        box = await charts.locator(".u-over").bounding_box()
        await page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + 99)
        await page.mouse.down()
        await page.mouse.move(box["x"] + 0.875 * box["width"], box["y"] + 99, steps=4)
        await page.mouse.up()
        await expect(charts).to_have_attribute("data-hours", re.compile(r"^2[01]\."))
        assert await page.evaluate(VIOLET) == 0

        await page.locator(".episode", has_text=re.compile("^Low")).click()
        box = await charts.locator(".u-over").bounding_box()
        await page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 99)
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
            if name == "__proto__":
                await expect(page.locator("#story")).to_contain_text("probably mmol/L")
            else:
                await expect(page.locator("#charts canvas")).to_have_count(1)
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert await page.locator("main img").count() == 0
        assert await page.title() == "vitalmend"

        await page.goto(f"{app.http.url}#subject=nobody")
        await expect(page.locator("#story")).to_have_text("No worker holds this subject.")


async def test_the_token_opens_a_ward_that_can_be_paged_and_searched(site, page):
    token = "a-token-for-the-tests"
    async with site.worker(web_token=token) as app:
        await site.feed([site.readings(f"p{n:02}", [100])[0] for n in range(60)], app)
        await page.goto(app.http.url)
        await page.fill("#token", "wrong")
        await page.keyboard.press("Enter")
        await expect(page.locator("#refused")).to_be_visible()
        await page.fill("#token", token)
        await page.keyboard.press("Enter")
        await expect(page.locator("#shown")).to_have_text("1–50 of 60")
        await page.get_by_role("button", name="Next").click()
        await expect(page.locator("#shown")).to_have_text("51–60 of 60")
        await page.fill("#search", "P07")
        await expect(page.locator(".row bdi")).to_have_text(["p07"])
        assert token not in page.url
        assert await page.context.cookies() == []
