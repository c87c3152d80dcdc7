"""Faults that other diabetes and ICU software has had in reading its input."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from tests.inputs.examples import carelink, clarity, entry, libreview, obx, oru
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.offline.series import clean

BERLIN = ZoneInfo("Europe/Berlin")
# Every five minutes from 01:30 summer time to 03:25 winter time.
AUTUMN = [
    (datetime(2026, 10, 24, 23, 30, tzinfo=UTC) + timedelta(minutes=5 * n)).astimezone(BERLIN)
    for n in range(36)
]
NIGHT = [(time.replace(tzinfo=None), 100 + n) for n, time in enumerate(AUTUMN)]


def plain(rows):
    return "time,glucose\n" + "".join(f"{time},{value}\n" for time, value in rows)


def jittered(rows):
    return sorted((time + timedelta(seconds=value % 5), value) for time, value in rows)


@pytest.mark.parametrize("sgv", [13, 37, 39])
def test_a_value_under_the_sensors_range_is_a_low_and_not_a_gap(read, sgv):
    text = json.dumps([entry(sgv)])
    for (reading,) in (read(text, "site.json").readings, Decoder().decode(text.encode(), b"p")):
        assert (reading.value, reading.limit) == ("low", 40)


@pytest.mark.parametrize("code", [1, 5, 10, 12])
def test_a_receivers_error_code_is_never_glucose(read, code):
    text = json.dumps([entry(code)])
    result = read(text, "site.json", unit="mmol/L")
    assert (result.readings, result.skipped) == ([], [(1, "device_error")])
    assert [error.reason for error in Decoder().decode(text.encode(), b"p")] == ["device_error"]


@pytest.mark.parametrize(
    "text",
    [
        plain(NIGHT),
        plain(reversed(NIGHT)),
        plain(sorted(NIGHT)),
        libreview(*[(f"{time:%d-%m-%Y %H:%M}", 0, value) for time, value in NIGHT]),
        carelink(*[(f"{time:%Y/%m/%d}", f"{time:%H:%M:%S}", value, "") for time, value in NIGHT]),
        clarity(*[(time, "EGV", value, 300 * value) for time, value in jittered(NIGHT)]),
    ],
    ids=["plain", "newest first", "sorted by the clock", "libre", "carelink", "clarity"],
)
def test_both_passes_through_autumns_repeated_hour_are_kept(read, text):
    result = read(text, tz="Europe/Berlin")
    assert result.values == list(range(100, 136))
    steps = {round((b.time - a.time).total_seconds() / 60) for a, b in pairwise(result.readings)}
    assert steps == {5}


def test_a_repeated_hour_that_cannot_be_untangled_is_reported(read):
    result = read(plain(jittered(NIGHT)), tz="Europe/Berlin")
    assert len(result.values) == 12
    assert [reason for _, reason in result.skipped] == ["ambiguous_time"] * 24


def test_a_recording_may_start_or_end_in_the_repeated_hour(read):
    assert read(plain(NIGHT[20:]), tz="Europe/Berlin").times[0] == AUTUMN[20].isoformat()
    assert read(plain(NIGHT[:10]), tz="Europe/Berlin").times[-1] == AUTUMN[9].isoformat()


@pytest.mark.parametrize("rows", [NIGHT, NIGHT[::-1]])
def test_a_repeated_hour_with_no_zone_points_to_the_option(read, rows):
    assert "--tz" in read(plain(rows)).notes


def test_a_live_reading_in_the_repeated_hour_is_placed_by_when_it_was_sent():
    def decode(time, sent):
        reading = {"signal": "glucose", "time": f"{time:%Y-%m-%dT%H:%M}", "value": 99}
        return Decoder(BERLIN).decode(json.dumps(reading).encode(), b"p", sent)[0]

    for time in AUTUMN:
        assert decode(time, time.timestamp() * 1000 + 9000).time.isoformat() == time.isoformat()
    assert decode(AUTUMN[10], AUTUMN[-1].timestamp() * 1000).reason == "ambiguous_time"
    assert decode(datetime(2027, 3, 28, 2, 30), None).reason == "skipped_time"


def test_rows_in_springs_skipped_hour_are_reported_and_the_rest_are_read(read):
    rows = [("2027/03/28", time, 100, "") for time in ("01:55:00", "02:30:00", "03:00:00")]
    result = read(carelink(*rows), tz="Europe/Berlin")
    assert result.times == ["2027-03-28T01:55:00+01:00", "2027-03-28T03:00:00+02:00"]
    assert result.skipped == [(12, "skipped_time")]


def test_a_monitors_zero_is_surfaced_and_is_no_measurement(read):
    result = read(oru(obx(value="0"), obx("150039", "25", "266016")), "bed.hl7")
    assert result.values == [0, 25]
    series, rejected = clean(result.recording)
    assert [(one.signal, list(one.levels)) for one in series] == [("map", [25])]
    assert [one.reason for one in rejected] == ["no_signal"]


def test_an_unreadable_message_does_not_stop_the_next():
    decoder = Decoder()
    results = [decoder.decode(p, b"p")[0] for p in (b"\x80{", json.dumps(entry(99)).encode())]
    assert (results[0].reason, results[1].value) == ("malformed", 99)
