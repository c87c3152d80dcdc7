"""State written by each format version opens whole. Never regenerate a stored fixture."""

import base64
import json
from pathlib import Path

import pytest

from tests.engine.scenarios import arrivals, assert_same, episodes, ms, play, reading, steady
from vitalmend.stream.live import published
from vitalmend.stream.live.parts import FORMAT
from vitalmend.stream.live.snapshot import NewerFormatError, StateError

FIXTURES = Path(__file__).parent / "fixtures"
END = 8 * 1440


def eight_days():
    """Ends in an open low, a fill that awaits its revision, a fast feed and two notices."""
    day = [110.0] * 100 + [None] * 3 + [200.0] * 100 + [None] * 20 + [120.0] * 65
    glucose = [*(day * 8)[:-5], 60.0, 60.0, 60.0, None, 58.0]
    fast = [reading(END - 3 + second / 60, 80.0, "map") for second in range(0, 150, 5)]
    return [*steady(glucose), *fast, reading(END, 0.0, "map"), reading(END, 6.1)]


def stored(version):
    parts = json.loads((FIXTURES / f"state-format-{version}.json").read_text())
    return {name: base64.b64decode(part) for name, part in parts.items()}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_state_opens_whole_and_carries_on(new_engine, version):
    opened, restored, unbroken, past = new_engine(), new_engine(), new_engine(), eight_days()
    opened.restore("p", stored(version))
    parts = stored(version) | opened.take_changes().get("p", {})
    assert {part[0] for part in parts.values() if part} == {FORMAT}
    restored.restore("p", {name: part for name, part in parts.items() if part})
    play(unbroken, arrivals(past), now=ms(END))

    ours, theirs = (engine.streams["p"] for engine in (restored, unbroken))
    assert_same(*([c.tolist() for c in own["glucose"].history.trace()] for own in (ours, theirs)))
    assert_same(*(own["glucose"].history.columns().times.tolist() for own in (ours, theirs)))
    assert_same(*(own["map"].history.trace().values.tolist()[-2:] for own in (ours, theirs)))

    def figures(own):
        return [
            (e.id, e.event, e.start, e.end, e.end_reason, e.extreme, e.measured_minutes)
            for e in published.episodes(own["glucose"])
        ]

    assert len(figures(ours)) > 7
    assert figures(ours) == figures(theirs)

    future = arrivals([*steady([110.0] * 14, END), reading(END - 2000.5, 50.0)], len(past))
    ours, theirs = (play(engine, future, now=ms(END + 70)) for engine in (restored, unbroken))
    assert {a.id for a in episodes(ours)} == {a.id for a in episodes(theirs)}
    assert [(p.time, p.status) for p in ours["traces"]] == [
        (p.time, p.status) for p in theirs["traces"]
    ]
    ended = {(a.kind, a.end_reason) for a in ours["alerts"]}
    assert {("hypo_l1", "recovered"), ("data_fault", "recovered")} <= ended


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_alarm_that_had_paged_does_not_page_again(new_engine, version):
    engine = new_engine()
    engine.restore("p", stored(version))
    low = f"p/glucose/hypo_l1/{ms(END - 25)}"
    before = {a.id: a.paged_at for a in published.open_alerts(engine.streams["p"]["glucose"])}
    alerts = play(engine, arrivals([reading(END, 59.0)], 10_000), now=ms(END + 1))["alerts"]
    assert before[low] is not None
    assert [(a.state, a.paged_at) for a in alerts if a.id == low] == [("updated", before[low])]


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
