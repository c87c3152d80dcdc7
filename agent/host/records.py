"""Input messages, and how they become arrivals for the engine or rejections."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from vitalmend.stream.inputs.decoding import Decoder, safe_payload
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import (
    MAX_SUBJECT_LENGTH,
    Arrival,
    Reading,
    UnusableError,
    position_of,
)

BATCH_READINGS = 4000  # a batch closes with the message that takes it to either limit
BATCH_BYTES = 1 << 20


class Record(Protocol):
    """One input message. aiokafka's `ConsumerRecord` is one."""

    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int | None: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


class PlainRecord(msgspec.Struct, gc=False):
    offset: int
    timestamp: int | None
    key: bytes | None
    value: bytes | None


@dataclass
class Batch:
    """Whole messages, decoded, to be given to the engine in one call."""

    records: dict[str, list[Record]] = field(default_factory=dict)  # by origin
    arrivals: list[Arrival] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    size: int = 0  # bytes

    @property
    def full(self) -> bool:
        return len(self.arrivals) + len(self.rejected) >= BATCH_READINGS or self.size >= BATCH_BYTES

    def fill(self, origin: str, records: Iterable[Record], decoder: Decoder) -> None:
        """Draw on `records` until the batch is full, and take at least one."""
        arrivals, decode, taken = self.arrivals, decoder.decode, []
        for record in records:
            offset, value = record.offset, record.value
            reasons: tuple[str, ...] = ()
            for index, entry in enumerate(decode(value, record.key, record.timestamp)):
                if isinstance(entry, Reading):
                    arrivals.append(Arrival(entry, position_of(offset, index), origin, offset))
                    continue
                if entry.fault is not None:
                    arrivals.append(
                        Arrival(entry.fault, position_of(offset, index), origin, offset)
                    )
                # Once per reason: a short message can hold thousands of bad entries.
                if entry.reason not in reasons:
                    reasons += (entry.reason,)
                    self.rejected.append(rejection(origin, record, entry))
            taken.append(record)
            self.size += len(value or b"")
            if self.full:
                break
        if taken:
            self.records.setdefault(origin, []).extend(taken)


def rejection(origin: str, record: Record, error: UnusableError) -> Rejected:
    key = None if error.reason == "no_subject" else record.key  # it may be a bed
    keyed = key[:MAX_SUBJECT_LENGTH].decode(errors="replace") if key else None
    return Rejected(
        reason=error.reason,
        detail=str(error),
        origin=origin,
        offset=record.offset,
        subject=error.fault.subject if error.fault else keyed,
        payload=safe_payload(record.value),
    )


class _Item(msgspec.Struct, gc=False):
    """The fields by which a JSON item can be about someone other than the message's key."""

    subject: str | int | None = None
    resource_type: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="resourceType")


_skim = msgspec.json.Decoder(list[_Item]).decode


def subjects_in(record: Record, decoder: Decoder) -> set[str]:
    """Everyone whom the message may concern. A backfill's array is skimmed, and not decoded."""
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        items = _skim(record.value or b"")
        if not any(item.resource_type for item in items):
            named = {str(item.subject) for item in items if item.subject is not None}
            return {*named, (record.key or b"").decode(errors="replace")} - {""}
    entries = decoder.decode(record.value, record.key, record.timestamp)
    about = (entry if isinstance(entry, Reading) else entry.fault for entry in entries)
    return {one.subject for one in about if one is not None}
