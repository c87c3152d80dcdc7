"""The page as Chromium and Firefox print it."""

import asyncio
import base64
import re
import shutil
import subprocess
from itertools import count

import aiohttp
import pytest
from playwright.async_api import async_playwright

# Firefox would otherwise call its maker's services.
FIREFOX_OFFLINE = """
user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("network.proxy.type", 0);
"""


def installed(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


async def by_chromium(page):
    path = installed("chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, timeout=120_000)
        tab = await browser.new_page()
        await tab.goto(page.as_uri(), timeout=120_000)
        return await tab.pdf(format="A4")


async def by_firefox(page):
    """Through WebDriver BiDi, which Firefox speaks with no driver."""
    (profile := page.parent / "profile").mkdir()
    (profile / "user.js").write_text(FIREFOX_OFFLINE)
    flags = "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"
    firefox = await asyncio.create_subprocess_exec(
        installed("firefox-esr", "firefox"), *flags, stderr=subprocess.PIPE
    )
    try:
        async with asyncio.timeout(240), aiohttp.ClientSession() as http:
            async for line in firefox.stderr:
                if address := re.search(r"ws://\S+", line.decode()):
                    break
            socket = await http.ws_connect(f"{address[0]}/session", max_msg_size=0)
            numbers = count()

            async def call(method, **params):
                await socket.send_json({"id": next(numbers), "method": method, "params": params})
                return (await socket.receive_json())["result"]

            await call("session.new", capabilities={})
            tab = await call("browsingContext.create", type="tab")
            await call("browsingContext.navigate", url=page.as_uri(), wait="complete", **tab)
            a4 = {"width": 21, "height": 29.7}
            return base64.b64decode((await call("browsingContext.print", page=a4, **tab))["data"])
    finally:
        firefox.terminate()
        await firefox.communicate()


@pytest.mark.parametrize("printed", [by_chromium, by_firefox])
async def test_every_printed_page_says_whose_it_is(table, run, tmp_path, printed):
    pdftotext = installed("pdftotext")
    files = [
        table([110, 150, 190, 150] * 24 * 60, 15, subject="Ann Long"),
        table([80] * 96 * 12, 15, signal="map", subject="Bed 4"),
    ]
    (page := tmp_path / "report.html").write_bytes(run(*files, "--html").stdout_bytes)
    (pdf := tmp_path / "report.pdf").write_bytes(await printed(page))
    text = await asyncio.to_thread(subprocess.check_output, [pdftotext, "-layout", pdf, "-"])
    overview, *pages = text.decode().split("\f")[:-1]

    assert "Burden report: 2 subjects" in overview
    heads = [" ".join(page.split()[:12]) for page in pages]
    ann = [head for head in heads if head.startswith("Ann Long · Glucose · 2027-01-04 00:00 to")]
    bed = [head for head in heads if re.match("Bed 4 · Mean arterial pressure · 2027-01-04", head)]
    assert heads == ann + bed
    assert min(len(ann), len(bed)) >= 2
    # January is folded on the screen.
    assert len(re.findall(r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) 2027-", "".join(pages))) == 60 + 12
    if printed is by_chromium:  # Firefox has no margin boxes, and numbers pages from its dialog
        assert all(f"Page {n} of {len(pages) + 1}" in page for n, page in enumerate(pages, 2))
