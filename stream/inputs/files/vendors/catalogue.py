"""Each vendor's table: how to know it, its columns, which rows are the sensor's, and its range.

Columns are found by name where we know the language, and else by their place.
"""

import re
from dataclasses import replace

import polars as pl

from vitalmend.stream.inputs.files.headers import Head, Header
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.files.values import BOUND_WORDS
from vitalmend.stream.inputs.files.vendors.layout import (
    Finder,
    Vendor,
    at,
    beside,
    either,
    named,
    with_unit,
)
from vitalmend.stream.inputs.files.vendors.ranges import MARKED, Range, in_mg_dl
from vitalmend.stream.inputs.payloads.nightscout import XDRIP_ERROR

_GLUCOSE, _KIND = pl.col("glucose"), pl.col("kind").str.to_lowercase()
_SERIAL = named("serialnumber|seriennummer|serienummer|numerode?(di)?serie")


def _is_called(word: str) -> pl.Expr:
    return _KIND.str.contains(rf"^\W*{word}\W*$")


def _unit_places(head: Head) -> list[int]:
    return [place for place, header in enumerate(head.headers) if header.glucose_unit]


# Dexcom Clarity


def _clarity_time(headers: list[Header]) -> Header | None:
    """Every language spells the pattern out: (YYYY-MM-DDThh:mm:ss), (JJJJ-MM-TTThh:mm:ss) ..."""
    pattern = re.compile(r"[^\W\d]{4}\W[^\W\d]{2}\W.*\w:\w\w")
    return next((header for header in headers if pattern.fullmatch(header.unit or "")), None)


def _clarity_column(pattern: str, place: int) -> Finder:
    def by_place(headers: list[Header]) -> Header | None:
        is_intact = len(headers) >= 14 and headers[1] is _clarity_time(headers)
        return headers[place] if is_intact and headers[7] is with_unit()(headers) else None

    return either(named(pattern), by_place)


def _clarity_glucose() -> pl.Expr:
    """The only words among the values are Low and High. Those beside an unknown one say which."""
    number = _GLUCOSE.str.replace(",", ".").cast(pl.Float64, strict=False)
    level = pl.when(pl.col("ticks").is_not_null()).then(in_mg_dl(number))
    near = pl.coalesce(level.fill_null(strategy="forward"), level.fill_null(strategy="backward"))
    is_word = _GLUCOSE.str.contains(r"^\p{L}[\p{L}\p{M} ]*$") & ~_GLUCOSE.str.contains(
        f"(?i)^({'|'.join(BOUND_WORDS)}|na|nan|null|none|err|error)$"
    )
    side = pl.when(near < 80).then(pl.lit("low")).when(near > 300).then(pl.lit("high"))
    return pl.coalesce(pl.when(is_word).then(side), _GLUCOSE)


_CLARITY_KIND = _clarity_column("eventtype|ereignis(art|typ)|tipodeevento|typedevenement", 2)
CLARITY = Vendor(
    knows=lambda head, _: _CLARITY_KIND(head.headers),
    columns={
        "time": _clarity_time,
        "glucose": with_unit(),
        "kind": _CLARITY_KIND,
        "ticks": _clarity_column("transmitter(time|zeit)|senderzeit", 12),
        "serial": _clarity_column("transmitterid|senderid", 13),
    },
    # The event types are translated too, but only the sensor's own rows have its clock.
    sensor_rows=_is_called("egv")
    | (
        pl.col("ticks").is_not_null() & ~_KIND.fill_null("").str.contains("[ck]alibr|talonn|калибр")
    ),
    other_rows="settings, calibrations and events",
    glucose=_clarity_glucose(),
    range=Range(),
)

# LibreView, its form for clinics, and the text that the Libre reader's program saves

_LIBRE_KIND = named("recordtype|aufzeichnungstyp")
_LIBRE_HISTORIC = named("historicglucose|glukosewertverlauf")


def _is_libre(head: Head, source: Source) -> bool:
    if _LIBRE_KIND(head.headers) and _LIBRE_HISTORIC(head.headers):
        return True
    # Historic glucose, scans beside it, and test strips further on.
    historic, scan, strip, *_ = *_unit_places(head), 0, 0, 0
    is_shaped_so = 2 <= historic <= 4 and scan == historic + 1 and strip >= historic + 7
    return is_shaped_so and not source.options.columns


LIBRE = Vendor(
    knows=_is_libre,
    columns={
        "time": either(
            named("(device|meter)timestamp|geratezeitstempel|time"), beside(with_unit(), -2)
        ),
        "glucose": either(with_unit(_LIBRE_HISTORIC), with_unit()),
        "serial": either(_SERIAL, lambda h: h[1] if with_unit()(h) in h[4:5] else None),
    },
    other_rows="scans, strip tests, insulin, food and notes",
    range=Range(40, 500, clipped=True),
)

# Medtronic CareLink and iPro

_ISIG = named(".*isig.*")  # the sensor's current, which keeps this name in every language
_MEDTRONIC_SIGNS = named("index|newdevicetime|bgreading|sensorcalibrationbg")
_EXCEPTION = pl.col("error")
MEDTRONIC = Vendor(
    knows=lambda head, _: (
        (_ISIG(head.headers) and (named("date")(head.headers) or len(_unit_places(head)) > 1))
        or (_MEDTRONIC_SIGNS(head.headers) and named("date")(head.headers))
    ),
    columns={
        "date": either(named("date|datum"), at(1)),
        "time": either(named("time|zeit|uhrzeit|tijd"), lambda h: _ISIG(h) and at(2)(h)),
        "glucose": either(
            with_unit(named("sensorglu[ck]ose")),
            with_unit(beside(_ISIG, -1)),
            with_unit(beside(_ISIG, 1)),
        ),
        "error": named("sensor(exception|ausnahme|uitzondering)|ex[a-z]*[ct]ion.*(sensor|capteur)"),
    },
    sensor_rows=_GLUCOSE.is_not_null() | _EXCEPTION.is_not_null(),
    other_rows="fingersticks and pump events",
    glucose=_GLUCOSE.fill_null(
        pl.when(_EXCEPTION.str.contains(r"(?i)below[\W_]?([45]0|2[.,][28])"))
        .then(pl.lit("low"))
        .when(_EXCEPTION.str.contains(r"(?i)above[\W_]?(400|22[.,]2)"))
        .then(pl.lit("high"))
    ),
    range=Range(40, 400, clipped=True),
    narrower=(r"(?i)guardian\D{0,16}4|simplera|780G", Range(50, 400, clipped=True)),
)

# Glooko: a folder of files, of which cgm_data_1.csv and its sequels are the sensor's

_GLOOKO_SENSOR_FILE = r"cgm_data(_\d+)?"
_GLOOKO_OTHER_FILE = re.compile(r"(bg|bolus|basal|insulin|alarms|carbs|cgm_carbs)_data_\d+")
_GLOOKO_TITLE = re.compile(
    r"[:\uff1a].*[:\uff1a]\s*\d[\d./ -]{7,11} [-–] \d"
)  # Name:…,Date Range:… - …
_GLOOKO_METER = ("glucosevalue", "glukosewert")
_SAYS_SENSOR = re.compile("cgm|mcg|mgc|scg|sgc|sensor|capteur")


def _is_glooko_sensor(head: Head, source: Source) -> bool:
    glucose = with_unit()(head.headers)
    if glucose is None or _GLOOKO_OTHER_FILE.fullmatch(source.path.stem):
        return False
    if re.fullmatch(_GLOOKO_SENSOR_FILE, source.path.stem) and _unit_places(head) == [1]:
        return True
    if _GLOOKO_TITLE.search(head.above):
        is_shaped_so = len(head.filled) == 3 and glucose.name not in _GLOOKO_METER
        return is_shaped_so or bool(_SAYS_SENSOR.search(glucose.name))
    return glucose.name in ("cgmglucosevalue", "cgmglukosewert")


GLOOKO = Vendor(
    knows=_is_glooko_sensor,
    columns={
        "time": either(
            named("timestamp|zeitstempel"), lambda h: h[0] if with_unit(at(1))(h) else None
        ),
        "glucose": with_unit(),
        "serial": either(_SERIAL, at(2)),
    },
    other_rows="rows with no value",
    range=Range(low_mark=1, high_marks={**MARKED.high_marks, 2001: 400}),
    file_name=_GLOOKO_SENSOR_FILE,
)

# Tidepool

_TIDEPOOL_KIND = named("type|tidepooldatatype|datatype")
_TIDEPOOL_SIGNS = named("zulutime|uploadid|devicetime|timezoneoffset")
TIDEPOOL = Vendor(
    knows=lambda head, _: (
        _TIDEPOOL_KIND(head.headers)
        and _TIDEPOOL_SIGNS(head.headers)
        and not named("signal")(head.headers)
    ),
    columns={
        "time": either(named("zulutime"), named("time")),
        "offset": named("timezoneoffset"),
        "glucose": named("value"),
        "unit": named("units?"),
        "kind": _TIDEPOOL_KIND,
        "name": named("deviceid"),
    },
    sensor_rows=_is_called("(cbg|cgm)"),
    other_rows="fingersticks, insulin and other records",
    range=MARKED,
    in_utc=True,
)
TIDEPOOL_SHEET = replace(  # its workbook has a sheet for each kind of record
    TIDEPOOL,
    knows=lambda head, source: (
        named("zulutime")(head.headers)
        and re.search("(?i)cgm|cbg", source.sheet or source.path.stem)
    ),
    sensor_rows=_GLUCOSE.is_not_null(),
)

TANDEM = Vendor(
    knows=lambda head, _: (
        (named("eventdatetime")(head.headers) and named("readings.*")(head.headers))
        or (_unit_places(head) == [4] and len(head.filled) == 5 and "EGV" in head.below)
    ),
    columns={
        "time": either(named("eventdatetime"), at(3)),
        "glucose": either(named("readings.*"), with_unit(at(4))),
        "kind": either(named("description"), at(2)),
        "serial": either(_SERIAL, at(1)),
    },
    sensor_rows=_is_called("egv"),
    other_rows="fingersticks and boluses",
    range=MARKED,
)

XDRIP = Vendor(  # its export for SiDiary
    knows=lambda head, _: named("day")(head.headers),
    columns={"date": named("day"), "time": named("time"), "glucose": named("udtcgms")},
    other_rows="fingersticks, insulin, food and notes",
    range=replace(MARKED, error_mark=XDRIP_ERROR),
)

SIBIONICS = Vendor(
    knows=lambda head, _: (
        len(head.filled) == 2
        and (named("sensorreading")(head.headers) or re.search(r"\d\s*GMT[+-]\d", head.below))
    ),
    columns={"time": either(named("time"), at(0)), "glucose": with_unit()},
    other_rows="rows with no value",
    range=Range(40, 450, clipped=True),
)

VENDORS = (CLARITY, LIBRE, MEDTRONIC, GLOOKO, TIDEPOOL, TIDEPOOL_SHEET, TANDEM, XDRIP, SIBIONICS)


def is_other_part_of_export(head: Head, source: Source) -> bool:
    """Glooko's fingersticks have the headers of a plain table of glucose."""
    if "glucose" in source.options.columns or not _unit_places(head):
        return False
    return not _is_glooko_sensor(head, source) and bool(
        _GLOOKO_OTHER_FILE.fullmatch(source.path.stem)
        or (_GLOOKO_TITLE.search(head.above) and 3 <= len(head.filled) <= 12)
        or named("manualreading|manuellesauslesen")(head.headers)
    )
