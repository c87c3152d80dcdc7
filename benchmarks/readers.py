"""CPU time and memory of reading each kind of file: `python -m benchmarks.readers`."""

import json
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

import xlsxwriter

from vitalmend.stream.inputs.files import read_files

_DAYS = (14, 1400)
_OTHER_RECORDS = 4  # in Apple's export, for each one of glucose


def _readings(days: int) -> Iterator[tuple[datetime, int]]:
    for step in range(days * 288):
        yield datetime(2022, 1, 13) + timedelta(minutes=5 * step), 70 + step % 113


def _plain(path: Path, days: int) -> None:
    path.write_text("time,glucose\n" + "".join(f"{t},{v}\n" for t, v in _readings(days)))


def _libreview(path: Path, days: int) -> None:
    header = "Device,Serial Number,Device Timestamp,Record Type,Historic Glucose mg/dL"
    rows = (f"Libre 3,A1,{t:%d-%m-%Y %H:%M},0,{v}{',' * 14}\n" for t, v in _readings(days))
    path.write_text(header + ",Other" * 14 + "\n" + "".join(rows))


def _nightscout(path: Path, days: int) -> None:
    entries = [
        {"sgv": v, "date": t.timestamp() * 1000, "device": "xDrip"} for t, v in _readings(days)
    ]
    path.write_text(json.dumps(entries))


def _workbook(path: Path, days: int) -> None:
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Time", "Sensor Reading(mg/dL)"])
        for row, (moment, value) in enumerate(_readings(days), 1):
            sheet.write_row(row, 0, [f"{moment:%d-%m-%Y %H:%M} GMT-3", value])


def _apple_health(path: Path, days: int) -> None:
    record = (
        '<Record type="HKQuantityTypeIdentifier{0}" sourceName="Dexcom G7" sourceVersion="17.3" '
        'unit="mg/dL" creationDate="{1} +0100" startDate="{1} +0100" endDate="{1} +0100" '
        'value="{2}"><MetadataEntry key="HKTimeZone" value="Europe/Berlin"/></Record>\n'
    )
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("apple_health_export/export.xml", "w") as xml,
    ):
        xml.write(b"<HealthData>")
        for reading in _readings(days):
            others = record.format("StepCount", *reading) * _OTHER_RECORDS
            xml.write((record.format("BloodGlucose", *reading) + others).encode())
        xml.write(b"</HealthData>")


_WRITERS: dict[str, Callable[[Path, int], None]] = {
    "plain.csv": _plain,
    "libreview.csv": _libreview,
    "nightscout.json": _nightscout,
    "sibionics.xlsx": _workbook,
    "apple_health.zip": _apple_health,
}


def _measure(small: Path, path: Path) -> str:
    read_files([small])  # loads the reader
    start = time.process_time()
    count = read_files([path]).readings.height
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{count:>9,} readings {seconds:7.3f} s {peak // 1024:5} MB"


def main() -> None:
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, pool:
        for name, write in _WRITERS.items():
            paths = [Path(folder, f"{days}-{name}") for days in _DAYS]
            for days, path in zip(_DAYS, paths, strict=True):
                pool.submit(write, path, days).result()
                print(f"{name:18}", pool.submit(_measure, paths[0], path).result())


if __name__ == "__main__":
    main()
