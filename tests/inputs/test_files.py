"""Several files, folders, subjects, and the options as a command takes them."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.inputs.examples import (
    EXPORTS,
    NAME,
    carelink,
    clarity,
    entry,
    libreview,
    observation,
    obx,
    oru,
)
from vitalmend.agent.settings.files import FileSettings
from vitalmend.stream.inputs.files import read_files, read_in_groups
from vitalmend.stream.offline.series import clean
from vitalmend.stream.readings import InputError

TWO_PEOPLE = "subject,time,glucose\na,2027-01-02 08:05,90\nb,2027-01-02 08:00,91\n"


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def reading(minute, value=100, **fields):
    time = f"2027-01-02T08:{minute:02}:00Z"
    return {"subject": "p", "signal": "glucose", "time": time, "value": value} | fields


def test_json_lines_of_readings_play_in_file_order_and_tables_in_time_order(read):
    text = lines(reading(10, 1), reading(5, 2)) + "\n{broken\n" + lines(reading(0, 3, subject=None))
    result = read(text, "late.jsonl")
    assert (result.values, result.skipped) == ([1, 2], [(4, "malformed"), (5, "no_subject")])
    assert read(TWO_PEOPLE).subjects == ["b", "a"]


def test_our_own_traces_give_back_only_what_was_measured(read):
    result = read(
        lines(
            reading(0, 40, status="below_range", utc_offset_minutes=60),
            reading(5, 50, status="filled"),
            reading(10, None, status="missing"),
            reading(15, 60, status="measured"),
        ),
        "traces.jsonl",
    )
    assert (result.values, result.times[0]) == (["low", 60], "2027-01-02T09:00:00+01:00")


def test_fhir_as_ndjson(read):
    result = read(lines(observation(value=70), observation(value=71)), "Observation.ndjson")
    assert (result.subjects, result.values) == (["Patient/7"] * 2, [70, 71])


def test_overlapping_exports_of_one_subject_merge(tmp_path, read_paths):
    (tmp_path / "one.json").write_text(json.dumps([entry(101, 5), entry(100, 0)]))
    rows = [(f"2027-01-02T08:{5 * n:02}:00", "EGV", 100 + n, 300 * n) for n in range(1, 5)]
    (tmp_path / "two.csv").write_text(clarity(*rows))
    assert set(read_paths(tmp_path).subjects) == {"one", "two"}
    (series,), _ = clean(read_paths(tmp_path, subject="anna").recording)
    assert (series.subject, list(series.levels)) == ("anna", [100, 101, 102, 103, 104])


def test_two_peoples_files_of_one_name_are_not_merged(tmp_path, read_paths):
    for person in ("anna", "ben"):
        (tmp_path / person).mkdir()
        (tmp_path / person / "entries.json").write_text(json.dumps([entry(100)]))
    with pytest.raises(InputError, match=r"same name.*--subject"):
        read_paths(tmp_path)


def test_the_subject_option_renames_one_person_or_picks_one_of_several(read):
    assert read(oru(obx()), "bed.hl7", subject="anna").subjects == ["anna"]
    assert read(oru(obx(), patient=""), "bed.hl7", subject="anna").subjects == ["anna"]
    assert read(TWO_PEOPLE, subject="a").values == [90]
    with pytest.raises(InputError, match="2 subjects"):
        read(TWO_PEOPLE, subject="c")


def test_a_folder_passes_over_other_files_but_not_over_a_recording_in_doubt(tmp_path, read_paths):
    (tmp_path / "ward.csv").write_text(TWO_PEOPLE)
    others = {"README.md": "# Ward", "people.csv": "subject,age\na,40\n", "app.json": '{"a": 1}'}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    result = read_paths(tmp_path, tmp_path / "ward.csv")
    assert result.values == [91, 90]
    assert all(f"passed over {tmp_path / name}" in result.notes for name in others)
    (tmp_path / "cut.json").write_text(json.dumps([entry(100)])[:-5])
    with pytest.raises(InputError, match=r"cut\.json"):
        read_paths(tmp_path)


def test_groups_of_subjects_hold_what_the_whole_does(tmp_path):
    rows = [f"{who},2027-01-02 08:0{n},{100 + n},70" for n in range(3) for who in "dcba"]
    (tmp_path / "ward.csv").write_text("\n".join(["subject,time,glucose,hr", *rows, "a,?,1,1"]))
    (tmp_path / "c.json").write_text(json.dumps([entry(100, 30), entry(5, 35)]))
    groups, whole = list(read_in_groups([tmp_path], values=10)), read_files([tmp_path])
    assert [set(group.readings["subject"]) for group in groups] == [{"a", "b"}, {"c", "d"}]
    rows = [row for group in groups for row in group.readings.rows()]
    assert sorted(rows, key=lambda row: row[:2]) == sorted(
        whole.readings.rows(), key=lambda row: row[:2]
    )
    assert (groups[0].rejected, groups[-1].faults.height) == (whole.rejected, 1)


def test_the_command_line_counts_and_explains_skipped_rows(tmp_path, capsys):
    path = tmp_path / "ward.csv"
    path.write_text("Wann;BZ, nüchtern\n2027-01-02 08:00;5,6\n2027-01-02 08:05;?\n")
    recording = FileSettings(columns="time=Wann, glucose=BZ, nüchtern", unit="mmol").read([path])
    assert recording.readings.select("value", "unit").rows() == [(5.6, "mmol/L")]
    assert "ward.csv: skipped 1 (row 3), invalid_value" in capsys.readouterr().err
    path.write_text("time,glucose\n")
    with pytest.raises(InputError, match="no usable reading"):
        FileSettings().read([path])


@pytest.mark.parametrize("option", [{"tz": "Mars/Olympus"}, {"unit": "g/L"}, {"encoding": "hex"}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValidationError):
        FileSettings(**option)


FILES = [
    "subject,date,time,Glucose (mmol/L),activity\n"
    "a,25/10/2026,02:05,5.6,1200\na,25/10/2026,02:00,Low,",
    "subject,signal,time,value,unit,status\na,map,2027-01-02T08:00:00Z,65,mmHg,measured\n",
    clarity(("2026-10-25T02:00:00", "EGV", 101, 300), ("2026-10-25T02:05:00", "EGV", "Low", 600)),
    libreview(("01-13-2027 08:00 AM", 0, 100), ("01-13-2027 08:01 AM", 6, '"a, b"')),
    carelink(("2027/01/02", "08:00:00", "112", "")),
    lines(reading(0), entry(100), observation()),
    oru(obx()),
    *(
        "\n".join((EXPORTS / name).read_text().splitlines()[:4])
        for name in (
            *("glooko_folder/cgm_data_1.csv", "tidepool.csv", "tandem_source.csv"),
            *("xdrip_sidiary.csv", "nightscout_entries.csv", "eicu_vitalperiodic.csv"),
        )
    ),
    "id,time,arrived,BP,gl,corrects,device\n"
    "7,2027-01-13 08:00,2027-01-13 09:00,120/80,99,1,A\n,2027-01-13 08:05,,,,1,",
]


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(FILES), st.sampled_from([None, "Europe/Berlin"]), st.data())
def test_a_damaged_file_is_read_or_refused_and_never_gives_a_name_away(read, text, tz, data):
    pieces = st.text(max_size=2) | st.sampled_from([*',;"\n\r\0:-/', "9" * 20])
    for _ in range(data.draw(st.integers(1, 3))):
        at = len(text) - data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(pieces) + text[at + data.draw(st.integers(0, 12)) :]
    try:
        result = read(text, tz=tz)
    except InputError as error:
        assert NAME not in str(error)
    else:
        assert NAME not in f"{result.notes} {result.recording.rejected}"
        assert all(result.subjects)
