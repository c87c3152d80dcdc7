"""What the feeds and the notifications cost inside a `serve` process, in its own CPU time.

python -m benchmarks.box.feeds
"""

import asyncio
import tempfile
import time
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer
from hl7.mllp import open_hl7_connection

from benchmarks.box import rig
from vitalmend.agent.feeds.mllp import listen_on

SITES, POLLS, MESSAGES = 5, 200, 1000


async def polling(folder: Path) -> dict[str, float]:
    """Five sites with a week each, polled far faster than usual."""
    now_ms, latest_pages = int(time.time()) * 1000, 0
    week = [
        {"type": "sgv", "sgv": 110 + back % 40, "date": now_ms - back * 300_000, "device": "xDrip"}
        for back in range(2016)
    ]

    async def entries(request: web.Request) -> web.Response:
        nonlocal latest_pages
        latest_pages += "find[date][$lte]" not in request.query  # one for each poll
        since = int(request.query["find[date][$gte]"])
        until = int(request.query.get("find[date][$lte]", now_ms))
        found = [entry for entry in week if since <= entry["date"] <= until]
        return web.json_response(found[: int(request.query["count"])])

    application = web.Application()
    application.router.add_get("/{site}/api/v1/entries.json", entries)
    async with TestServer(application, host="127.0.0.1") as site, rig.webhook() as hook:
        sites = ",".join(f"p{n}={site.make_url(f'/{n}')}" for n in range(SITES))
        async with rig.Server(folder, hook, ["--nightscout", sites, "--interval-s", "0.2"]) as box:
            await rig.until(lambda: latest_pages >= 10 * SITES)
            before_s, first = box.cpu_s, latest_pages
            await rig.until(lambda: latest_pages >= first + POLLS)
            return {
                "Nightscout: CPU ms for a poll": 1000 * (box.cpu_s - before_s) / POLLS,
                "Nightscout: peak MB with five sites": box.peak_mb,
            }


async def mllp(folder: Path) -> dict[str, float]:
    """One monitor's messages of three values, each sent after the last one's answer."""
    with listen_on("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    async with rig.Server(folder, flags=["--mllp-port", str(port)]) as box:
        reader, writer = await open_hl7_connection("127.0.0.1", port)
        before_s, now_s = box.cpu_s, time.time()
        for number in range(MESSAGES):
            at = time.strftime("%Y%m%d%H%M%S+0000", time.gmtime(now_s - 60 * (MESSAGES - number)))
            segments = [
                f"MSH|^~\\&|MONITOR|ICU|||{at}||ORU^R01|{number}|P|2.6",
                "PID|||7^^^CITY^MR",
                f"OBR|1|||monitoring|||{at}",
                *(
                    f"OBX|1|NM|{code}^^MDC||{value + number % 5}||||||R"
                    for code, value in (("147842", 70), ("150035", 85), ("151578", 14))
                ),
            ]
            writer.writeblock("\r".join(segments).encode())
            assert (await reader.readmessage())["MSA.1"] == "AA"
        writer.close()
        return {"MLLP: CPU ms for a message": 1000 * (box.cpu_s - before_s) / MESSAGES}


async def paging(folder: Path, people: int) -> dict[str, float]:
    """Everyone has an urgent low at once, and nobody acknowledges it."""
    async with rig.webhook() as hook, rig.Server(folder, hook) as box:
        before_s = box.cpu_s
        await box.store_readings([rig.glucose(f"p{n}", time.time(), 45) for n in range(people)])
        await rig.until(lambda: len(hook.pages) >= people)
        paged_s = box.cpu_s
        await asyncio.sleep(20)
        return {
            f"{people} lows: CPU ms for each page": 1000 * (paged_s - before_s) / people,
            f"{people} lows: % of a core while open": 100 * (box.cpu_s - paged_s) / 20,
        }


async def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rig.show(await polling(folder / "polling"))
        rig.show(await mllp(folder / "mllp"))
        for people in (20, 1000):
            rig.show(await paging(folder / f"paging-{people}", people))


if __name__ == "__main__":
    asyncio.run(main())
