"""The streams that an engine holds, their subjects' settings, and what is yet to be stored."""

from collections.abc import Iterator, Mapping

from vitalmend.stream.config import EngineConfig
from vitalmend.stream.live import snapshot
from vitalmend.stream.live.policy import Policy, policy_for
from vitalmend.stream.live.state import Pending, Stream
from vitalmend.stream.readings import UnusableError
from vitalmend.stream.signals import SIGNALS, signal_named
from vitalmend.stream.subjects import SubjectSettings


class Registry:
    def __init__(self, config: EngineConfig) -> None:
        self.streams: dict[str, dict[str, Stream]] = {}
        self.stream_count = 0
        self.settings: dict[str, SubjectSettings] = {}
        self._config = config
        self._usual_policy = {name: policy_for(SIGNALS[name], config, None) for name in SIGNALS}
        self._pending = Pending([], [])
        self._deleted: dict[str, dict[str, bytes | None]] = {}

    def __iter__(self) -> Iterator[Stream]:
        return (stream for own in self.streams.values() for stream in own.values())

    def of(self, subject: str) -> list[Stream]:
        return list(self.streams.get(subject, {}).values())

    def open(self, subject: str, signal: str, now: int | None) -> Stream:
        signal_named(signal)
        if self.stream_count >= self._config.max_streams:
            limit = self._config.max_streams
            raise UnusableError("too_many_streams", f"this worker holds its limit of {limit}")
        stream = self._new(subject, signal, now)
        if stream.policy.rules.moved_thresholds is not None:
            stream.mark_notes_changed()
        return self._add(stream)

    def configure(self, subject: str, settings: SubjectSettings | None) -> list[Stream]:
        """Returns the streams whose policy this may change."""
        if self.settings.get(subject) == settings:
            return []
        if settings is None:
            del self.settings[subject]
        else:
            self.settings[subject] = settings
        for stream in self.of(subject):
            self._renew_policy(stream)
        return self.of(subject)

    def restore(self, subject: str, parts: Mapping[str, bytes]) -> list[Stream]:
        streams = list(snapshot.read(parts, lambda signal: self._new(subject, signal, None)))
        self.release(subject)
        for stream in streams:
            self._renew_policy(self._add(stream))
        return streams

    def release(self, subject: str) -> None:
        self._deleted.pop(subject, None)
        self.stream_count -= len(self.streams.pop(subject, ()))

    def delete(self, stream: Stream) -> None:
        parts = self._deleted.setdefault(stream.subject, {})
        parts.update(dict.fromkeys(snapshot.part_names(stream)))
        self.stream_count -= 1
        del self.streams[stream.subject][stream.signal]
        if not self.streams[stream.subject]:
            del self.streams[stream.subject]

    def take_changes(self) -> dict[str, dict[str, bytes | None]]:
        changes, self._deleted = self._deleted, {}
        for stream in self._pending.unsaved:
            own = self.streams.get(stream.subject)
            if own and own.get(stream.signal) is stream:
                snapshot.write_changes(stream, changes.setdefault(stream.subject, {}))
        self._pending.unsaved.clear()
        self.fold()
        return changes

    def fold(self) -> None:
        for stream in self._pending.unfolded:
            stream.fold()
        self._pending.unfolded.clear()

    def _policy(self, subject: str, signal: str) -> Policy:
        own = self.settings.get(subject)
        return policy_for(SIGNALS[signal], self._config, own) if own else self._usual_policy[signal]

    def _renew_policy(self, stream: Stream) -> None:
        """Apply today's settings. The past stays judged by the thresholds of its time."""
        before, stream.policy = stream.policy, self._policy(stream.subject, stream.signal)
        if before.rules.edges != stream.policy.rules.edges:
            if stream.history.points:
                stream.episodes.freeze(stream.history, before.rules, stream.latest)
            stream.mark_notes_changed()
        if stream.policy.expects_data and not before.expects_data:
            stream.heard_at, stream.timed_by_arrival = None, True  # a pause is no silence
            stream.mark_changed()

    def _new(self, subject: str, signal: str, now: int | None) -> Stream:
        return Stream(subject, self._policy(subject, signal), now, self._pending)

    def _add(self, stream: Stream) -> Stream:
        self.streams.setdefault(stream.subject, {})[stream.signal] = stream
        self.stream_count += 1
        return stream
