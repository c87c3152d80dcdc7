"""What describes a vendor's table, and the one reader of all such tables."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from vitalmend.stream.inputs.files.columns import roles_of
from vitalmend.stream.inputs.files.headers import Head, Header, header_of
from vitalmend.stream.inputs.files.people import subjects_of
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.files.times import at_offsets, joined, reject_untimed, with_times
from vitalmend.stream.inputs.files.values import unit_in, with_values
from vitalmend.stream.inputs.files.vendors.ranges import (
    Range,
    in_mg_dl,
    with_range,
    with_whole_mg_dl_restored,
)
from vitalmend.stream.inputs.payloads.devices import named_source, serial_source
from vitalmend.stream.signals import GLUCOSE, MG_DL, MMOL_L

Finder = Callable[[list[Header]], Header | None]

_ROLES = ("time", "date", "offset", "glucose", "unit", "kind", "error", "serial", "name", "ticks")
_NO_TEXT = pl.lit(None, pl.String)
_HAS_UNIT = r"(?i)mg\W?dl|mmol|мг/дл|ммоль"


@dataclass(frozen=True, kw_only=True)
class Vendor:
    """`columns` finds the header of each role. `time` and `glucose` must be found.

    `date` joins `time`, and `offset` is the minutes by which the local clock is ahead of it.
    `unit` is each row's, where the glucose header has none. `kind` and `ticks` are for
    `sensor_rows`, and `ticks` is also a clock that never steps back. `error` says why a row has
    no value. The reading's source is the device's `serial` number, or its `name`.
    """

    knows: Callable[[Head, Source], object]  # true if a table with those columns is this vendor's
    columns: Mapping[str, Finder]
    sensor_rows: pl.Expr = field(default_factory=lambda: pl.col("glucose").is_not_null())
    other_rows: str  # what the rest are, in the plural
    range: Range
    narrower: tuple[str, Range] | None = None  # that of the models that a pattern finds
    glucose: pl.Expr = field(default_factory=lambda: pl.col("glucose"))  # the text to be read
    in_utc: bool = False
    file_name: str = "(?!)"  # a pattern for what the vendor calls every person's file

    def recognises(self, head: Head, source: Source) -> bool:
        return self.fits(head.headers) and bool(self.knows(head, source))

    def fits(self, headers: list[Header]) -> bool:
        return all(self.columns[role](headers) for role in ("glucose", "time"))


def read_export(vendor: Vendor, head: Head, cells: pl.DataFrame, source: Source) -> pl.DataFrame:
    source.is_from_sensor = True
    source.is_named_by_vendor = bool(re.fullmatch(vendor.file_name, source.path.stem))
    rows = pl.concat(_sections(vendor, head.headers, cells, source))
    rows = rows.with_columns(
        pl.col("ticks").cast(pl.Float64, strict=False), signal=pl.lit(GLUCOSE.name)
    ).with_columns(glucose=vendor.glucose, is_sensor=vendor.sensor_rows.fill_null(False))
    # Every kind of row helps to tell the day from the month.
    stamp = joined(pl.col("date"), pl.col("time")) if rows["date"].count() else pl.col("time")
    if rows["is_sensor"].any():
        rows = with_times(rows, stamp, source)
    others = cells.height - rows["is_sensor"].sum()
    source.note_others(int(others), vendor.other_rows)
    rows = rows.filter("is_sensor")
    if rows.is_empty():
        return rows.select("row")
    if vendor.in_utc:
        rows = at_offsets(rows.with_columns(pl.col("utc_offset").fill_null(0)), pl.col("offset"))
    rows = reject_untimed(source.reject_surplus(rows), source)
    no_value = pl.col("glucose").is_null() & pl.col("error").is_not_null()
    rows = source.fault(rows, no_value, "device_error", "the row has a sensor error and no value")
    rows = _with_units(with_values(rows, "glucose", source))
    rows = with_range(rows, _range(vendor, head, rows), source)
    return _with_sources(with_whole_mg_dl_restored(rows))


def _sections(
    vendor: Vendor, headers: list[Header], cells: pl.DataFrame, source: Source
) -> Iterator[pl.DataFrame]:
    """Each part of the file that has the vendor's columns, with those named for their roles.

    An export may repeat its header for each device, or start a table of something else.
    """
    columns, time = [header.column for header in headers], vendor.columns["time"](headers)
    assert time
    untimed = cells.remove(pl.col(time.column).str.contains(r"\d"))
    has_unit = pl.any_horizontal(pl.col(columns).str.contains(_HAS_UNIT))
    is_wide = pl.sum_horizontal(pl.col(columns).is_not_null()) >= min(3, len(columns))
    starts = pl.col("row").is_in(untimed.filter(has_unit, is_wide)["row"].implode())
    cells = cells.with_columns(is_header=starts, section=starts.cum_sum())
    yield _by_role(vendor, headers, cells.clear(), source)
    for rows in cells.partition_by("section"):
        if rows["is_header"][0]:
            headers = [header_of(column, rows[column][0] or "") for column in columns]
            rows = rows.slice(1)
        if vendor.fits(headers):
            rules = pl.any_horizontal(pl.col(columns).str.starts_with("-------"))
            yield _by_role(vendor, headers, rows.remove(rules), source)


def _by_role(
    vendor: Vendor, headers: list[Header], rows: pl.DataFrame, source: Source
) -> pl.DataFrame:
    found = {role: find(headers) for role, find in vendor.columns.items()}
    cell = dict.fromkeys(_ROLES, _NO_TEXT) | {
        role: pl.col(header.column) for role, header in found.items() if header
    }
    assert found["glucose"]
    cell["unit"] = pl.coalesce(pl.lit(found["glucose"].glucose_unit, pl.String), cell["unit"])
    # No vendor has such a column, but a study that joins its people's exports adds one.
    who = roles_of(headers, source.options).get("subject", [None])[0]
    is_named = who and (who.name != "id" or "subject" in source.options.columns)
    subject = pl.lit(subjects_of(rows[who.column])) if who and is_named else _NO_TEXT
    return rows.with_columns(subject=subject, **cell)


def _with_units(rows: pl.DataFrame) -> pl.DataFrame:
    """Where the export states no unit its values do, since no sensor stays under 34 mg/dL."""
    spelled = {text: unit_in(text) or text for text in rows["unit"].drop_nulls().unique()}
    usual = pl.col("value").median() < GLUCOSE.ambiguous_below
    evident = pl.when(usual).then(pl.lit(MMOL_L)).otherwise(pl.lit(MG_DL))
    return rows.with_columns(unit=pl.coalesce(pl.col("unit").replace(spelled), evident))


def _range(vendor: Vendor, head: Head, rows: pl.DataFrame) -> Range:
    if vendor.narrower and re.search(vendor.narrower[0], head.above):
        narrower = vendor.narrower[1]
        level = in_mg_dl(pl.col("value"))
        if not rows.select((level < narrower.low).any()).item():  # else an older sensor took part
            return narrower
    return vendor.range


def _with_sources(rows: pl.DataFrame) -> pl.DataFrame:
    def sources(role: str, source_of: Callable[[str], str | None]) -> pl.Expr:
        known = {text: source_of(text) for text in rows[role].drop_nulls().unique()}
        return pl.col(role).replace(known)

    rows = rows.with_columns(
        source=pl.coalesce(sources("serial", serial_source), sources("name", named_source))
    )
    return rows.with_columns(device=pl.coalesce("source", pl.col("section").cast(pl.String)))


def named(pattern: str) -> Finder:
    """The first header whose name, in lower-case letters and digits, is all of the pattern."""
    matches = re.compile(pattern).fullmatch
    return lambda headers: next((header for header in headers if matches(header.name)), None)


def at(place: int) -> Finder:
    return lambda headers: headers[place] if place < len(headers) else None


def beside(anchor: Finder, places: int) -> Finder:
    """The header that is some places to the right of another. Translations keep their order."""

    def find(headers: list[Header]) -> Header | None:
        header = anchor(headers)
        place = headers.index(header) + places if header else -1
        return headers[place] if 0 <= place < len(headers) else None

    return find


def with_unit(finder: Finder | None = None) -> Finder:
    """What the finder finds, if that has a glucose unit. By default, the first that has one."""

    def find(headers: list[Header]) -> Header | None:
        found = [finder(headers)] if finder else headers
        return next((header for header in found if header and header.glucose_unit), None)

    return find


def either(*finders: Finder) -> Finder:
    return lambda headers: next(filter(None, (find(headers) for find in finders)), None)
