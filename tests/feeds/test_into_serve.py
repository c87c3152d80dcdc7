"""All three feeds inside one `serve` process, from the source to a webhook."""

import asyncio
import json
import time

from hl7.mllp import open_hl7_connection

from tests.feeds.services import PASSWORD, TOKEN, command, logged, serving, until
from tests.inputs.examples import obx, oru
from tests.notify.people import SECRET, Webhook


async def test_each_feed_reaches_a_person_and_a_restart_repeats_nothing(site, share, tmp_path):
    for minutes_ago in range(600, 0, -5):
        site.upload(minutes_ago, 45 if 300 < minutes_ago < 360 else 100 + minutes_ago % 7)
    share.upload(1, 39)
    mistake = site.upload(0, 44)
    sent = time.strftime("%Y%m%d%H%M%S+0000", time.gmtime())
    cuff = oru(obx("150023", "50", "266016"), requested=sent)

    def serve():
        return command(
            *("serve", "--store", tmp_path / "store", "--web-port", 0, "--mllp-port", 0),
            *("--nightscout", f"anna={site.url}", "--interval-s", 0.1, "--log-level", "debug"),
            *("--dexcom", "ben=wearer", "--dexcom-url", share.url, "--display-unit", "mmol"),
            nightscout_token=TOKEN,
            dexcom_password=PASSWORD,
            notify=webhook.address(),
        )

    async with serving(Webhook()) as webhook, asyncio.timeout(300):
        async with serve() as process:
            line = await logged(process, message="listening for HL7")
            reader, writer = await open_hl7_connection("127.0.0.1", line["port"])
            writer.writeblock(cuff.encode())
            assert (await reader.readmessage())["MSA.1"] == "AA"
            writer.close()
            await until(lambda: len(webhook.messages) == 3)
        assert process.returncode == 0
        assert not any(word in process.logs for word in (TOKEN, PASSWORD, SECRET, "anna", "wearer"))
        texts = {message["title"]: message["message"] for message in webhook.messages}
        assert "Glucose 2.4 mmol/L" in texts["URGENT: anna, very low glucose"]
        assert "Glucose under 2.2 mmol/L" in texts["URGENT: ben, very low glucose"]
        assert "50 mmHg" in texts["Warning: CITY|007, low blood pressure"]

        mistake["isValid"] = False
        async with serve() as process:
            await until(lambda: "Withdrawn: anna, very low glucose" in webhook.titles())
        published = [json.loads(line) for line in process.logs.splitlines() if "published" in line]
        assert [entry["count"] for entry in published] == [1]
