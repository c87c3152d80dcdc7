"""The schemas, the examples, and the Compose file's feed."""

import asyncio
import json
import os
import random
import runpy
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator

from vitalmend.agent.cli import main
from vitalmend.agent.kafka.subjects import send_settings
from vitalmend.agent.schemas import TYPES
from vitalmend.stream.subjects import SubjectSettings

ROOT = Path(__file__).parents[2]
SCHEMAS = ROOT / "docs/schemas"


def validator(topic):
    schema = json.loads((SCHEMAS / f"{topic}.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@asynccontextmanager
async def script(path, *arguments, **environment):
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        ROOT / path,
        *arguments,
        stdout=subprocess.PIPE,
        env=os.environ | environment,
    )
    try:
        async with asyncio.timeout(60):
            yield process.stdout
    finally:
        process.kill()
        await process.communicate()


def test_the_committed_schemas_are_the_generated_ones(tmp_path):
    assert CliRunner().invoke(main, ["schema", "--out", str(tmp_path)]).exit_code == 0
    made, kept = ({f.name: f.read_text() for f in at.iterdir()} for at in (tmp_path, SCHEMAS))
    assert made == kept, "run `vitalmend schema --out docs/schemas`"
    assert (
        CliRunner().invoke(main, ["schema", "vitals.alerts"]).output == kept["alerts.schema.json"]
    )
    assert CliRunner().invoke(main, ["schema", "alarms"]).exit_code == 2


def test_the_asyncapi_document_meets_the_specification():
    npm = shutil.which("npm")
    modules = npm and subprocess.check_output([npm, "root", "--global"], text=True).strip()
    if not modules or not (specs := Path(modules, "@asyncapi/specs/schemas")).is_dir():
        pytest.skip("needs `npm install --global @asyncapi/specs`")
    document = json.loads((SCHEMAS / "asyncapi.json").read_text())
    specification = json.loads((specs / f"{document['asyncapi']}-without-$id.json").read_text())
    Draft7Validator(specification).validate(document)


async def test_what_is_on_each_topic_meets_its_schema(site):
    values = [*site.days(1), 80, None, None, 60, "low", 50, *[None] * 20, *[120] * 14]
    async with site.worker() as app:
        await send_settings(site.kafka, [SubjectSettings("ann", "older", {"hypo_l1": 80})])
        await site.feed(site.readings("ann", values) + site.readings("bob", [5.5]), app)
    for topic in TYPES:
        messages = [json.loads(record.value) for record in await site.records(topic)]
        assert messages, topic
        check = validator(topic)
        for message in messages:
            check.validate(message)
        assert not check.is_valid(messages[0] | {"subject": 7})
    assert not validator("subjects").is_valid({"thresholds": {"hypo": 80}})


async def test_the_follower_ends_with_the_agents_trace_whatever_the_order(site):
    on_time = site.readings("ann", [*[110] * 12, None, None, None, *[125] * 4])
    late = site.readings(
        "ann", [131], end=on_time[11].time + (on_time[2].time - on_time[0].time) * 1.1
    )
    async with site.worker() as app:
        await site.feed(on_time + late + site.readings("bob", [99]), app)
        [stream] = (await site.ask(app, "subject", subject="ann"))["subject"]["streams"]
    messages = [json.loads(r.value) for r in await site.records("traces") if r.key == b"ann"]
    assert "retracted" in {message["status"] for message in messages}

    trace = runpy.run_path(str(ROOT / "examples/follow_trace.py"))["Trace"]()
    for message in random.Random(1).sample(messages * 2, 2 * len(messages)):
        trace.apply(message)
    assert [point["value"] for point in trace.points("glucose")] == stream["points"]["levels"]

    async with script("examples/follow_trace.py", site.kafka.broker, "ann") as output:
        lines = [(await output.readline()).split() for _ in messages]
    assert [line[2].decode() for line in lines] == [message["status"] for message in messages]


def test_the_replay_recipe_passes():
    vitalmend = {"VITALMEND": str(Path(sys.executable).with_name("vitalmend"))}
    command = [sys.executable, "-m", "pytest", "-q", ROOT / "examples/test_with_replay.py"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | vitalmend)
    assert result.returncode == 0, result.stdout
    assert "5 passed" in result.stdout


async def test_the_compose_feed_fills_a_ward(site):
    async with script("deploy/simulated_feed.py", VITALMEND_BROKER=site.kafka.broker) as output:
        assert b"SIMULATED" in await output.readline()
    readings = [json.loads(r.value) for r in await site.records("readings") if r.value]
    assert {reading["source"] for reading in readings} == {"simulated"}
    assert {"glucose", "map"} <= {reading["signal"] for reading in readings}
