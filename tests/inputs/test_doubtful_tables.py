"""Tables that could be misread: fingersticks, ids, date orders, units, and a ward's columns."""

import json

import polars as pl
import pytest

from tests.inputs.examples import entry
from vitalmend.stream.inputs.files import SENDERS_FAULTS, read_files
from vitalmend.stream.readings import InputError


def table(header, *rows):
    """Each row's {} becomes a time, five minutes after the last."""
    times = (f"2027-01-13 {8 + n // 12:02}:{5 * n % 60:02}" for n in range(len(rows)))
    return "\n".join([header, *(str(row).format(next(times)) for row in rows)])


def signals(result):
    return [(one.signal, one.value) for one in result.readings]


def test_rows_that_are_marked_as_fingersticks(read):
    kinds = ["CGM", "Fingerstick", "sensor", "SMBG", "calibration"]
    text = table("time,Reading type,glucose", *(f"{{}},{k},{100 + n}" for n, k in enumerate(kinds)))
    assert read(text).values == [100, 102]


def test_the_sensors_column_wins(read):
    assert read(table("time,BG (mg/dL),Glucose du capteur (mg/dL)", "{},222,100")).values == [100]
    assert read(table("time,Glucose,Sensor glucose", "{},222,100")).values == [100]


def test_mimics_vital_signs(read):
    result = read(
        "subject_id,stay_id,charttime,sbp,mbp,sbp_ni,temperature,temperature_site,spo2,glucose\n"
        "1,30,2180-07-23 14:00:00,110,70,,37.1,Oral,97,222\n"
        "1,30,2180-07-23 15:00:00,95,,95,,,,\n1,30,2180-07-23 20:00:00,,,,,,,223\n"
    )
    assert signals(result) == [
        *(("sbp", 110), ("map", 70), ("temperature", 37.1), ("spo2", 97), ("sbp_cuff", 95))
    ]
    assert set(result.subjects) == {"1"}


def test_mimics_chart_events(read):
    rows = ["30,{},220045,80,80,bpm", "30,{},220048,Sinus,,", "30,{},223761,99.1,99.1,°F"]
    result = read(table("stay_id,charttime,itemid,value,valuenum,valueuom", *rows), strict=True)
    assert (signals(result), result.skipped) == ([("heart_rate", 80), ("temperature", 99.1)], [])


def test_a_wards_chart(read):
    result = read(
        table("Time,BP (mmHg),Temp (°F),O2 sat %", "{},120/80,98.6,91", "{},,,", "{},x,,")
    )
    assert set(signals(result)) == {
        ("sbp_cuff", 120),
        ("dbp_cuff", 80),
        ("temperature", 98.6),
        ("spo2", 91),
    }
    assert result.skipped == [(4, "invalid_value")] * 2


@pytest.mark.parametrize(
    ("ids", "subjects"),
    [
        (["7", "", "", ""], "7777"),
        (["7", "2027-01-13 08:00:00", "2027-01-13 08:20:00", "", "", ""], "777777"),
        (["7", "", "8", "", ""], "77888"),
        (["7", "7", "", "8"], "778"),
    ],
)
@pytest.mark.parametrize("header", ["subjectid", "ID"])
def test_an_id_given_once_is_every_rows(read, header, ids, subjects):
    result = read(table(f"{header},time,glucose", *(f"{one},{{}},100" for one in ids)))
    assert "".join(result.subjects) == subjects


def test_a_record_number_that_several_rows_share_is_no_subject(read):
    rows = [f"{n},2027-01-13 08:{n:02},{name},70" for n in range(9) for name in ("hr", "map")]
    assert set(read("\n".join(["ID,time,signal,value", *rows])).subjects) == {"export"}


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("time,gl\n03/02/2027 23:55,99\n04/02/2027 00:00,99", "2027-02-03"),
        ("time,gl\n03/03/2027 00:00,99\n03/02/2027 23:55,99", "2027-03-02"),
        ("Exported 25/02/2027\ntime,gl\n03/02/2027 08:00,99", "2027-02-03"),
        ("From 2027-03-02\ntime,gl\n03/02/27 08:00,99", "2027-03-02"),
        ("time,gl,inserted\n03/02/2027 08:00,99,02/25/2027", "2027-03-02"),
        ("time,gl\n13/02/27 08:00,99\n15/02/27 08:00,99", "2027-02-13"),
    ],
)
def test_evidence_settles_the_date_order(read, text, day):
    assert read(text).times[0].startswith(day)


def test_a_date_that_another_program_may_have_written_is_no_evidence(read):
    with pytest.raises(InputError, match="--date-order"):
        read("Exported 25-02-2027\ntime,gl\n03/02/2027 08:00,99")


@pytest.mark.parametrize(
    ("header", "values", "unit", "message"),
    [
        ("glucose", [45, 50, 110, 120, 130], "mmol/L", "3 of 5.*row 4.*--unit mg/dL"),
        ("glucose", [5.5, 6, 7, 35], None, "--unit mmol/L"),
        ("glucose (mg/dL)", [5.5, 6, 14], None, "look like mmol/L, though the file says mg/dL"),
        ("glucose (g/L)", [1.1, 1.2], None, "unknown_unit"),
        ("glucose", ["a", "b", 100], None, "2 of 3.*row 2.*invalid_value"),
    ],
)
def test_a_file_that_is_mostly_unusable_is_refused(read, header, values, unit, message):
    with pytest.raises(InputError, match=message):
        read(table(f"time,{header}", *(f"{{}},{v}" for v in values)), unit=unit, strict=True)


def test_glucose_in_the_wrong_unit_is_refused_beside_other_signals_and_people(read):
    rows = [f"a,{{}},{value},70" for value in (45, *[110] * 6)] + ["b,{},6.1,70"] * 20
    with pytest.raises(InputError, match="one subject's glucose"):
        read(table("subject,time,glucose,hr", *rows), unit="mmol/L", strict=True)


def test_an_unplugged_lead_is_no_reason_to_refuse_a_file(read):
    assert read(table("time,map", "{},0", "{},0", "{},70"), strict=True).values == [0, 0, 70]


def test_a_replay_tolerates_what_the_sender_got_wrong(tmp_path):
    path = tmp_path / "site.json"
    path.write_text(json.dumps([entry(13.3), entry(14.1, 5), entry(240, 10)]))
    with pytest.raises(InputError, match="mmol/L"):
        read_files([path])
    assert read_files([path], tolerated=SENDERS_FAULTS).faults.height == 2


def test_a_frame_with_whole_numbers_as_floats_for_ids():
    frame = pl.DataFrame(
        {
            "id": [7.0, float("nan")],
            "time": ["2027-01-13 08:00", "2027-01-13 08:05"],
            "gl": [90.0, 91.0],
        }
    )
    assert read_files([frame]).readings["subject"].to_list() == ["7", "7"]
