"""`vitalmend.Monitor`"""

import itertools
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Unpack

import msgspec
import numpy as np
import polars as pl

from vitalmend.agent.host.records import Batch, PlainRecord
from vitalmend.agent.library.frames import Frame, is_pandas
from vitalmend.agent.library.given import Table
from vitalmend.agent.library.options import MonitorOptions, input_errors, settings_from
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.clinical.rules import Profile
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.inputs.files import ReadOptions, read_files
from vitalmend.stream.messages import Output, Rejected
from vitalmend.stream.readings import Arrival, InputError, Reading, position_of
from vitalmend.stream.subjects import SubjectSettings
from vitalmend.stream.time import milliseconds, moment

Input = Reading | Mapping[str, Any] | bytes | str


class Monitor:
    """The live engine, for a program of one's own: readings and the time go in, messages come out.

    Its state is in memory, and it is for one thread at a time.
    """

    @input_errors()
    def __init__(self, **options: Unpack[MonitorOptions]) -> None:
        settings = settings_from(EngineSettings, options)
        self._engine = settings.build_engine()
        self._decoder = Decoder(settings.zone)
        self._zone = settings.zone
        self._offsets = (
            itertools.count()
        )  # numbers the input, so that revisions rise from call to call

    @input_errors()
    def process(
        self,
        readings: "Input | Iterable[Input] | Table",
        now: datetime | None = None,
        *,
        subject: str | None = None,
    ) -> Output:
        """Take all that has arrived by `now`, which is the wall clock's time if left out.

        A reading is a `Reading`, a dict with its fields, a message in any form that the input topic
        takes, or a row of a frame. `subject` is for those that name nobody. What cannot be used
        comes back in `rejected`.
        """
        clock, subject = self._clock(now), None if subject is None else str(subject)
        if isinstance(readings, pl.DataFrame) or is_pandas(readings):
            arrivals, rejected = self._rows(readings, subject)
        else:
            lone = isinstance(readings, Reading | Mapping | bytes | str)
            arrivals, rejected = self._messages([readings] if lone else readings, subject, clock)
        out = self._engine.process(arrivals, clock)
        out.rejected += rejected
        timed = self._engine.tick(clock)
        for topic in Output.__struct_fields__:
            getattr(out, topic).extend(getattr(timed, topic))
        return out

    def tick(self, now: datetime | None = None) -> Output:
        """Let time pass with no reading. Call it about once a second, or at `next_timer`."""
        return self._engine.tick(self._clock(now))

    @property
    def next_timer(self) -> datetime | None:
        """When `tick` next has work, such as raising `no_data`."""
        due = self._engine.next_timer()
        return None if due is None else moment(due)

    def configure(
        self,
        subject: str,
        *,
        profile: Profile | None = None,
        thresholds: Mapping[str, float] | None = None,
        tz: str | None = None,
        delay_s: float | None = None,
        status: Literal["active", "paused", "discharged"] = "active",
    ) -> Output:
        """Replace one subject's own settings, as a message on the `subjects` topic does."""
        own = {"profile": profile, "thresholds": thresholds or {}, "tz": tz, "delay_s": delay_s}
        try:
            settings = msgspec.convert(
                own | {"subject": subject, "status": status}, SubjectSettings
            )
            return self._engine.configure(subject, settings)
        except ValueError as error:
            raise InputError(f"bad setting: {error}") from None

    def forget(self, subject: str) -> Output:
        """End a subject's alerts, and drop their readings."""
        return self._engine.forget(subject)

    def _clock(self, now: datetime | None) -> int:
        if now is None:
            return milliseconds(datetime.now(UTC))
        if not isinstance(now, datetime) or not (now.tzinfo or self._zone):
            raise InputError("`now` must be a datetime with a zone, unless the Monitor has a `tz`")
        return milliseconds(now if now.tzinfo else now.replace(tzinfo=self._zone))

    def _messages(
        self, messages: object, subject: str | None, clock: int
    ) -> tuple[list[Arrival], list[Rejected]]:
        if not isinstance(messages, Iterable):
            raise InputError("give a reading, a list of readings or a frame")
        batch, key = Batch(), subject.encode() if subject else None
        for message in messages:
            record = PlainRecord(next(self._offsets), clock, key, _payload(message))
            batch.fill("monitor", [record], self._decoder)
        return batch.arrivals, batch.rejected

    def _rows(self, frame: Table, subject: str | None) -> tuple[list[Arrival], list[Rejected]]:
        if not len(frame):
            return [], []
        options = ReadOptions(zone=self._zone, subject=subject)
        recording = read_files([Frame(frame, options).table], options, _EveryReason())
        if not (self._zone or recording.readings["zoned"].all()):
            raise InputError("live readings need a zone: give the times one, or the Monitor a `tz`")
        arrivals = [
            msgspec.structs.replace(arrival, position=position_of(next(self._offsets)))
            for batch in recording.batches(recorded=False)
            for arrival in batch
        ]
        return arrivals, recording.rejected


class _EveryReason:
    """A live frame is never refused for its bad rows, since a good one may be an urgent low."""

    def __contains__(self, reason: object) -> bool:
        return True


def _payload(message: object) -> bytes:
    """Every form goes through the input topic's decoder, and so through the same checks."""
    if isinstance(message, bytes):
        return message
    if isinstance(message, str):
        return message.encode(errors="backslashreplace")
    try:
        return msgspec.json.encode(message, enc_hook=_plain)
    except (TypeError, ValueError):  # it is rejected as malformed, and the others are kept
        return b"?"


def _plain(value: object) -> object:
    if isinstance(value, datetime):  # a pandas Timestamp
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return dict(value)
    return None  # such as pandas.NA: the decoder rejects this reading, and keeps the others
