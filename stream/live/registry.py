"""The streams that an engine holds, their subjects' settings, and what is yet to be stored."""

from collections.abc import Iterator, Mapping

from vitalmend.stream.config import EngineConfig
from vitalmend.stream.live import snapshot
from vitalmend.stream.live.policy import Policy, policy_for
from vitalmend.stream.live.state import Stream
from vitalmend.stream.readings import UnusableError
from vitalmend.stream.signals import SIGNALS, signal_named
from vitalmend.stream.subjects import SubjectSettings


class Ward:
    def __init__(self, config: EngineConfig) -> None:
        self.streams: dict[str, dict[str, Stream]] = {}
        self.stream_count = 0
        self.settings: dict[str, SubjectSettings] = {}
        self._config = config
        self._usual_policy = {name: policy_for(SIGNALS[name], config, None) for name in SIGNALS}
        self._changed: list[Stream] = []
        self._deleted: dict[str, dict[str, bytes | None]] = {}

    def __iter__(self) -> Iterator[Stream]:
        return (stream for own in self.streams.values() for stream in own.values())

    def policy(self, subject: str, signal: str) -> Policy:
        own = self.settings.get(subject)
        return policy_for(SIGNALS[signal], self._config, own) if own else self._usual_policy[signal]

    def open(self, subject: str, signal: str, now: int | None) -> Stream:
        signal_named(signal)
        if self.stream_count >= self._config.max_streams:
            limit = self._config.max_streams
            raise UnusableError("too_many_streams", f"this worker holds its limit of {limit}")
        stream = Stream(subject, self.policy(subject, signal), now)
        stream.notes_changed = stream.policy.rules.moved_thresholds is not None
        return self._add(stream)

    def renew_policy(self, stream: Stream) -> None:
        """Apply today's settings. The past stays judged by the thresholds of its time."""
        before, stream.policy = stream.policy, self.policy(stream.subject, stream.signal)
        if before.rules.edges != stream.policy.rules.edges:
            if stream.history.points:
                stream.episodes.freeze(stream.history, before.rules)
            stream.notes_changed = True
            self.mark_changed(stream)
        if stream.policy.expects_data and not before.expects_data:
            stream.heard_at = None  # a pause's own silence does not count
            self.mark_changed(stream)

    def restore(self, subject: str, parts: Mapping[str, bytes]) -> list[Stream]:
        read = snapshot.read(
            parts, lambda signal: Stream(subject, self.policy(subject, signal), None)
        )
        streams = list(read)
        self.release(subject)
        for stream in streams:
            self.renew_policy(self._add(stream))
        return streams

    def release(self, subject: str) -> None:
        self._deleted.pop(subject, None)
        for stream in self.streams.pop(subject, {}).values():
            stream.changed = False
            self.stream_count -= 1

    def delete(self, stream: Stream) -> None:
        self._deleted.setdefault(stream.subject, {}).update(
            dict.fromkeys(snapshot.part_names(stream))
        )
        stream.changed = False
        self.stream_count -= 1
        del self.streams[stream.subject][stream.signal]
        if not self.streams[stream.subject]:
            del self.streams[stream.subject]

    def mark_changed(self, stream: Stream) -> None:
        if not stream.changed:
            stream.changed = True
            self._changed.append(stream)

    def take_changes(self) -> dict[str, dict[str, bytes | None]]:
        changes, self._deleted = self._deleted, {}
        for stream in self._changed:
            if stream.changed:
                snapshot.write_changes(stream, changes.setdefault(stream.subject, {}))
        self._changed = []
        return changes

    def _add(self, stream: Stream) -> Stream:
        self.streams.setdefault(stream.subject, {})[stream.signal] = stream
        self.stream_count += 1
        return stream
