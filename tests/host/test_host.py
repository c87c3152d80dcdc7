import json
import random
from datetime import UTC, datetime

import pytest

from vitalmend.agent.host import backlog as backlog_module
from vitalmend.agent.host.backlog import Backlog
from vitalmend.agent.host.host import Host
from vitalmend.agent.host.records import BATCH_READINGS, PlainRecord, subjects_in
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.readings import Fault, UnusableError

NOW = 1_800_000_000_000


def reading(subject, minutes_ago=0, value=100):
    time = datetime.fromtimestamp(NOW / 1000 - 60 * minutes_ago, UTC).isoformat()
    return {"subject": subject, "signal": "glucose", "time": time, "value": value}


def history(subject, count):
    return [reading(subject, 5 * ago) for ago in range(count, 0, -1)]


def records(*documents):
    return [PlainRecord(n, NOW, None, json.dumps(one).encode()) for n, one in enumerate(documents)]


class Memory(list):
    trouble, partitions, lag = None, (0,), 0

    async def write(self, step):
        self.append(step)


def host_on(memory, decoder=None):
    host = Host(Engine(EngineConfig(), None, None), decoder or Decoder(), memory, memory)
    host.clock = lambda: NOW
    return host


async def test_an_urgent_low_passes_other_peoples_backfills():
    host = host_on(memory := Memory())
    backfills = [history(f"p{n}", 2016) for n in range(6)]
    await host.process({"in": records(*backfills, reading("low", value=40))})
    assert "urgent_low" in [alert.kind for alert in memory[0].output.alerts]
    assert len(memory[0].batch.arrivals) < BATCH_READINGS + 2016
    assert host.backlog.first_offset("in") == 1
    while host.backlog:
        await host.process({})
    assert host.stats.readings == host.stats.published["traces"] == 6 * 2016 + 1
    assert host.backlog.first_offset("in") is None


@pytest.mark.parametrize("seed", range(6))
def test_each_subjects_input_keeps_its_order_and_no_message_is_split(seed, monkeypatch):
    monkeypatch.setattr("vitalmend.agent.host.records.BATCH_READINGS", 40)
    monkeypatch.setattr(backlog_module, "_COMPRESS_FROM_BYTES", 20_000)
    chance = random.Random(seed)
    documents = [
        [reading(subject, n) for subject in chance.sample("abcdefgh", chance.choice([1, 1, 2]))
         for n in range(chance.choice([1, 1, 1, 9, 30, 90]))]
        for _ in range(150)
    ]  # fmt: skip
    waiting, backlog, taken = records(*documents), Backlog(Decoder()), []
    while waiting or backlog:
        count = chance.randrange(30)
        backlog.add("in", waiting[:count])
        del waiting[:count]
        batch = backlog.take()
        offsets = [record.offset for record in batch.records.get("in", ())]
        assert len(batch.arrivals) == sum(len(documents[offset]) for offset in offsets)
        taken += batch.arrivals
        left = set(range(150 - len(waiting))) - {arrival.offset for arrival in taken}
        assert backlog.first_offset("in") == min(left, default=None)
    assert backlog.size == 0
    assert len(taken) == sum(map(len, documents))
    assert [one.offset for one in taken] != sorted(one.offset for one in taken)
    for subject in "abcdefgh":
        positions = [one.position for one in taken if one.reading.subject == subject]
        assert positions == sorted(positions)


OBSERVATION = {
    "resourceType": "Observation",
    "status": "final",
    "code": {"coding": [{"system": "http://loinc.org", "code": "8867-4"}]},
    "subject": {"reference": "Patient/7"},
    "effectiveDateTime": "2027-01-02T08:00:00Z",
    "valueQuantity": {"value": 70, "unit": "/min"},
}


@pytest.mark.parametrize(
    "document",
    [
        [reading("a"), reading(12)],
        {"records": [reading("a")]},
        {"result": [reading("a")]},
        [{"sgv": 100, "date": NOW}],
        {"resourceType": "Bundle", "entry": [{"resource": OBSERVATION}]},
        [OBSERVATION, reading("a"), 3],
    ],
)
def test_skimming_finds_everyone_that_decoding_does(document):
    record = PlainRecord(0, NOW, b"key", json.dumps(document).encode())
    entries = Decoder().decode(record.value, record.key)
    decoded = {entry.subject for entry in entries if not isinstance(entry, UnusableError)}
    assert decoded
    assert decoded <= subjects_in(record, Decoder())


async def test_a_fault_reaches_the_engine_beside_its_rejection():
    fault = Fault("p1", "glucose", None, "an error code")

    class Failing(Decoder):
        def decode(self, *_):
            return [UnusableError("device_error", "an error code", fault)] * 2

    step = await host_on(Memory(), Failing()).process({"in": records({})})
    assert [arrival.reading for arrival in step.batch.arrivals] == [fault, fault]
    assert [(one.reason, one.subject) for one in step.output.rejected] == [("device_error", "p1")]
