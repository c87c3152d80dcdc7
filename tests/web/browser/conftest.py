"""The page in headless Chromium. A file's tests share one browser, and so one event loop."""

import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.web.browser.screen import Screen
from tests.web.conftest import embedded_site

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP = {"viewport": {"width": 1400, "height": 900}}
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=30_000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def new_page(browser):
    """Opens pages that must raise no error, break no policy and ask no other host."""
    problems = []

    async def open_page(**options):
        context = await contexts.enter_async_context(await browser.new_context(**options))
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        context.on("request", lambda it: "//127.0.0.1:" in it.url or problems.append(it.url))
        return await context.new_page()

    async with AsyncExitStack() as contexts:
        yield open_page
    assert problems == []


@pytest_asyncio.fixture(loop_scope="module")
async def page(new_page):
    return await new_page(**DESKTOP)


@pytest_asyncio.fixture(loop_scope="module")
async def site():
    async with embedded_site() as opened:
        yield opened


@pytest_asyncio.fixture(loop_scope="module")
async def screen(site, page):
    async with site.worker() as app:
        yield Screen(site, app, page)


@pytest_asyncio.fixture(loop_scope="module")
async def phone(site, new_page):
    async with site.worker() as app:
        yield Screen(site, app, await new_page(**PHONE))
