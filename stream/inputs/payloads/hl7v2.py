"""HL7 v2 ORU^R01 messages."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import islice

import hl7

from vitalmend.stream.inputs.payloads.codes import (
    PULSE,
    SIGNAL_OF_CODE,
    UNIT_OF_CODE,
    best_code,
    unit_named,
)
from vitalmend.stream.inputs.payloads.devices import serial_source
from vitalmend.stream.inputs.payloads.entries import (
    AbsentError,
    Entry,
    NotAReadingError,
    Value,
    blaming,
    iso_time,
    withdrawal,
)
from vitalmend.stream.readings import MAX_READINGS_PER_MESSAGE, Fault, Reading, UnusableError

START = re.compile(rb"\s*(MSH|FHS|BHS)")  # \s takes in MLLP's start byte

_SEGMENT_END = re.compile(r"[\r\n\x0b\x1c]")  # MLLP's frame, and line ends as editors save them
_MENTIONS_SIGNAL = re.compile("|".join(SIGNAL_OF_CODE))
_TIME = re.compile(r"(\d{8})(\d{4}(?:\d\d(?:\.\d{1,6})?)?(?:[+-]\d{4})?)")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)")
_UNUSABLE_FLAGS = frozenset({"INV", "NAV", "OFF", "QUES", "CAL", "TEST", "DEMO"})
_BOUNDS: dict[str, Value] = {"<": "low", "<=": "low", ">": "high", ">=": "high"}
_MAX_SEGMENT_LENGTH = 16_384
_MAX_DELIMITERS = 50_000


def messages_in(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each message's segments, with the line on which it starts."""
    start = 0
    segments: list[str] = []
    lines = text.replace("\r\n", "\n").replace("\x0b", "").replace("\x1c\r", "\x1c")
    for number, line in enumerate(_SEGMENT_END.split(lines), 1):
        segment = line.strip()
        if segment.startswith("MSH"):
            if start:
                yield start, segments
            start, segments = number, []
        segments.append(segment)
    if start:
        yield start, segments


def patients_in(text: str, most: int) -> list[str]:
    """Whom the first messages name, whatever else is wrong with them."""
    patients = (_named_patient(segments) for _, segments in islice(messages_in(text), most))
    return list(filter(None, patients))


def _named_patient(segments: list[str]) -> str:
    pid = next((segment for segment in segments if segment.startswith("PID")), "")
    with suppress(Exception):  # the library signals bad input with assertions and index errors
        message = hl7.parse(f"{segments[0][:_MAX_SEGMENT_LENGTH]}\r{pid[:_MAX_SEGMENT_LENGTH]}")
        return _patient(message, message[1])
    return ""


def message_entries(segments: list[str]) -> list[Entry]:
    try:
        message = _parsed(segments)
    except UnusableError as error:
        error.fault = Fault(_named_patient(segments), None, None, str(error))
        return [error]
    header = message[0]
    if _get(header, 9).upper() != "ORU":
        return [NotAReadingError("HL7 messages other than ORU")]
    if _get(header, 11) in ("T", "D"):
        return [UnusableError("test_data", "MSH-11 marks the message as training or debugging")]
    return _observations(message) or [NotAReadingError("HL7 messages with none of our signals")]


def _parsed(segments: list[str]) -> hl7.Message:
    # Parsing is the costly step, and most of a monitor's message is of no use here.
    wanted = [
        segment
        for segment in segments
        if segment.startswith(("MSH", "PID", "OBR"))
        or (segment.startswith("OBX") and _MENTIONS_SIGNAL.search(segment, 0, 256))
    ]
    results = sum(segment.startswith("OBX") for segment in wanted)
    if results > MAX_READINGS_PER_MESSAGE or max(map(len, wanted)) > _MAX_SEGMENT_LENGTH:
        raise UnusableError("too_large", "the HL7 message has too many or too long segments")
    text = "\r".join(wanted)
    if sum(map(text.count, f"\r{text[3:8]}")) > _MAX_DELIMITERS:  # each is an object to the parser
        raise UnusableError("too_large", "the HL7 message has too many fields")
    try:
        return hl7.parse(text)
    except Exception:
        raise UnusableError("malformed", "the HL7 message cannot be parsed") from None


def _observations(message: hl7.Message) -> list[Entry]:
    entries: list[Entry] = []
    pulses: list[Entry] = []
    subject = request_time = ""
    try:
        zone = _time(_get(message[0], 7), None).tzinfo  # the default for the whole message
    except UnusableError:
        zone = None
    for segment in message[1:]:
        kind = str(segment[0])
        if kind == "PID":
            subject, request_time = _patient(message, segment), ""
        elif kind == "OBR":
            request_time = _get(segment, 7)
        elif code := best_code(_get(segment, 3, component) for component in (1, 4)):
            entry: Entry
            try:
                with blaming(subject, SIGNAL_OF_CODE[code]) as lost:
                    lost.time = _time(_get(segment, 14) or request_time, zone)
                    entry = _reading(segment, subject, code, lost.time)
            except UnusableError as error:
                entry = error
            (pulses if code == PULSE else entries).append(entry)
    return _with_pulses(entries, pulses) if pulses else entries


def _with_pulses(entries: list[Entry], pulses: list[Entry]) -> list[Entry]:
    """The oximeter stands in for the ECG. While either works, the heart rate is not lost."""
    signal = SIGNAL_OF_CODE[PULSE]

    def with_rate(among: list[Entry]) -> set[str]:
        readings = (entry for entry in among if isinstance(entry, Reading))
        return {one.subject for one in readings if one.signal == signal and one.value is not None}

    with_ecg = with_rate(entries)
    entries += [p for p in pulses if not isinstance(p, Reading) or p.subject not in with_ecg]
    with_either = with_rate(entries)
    for error in (entry for entry in entries if isinstance(entry, UnusableError)):
        if error.fault and error.fault.signal == signal and error.fault.subject in with_either:
            error.fault = None
    return entries


def _reading(obx: hl7.Segment, subject: str, code: str, time: datetime) -> Reading:
    signal, status = SIGNAL_OF_CODE[code], _get(obx, 11).upper()
    source = serial_source(_get(obx, 18) or _get(obx, 18, 3))
    if status in ("D", "W") or (status == "C" and not (_get(obx, 5) or _get(obx, 5, 2))):
        return withdrawal(subject, signal, time, source)
    value, limit = _value(obx)
    unit = unit_named(_get(obx, 6) or _get(obx, 6, 2)) or UNIT_OF_CODE.get(code)
    return Reading(subject, signal, time, value, unit, None, source, limit, corrects=status == "C")


def _flags(obx: hl7.Segment) -> set[str]:
    return {_get(obx, 8, 1, repeat).upper() for repeat in _repeats(obx, 8)}


def _get(
    segment: hl7.Segment, field: int, component: int = 1, repeat: int = 1, sub: int = 1
) -> str:
    """One piece of a segment, still escaped; "" if it is absent or null."""
    node = segment[field] if field < len(segment) else ""
    for index in (repeat, component, sub):
        if isinstance(node, str):
            node = node if index == 1 else ""
        else:
            node = node[index - 1] if index <= len(node) else ""
    return "" if node == '""' else node.strip()


def _repeats(segment: hl7.Segment, field: int) -> range:
    return range(1, len(segment[field]) + 1 if field < len(segment) else 1)


def _patient(message: hl7.Message, pid: hl7.Segment) -> str:
    """PID-3 as "authority|identifier", the medical record number if there are several."""
    repeats = [repeat for repeat in _repeats(pid, 3) if _get(pid, 3, 1, repeat)]
    if not repeats:
        return ""
    repeat = max(repeats, key=lambda repeat: _get(pid, 3, 5, repeat) == "MR")
    authority = _get(pid, 3, 4, repeat) or _get(pid, 3, 4, repeat, 2)
    pieces = filter(None, (authority, _get(pid, 3, 1, repeat)))
    return "|".join(_unescaped(message, piece) for piece in pieces)


def _unescaped(message: hl7.Message, text: str) -> str:
    """Only the delimiters' escapes: the library logs the field when it meets any other."""
    escape = re.escape(message.esc)
    return re.sub(f"{escape}[FSTRE]{escape}", lambda found: message.unescape(found[0]), text)


def _value(obx: hl7.Segment) -> tuple[Value, float | None]:
    flags = _flags(obx)
    if unusable := flags & _UNUSABLE_FLAGS:
        raise UnusableError("device_error", f"OBX-8 flags the value as {min(unusable)}")
    kind = _get(obx, 2).upper()
    comparator, number = (_get(obx, 5), _get(obx, 5, 2)) if kind == "SN" else ("", _get(obx, 5))
    # "L" and "H" only mean abnormal. "<" and ">" mean off the scale.
    bound = next((_BOUNDS[mark] for mark in (comparator, *sorted(flags)) if mark in _BOUNDS), None)
    if _get(obx, 11).upper() == "X" or not (number or bound):
        raise AbsentError("the OBX segment has no usable value")
    if bound and not number:
        return bound, None
    is_single = not _get(obx, 5, 3 if kind == "SN" else 2) and len(_repeats(obx, 5)) == 1
    if not (_NUMBER.fullmatch(number) and is_single and comparator in ("", "=", *_BOUNDS)):
        raise UnusableError("invalid_value", "OBX-5 is not a number")
    return (bound, float(number)) if bound else (float(number), None)


def _time(text: str, zone: tzinfo | None) -> datetime:
    if not (parts := _TIME.fullmatch(text)):
        raise UnusableError("invalid_time", "neither OBX-14 nor OBR-7 has a date and a time of day")
    time = iso_time(f"{parts[1]}T{parts[2]}")
    return time if time.tzinfo else time.replace(tzinfo=zone)
