"""The feeds inside `serve`, from a local service to a webhook."""

import asyncio
import json

from hl7.mllp import open_hl7_connection

from benchmarks.box.rig import glucose, history, until
from tests.feeds.services import TOKEN, LocalNightscout, serving
from tests.inputs.examples import obx, oru
from vitalmend.agent.feeds.sink import Payload


async def test_a_site_is_followed_across_a_restart_and_its_low_pages(home, hook):
    async with serving(LocalNightscout()) as site:
        settings = {"nightscout": f"ann={site.url}", "nightscout_token": TOKEN, "notify": hook.url}
        for minutes_ago in range(5, 500, 5):
            site.upload(minutes_ago)
        async with home.serving(**settings):
            await until(lambda: home.values("ann"))
        site.upload(0, 42)
        async with home.serving(**settings) as box:
            await until(lambda: hook.first_with("ann"))
    assert home.values("ann") == [100] * 99 + [42]
    assert box.host.stats.readings == 1


async def test_an_hl7_message_is_on_disk_when_it_is_acknowledged(home, caplog):
    caplog.set_level("INFO", "vitalmend")
    async with home.serving(mllp_port=0, tz="UTC"):
        await until(lambda: any(hasattr(record, "port") for record in caplog.records))
        [port] = (record.port for record in caplog.records if hasattr(record, "port"))
        reader, writer = await open_hl7_connection("127.0.0.1", port)
        writer.writeblock(oru(obx()).encode())
        assert str((await reader.readmessage()).segment("MSA")[1]) == "AA"
        assert [point["value"] for point in home.stored("traces")] == [72]
        writer.close()


async def test_feeds_that_fetch_their_history_do_not_hold_up_a_low(home):
    def singly(readings):
        return [Payload(json.dumps(reading).encode(), None) for reading in readings]

    async with home.serving() as box:
        weeks = [singly(history(f"p{number}", home.now, 1500)) for number in range(4)]
        await asyncio.gather(*map(box.send, [*weeks, singly([glucose("ann", home.now, 42)])]))
    subjects = [point["subject"] for point in home.stored("traces")]
    assert subjects.index("ann") < subjects.index("p3")
    assert len(home.values("p3")) == len(weeks[3])
