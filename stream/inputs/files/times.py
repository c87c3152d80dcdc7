"""A table's column of times, in whichever spelling it has."""

import re
from datetime import date

import polars as pl

from vitalmend.stream.inputs.files.dates import dates_of
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.payloads.entries import FIRST_YEAR, LAST_YEAR, MAX_OFFSET_MINUTES

UNDATED = date(2000, 1, 1)  # where a recording starts that has only elapsed time

_LOCAL = pl.Datetime("us")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?")
_ANY = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<date>[0-9]{8}"
    r"|(?:[0-9]{1,4}|\p{L}{3,9})[-/. ]+(?:[0-9]{1,2}|\p{L}{3,9})[-/., ]+[0-9]{1,4})"
    r"(?:(?:\.?[t_,\s]+|\b)(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})"
    r"(?:[:.](?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?\s*(?:(?P<half>[ap])\.?\s?m\.?)?"
    r"\s*(?P<zone>z|(?:utc|gmt)?[+-][0-9]{1,2}(?::?[0-9]{2})?|utc|gmt)?)?$"
)
_COMPACT = r"^((?:19|20)[0-9]{6})T?([0-9]{2})([0-9]{2})([0-9]{2})(Z|[+-][0-9]{4})?$"
_EPOCH_SECONDS = (946_684_800, 4_102_444_800)  # 2000 to 2100: narrow, to tell the units apart
_SERIAL_DAYS = (20_000, 80_000)  # a spreadsheet's days since 1899-12-30: 1954 to 2119
_SERIAL_OF_1970 = 25_569
_HOUR_US = 3600 * 10**6


def with_times(cells: pl.DataFrame, stamp: pl.Expr, source: Source) -> pl.DataFrame:
    """Add `local` and `utc_offset`. `local` is null where the time cannot be read."""
    stamps = cells.select(stamp).to_series()
    if isinstance(stamps.dtype, pl.Datetime):
        times = _typed(stamps)
    else:
        stamps = stamps.cast(pl.String)
        iso = _iso(stamps)
        times = _spelled(stamps, cells, source) if iso is None else iso
        if not times["local"].count():
            times = _numbered(stamps)
    in_range = pl.col("local").is_between(date(FIRST_YEAR, 1, 1), date(LAST_YEAR, 12, 31))
    times = times.with_columns(pl.when(in_range).then("local"), pl.col("utc_offset").cast(pl.Int16))
    if stamps.count() and not times["local"].count():
        first = cells["row"].filter(stamps.is_not_null())[0]
        raise source.error(
            f"no time can be read, from row {first} on: "
            "each needs a date and a time of day, as in 2027-01-02 08:05 "
            "(--columns date=HEADER,time=HEADER names their columns)"
        )
    return cells.hstack(times)


def are_plain(stamps: pl.Series) -> bool:
    """Whether each time can be read without a look at the others."""
    return isinstance(stamps.dtype, pl.Datetime) or _iso(stamps.cast(pl.String)) is not None


def joined(day: pl.Expr, clock: pl.Expr) -> pl.Expr:
    """A workbook keeps a date as its midnight, and a time of day as a time on day zero."""
    day = day.str.replace(r"[T ]0?0:00(:00(\.0+)?)?$", "")
    clock = clock.str.replace(r"^(1899-12-3[01]|1900-01-00|1904-01-01) ", "")
    # Without their formats, they are days since 1899-12-30 and a fraction of a day.
    serial = day.str.extract(r"^([2-7][0-9]{4})(\.0*)?$").cast(pl.Int32)
    day = pl.coalesce((serial - _SERIAL_OF_1970).cast(pl.Date).cast(pl.String), day)
    share = clock.str.extract(r"^(0|0[.,][0-9]+)$").str.replace(",", ".")
    seconds = (share.cast(pl.Float64) * 86_400).round().cast(pl.Int64).clip(0, 86_399)
    is_share = serial.is_not_null() & share.is_not_null()
    clock = pl.when(is_share).then((seconds * 10**9).cast(pl.Time).cast(pl.String)).otherwise(clock)
    return pl.concat_str(day, clock, separator=" ")


def at_offsets(cells: pl.DataFrame, minutes: pl.Expr) -> pl.DataFrame:
    """Give each row the local clock of a column of offsets from UTC."""
    offset = pl.col("utc_offset")
    text = minutes.cast(pl.String).str.replace_many({"−": "-", ",": "."})
    given = text.cast(pl.Float64, strict=False)
    local_offset = pl.when(given.abs() <= MAX_OFFSET_MINUTES).then(given).cast(pl.Int16)
    shift = pl.duration(minutes=(local_offset - offset).fill_null(0))
    return cells.with_columns(pl.col("local") + shift, utc_offset=local_offset.fill_null(offset))


def reject_untimed(frame: pl.DataFrame, source: Source) -> pl.DataFrame:
    detail = "the row has no date and time of day that can be read"
    return source.reject(frame, pl.col("local").is_null(), "invalid_time", detail)


def _typed(stamps: pl.Series) -> pl.DataFrame:
    local = stamps.dt.replace_time_zone(None)
    offset: pl.Series | None = None
    if local.dtype != stamps.dtype:
        utc = stamps.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        offset = (local - utc).dt.total_minutes()
    return local.cast(_LOCAL).to_frame("local").with_columns(utc_offset=offset)


def _iso(stamps: pl.Series) -> pl.DataFrame | None:
    """The quick way, for a column that is ISO 8601 throughout."""
    sample = _ISO.fullmatch(stamps.first(ignore_nulls=True) or "")  # type: ignore[arg-type]
    if sample is None:
        return None
    pattern = f"%Y-%m-%d{sample[1]}%H:%M" + (":%S%.f" if sample[3] else ":%S" if sample[2] else "")
    clock, offset = stamps, None
    if zone := sample[4]:
        clock, offset = stamps.str.head(-len(zone)), _offsets(stamps.str.tail(len(zone)))
    local = clock.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    if local.count() < stamps.count() or (offset is not None and offset.count() < stamps.count()):
        return None
    return local.to_frame("local").with_columns(utc_offset=offset)


def _spelled(stamps: pl.Series, cells: pl.DataFrame, source: Source) -> pl.DataFrame:
    parts = stamps.str.replace(_COMPACT, "$1 $2:$3:$4$5").str.extract_groups(_ANY).struct.unnest()
    hour, minute, second = (pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "second"))
    second, half = second.fill_null(0), pl.col("half").str.to_lowercase()
    microseconds = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    is_valid = (
        (minute < 60) & (second < 60) & (hour <= pl.when(half.is_null()).then(24).otherwise(12))
    )
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    clock = ((hour * 60 + minute) * 60 + second) * 10**6 + microseconds
    parts = parts.with_columns(
        midnight=dates_of(parts["date"], parts.select(clock).to_series(), cells, source)
        .cast(_LOCAL)
        .dt.epoch("us"),
        utc_offset=_offsets(parts["zone"]),
    )
    is_valid &= (clock <= 24 * _HOUR_US) & (
        pl.col("zone").is_null() | pl.col("utc_offset").is_not_null()
    )
    midnight, local = pl.col("midnight"), pl.col("local")
    parts = parts.with_columns(local=pl.when(is_valid).then(midnight + clock))
    # R and some spreadsheets write midnight as a bare date. The rows beside it show if it is that.
    beside = [
        ((local.shift(n) - midnight).abs() <= _HOUR_US) & pl.col("zone").shift(n).is_null()
        for n in (1, -1)
    ]
    is_midnight = pl.col("hour").is_null() & pl.any_horizontal(beside)
    return parts.select(
        local.fill_null(pl.when(is_midnight).then(midnight)).cast(_LOCAL), "utc_offset"
    )


def _offsets(zones: pl.Series) -> pl.Series:
    minutes = {zone: _offset(zone) for zone in zones.drop_nulls().unique()}
    return zones.replace_strict(minutes, default=None, return_dtype=pl.Int16)


def _offset(zone: str) -> int | None:
    if zone.lower() in ("z", "utc", "gmt"):
        return 0
    parts = re.fullmatch(r"(?i)(?:utc|gmt)?([+-])(\d{1,2}):?([0-5]\d)?", zone)
    if parts is None or (minutes := int(parts[2]) * 60 + int(parts[3] or 0)) > MAX_OFFSET_MINUTES:
        return None
    return -minutes if parts[1] == "-" else minutes


def _numbered(stamps: pl.Series) -> pl.DataFrame:
    """Times since 1970, which are UTC, or a spreadsheet's serial days, which are local."""
    # No exponents: a spreadsheet that shows 1.8E+12 has thrown the digits away.
    digits = pl.when(pl.first().str.contains(r"^[0-9]+([.,][0-9]+)?$")).then(pl.first())
    numbers = stamps.to_frame().select(digits.str.replace(",", ".").cast(pl.Float64))
    number, values = pl.first(), numbers.to_series().drop_nulls()
    if values.is_between(*_SERIAL_DAYS).all() and (values % 1 != 0).any():
        seconds = ((number - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
        return numbers.select(local=(seconds * 10**6).cast(_LOCAL), utc_offset=None)
    by_unit = (
        pl.when((number / per_second).is_between(*_EPOCH_SECONDS)).then(number / per_second * 1000)
        for per_second in (1, 1e3, 1e6, 1e9)
    )
    milliseconds = pl.coalesce(by_unit).round().cast(pl.Int64)  # a float holds little more
    return numbers.select(local=(milliseconds * 1000).cast(_LOCAL), utc_offset=0)
