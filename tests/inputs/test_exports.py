"""The files in `exports/`: as they are, translated, and saved again in other ways."""

import csv
import gzip
import io
import json
import re
import shutil
import zipfile
from collections import Counter
from datetime import datetime, time

import polars as pl
import pytest
import xlsxwriter

from tests.inputs.examples import EXPORTS, NAME, clarity
from vitalmend.stream.inputs.files import finding, read_files
from vitalmend.stream.readings import InputError

EIGHT = "2026-03-14T08:00:00+00:00"
# Readings, the first one's time, value and unit, and how many are Low.
RIGHT = {
    "glooko_folder/cgm_data_1.csv": (14, EIGHT, 6.0, "mmol/L", 4),
    "cgmanalysis_cleaned.csv": (12, EIGHT, 110, None, 0),
    "carelink_780g_floor50.csv": (12, EIGHT, 80, "mg/dL", 4),
    "icu_hourly.csv": (24, EIGHT, 80, None, 0),
    "libre_reader.txt": (12, EIGHT, 5.6, "mmol/L", 3),
    "libre_type1_historic.csv": (12, EIGHT, 110, "mg/dL", 0),
    "libre_us_short.csv": (12, "2026-02-03T23:30:00+00:00", 110, "mg/dL", 0),
    "ipro2_utf16.csv": (12, "2026-02-08T14:00:00+00:00", 6.1, "mmol/L", 0),
    "nightscout_entries.csv": (12, EIGHT, 110, "mg/dL", 0),
    "tandem_source.csv": (12, EIGHT, 110, "mg/dL", 0),
    "xdrip_sidiary.csv": (12, EIGHT, 110, "mg/dL", 0),
    "sibionics.csv": (12, "2026-03-14T08:00:00-03:00", 110, "mg/dL", 0),
    "tidepool.csv": (12, "2026-03-14T08:00:00-08:00", 6.11, "mmol/L", 0),
    "eicu_vitalperiodic.csv": (72, "2000-01-01T00:04:00+00:00", 97, None, 0),
}


def text_of(name):
    return (EXPORTS / name).read_text("utf-16" if "utf16" in name else "utf-8-sig")


def rows_of(name):
    text = text_of(name)
    return list(csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.count)))


def outline(result):
    first = result.readings[0]
    assert result.skipped == []
    return len(result.values), result.times[0], first.value, first.unit, result.values.count("low")


def workbook(**sheets):
    """Numbers, dates and times become cells of those types, as when a spreadsheet opens them."""
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        as_time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if re.fullmatch(r"-?\d+(\.\d+)?", cell):
                        sheet.write_number(place, column, float(cell))
                    elif re.fullmatch(r"\d{4}[-/]\d\d[-/]\d\d([ T][\d:]+)?", cell):
                        typed = datetime.fromisoformat(cell.replace("/", "-"))
                        sheet.write_datetime(place, column, typed, as_time)
                    elif re.fullmatch(r"\d\d:\d\d(:\d\d)?", cell):
                        sheet.write_datetime(place, column, time.fromisoformat(cell), as_time)
                    elif cell:
                        sheet.write_string(place, column, cell)
    return data.getvalue()


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


SAVED = {
    "as it is": lambda name: ((EXPORTS / name).read_bytes(), "x.csv"),
    "utf-16": lambda name: (text_of(name).encode("utf-16"), "x.txt"),
    "cp1252": lambda name: (text_of(name).encode("cp1252"), "x.csv"),
    "workbook": lambda name: (workbook(Notes=[["Hello"]], Data=rows_of(name)), "x.xlsx"),
    "zip": lambda name: (zipped({"x.csv": text_of(name), "__MACOSX/x.csv": "\0"}), "a.zip"),
    "gzip": lambda name: (gzip.compress(text_of(name).encode()), "x.csv.gz"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", RIGHT)
def test_each_export_however_it_was_saved(read, name, saved):
    result = read(*SAVED[saved](name), strict=True)
    assert outline(result) == RIGHT[name]
    clean = read((EXPORTS / name).read_bytes())
    assert (result.times, result.values) == (clean.times, clean.values)
    own = {"cgmanalysis_cleaned.csv": "7000001", "eicu_vitalperiodic.csv": "900001"}
    assert set(result.subjects) == {own.get(name, "x")}
    assert "Example" not in f"{result.readings}{result.notes}"


TRANSLATED = {
    "glooko_folder/cgm_data_1.csv": "Timestamp=Aikaleima;CGM Glucose Value=Glukoosiarvo;Serial=S",
    "carelink_780g_floor50.csv": "Date=Data;Time=Ora;Sensor Glucose=Glicemia;ISIG V=V. ISIG",
    "ipro2_utf16.csv": "Date=Päivä;Time=Aika;Sensor Glucose=Sensorin glukoosi;Index=N",
    "libre_reader.txt": "Time=Uhrzeit;Record Type=Art des Eintrags;Historic Glucose=Historisch",
    "libre_type1_historic.csv": "Meter Timestamp=Hora;Record Type=Tipo;Historic=Histórico",
    "libre_us_short.csv": "Device=Устройство;Historic Glucose=Глюкоза;mg/dL=мг/дл;Record=Запись",
    "tandem_source.csv": "Description=Beschreibung;Event Date Time=Datum;Readings=Messwerte",
    "sibionics.csv": "Time=Hora;Sensor Reading=Leitura de sensor",
}


@pytest.mark.parametrize("name", TRANSLATED)
def test_translated_headers(read, name):
    text = text_of(name)
    for pair in TRANSLATED[name].split(";"):
        text = text.replace(*pair.split("="))
    assert outline(read(text, strict=True)) == RIGHT[name]


@pytest.mark.parametrize("name", ["libre_us_short.csv", "tidepool.csv", "tandem_source.csv"])
def test_an_export_that_was_loaded_into_a_frame(name):
    frame = pl.read_csv(EXPORTS / name, skip_rows=name.startswith("libre"))
    assert read_files([frame]).readings["value"].to_list()[::12] == [RIGHT[name][2]]


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("glooko_folder/cgm_data_1.csv", "08:00,6.0", "08:00,111.1", ("high", 22.2)),
        ("tandem_source.csv", ",110", ",39", ("low", 40)),
        ("tandem_source.csv", ",110", ",High", ("high", 400)),
        ("tidepool.csv", "6.10582", "2.16479", ("low", 2.2)),
        ("tidepool.csv", "6.10582", "22.25850", ("high", 22.2)),
        ("tidepool.csv", "6.10582", "3.88552", (3.9, None)),  # 70 mg/dL, which is in range
        ("xdrip_sidiary.csv", ";110", ";39", ("low", 40)),
        ("xdrip_sidiary.csv", ";110", ";450", (450, None)),
        ("sibionics.csv", ",110", ",450", ("high", 450)),
        ("nightscout_entries.csv", ",110,", ",39,", ("low", 40)),
        ("ipro2_utf16.csv", "\t6.1\t", "\t2.2\t", ("low", 2.2)),
    ],
)
def test_every_vendors_low_and_high(read, name, old, new, expected):
    first = read(text_of(name).replace(old, new)).readings[0]
    assert (first.value, first.limit) == expected


def test_glookos_marks_in_mg_dl(read):
    text = "Zeitstempel,CGM-Glukosewert (mg/dl)\n17.08.2026 09:00,1\n17.08.2026 09:05,2001\n"
    assert read(text).values == ["low", "high"]


def test_clarity_in_a_language_whose_words_we_lack(read):
    values = [45, "Madal", 44, 390, "Kõrge"]
    rows = [(f"2027-01-02T08:0{n}:00", "EGV", value, n) for n, value in enumerate(values)]
    assert read(clarity(*rows)).values == [45, "low", 44, 390, "high"]


def test_a_50_is_measured_on_a_sensor_that_reads_lower(read):
    text = text_of("carelink_780g_floor50.csv")
    assert read(text.replace(";56;", ";45;")).values.count(50) == 4
    assert read(text.replace("780G", "670G").replace("™ 4", " 3")).values.count(50) == 4


def test_tandems_other_tables_are_left_out(read):
    text = text_of("tandem_source.csv") + (
        "\nDeviceType,SerialNumber,Description,EventDateTime,BG (mg/dL),Note\n"
        "Pump,0,BG,2026-03-14T08:02:00,222,fine\n\n"
        "Type,BolusType,Method,BG (mg/dL),Serial,At,Units\n"
        "Bolus,Food,Standard,223,0,2026-03-14T08:03:00,2.5\n"
    )
    assert outline(read(text)) == RIGHT["tandem_source.csv"]


def test_tidepool_as_json_and_with_a_sheet_for_each_kind(read):
    header, *rows = rows_of("tidepool.csv")
    records = [dict(zip(header, row, strict=True)) for row in rows]
    assert outline(read(json.dumps(records), "x.json")) == RIGHT["tidepool.csv"]
    names = ["Device Id", "Device Time", "Zulu Time", "Timezone Offset", "Units", "Upload", "Value"]
    rows = [row[1:] for row in rows]
    book = workbook(SMBG=[names, rows[-1]], CGM=[names, *rows[:-1]])
    assert outline(read(book, "x.xlsx")) == RIGHT["tidepool.csv"]


def test_a_glooko_export_is_one_persons_sensor_readings(tmp_path, read, read_paths):
    folder = shutil.copytree(EXPORTS / "glooko_folder", tmp_path / "anna")
    sequel = text_of("glooko_folder/cgm_data_1.csv").replace("-14 ", "-15 ")
    (folder / "cgm_data_2.csv").write_text(sequel)
    archive = zipped({file.name: file.read_bytes() for file in folder.iterdir()})
    for result in (read_paths(folder), read(archive, "anna.zip"), read_paths(*folder.iterdir())):
        assert result.subjects == ["anna"] * 28
    with pytest.raises(InputError, match="fingersticks"):
        read(text_of("glooko_folder/bg_data_1.csv").replace("Manual Reading", "Manuell"))


def test_a_folders_sensor_file_is_not_passed_over_for_a_lesser_one(tmp_path, read_paths):
    (tmp_path / "few.csv").write_text("time,glucose\n2026-03-14 08:00,100\n")
    rows = "".join(f"2026-03-14 08:{minute:02},100\n" for minute in range(0, 60, 5))
    (tmp_path / "many.csv").write_text("Quando,Valore (mg/dL)\n" + rows)
    with pytest.raises(InputError, match=r"many\.csv.*--columns.*not passed over"):
        read_paths(tmp_path)
    (tmp_path / "many.csv").write_text("time,glucose\n" + rows)
    (tmp_path / "few.csv").rename(tmp_path / "fingersticks.csv")
    assert read_paths(tmp_path).subjects == ["many"] * 12


def test_an_archive_beside_what_was_unpacked_from_it_counts_once(tmp_path, read_paths):
    (tmp_path / "ward").mkdir()
    shutil.copy(EXPORTS / "icu_hourly.csv", tmp_path / "ward" / "x.csv")
    (tmp_path / "ward.zip").write_bytes(
        zipped({"x.csv": (EXPORTS / "icu_hourly.csv").read_bytes()})
    )
    assert len(read_paths(tmp_path).values) == 24


@pytest.mark.parametrize("date", ["1.77348E+12", "1773480000000", '"1,773,478,500,000"', ""])
def test_nightscouts_csv_after_a_spreadsheet_has_spoilt_its_numbers(read, date):
    text = text_of("nightscout_entries.csv")
    assert read(text.replace("1773478500000", date)).times == read(text).times


def test_sheets_that_name_nobody_are_not_merged(read):
    rows = rows_of("icu_hourly.csv")
    result = read(workbook(A=rows, B=rows), "ward.xlsx")
    assert Counter(result.subjects) == {"ward/A": 24, "ward/B": 24}


def record(kind, minute, value, app, unit="mg/dL", inside=""):
    return (
        f'<Record type="HKQuantityTypeIdentifier{kind}" sourceName="{app}" unit="{unit}" '
        f'startDate="2026-03-14 {8 + minute // 60:02}:{minute % 60:02}:00 +0100" value="{value}">'
        f"{inside}</Record>"
    )


def test_apple_health(read):
    in_mmol = "mmol&lt;180.1558800000541&gt;/L"
    records = [
        record("BloodGlucose", 0, 110, "Dexcom G7"),
        record("BloodGlucose", 5, 2.16479, "Dexcom G7", in_mmol),
        record(
            "BloodGlucose",
            6,
            222,
            "Dexcom G7",
            inside='<MetadataEntry key="HKWasUserEntered" value="1"/>',
        ),
        *(record("BloodGlucose", minute, 223, "Diary") for minute in (7, 200, 400)),
        record("StepCount", 8, 500, "iPhone", "count"),
        record("HeartRate", 9, 72, f"{NAME}'s Apple Watch", "count/min"),
    ]
    xml = f'<?xml version="1.0" encoding="UTF-8"?>\n<HealthData>{"".join(records)}</HealthData>'
    members = {
        "export.xml": xml,
        "export_cda.xml": "<ClinicalDocument/>",
        "workout-routes/a.gpx": "",
    }
    archive = zipped({f"apple_health_export/{name}": text for name, text in members.items()})
    result = read(archive, "anna.zip", strict=True)
    assert (result.values, result.subjects) == ([110, "low", 72], ["anna"] * 3)
    assert result.times[0] == "2026-03-14T08:00:00+01:00"
    assert result.readings[2].source.startswith("Apple Watch") and NAME not in str(result.readings)
    with pytest.raises(InputError, match="cut short"):
        read(xml[:-20], "export.xml")


@pytest.mark.parametrize("saved", ["zip", "gzip", "workbook"])
def test_a_packed_file_over_the_limit_or_cut_short_is_refused(read, monkeypatch, saved):
    data, name = SAVED[saved]("icu_hourly.csv")
    with pytest.raises(InputError, match="damaged"):
        read(data[:-30], name)
    monkeypatch.setattr(finding, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read(data, name)


def test_a_stray_cell_far_out_is_refused_before_it_takes_all_memory(read):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="XFD1048576"):
        read(data.getvalue(), "x.xlsx")


def test_dates_and_times_that_have_lost_their_formats(read):
    text = text_of("xdrip_sidiary.csv").replace("14.03.2026", "46095")
    assert outline(read(text.replace("08:00", "0,333333333"))) == RIGHT["xdrip_sidiary.csv"]


def test_standard_input(monkeypatch, read_paths):
    data, _ = SAVED["workbook"]("sibionics.csv")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_paths(finding.STANDARD_INPUT).subjects == ["stdin"] * 12
