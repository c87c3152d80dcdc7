"""A message that changes a subject's settings."""

import msgspec

from vitalmend.agent.host.records import Record
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, MAX_SUBJECT_LENGTH, UnusableError
from vitalmend.stream.subjects import SubjectSettings

_decode = msgspec.json.Decoder(SubjectSettings).decode


def parse_settings(record: Record) -> tuple[str, SubjectSettings | None]:
    """The subject, and its settings or None for a tombstone. Raises `UnusableError`."""
    if len(record.value or b"") > MAX_MESSAGE_BYTES:
        raise UnusableError("too_large", f"a message may have {MAX_MESSAGE_BYTES} bytes at most")
    try:
        key = (record.key or b"").decode()
        settings = None if record.value is None else _decode(record.value)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnusableError("invalid_settings", str(error)[:500]) from None
    subject = (settings and settings.subject) or key
    if not 0 < len(subject) <= MAX_SUBJECT_LENGTH:
        raise UnusableError("invalid_settings", "the key must name a subject")
    if key not in ("", subject):  # compaction would let another subject's record replace it
        raise UnusableError("invalid_settings", "the key and `subject` differ")
    return subject, settings
