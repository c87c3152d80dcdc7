from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from vitalmend.stream.readings import InputError

CLEAN = "subject,time,glucose\n007,2027-01-13 08:00:00,5.6\n007,2027-01-13 20:05:00,Low\n"
TIMES = ["2027-01-13T08:00:00+00:00", "2027-01-13T20:05:00+00:00"]


def table(*times, header="time"):
    return f"{header};glucose\n" + "".join(f"{time};100\n" for time in times)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("5.6", "5,6"),
        CLEAN.replace("5.6", '"5,6"'),
        CLEAN.replace(",", ", ").replace("Low", '"LOW"'),
        CLEAN.replace("\n", ",\n") + ",,,\n  \n",
        "sep=,\nWard 4, January\n\n" + CLEAN.replace("5.6\n", "5.6\n\n"),
        CLEAN.replace("subject,time,glucose", "Patient ID ,Timestamp,GLUCOSE"),
        CLEAN.replace("time", "Date,Time").replace("13 ", "13,"),
        "signal,subject,time,value\nGlucose,007,2027-01-13T08:00,5.6\nglucose,007,2027-01-13T20:05,lo",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    result = read(text)
    assert (result.subjects, result.times, result.values) == (["007"] * 2, TIMES, [5.6, "low"])
    assert result.skipped == []


@pytest.mark.parametrize(
    "times",
    [
        ("13/01/2027 08:00", "13/01/2027 20:05"),
        ("1/13/2027 8:00 AM", "1/13/2027 8:05\u202fPM"),
        ("1/13/27 8:00", "1/13/27 20:05"),
        ("13.01.27 08:00", "13.01.27, 20.05"),
        ("2027/01/13 8:00:00", "2027-01-13T20:05:00.000"),
        ("13 Jan 2027 08:00", "Wed, January 13, 2027 8:05 p.m."),
        ("20270113080000", "20270113T200500"),
        ("2027-01-13T08:00:00Z", "2027-01-13 20:05:00 UTC"),
        ("1799827200", "1799870700"),
        ("1799827200000", "1799870700000"),
        ("46400.33333333", "46400,83680556"),
    ],
)
def test_times_in_any_spelling(read, times):
    assert read(table(*times)).times == TIMES


def test_offsets_are_kept_unless_a_zone_is_given(read):
    text = table("2027-01-13T08:00:00+05:30", "2027-01-13T08:00:00-03:30")
    assert read(text).times == ["2027-01-13T08:00:00+05:30", "2027-01-13T08:00:00-03:30"]
    assert read(text, tz="Europe/Berlin").times[0] == "2027-01-13T03:30:00+01:00"
    in_utc = table("2027-01-13 08:00", header="Time (UTC)")
    assert read(in_utc, tz="Europe/Berlin").times == ["2027-01-13T09:00:00+01:00"]


def test_distant_years(read):
    times = read(table("2896-10-10 00:31:25", "1961-04-12 09:07:00")).times
    assert times == ["1961-04-12T09:07:00+00:00", "2896-10-10T00:31:25+00:00"]


def test_twelve_o_clock(read):
    times = read(table("1/13/2027 12:05 AM", "1/13/2027 12:05 PM")).times
    assert [time[11:16] for time in times] == ["00:05", "12:05"]


def test_a_bare_date_is_midnight_only_among_the_readings_of_that_night(read):
    result = read(table("2027-01-12 23:55:00", "2027-01-13", "2027-01-13 00:05:00", "2027-01-20"))
    assert result.times[1] == "2027-01-13T00:00:00+00:00"
    assert result.skipped == [(5, "invalid_time")]


def test_an_ambiguous_date_is_never_guessed(read):
    text = table("01/02/2027 08:00", "02/02/2027 08:00")
    with pytest.raises(InputError, match=r"export.csv.*01/02/2027 \(row 2\).*--date-order"):
        read(text)
    assert read(text, date_order="dmy").times[0].startswith("2027-02-01")
    assert read(text, date_order="mdy").times[0].startswith("2027-01-02")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("13/01/2027 08:00", "01/14/2027 08:00"), "not in one order"),
        (table("13/01/27 08:00"), "--date-order dmy or ymd"),
        (table("2027-01-13", "2027-01-14"), "a date and a time of day"),
        (table("0", "300", "600"), "no time can be read"),
        (table("1.79983E+12"), "no time can be read"),
        ("time,sugar\n2027-01-13 08:00,100", "--columns glucose=HEADER"),
        ("when,glucose\n2027-01-13 08:00,100", "--columns time=HEADER"),
        ("time,Glucose (mg/dL),Glucose (mmol/L)\n", "--columns glucose=HEADER"),
        ('time,glucose,note\n2027-01-13 08:00,90,"a\n2027-01-13 08:05,91,b\n', "line 2 is never"),
        ('time,activity\n2027-01-13 08:00,"1,234"\n', "--decimal"),
        (b"time,glucose\n\x81\x98", "--encoding"),
        (b"PAR1 and nothing more", "damaged"),
        ("", "empty"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_options_settle_what_a_file_leaves_open(read):
    text = 'Wer,Wann,BZ,activity\nZoë,2027-01-13 08:00,5.6,"1,234"\n'.encode("cp1252")
    columns = {"subject": "Wer", "time": "wann", "glucose": "BZ"}
    result = read(text, columns=columns, encoding="cp1252", unit="mmol/L", decimal="point")
    assert [(r.subject, r.value, r.unit) for r in result.readings] == [
        ("Zoë", 5.6, "mmol/L"),
        ("Zoë", 1234, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "time,Glucose (mmol/L)\n2027-01-13 08:00,5.6",
        "time,glucose_mmol_l\n2027-01-13 08:00,5.6",
        "time,glucose,unit\n2027-01-13 08:00,5.6,mmol/L",
        "time,glucose\n,mmol/l\n2027-01-13 08:00,5.6",
        "time,glucose\n2027-01-13 08:00,5.6 mmol/l",
    ],
)
def test_a_stated_unit_wins_over_the_option(read, text):
    result = read(text, unit="mg/dL")
    assert (result.values, result.units, result.skipped) == ([5.6], {"mmol/L"}, [])


def test_unusable_rows_are_reported_with_their_line_and_absent_values_are_not(read):
    values = ["100", "", "NA", "NaN", "#DIV/0!", "about 90", "5,6", "<40", "1.2.3", "0"]
    rows = [f"2027-01-13 08:{minute:02},{value}" for minute, value in enumerate(values)]
    result = read("\n".join(["time,glucose", "", *rows, "Total,190"]))
    assert result.values == [100, "low", 0]
    assert result.readings[1].limit == 40
    assert result.skipped == [
        (7, "invalid_value"),
        (8, "invalid_value"),
        (9, "malformed"),
        (11, "invalid_value"),
        (13, "invalid_time"),
    ]


def test_our_own_fills_are_never_read_back_as_measurements(read):
    result = read(
        "subject,signal,time,value,unit,lower,upper,status\n"
        "p,glucose,2027-01-13T08:00:00Z,40,mg/dL,,,below_range\n"
        "p,glucose,2027-01-13T08:05:00Z,51,mg/dL,45,60,filled\n"
        "'=p,glucose,2027-01-13T08:10:00Z,62,mg/dL,,,measured\n"
        "p,glucose,2027-01-13T08:15:00Z,,mg/dL,,,missing\n"
    )
    assert [(r.value, r.limit) for r in result.readings] == [("low", 40), (62, None)]
    assert result.subjects == ["p", "=p"]
    assert "filled, missing or retracted points: 2" in result.notes


def test_fills_are_known_by_their_interval_once_the_status_is_deleted(read):
    text = "signal,time,value,lower,upper\nmap,2027-01-13 08:00,70,,\nmap,2027-01-13 08:01,71,65,77"
    assert read(text).values == [70]


def test_a_long_tables_row_needs_a_value_and_a_known_signal(read):
    result = read("signal,time,value\nmap,2027-01-13 08:00,NA\nweight,2027-01-13 08:00,70\n")
    assert result.skipped == [(2, "no_value"), (3, "unknown_signal")]


def test_one_name_typed_in_two_ways_is_one_subject(read):
    text = "subject,time,map\nZo\u00eb B,2027-01-13 08:00,70\nZoe\u0308\xa0B,2027-01-13 08:01,71\n"
    assert read(text).subjects == ["Zo\u00eb B"] * 2


def test_people_in_a_column_that_we_do_not_know_are_not_merged(read):
    rows = [f"{who},2027-01-13 08:{n:02},{100 + who}" for who in (1, 2) for n in range(30)]
    text = "\n".join(["child,time,glucose", *rows])
    with pytest.raises(InputError, match="--columns subject=HEADER"):
        read(text)
    assert set(read(text, columns={"subject": "child"}).subjects) == {"1", "2"}


def test_an_id_column_names_people_unless_it_numbers_the_rows(read):
    text = "id,time,gl\n1,2027-01-13 08:00,90\n{},2027-01-13 08:05,91\n"
    assert read(text.format(1)).subjects == ["1", "1"]
    assert read(text.format(2)).subjects == ["export", "export"]


def test_parquet_keeps_values_and_zones(tmp_path, read_paths):
    time = datetime(2027, 7, 1, 8, tzinfo=ZoneInfo("Europe/Berlin"))
    columns = {
        "subject": [7, 7],
        "time": [time, time.replace(minute=5)],
        "glucose": pl.Series([3.9, float("nan")], dtype=pl.Float32),
        "heart_rate": pl.Series([None, 61.23456], dtype=pl.Float32),
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "ward.parquet")
    result = read_paths(tmp_path / "ward.parquet")
    assert (result.subjects, result.values) == (["7", "7"], [3.9, 61.23456])
    assert result.times[0] == "2027-07-01T08:00:00+02:00"
