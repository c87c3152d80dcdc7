"""A reading as it comes in, and where it came from."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

MAX_SUBJECT_LENGTH = 256
MAX_MESSAGE_BYTES = 512 * 1024
MAX_READINGS_PER_MESSAGE = 4096
REVISIONS_PER_READING = 16  # the spare ones number what timers publish

CONFLICT = ("conflict", "another value already stands at this time")

Subject = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_SUBJECT_LENGTH)]


class InputError(ValueError):
    """A file or option that cannot be used at all. The message says what to do."""


class UnusableError(ValueError):
    """One message or value that cannot be used. `reason` is a short, stable code."""

    def __init__(self, reason: str, detail: str, fault: "Fault | None" = None) -> None:
        super().__init__(detail)
        self.reason = reason
        self.fault = fault  # for the engine, where it is known whose reading was lost


class Reading(msgspec.Struct, gc=False, omit_defaults=True):
    """One measurement of one signal."""

    subject: Subject
    signal: str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    value: float | Literal["low", "high"] | None  # None, with `corrects`, withdraws a reading
    unit: str | None = None
    cadence_s: Annotated[float, msgspec.Meta(gt=0, le=86_400)] | None = None
    source: str | None = None  # which sensor
    limit: float | None = None  # the sensor's limit, where `value` is "low" or "high"
    recorded: bool = False  # played from a file, so its time is not compared with the clock
    corrects: bool = False  # it replaces the reading at that time
    # In a recording, when it reached the agent.
    arrived: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class Fault(msgspec.Struct, gc=False):
    """Input for a known subject that could not be read. The engine raises `data_fault` for it."""

    subject: str
    signal: str | None  # None if it may have been any of the subject's signals
    time: datetime | None  # None if it is not known
    detail: str
    recorded: bool = False
    arrived: datetime | None = None


class Arrival(msgspec.Struct, gc=False):
    """A reading and its place in the input."""

    reading: Reading | Fault
    position: int  # from `position_of`; rises through one subject's input
    origin: str  # "topic/partition", or a file's name
    offset: int  # the Kafka offset, or the file's row


def position_of(offset: int, index: int = 0) -> int:
    """The first revision that the `index`th reading of the message at `offset` may use."""
    return (offset * MAX_READINGS_PER_MESSAGE + index) * REVISIONS_PER_READING
