"""No order of sound input may stop the engine, or leave its stored state behind its memory."""

import random

import pytest

from tests.engine.scenarios import at, ms, newest, reading
from tests.engine.test_properties import straight_engine
from vitalmend.stream.live import published
from vitalmend.stream.readings import Arrival, Fault, position_of
from vitalmend.stream.subjects import SubjectSettings

STEPS = [0, 0.1, 0.3, 1, 1, 5, 5, 5, 5, 15, 15, 45, 400]
STRAYS = [-20_000, -10_070, -3000, -200, -30, -5, -0.2, 4, 600, 5000, 30_000]
SETTINGS = [None, {"status": "paused"}, {"status": "discharged"}, {"profile": "pregnancy"}]


def wild_input(rng, minute, signal, sent):
    if rng.random() < 0.02:
        return Fault("p", rng.choice([signal, None]), rng.choice([at(minute), None]), "lost")
    fields = {"source": rng.choice([None, None, "A", "A", "B", f"C{rng.randrange(12)}"])}
    value = rng.choice([30.0, 45.0, 60.0, 60.0, 100.0, 100.0, 101.0, 260.0, 0.0])
    if sent and rng.random() < 0.15:
        time, fields["source"] = rng.choice(sent[-8:])
        fields["corrects"] = rng.random() < 0.7
        value = rng.choice([value, None])
    else:
        time = minute + (rng.choice(STRAYS) if rng.random() < 0.12 else 0)
        fields |= {"recorded": rng.random() < 0.1, "cadence_s": rng.choice([None] * 9 + [900])}
    sent.append((time, fields["source"]))
    return reading(time, value, signal, **fields)


@pytest.mark.parametrize("seed", range(30))
def test_wild_input_raises_nothing_and_subscribers_hold_what_the_engine_does(seed):
    rng = random.Random(seed)
    signal, has_clock = rng.choice(["glucose", "map"]), seed % 3 > 0
    engine, stored, alerts, sent, minute, settings = straight_engine(), {}, [], [], 0.0, None
    for turn in range(120):
        batch = []
        for index in range(rng.choice([1, 1, 2, 9])):
            offset = 10 * turn + index * (turn % 2)
            minute += rng.choice(STEPS[: 3 + seed % 11]) + 3000 * (rng.random() < 0.01)
            batch.append(
                Arrival(
                    wild_input(rng, minute, signal, sent),
                    position_of(offset, index * (1 - turn % 2)),
                    "",
                    offset,
                )
            )
        alerts += engine.process(batch, ms(minute) if has_clock else None).alerts
        if has_clock:
            alerts += engine.tick(ms(minute := minute + rng.choice([0, 0, 0, 2, 30]))).alerts
        if rng.random() < 0.03:
            settings = (own := rng.choice(SETTINGS)) and SubjectSettings(**own)
            alerts += engine.configure("p", settings).alerts

        stored = {k: v for k, v in (stored | engine.take_changes().get("p", {})).items() if v}
        restored = straight_engine()
        restored.configure("p", settings)
        restored.restore("p", stored)
        if settings is None or settings.status == "active":
            assert restored.snapshot("p") == engine.snapshot("p")
            engine = restored if rng.random() < 0.2 else engine

        held = newest(alerts, lambda alert: alert.id).values()
        assert {one.id for one in held if one.state in ("started", "updated")} == {
            one.id
            for stream in engine.streams.get("p", {}).values()
            for one in published.open_alerts(stream)
        }
