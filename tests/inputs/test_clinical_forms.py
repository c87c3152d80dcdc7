"""FHIR and HL7, which give the same readings as a message and as a file."""

import json

import pytest

from tests.inputs.examples import NAME, bundle, concept, observation, obx, oru
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.readings import Reading
from vitalmend.stream.signals import SIGNALS, in_unit, interpret


@pytest.fixture(params=["message", "file"])
def outcome(request, read):
    """The readings and the reasons for rejection."""

    def both_ways(content):
        text = content if isinstance(content, str) else json.dumps(content)
        if request.param == "file":
            result = read(text, "feed.txt")
            return result.readings, [reason for _, reason in result.skipped]
        entries = Decoder().decode(text.encode(), b"BED4")
        readings = [entry for entry in entries if isinstance(entry, Reading)]
        return readings, [entry.reason for entry in entries if entry not in readings]

    return both_ways


def summary(readings):
    return [(reading.signal, reading.value, reading.unit) for reading in readings]


def test_a_bundle_of_observations(outcome):
    mean = {"code": concept("8478-0"), "valueQuantity": {"value": 64, "code": "mm[Hg]"}}
    systolic = {"code": concept("8480-6"), "valueQuantity": {"value": 99, "code": "mm[Hg]"}}
    readings, reasons = outcome(
        bundle(
            {"resourceType": "Patient", "name": [{"family": NAME}]},
            observation(unit="{beats}/min"),
            observation("105272-9", 5.6, "mmol/L"),
            observation("85354-9", valueQuantity=None, component=[systolic, mean]),
            observation(value=70, unit="mm[Hg]", code="8478-0")
            | {"code": concept("8478-0", "150023")},
            observation("8310-5", 37, "Cel"),
        )
    )
    assert summary(readings) == [
        ("heart_rate", 72, "/min"),
        ("glucose", 5.6, "mmol/L"),
        ("sbp", 99, "mmHg"),
        ("map", 64, "mmHg"),
        ("map_cuff", 70, "mmHg"),
        ("temperature", 37, "°C"),
    ]
    assert {(r.subject, r.time.isoformat()) for r in readings} == {
        ("Patient/7", "2027-01-02T08:00:00+01:00")
    }
    assert reasons == []


def test_fhir_bounds_and_sampled_data(outcome):
    sampled = {
        "origin": {"value": 0, "code": "mg/dL"},
        "period": 300_000,
        "lowerLimit": 35,
        "upperLimit": 360,
        "data": "123 L E U",
    }
    below = {"value": 40, "comparator": "<", "code": "mg/dL"}
    readings, reasons = outcome(
        bundle(
            observation("99504-3", valueQuantity=below),
            observation("99504-3", valueQuantity=None, valueSampledData=sampled),
        )
    )
    assert [(r.time.minute, r.value, r.limit) for r in readings] == [
        (0, "low", 40),
        (0, 123, None),
        (5, "low", 35),
        (15, "high", 360),
    ]
    assert reasons == ["device_error"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"effectiveDateTime": "2027-01-02"}, "invalid_time"),
        ({"valueQuantity": None, "dataAbsentReason": concept("error")}, "no_value"),
        ({"valueQuantity": {"value": NAME}}, "malformed"),
        ({"subject": None}, "no_subject"),
        ({"subject": {"display": NAME}}, "no_subject"),
        ({"subject": {"reference": "Location/bed4"}}, "no_subject"),
        ({"subject": {"type": "Location", "identifier": {"value": "bed4"}}}, "no_subject"),
    ],
)
def test_unusable_observations(outcome, fields, reason):
    assert outcome(observation(**fields)) == ([], [reason])


def test_a_days_average_is_not_a_reading(outcome):
    day = {"start": "2027-01-02T00:00:00Z", "end": "2027-01-03T00:00:00Z"}
    readings, _ = outcome(observation(effectiveDateTime=None, effectivePeriod=day))
    assert readings == []


@pytest.mark.parametrize(
    ("subject", "name"),
    [
        ({"reference": "Patient/7/_history/2"}, "Patient/7"),
        ({"identifier": {"system": "urn:city", "value": "007"}}, "urn:city|007"),
        ({"reference": "urn:uuid:0"}, "Patient/9"),
        ({"reference": "#p"}, "urn:city|008"),
    ],
)
def test_the_fhir_subject_is_the_patient(outcome, subject, name):
    identifier = [{"system": "urn:city", "value": "008"}]
    inside = [{"resourceType": "Patient", "id": "p", "identifier": identifier}]
    patient = {"resourceType": "Patient", "id": "9"}
    readings, _ = outcome(bundle(patient, observation(subject=subject, contained=inside)))
    assert [reading.subject for reading in readings] == [name]


@pytest.mark.parametrize(
    "frame",
    [str, lambda text: f"\x0b{text}\x1c\r", lambda text: text.replace("\r", "\r\n")],
    ids=["bare", "mllp", "crlf"],
)
def test_an_oru_message(outcome, frame):
    message = oru(
        obx(flags="H"),
        obx("149530", "71"),
        obx("150037", "99", "266016"),
        obx("150039", "64", "266016", flags="L"),
        obx("150023", "70", "266016", time="20270102080130.5-0330"),
    )
    readings, reasons = outcome(frame(message))
    assert summary(readings) == [
        ("heart_rate", 72, "/min"),
        ("sbp", 99, "mmHg"),
        ("map", 64, "mmHg"),
        ("map_cuff", 70, "mmHg"),
    ]
    assert readings[0].time.isoformat() == "2027-01-02T08:00:00+01:00"
    assert readings[3].time.isoformat() == "2027-01-02T08:01:30.500000-03:30"
    assert ({reading.subject for reading in readings}, reasons) == ({"CITY|007"}, [])


def test_hl7_declares_its_own_delimiters(outcome):
    readings, _ = outcome(oru(obx()).replace("|", "#").replace("^", "$"))
    assert [(reading.subject, reading.value) for reading in readings] == [("CITY|007", 72)]


def test_the_pulse_stands_in_when_the_ecg_is_off(outcome):
    readings, reasons = outcome(oru(obx(value="", status="X"), obx("149530", "71")))
    assert (summary(readings), reasons) == ([("heart_rate", 71, "/min")], ["no_value"])


@pytest.mark.parametrize("result", [obx(value="30", flags="L~<"), obx(value="<^30", kind="SN")])
def test_off_the_scale_is_a_bound(outcome, result):
    readings, _ = outcome(oru(result))
    assert [(reading.value, reading.limit) for reading in readings] == [("low", 30)]


def test_the_headers_offset_serves_the_whole_message(outcome):
    readings, _ = outcome(oru(obx(), sent="20270102080005-0500", requested="202701020800"))
    assert readings[0].time.isoformat() == "2027-01-02T08:00:00-05:00"


@pytest.mark.parametrize(
    ("patient", "name"),
    [
        ("123^^^STATE^SS~007^^^CITY&1.2.3&ISO^MR", "CITY|007"),
        ("~007^^^&1.2.3&ISO", "1.2.3|007"),
        ("A\\T\\B", "A&B"),
    ],
)
def test_the_hl7_subject_is_the_identifier_with_its_authority(outcome, patient, name):
    readings, _ = outcome(oru(obx(), patient=patient))
    assert [reading.subject for reading in readings] == [name]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (oru(obx(), patient=""), "no_subject"),
        (oru(obx(), patient='""'), "no_subject"),
        (oru(obx(), patient="^^^CITY^MR"), "no_subject"),
        (oru(obx(flags="H~INV")), "device_error"),
        (oru(obx(flags="DEMO")), "device_error"),
        (oru(obx(value="72^73")), "invalid_value"),
        (oru(obx(), requested="20270102"), "invalid_time"),
        (oru(obx()).replace("|P|", "|T|"), "test_data"),
    ],
)
def test_unusable_results(outcome, message, reason):
    assert outcome(message) == ([], [reason])


def test_each_patient_of_a_batch_keeps_their_own_results(outcome):
    batch = "BHS|^~\\&|MONITOR\r" + oru(obx()) + oru(obx(value="90"), patient="8") + "BTS|2\r"
    readings, _ = outcome(batch)
    assert [(r.subject, r.value) for r in readings] == [("CITY|007", 72), ("8", 90)]


def pressures(*codes):
    parts = [{"code": concept(c), "valueQuantity": {"value": 90, "code": "mm[Hg]"}} for c in codes]
    return observation("85354-9", valueQuantity=None, component=parts)


@pytest.mark.parametrize(
    ("content", "signals"),
    [
        (pressures("8480-6", "8462-4"), ["sbp_cuff", "dbp_cuff"]),
        (pressures("8480-6", "8462-4", "8478-0"), ["sbp", "dbp", "map"]),
        (pressures("8480-6", "76536-2"), ["sbp_cuff", "map_cuff"]),
        (pressures("76215-3", "76213-8"), ["sbp", "dbp"]),
        (oru(*(obx(c, "90", "266016") for c in ("150021", "150022"))), ["sbp_cuff", "dbp_cuff"]),
        (oru(*(obx(c, "90", "266016") for c in ("150033", "150038"))), ["sbp", "dbp"]),
    ],
)
def test_a_cuffs_pressures_and_an_arterial_lines_stay_apart(outcome, content, signals):
    assert [reading.signal for reading in outcome(content)[0]] == signals


@pytest.mark.parametrize(
    ("content", "level", "unit"),
    [
        (oru(obx("149530", "71", "264896")), 71, "/min"),
        (oru(obx("151562", "18", "264672")), 18, "/min"),
        (oru(obx("150039", "8.0", "265987")), 60, "kPa"),
        (oru(obx("150364", "102.4", "266560")), 39.11, "°F"),
        (oru(obx("150344", "37.2", "268192")), 37.2, "°C"),
        (observation("8310-5", 95, "[degF]"), 35, "°F"),
        (observation("8310-5", valueQuantity={"value": 98.6}), 37, "°F"),
    ],
)
def test_units_by_their_codes(outcome, content, level, unit):
    (reading,), _ = outcome(content)
    answer = interpret(SIGNALS[reading.signal], reading.value, reading.unit)
    assert answer[:3] == (reading.value, unit, level)
    assert in_unit(level, unit) == reading.value
