"""Apple Health's `export.xml`. It may have gigabytes, so it is parsed as a stream."""

from xml.parsers import expat

import polars as pl

from vitalmend.stream.inputs.files.finding import File
from vitalmend.stream.inputs.files.fingersticks import FINGERSTICKS, without_slow_glucose
from vitalmend.stream.inputs.files.source import Source, as_draft
from vitalmend.stream.inputs.files.times import reject_untimed, with_times
from vitalmend.stream.inputs.files.values import with_values
from vitalmend.stream.inputs.files.vendors.ranges import (
    MARKED,
    with_range,
    with_whole_mg_dl_restored,
)
from vitalmend.stream.inputs.payloads.devices import named_source
from vitalmend.stream.inputs.payloads.entries import glucose_unit_in
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import GLUCOSE

_SIGNAL_OF_TYPE = {
    "HKQuantityTypeIdentifierBloodGlucose": GLUCOSE.name,
    "HKQuantityTypeIdentifierHeartRate": "heart_rate",
}
_TEXTS = ("signal", "app", "unit", "stamp", "text")
_SCHEMA = pl.Schema({"row": pl.Int64(), **dict.fromkeys(_TEXTS, pl.String())})
_SENSORS = "(?i)dexcom|libre|lingo|stelo|guardian|eversense|xdrip|sibionics|cgm"
_METERS = "(?i)contour|one ?touch|accu.?chek|dario|meter|^health$"
_CHUNK_BYTES = 1024**2


class _Records:
    """Gathers the records of our signals as the parser meets them."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._root
        self.rows: list[tuple[object, ...]] = []
        self.typed_in: list[int] = []
        self._count = 0

    def _root(self, name: str, attributes: dict[str, str]) -> None:
        if name != "HealthData":
            raise self._source.not_a_recording(
                "this XML is not Apple Health's export, and FHIR must be JSON"
            )
        self.parser.StartElementHandler = self._element

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        get = attributes.get
        if name == "Record":
            self._count += 1
            if signal := _SIGNAL_OF_TYPE.get(get("type", "")):
                fields = get("sourceName"), get("unit"), get("startDate"), get("value")
                self.rows.append((self._count, signal, *fields))
        elif name == "MetadataEntry" and get("key") == "HKWasUserEntered" and get("value") == "1":
            self.typed_in.append(self._count)


def read_xml(file: File, source: Source) -> pl.DataFrame:
    """A row is a `Record`'s place among them all."""
    records, parts = _Records(source), [_SCHEMA.to_frame()]
    with file.open() as stream:
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                records.parser.Parse(chunk)
                if records.rows:
                    parts.append(pl.DataFrame(records.rows, _SCHEMA, orient="row"))
                    records.rows.clear()
            records.parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            cause = f"the XML is damaged or cut short ({error})"
            is_apples = b"HealthData" in file.start(4096)
            raise (source.error if is_apples else source.not_a_recording)(cause) from None
    source.is_from_sensor = True
    source.is_named_by_vendor = source.path.parent.name == "apple_health_export"
    rows = pl.concat(parts)
    is_glucose = pl.col("signal") == GLUCOSE.name
    by_hand = pl.col("row").is_in(records.typed_in) | pl.col("app").str.contains(_METERS)
    rows = source.leave_out(rows, is_glucose & by_hand, FINGERSTICKS)
    stamp = pl.col("stamp").str.replace(r" ([+-]\d\d)(\d\d)$", "$1:$2")
    rows = reject_untimed(with_times(rows, stamp, source), source)
    rows = without_slow_glucose(rows, source, "app", unless=pl.col("app").str.contains(_SENSORS))
    units = {text: glucose_unit_in(text) or text for text in rows["unit"].drop_nulls().unique()}
    sources = {name: named_source(name) for name in rows["app"].drop_nulls().unique()}
    rows = with_values(rows, "text", source).with_columns(
        pl.col("unit").replace(units), source=pl.col("app").replace(sources)
    )
    glucose = with_whole_mg_dl_restored(with_range(rows.filter(is_glucose), MARKED, source))
    return pl.concat([as_draft(glucose), as_draft(rows.remove(is_glucose))])
