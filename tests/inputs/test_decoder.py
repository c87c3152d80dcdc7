import json
import subprocess
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inputs.examples import BORN, NAME, bundle, egvs, entry, observation, obx, oru
from vitalmend.stream.inputs.decoding import MAX_PAYLOAD_CHARACTERS, Decoder, safe_payload
from vitalmend.stream.readings import (
    MAX_MESSAGE_BYTES,
    MAX_READINGS_PER_MESSAGE,
    Reading,
    UnusableError,
)

PLAIN = {"subject": "p1", "signal": "glucose", "time": "2027-01-02T08:05:00+01:00", "value": 112}
BERLIN = ZoneInfo("Europe/Berlin")
SAMPLED = {"origin": {"value": 0}, "period": 60_000, "data": "70 L E"}
DOCUMENTS = [
    PLAIN | {"unit": "mg/dL", "cadence_s": 300, "limit": 40, "status": "measured"},
    [entry(100, utcOffset=60, dateString="2027-01-02T08:00:00Z")],
    egvs({"systemTime": "2027-01-02T08:00", "displayTime": "2027-01-02T09:00", "value": 99}),
    bundle({"resourceType": "Patient", "birthDate": BORN}, observation()),
    observation(valueQuantity=None, valueSampledData=SAMPLED),
]
PAYLOADS = [json.dumps(document).encode() for document in DOCUMENTS] + [oru(obx()).encode()]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)


def encoded(document, **changes):
    return json.dumps(document | changes if changes else document).encode()


def reasons(payload, key=b"p1", zone=None):
    return [getattr(entry, "reason", None) for entry in Decoder(zone).decode(payload, key)]


@pytest.mark.parametrize(
    "payload",
    [
        encoded(PLAIN),
        b"\xef\xbb\xbf" + encoded(PLAIN),
        encoded([PLAIN]),
        encoded(PLAIN, subject=None),
        encoded(PLAIN, value="112"),
        encoded(PLAIN, time="2027-01-02 08:05+0100"),
        encoded(PLAIN, time=1_798_873_500_000),
        encoded(PLAIN, time="2027-01-02T08:05:00"),
    ],
)
def test_a_plain_reading_as_producers_write_it(payload):
    expected = Reading("p1", "glucose", datetime(2027, 1, 2, 7, 5, tzinfo=UTC), 112)
    assert Decoder(BERLIN).decode(payload, b"p1") == [expected]


def test_where_the_subject_comes_from():
    payloads = [encoded(PLAIN), encoded(entry(100)), encoded(observation()), oru(obx()).encode()]
    subjects = [Decoder().decode(payload, b"key")[0].subject for payload in payloads]
    assert subjects == ["p1", "key", "Patient/7", "CITY|007"]
    assert reasons(encoded(entry(100)), key=None) == ["no_subject"]
    assert reasons(encoded(entry(100)), key=b"\xff") == ["no_subject"]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b"[]", "not_a_reading"),
        (b"12", "unknown_form"),
        (encoded(PLAIN, value=float("nan")), "malformed"),
        (encoded(PLAIN).replace(b"112", b"1e999"), "invalid_value"),
        (encoded(PLAIN, value=True), "malformed"),
        (encoded(PLAIN, value=None), "no_value"),
        (encoded(PLAIN).replace(b"p1", b"\xff\xfe"), "malformed"),
        (encoded(PLAIN, subject="\ud800"), "malformed"),
        (encoded(PLAIN, subject="p" * 257), "too_large"),
        (encoded(PLAIN, time="0001-01-01T00:00:00+14:00"), "invalid_time"),
        (encoded(PLAIN, time="9999-12-31T23:59:59-14:00"), "invalid_time"),
        (encoded(PLAIN, time="2027-01-02T08:05:00"), "no_time_zone"),
        (encoded(PLAIN, status="filled"), "not_a_reading"),
        (encoded(PLAIN, time=-62_135_596_801), "invalid_time"),
        (encoded(entry(100, date=1e300)), "invalid_time"),
        (b"[" * 200_000, "malformed"),
        (encoded(PLAIN)[:-1] + b',"x":' + b"[" * 99_999 + b"]" * 99_999 + b"}", "malformed"),
        (encoded(PLAIN) + b" " * MAX_MESSAGE_BYTES, "too_large"),
        (encoded([entry(100)] * (MAX_READINGS_PER_MESSAGE + 1)), "too_large"),
        (encoded(observation(valueSampledData=SAMPLED | {"data": "1 " * 99_999})), "too_large"),
        (b"MSH", "malformed"),
        pytest.param(oru(*[obx() + "|^" * 4000] * 7).encode(), "too_large", id="delimiters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_that_cannot_be_used_gives_one_reason(payload, reason):
    assert reasons(payload) == [reason]


def test_a_message_at_the_limit_is_taken():
    payload = encoded([entry(100)] * MAX_READINGS_PER_MESSAGE)
    assert reasons(payload) == [None] * MAX_READINGS_PER_MESSAGE


def test_only_payloads_that_cannot_name_anyone_are_copied():
    assert safe_payload(b"not json \xff") == "not json \ufffd"
    assert safe_payload(encoded(PLAIN)) == json.dumps(PLAIN)
    assert len(safe_payload(b"x" * 99_999)) == MAX_PAYLOAD_CHARACTERS
    assert safe_payload(None) is None
    reordered = dict(reversed(observation().items()))
    for text in (oru(obx()), json.dumps(reordered), f'<Patient><family value="{NAME}"/>'):
        for payload in (text.encode(), text.encode("utf-16")):
            assert all(
                NAME not in (safe_payload(payload[:end]) or "") for end in range(len(payload))
            )
            assert safe_payload(payload) is None


def test_the_worker_can_decode_without_polars():
    check = "import sys, vitalmend.stream.inputs.decoding, vitalmend.agent.settings.locale;"
    check += "sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def check_entries(payload):
    entries = Decoder(BERLIN).decode(payload, b"key", 1_798_876_800_000)
    assert 0 < len(entries) <= MAX_READINGS_PER_MESSAGE
    for result in entries:
        if isinstance(result, UnusableError):
            assert NAME not in str(result) and BORN not in str(result)
            assert "decoding failed" not in str(result)  # the last resort hides a fault of ours
        else:
            assert 0 < len(result.subject) <= 256
            assert result.time.utcoffset().total_seconds() % 60 == 0
            assert 1700 < result.time.astimezone(UTC).year < 9100
            msgspec.json.encode(result)


@seeded
@given(st.sampled_from(PAYLOADS), st.data())
def test_fuzzed_bytes(payload, data):
    pieces = st.binary(max_size=3) | st.sampled_from([b"|", b"^", b"~", b"\r", b"9" * 30, b'"'])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(payload)))
        payload = payload[:at] + data.draw(pieces) + payload[at + data.draw(st.integers(0, 8)) :]
    check_entries(payload)


ODD_VALUES = st.one_of(
    st.sampled_from([None, True, [], {}, [[]], [{}], "", NAME, BORN, 10**30, "nan", "inf"]),
    st.floats(),
    st.integers(),
    st.text(max_size=5),
    st.datetimes(timezones=st.none() | st.timezones()).map(datetime.isoformat),
)


@st.composite
def with_one_odd_value(draw, node):
    if not isinstance(node, dict | list) or draw(st.integers(0, 9)) == 9:
        return draw(ODD_VALUES)
    changed = node.copy()
    key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    changed[key] = draw(with_one_odd_value(node[key]))
    return changed


@seeded
@given(st.sampled_from(DOCUMENTS).flatmap(with_one_odd_value))
def test_fuzzed_documents(document):
    check_entries(json.dumps(document).encode())


def test_a_messages_readings_come_oldest_first():
    later = PLAIN | {"time": "2027-01-02T07:10:00Z", "value": 60}
    assert [one.value for one in Decoder(None).decode(encoded([later, PLAIN]), None)] == [112, 60]
