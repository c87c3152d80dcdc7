import asyncio
import os
import sys
from pathlib import Path

from tests.kafka.rig import PATIENCE_S

EXAMPLE = Path(__file__).parents[2] / "examples" / "faust_app.py"


async def test_an_ordinary_faust_app_gets_typed_messages(kafka, tmp_path):
    days = [slot for slot in range(900) if slot not in (500, 501)]
    async with kafka.worker() as worker:
        await kafka.send(kafka.glucose("ann", days) + kafka.glucose("ann", range(900, 905), 60))
        await kafka.settle(worker)
    environment = os.environ | {
        "VITALMEND_BROKER": kafka.settings.broker,
        "VITALMEND_TOPIC_PREFIX": kafka.settings.topic_prefix,
    }
    command = sys.executable, EXAMPLE, "worker", "--without-web"
    app = await asyncio.create_subprocess_exec(
        *command, stderr=asyncio.subprocess.PIPE, env=environment, cwd=tmp_path
    )
    unseen = {"'ann': fill at 17:40", "'ann': alert hypo_l1 started", "'ann': embedding of"}
    try:
        async with asyncio.timeout(PATIENCE_S):
            while unseen:
                line = (await app.stderr.readline()).decode()
                print(line, end="")  # shown if the test fails
                assert line, "the app ended"
                unseen = {start for start in unseen if start not in line}
    finally:
        app.kill()
        await app.wait()
