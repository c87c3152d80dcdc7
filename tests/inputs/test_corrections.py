"""Sources, corrections, withdrawals, arrival times and faults, as messages and in files."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.inputs.examples import (
    EXPORTS,
    NAME,
    bundle,
    clarity,
    concept,
    egvs,
    entry,
    libreview,
    observation,
    obx,
    oru,
)
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.inputs.payloads.plain import encoded
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, Fault, Reading

PLAIN = {"subject": "p", "signal": "glucose", "time": "2027-01-02T08:00:00Z", "value": 45}
RECORD = {"systemTime": "2027-01-02T08:00:00Z", "value": 99, "unit": "mg/dL"}


def as_text(content):
    return content if isinstance(content, str) else json.dumps(content)


def decoded(content, key=b"p"):
    entries = Decoder().decode(as_text(content).encode(), key)
    return list(filter(None, (e if isinstance(e, Reading) else e.fault for e in entries)))


@pytest.fixture(params=["message", "file"])
def played(request, read):
    """The readings and faults that reach the engine."""
    return decoded if request.param == "message" else lambda it: read(as_text(it), "p.txt").played


@pytest.mark.parametrize(
    ("content", "source"),
    [
        (PLAIN | {"source": "left arm"}, "left arm"),
        (PLAIN | {"source": 2}, "2"),
        (entry(100, device="xDrip-DexcomG5"), "xDrip-DexcomG5"),
        (egvs(RECORD | {"transmitterId": "8ABC12"}), "8ABC12"),
        (observation(device={"reference": "https://h.example/Device/4/_history/2"}), "Device/4"),
        (observation(device={"identifier": {"value": "SN9"}, "display": NAME}), "SN9"),
        (oru(obx() + "||||MON4^CITY"), "MON4"),
        *((content, None) for content in (entry(100), egvs(RECORD), observation(), oru(obx()))),
    ],
)
def test_the_source_names_the_sensor(played, content, source):
    assert [reading.source for reading in played(content)] == [source]


def test_a_devices_name_keeps_sensors_apart_and_gives_nobody_away(played):
    devices = [f"loop://{NAME}'s iPhone", f"loop://{NAME}2 iPhone"]
    sources = {one.source for one in played([entry(100, device=name) for name in devices])}
    assert len(sources) == 2 and all(source.startswith("loop iPhone ") for source in sources)
    assert NAME not in played(observation(device={"display": f"{NAME}'s Libre"}))[0].source


def test_the_sources_of_tables(read, read_paths):
    assert read(clarity(("2027-01-02T08:00:00", "EGV", 99, 1))).readings[0].source == "8ABC12"
    assert read(libreview(("13-01-2027 08:00", 0, 99))).readings[0].source == "A1-B2"
    rows = [f"2027-01-02 08:{n:02},{arm},{60 + 9 * arm}" for n in range(20) for arm in (1, 2)]
    assert {r.source for r in read("\n".join(["time,source,glucose", *rows])).readings} == {
        "1",
        "2",
    }
    two = read_paths(EXPORTS / "ns_two_sensors.json").readings
    assert (Counter(r.source for r in two), two[0].value) == ({"A": 16, "B": 16}, 62)


def test_files_that_overlap_are_sources_of_their_own(tmp_path, read_paths):
    for name, minute in (("dexcom", 0), ("libre", 2)):
        rows = f"a,2027-01-02 08:0{minute},90\na,2027-01-02 08:30,90\n{name},2027-01-02 08:00,90\n"
        (tmp_path / f"{name}.csv").write_text("subject,time,glucose\n" + rows)
    sources = {(one.subject, one.source) for one in read_paths(tmp_path).readings}
    assert sources == {("a", "dexcom"), ("a", "libre"), ("dexcom", None), ("libre", None)}


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (PLAIN | {"corrects": True}, 45),
        (PLAIN | {"corrects": True, "time": 1_798_876_800}, 45),
        (observation(value=45, status="amended"), 45),
        (observation(value=45, status="corrected"), 45),
        (oru(obx(value="45", status="C")), 45),
        (PLAIN | {"corrects": True, "value": None}, None),
        ({key: PLAIN[key] for key in ("subject", "signal", "time")} | {"corrects": True}, None),
        (entry(45, isValid=False), None),
        (observation(status="entered-in-error"), None),
        (observation(status="cancelled", valueQuantity=None), None),
        (oru(obx(status="D", value="")), None),
        (oru(obx(status="W")), None),
    ],
)
def test_corrections_and_withdrawals(played, content, value):
    assert [(one.value, one.corrects) for one in played(content)] == [(value, True)]


def test_deleted_nightscout_entries_are_no_readings(read_paths):
    values = read_paths(EXPORTS / "ns_isvalid_false.json", strict=True).values
    assert (len(values), values.count(None), values[0], 45 in values) == (12, 3, 110, False)


def test_corrections_in_a_table(read):
    result = read(
        "time,glucose,heart_rate,corrects\n"
        "2027-01-02 08:00,145,70,\n2027-01-02 08:05,140,71,FALSE\n"
        "2027-01-02 08:00,45,,true\n2027-01-02 08:05,,,1\n"
    )
    assert [(r.value, r.corrects) for r in result.readings if r.signal == "glucose"] == [
        *((145, False), (45, True), (140, False), (None, True))
    ]
    assert [r.value for r in result.readings if r.signal == "heart_rate"] == [70, 71, None]


def test_a_recording_plays_in_order_of_arrival(read):
    rows = [("08:00", "09:30", 100), ("08:05", "08:06", 101), ("08:10", "09:30", 102)]
    table = "time,arrived,glucose\n" + "".join(
        f"2027-01-02 {t},2027-01-02 {a},{v}\n" for t, a, v in rows
    )
    lines = "\n".join(
        json.dumps(PLAIN | {"time": f"2027-01-02T{t}", "arrived": f"2027-01-02T{a}", "value": v})
        for t, a, v in rows
    )
    for text in (table, lines):
        result = read(text, tz="Europe/Berlin")
        assert result.values == [101, 100, 102]
        assert result.readings[0].arrived == datetime(2027, 1, 2, 7, 6, tzinfo=UTC)
        assert result.recording.readings["zoned"].to_list() == [False] * 3


def summary(items):
    return ["fault" if isinstance(item, Fault) else item.value for item in items]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([45, 39, 38, 37, 5, 45], [45, "low", "fault", "low", "fault", 45]),
        ([230, 13.3, 14, 14, 15.2, 240, 14], [230, *["fault"] * 4, 240, "low"]),
        ([400, 402, 500, 501], [400, 402, 500, "high"]),
    ],
)
def test_nightscouts_codes(played, values, expected):
    entries = [entry(sgv, 5 * n) for n, sgv in enumerate(values)]
    assert summary(played(entries[::-1])) == expected


def test_401_is_high_unless_a_libre_measured_it(played):
    items = played([entry(401, 0, device="share2"), entry(401, 5, device="xDrip-LibreReceiver")])
    assert [(one.value, one.limit) for one in items] == [("high", 401), (401, None)]


@pytest.mark.parametrize(
    ("content", "subject", "signal"),
    [
        (entry(5), "p", "glucose"),
        (egvs(RECORD | {"value": None}), "p", "glucose"),
        (PLAIN | {"value": "n/a"}, "p", "glucose"),
        (
            observation(valueQuantity=None, dataAbsentReason=concept("error")),
            "Patient/7",
            "heart_rate",
        ),
        (oru(obx(flags="INV")), "CITY|007", "heart_rate"),
    ],
)
def test_a_lost_reading_is_a_fault_of_its_subject(played, content, subject, signal):
    (fault,) = played(content)
    assert (type(fault), fault.subject, fault.signal, fault.time.minute) == (
        Fault,
        subject,
        signal,
        0,
    )
    (again,) = decoded(encoded(fault).decode(), None)
    assert (again.subject, again.signal, again.time) == (subject, signal, fault.time)
    assert again.recorded == fault.recorded


@pytest.mark.parametrize(
    ("content", "subjects"),
    [
        (as_text(bundle(observation())) + " " * MAX_MESSAGE_BYTES, ["Patient/7"]),
        (as_text(bundle(observation(subject=None))) + " " * MAX_MESSAGE_BYTES, []),
        ([entry(100)] * 5000, ["key"]),
        ([PLAIN, PLAIN | {"subject": "q"}] * 2500, ["p", "q"]),
        (oru(*[obx()] * 5000), ["CITY|007"]),
        (oru(*[obx()] * 9000), ["CITY|007"]),
        (as_text(PLAIN)[:-5], ["p"]),
        (PLAIN | {"time": "2027-01-02T08:00:00"}, ["p"]),
        (observation(valueQuantity={"value": "x"}), ["Patient/7"]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_lost_message_is_a_fault_of_those_it_names(content, subjects):
    faults = decoded(content, b"key")
    assert [(type(fault), fault.subject) for fault in faults] == [(Fault, s) for s in subjects]


@pytest.mark.parametrize(
    "content",
    [
        {"type": "mbg", "mbg": 99, "date": 1_798_877_000_000},
        PLAIN | {"status": "filled"},
        PLAIN | {"signal": "weight", "value": "heavy"},
        observation("29463-7"),
        observation(valueQuantity=None, dataAbsentReason=concept("not-performed")),
        oru(obx("150023", value="", status="X")),
        oru(obx(flags="INV"), patient=""),
        oru(obx()).replace("|P|", "|T|"),
    ],
)
def test_what_is_no_fault(played, content):
    assert played(content) == []


def test_a_tables_faults_play_in_their_place(read):
    text = (EXPORTS / "xdrip_sidiary.csv").read_text().replace(";114", ";38").replace(";119", ";?")
    result = read(text)
    assert summary(result.played)[:4] == [110, "fault", "fault", 125]
    assert result.skipped == [(3, "device_error"), (4, "invalid_value")]
    positions = [arrival.position for batch in result.recording.batches(5) for arrival in batch]
    assert positions == sorted(set(positions)) and len(positions) == 12
