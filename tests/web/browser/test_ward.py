"""Finding people in the ward, and the weekly review."""

import re

import pytest
from playwright.async_api import expect

from tests.web.browser.screen import STEADY

pytestmark = pytest.mark.asyncio(loop_scope="module")

# The WCAG contrast of an element's text, on all the backgrounds behind it.
CONTRAST = """(node) => {
    const ctx = new OffscreenCanvas(1, 1).getContext("2d");
    const luminance = (colours) => {
        for (const colour of colours) {
            ctx.fillStyle = colour;
            ctx.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = [...ctx.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
            .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = [];
    for (let at = node; at; at = at.parentElement) {
        behind.unshift(getComputedStyle(at).backgroundColor);
    }
    const ratio = luminance(behind) / luminance([getComputedStyle(node).color]);
    return Math.max(ratio, 1 / ratio);
}"""


async def test_the_weekly_review_says_whom_to_call_and_why(screen):
    week = screen.site.days(7)
    await screen.feed(
        {
            "well": week,
            "new": week[:288],
            "high": [level + 100 for level in week],
            "recovered": [*week, 65, *[45] * 12, 65, *STEADY],
        }
    )
    await screen.feed({"bed": [80, 81]}, "map", minutes=1)
    await screen.open(subject="well")
    await screen.page.get_by_role("button", name="This week").click()
    reasons = ["1 level 2 low", "Time in range is", "Coverage is 14.3%", "No reason to call"]
    await expect(screen(".row .reason")).to_contain_text(reasons)
    await expect(screen(".row bdi")).to_have_text(["recovered", "high", "new", "well"])
    await expect(screen("#counts")).to_contain_text("To call3")

    await screen(".row", has_text="high").click()
    await screen.page.reload()
    await expect(screen("#views [aria-pressed=true]")).to_have_text("This week")
    screen.wait(4 * 24 * 60)
    await expect(screen(".row", has_text="well")).to_contain_text("Coverage is 42.9%")


async def test_the_lowest_comes_first_and_numbers_count_as_numbers(screen):
    await screen.feed({"a": [53], "b": [40], "p10": [100], "p2": [100]})
    await screen.open()
    await expect(screen(".row bdi")).to_have_text(["b", "a", "p2", "p10"])


async def test_search_ignores_accents_and_puts_an_exact_match_first(screen):
    composed, decomposed = "Zoë", "Zoe\N{COMBINING DIAERESIS} Berg"
    await screen.feed({composed: [100], decomposed: [45], "Søren": [100]})
    await screen.open()
    for typed, found in (
        ("zoe", [composed, decomposed]),
        ("soren", ["Søren"]),
        ("ZOË B", [decomposed]),
    ):
        await screen("#search").fill(typed)
        await expect(screen(".row bdi")).to_have_text(found)


async def test_a_row_shows_every_alert_with_its_cause_in_readable_colours(screen):
    await screen.feed({"ann": [*screen.site.days(1), *[200] * 144, *[45] * 48]})
    await screen.feed({"ann": [5.5]})
    await screen.open(subject="ann")
    for text in ("Urgent low", "Extended low", "Very low", "time below 54", "probably mmol/L"):
        await expect(screen(".row")).to_contain_text(text)
    await expect(screen("#open-alerts")).to_contain_text("limit of 54 mg/dL, since Tue 10 Mar")
    for scheme in ("light", "dark"):
        await screen.page.emulate_media(color_scheme=scheme)
        ratios = await screen.page.evaluate(
            f"[...document.querySelectorAll('.chip')].map({CONTRAST})"
        )
        assert min(ratios) >= 4.5


async def test_the_keyboard_keeps_its_place_on_next(screen):
    await screen.feed({f"p{n}": [100] for n in range(60)})
    await screen.open(subject="p1")
    await screen("#next").press("Enter")
    await expect(screen("#shown")).to_have_text("51–60 of 60")
    await expect(screen("#next")).to_be_focused()


async def test_the_ward_fits_a_phone_and_a_subject_leads_back_to_it(phone):
    long = "a long name that differs only at its very end, " * 2
    await phone.feed({f"{long}{n}": [100] for n in range(110)})
    await phone.open()
    await phone("#next").tap()
    await expect(phone("#shown")).to_have_text("51–100 of 110")
    await expect(phone(".row").first).to_be_in_viewport(ratio=1)
    overflowing = await phone("#ward, .row, .row bdi, .stream").evaluate_all(
        "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth).length"
    )
    assert overflowing == 0

    chosen = phone(".row").nth(30)
    await chosen.tap()
    await expect(phone("#name")).to_have_text(re.compile("80$"))
    await expect(phone("#name")).to_be_in_viewport()
    await phone("#back").tap()
    await expect(chosen).to_be_in_viewport()
