"""State written by each format version opens whole. Never regenerate a stored fixture."""

import base64
import json
from pathlib import Path

import pytest

from tests.engine.scenarios import arrivals, assert_same, episodes, ms, play, reading, steady
from vitalmend.stream.live.snapshot import FORMAT, NewerFormatError, StateError

FIXTURES = Path(__file__).parent / "fixtures"
END = 8 * 1440


def eight_days():
    """Ends in an open low, a fill that awaits its revision, a fast feed and two notices."""
    day = [110.0] * 100 + [None] * 3 + [200.0] * 100 + [None] * 20 + [120.0] * 65
    glucose = [*(day * 8)[:-5], 60.0, 60.0, 60.0, None, 58.0]
    fast = [reading(END - 3 + second / 60, 80.0, "map") for second in range(0, 150, 5)]
    return [*steady(glucose), *fast, reading(END, 0.0, "map"), reading(END, 20.0)]


def stored(version):
    parts = json.loads((FIXTURES / f"state-format-{version}.json").read_text())
    return {name: base64.b64decode(part) for name, part in parts.items()}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_state_opens_whole_and_carries_on(new_engine, version):
    restored, unbroken, past = new_engine(), new_engine(), eight_days()
    restored.restore("p", stored(version))
    play(unbroken, arrivals(past), now=ms(END))
    for signal in ("glucose", "map"):
        ours, theirs = (e.streams["p"][signal].history for e in (restored, unbroken))
        assert_same([c.tolist() for c in ours.trace()], [c.tolist() for c in theirs.trace()])
        assert ours.columns().times.tolist() == theirs.columns().times.tolist()

    future = arrivals([*steady([110.0] * 14, END), reading(END - 2000.5, 50.0)], len(past))
    ours, theirs = (play(engine, future, now=ms(END + 70)) for engine in (restored, unbroken))
    assert {alert.id for alert in ours["alerts"]} == {alert.id for alert in theirs["alerts"]}
    assert [(p.time, p.status) for p in ours["traces"]] == [
        (p.time, p.status) for p in theirs["traces"]
    ]
    assert ("hypo_l1", "recovered") in [(e.kind, e.end_reason) for e in episodes(ours)]


def test_a_newer_format_is_refused(new_engine):
    parts = stored(FORMAT)
    parts["glucose"] = bytes([FORMAT + 1]) + parts["glucose"][1:]
    with pytest.raises(NewerFormatError, match=f"format {FORMAT + 1}"):
        new_engine().restore("p", parts)


def test_a_damaged_part_is_an_error_that_leaves_nothing_behind(new_engine):
    parts, engine = stored(FORMAT), new_engine()
    parts["map"] = parts["map"][:-7]
    with pytest.raises(StateError, match="damaged"):
        engine.restore("p", parts)
    assert engine.stream_count == 0
