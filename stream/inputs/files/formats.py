"""Tells a file's format from its content. Each format's module loads on first use."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from charset_normalizer import from_bytes

from vitalmend.stream.inputs.files.finding import File
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.source import Content, Source

Read = Callable[[], Content]

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|HealthData|!DOCTYPE)")
_JSON_START = re.compile(r'\s*(\{|\[\s*[\[\]{"\d])')
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_HL7_START = re.compile(r"\s*(MSH|FHS|BHS)\W{5}")


def parts_of(file: File, options: ReadOptions) -> Iterator[tuple[Source, Read]]:
    """The file, or each sheet of a workbook, and how to read it."""
    if file.start() in _WORKBOOK_STARTS:
        from vitalmend.stream.inputs.files.workbooks import sheets_of

        yield from sheets_of(file, options)
    else:
        source = Source(file.path, options)
        yield source, partial(_read, file, source)


def _read(file: File, source: Source) -> Content:
    suffix = file.path.suffix.lower()
    if suffix == ".hea":
        from vitalmend.stream.inputs.files.wfdb_records import read_record

        return read_record(source)
    if suffix == ".xml" or _XML_START.match(file.start(64)):
        from vitalmend.stream.inputs.files.vendors.apple_health import read_xml

        return read_xml(file, source)
    with file.open() as stream:
        data = stream.read()
    if data.startswith(b"PAR1"):
        from vitalmend.stream.inputs.files.typed_tables import read_parquet

        return read_parquet(data, source)
    text = _decoded(data, source).removeprefix("\ufeff")
    del data
    if not text or text.isspace():
        raise source.not_a_recording("the file is empty")
    if _HL7_START.match(text):
        from vitalmend.stream.inputs.files.documents import read_hl7

        return read_hl7(text, source)
    if _JSON_START.match(text) or suffix in _JSON_SUFFIXES:
        from vitalmend.stream.inputs.files.documents import read_json

        return read_json(text, source)
    from vitalmend.stream.inputs.files.delimited import read_delimited

    return read_delimited(text, source)


def _decoded(data: bytes, source: Source) -> str:
    if encoding := source.options.encoding:
        try:
            return data.decode(encoding)
        except UnicodeError:
            raise source.error(f"the file is not {encoding} text, as --encoding says") from None
    # The library ranks by how much a text looks like prose, which a table does not.
    fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    best = min(fitting, key=lambda match: not match.encoding.startswith("utf"), default=None)
    if best is None:
        raise source.error("the file is not text in a usual encoding: give --encoding")
    if not best.encoding.startswith("utf"):
        source.note(f"read as {best.encoding} text: give --encoding if that is wrong")
    return str(best)
