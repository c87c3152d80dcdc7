import json

import pytest

from tests.inputs.examples import BORN, NAME, carelink, clarity, egvs, entry, libreview

CLARITY = clarity(
    ("2027-01-02T08:00:01", "EGV", "112", 300),
    ("2027-01-02T08:02:00", "Calibration", "222", ""),
    ("2027-01-02 8:05:02", "EGV", "Low", 600),
    ("2027-01-02T08:10:00", "EGV", "High", 900),
)
LIBRE = libreview(
    ("02-01-2027 08:00", 0, 112),
    ("02-01-2027 08:15", 0, 40),
    ("02-01-2027 08:30", 0, 500),
    ("02-01-2027 08:07", 1, 222),
    ("02-01-2027 08:08", 2, 223),
    ("13-01-2027 08:00", 6, f'"{NAME} felt fine,\nsaid ""thanks"""'),
    ("13-01-2027 08:01", 6, 'a 5" needle'),
)
CARELINK = carelink(
    ("2027/01/02", "08:00:00", "112", ""),
    ("2027/01/02", "08:05:00", "40", ""),
    ("2027/01/02", "08:10:00", "400", ""),
)


def translated(text, words):
    for english, word in words.items():
        text = text.replace(english, word)
    return text


GERMAN_CLARITY = translated(
    CLARITY,
    {
        ",": ";",
        "Timestamp (YYYY-MM-DD": "Zeitstempel (JJJJ-MM-TT",
        "Event Type": "Ereignisart",
        "Glucose Value": "Glukosewert",
        "Low": "Niedrig",
        "High": "Hoch",
    },
)
UNKNOWN_CLARITY = translated(
    CLARITY, {"Event Type": "Typ", "Transmitter": "Nadajnik", "EGV": "SWG", "YYYY": "RRRR"}
)
UNKNOWN_LIBRE = translated(LIBRE, {"Device Timestamp": "Horodatage", "Historic": "Historique"})


@pytest.mark.parametrize(
    "text",
    [CLARITY, GERMAN_CLARITY, UNKNOWN_CLARITY, LIBRE, UNKNOWN_LIBRE, CARELINK],
    ids=["clarity", "german", "by position", "libre", "libre by position", "carelink"],
)
def test_only_the_sensors_series_is_read(read, text):
    result = read(text, "anna.csv")
    assert result.values == [112, "low", "high"]
    assert result.times[0].startswith("2027-01-02T08:00:0")
    assert (result.subjects, result.units, result.skipped) == (["anna"] * 3, {"mg/dL"}, [])
    assert "left out" in result.notes
    everything = f"{result.readings} {result.notes}"
    assert NAME not in everything and BORN not in everything


def test_clipped_values_carry_their_sensors_limit(read):
    assert [reading.limit for reading in read(LIBRE).readings] == [None, 40, 500]
    assert [reading.limit for reading in read(CARELINK).readings] == [None, 40, 400]


@pytest.mark.parametrize(
    "text",
    [
        clarity(("2027-01-13T08:00:00", "EGV", '"3,9"', 300), unit="mmol/L"),
        libreview(("01-13-2027 08:00 AM", 0, '"3,9"'), unit="mmol/L"),
        carelink(("2027/01/13", "08:00:00", "3,9", ""), unit="mmol/L"),
    ],
)
def test_mmol_with_decimal_commas(read, text):
    result = read(text)
    assert (result.values, result.units) == ([3.9], {"mmol/L"})
    assert result.times == ["2027-01-13T08:00:00+00:00"]


def test_carelink_sensor_exceptions(read):
    result = read(
        carelink(
            ("2027/01/02", "08:00:00", "", "SENSOR_ERROR"),
            ("2027/01/02", "08:05:00", "", "SG_BELOW_40_MGDL"),
        )
    )
    assert (result.values, result.skipped) == (["low"], [(12, "device_error")])


def test_carelink_sections_may_order_their_columns_differently(read):
    section = (
        "Index;Sensor Glucose (mg/dL);Date;Time;;;ISIG Value\n9;99;2027/01/02;09:00:00;;;25,3\n"
    )
    assert read(CARELINK + section).values == [112, "low", "high", 99]


@pytest.mark.parametrize("layout", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_nightscout_entries(read, layout):
    entries = [
        entry(401, 10, utcOffset=60),
        {"type": "mbg", "mbg": 222, "date": 1_798_877_000_000},
        entry(400, 5, dateString="2027-01-02T01:05:00-0700"),
        entry(40, 0, dateString="Sat Jan 02 2027"),
    ]
    result = read(layout(entries), "site.json", unit="mmol/L")
    assert (result.values, result.units) == ([40, 400, "high"], {"mg/dL"})
    assert [time[11:] for time in result.times] == [
        "08:00:00+00:00",
        "01:05:00-07:00",
        "09:10:00+01:00",
    ]
    assert "entries other than `sgv`: 1" in result.notes


def test_dexcom_api_records(read):
    records = egvs(
        {"systemTime": "2027-01-02T08:15:00Z", "value": None, "status": "unknown"},
        {"systemTime": "2027-01-02T08:10:00Z", "value": 401, "unit": "mg/dL"},
        {"systemTime": "2027-01-02T08:05:00Z", "value": None, "unit": "mg/dL", "status": "low"},
        {"systemTime": "2027-01-02T08:00", "displayTime": "2027-01-02T00:01:10", "value": 112},
    )
    result = read(json.dumps(records), "egvs.json", tz=None)
    assert result.values == [112, "low", "high"]
    assert result.times[0] == "2027-01-02T00:00:00-08:00"
    assert result.skipped == [(1, "no_value")]
    assert read(json.dumps(egvs()), "egvs.json").readings == []


@pytest.mark.parametrize(
    ("name", "count", "lows", "unit"),
    [
        ("CLARITY_Export__111111-example.csv", 299, 0, "mmol/L"),
        ("Clarity_Export_synthetic.csv", 3922, 5, "mg/dL"),
        ("FreeStyle_Libre_3_synthetic.csv", 4305, 0, "mg/dL"),
        ("nightscout-entries.json", 100, 0, "mg/dL"),
    ],
)
def test_public_samples(shared, read_paths, name, count, lows, unit):
    result = read_paths(shared / "samples" / name)
    assert (len(result.values), result.values.count("low"), result.units) == (count, lows, {unit})
    assert result.skipped == []
