"""Fencing, with owners that stall and a log that is compacted at any moment."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vitalmend.agent.kafka.clients import open_producer
from vitalmend.agent.kafka.outbox import BATCH_BYTES, Outbox
from vitalmend.agent.kafka.state_log import CLAIM, StateReader

SUBJECTS = ("ann", "bob", "c|y")


class Log:
    def __init__(self):
        self.records, self.end = [], 0

    def append(self, records):
        self.records += records
        self.end += len(records)

    def compact(self):
        """As Kafka does in the end: the last record of each key stays, unless it is a tombstone."""
        last = {key: index for index, (key, _) in enumerate(self.records)}
        self.records = [
            (key, value)
            for index, (key, value) in enumerate(self.records)
            if last[key] == index and value is not None
        ]

    def read(self, epoch=10**9):
        reader = StateReader()
        reader.read(self.records)
        return reader.finish(epoch)


class Owner:
    def __init__(self, log):
        self.log = log
        epoch = log.end
        log.append([CLAIM])
        self.subjects, self.writer, tombstones = log.read(epoch)
        log.append(tombstones)
        self.touched = set()

    def change(self, subject, part, value):
        parts = self.subjects.setdefault(subject, {})
        changes = {"head": b"%d" % self.log.end, part: value}
        parts |= changes
        if value is None:
            del parts[part]
        self._write(subject, changes, [])

    def forget(self, subject):
        self._write(subject, dict.fromkeys(self.subjects.pop(subject, {})), [subject])

    def _write(self, subject, changes, dropped):
        self.touched |= {subject}
        records, _ = self.writer.write(
            {subject: changes}, lambda name: dict(self.subjects.get(name, {})), dropped
        )
        self.log.append(records)


_who = st.tuples(st.integers(0, 2), st.sampled_from(SUBJECTS))
_steps = st.one_of(
    st.tuples(st.just("change"), _who, st.sampled_from("xy"), st.sampled_from([b"1", b"2", None])),
    st.tuples(st.just("forget"), _who),
    st.tuples(st.sampled_from(["take over", "compact"])),
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(_steps, max_size=30))
@example(  # a stalled worker tries to bring a forgotten subject back
    [
        ("change", (0, "ann"), "x", b"1"),
        ("take over",),
        ("forget", (0, "ann")),
        ("change", (1, "ann"), "y", b"2"),
        ("compact",),
    ]
)
def test_a_reader_gets_the_newest_owners_state_and_never_a_mixture(steps):
    log = Log()
    owners = [Owner(log)]
    for action, *details in steps:
        if action == "take over":
            owners.insert(0, Owner(log))
        elif action == "compact":
            log.compact()
        else:
            (stalled_by, subject), *change = details
            getattr(owners[min(stalled_by, len(owners) - 1)], action)(subject, *change)
        restored = log.read()[0]
        for subject in SUBJECTS:
            # Until the newest owner touches a subject, any owner's whole view of it will do.
            allowed = owners[:1] if subject in owners[0].touched else owners
            assert restored.get(subject) in [owner.subjects.get(subject) for owner in allowed]


@pytest.mark.parametrize("steps_in_time", range(6))
def test_a_large_subject_is_never_seen_half_moved(steps_in_time):
    log = Log()
    first = Owner(log)
    for part in "xy":
        first.change("ann", part, bytes(BATCH_BYTES))
    old, stalled = first.subjects["ann"], Owner(log)
    new = old | {"head": b"new", "y": b"1" * BATCH_BYTES}
    records, breaks = stalled.writer.write({"ann": {}}, lambda _: new)
    assert len(breaks) == 5  # the marker, three parts, and the end
    cut = [*breaks, len(records)][steps_in_time]
    log.append(records[:cut])
    log.compact()
    assert Owner(log).subjects == {"ann": new if steps_in_time == 5 else old}
    log.append(records[cut:])
    log.compact()
    last = Owner(log)
    assert last.subjects["ann"] in (old, new)
    last.forget("ann")
    log.compact()
    assert not any(key.endswith(b"|ann") for key, _ in log.records)


def test_takeovers_leave_no_garbage():
    log = Log()
    for _ in range(20):
        owner = Owner(log)
        owner.change("ann", "x", b"1")
        owner.change("bob", "x", b"1")
        owner.forget("bob")
    log.compact()
    epoch = owner.writer.epoch
    assert {key.decode() for key, _ in log.records} == {
        "1|claim",
        f"1|{epoch}|floor|",
        f"1|{epoch}|head|ann",
        f"1|{epoch}|x|ann",
    }


def test_format_1_still_opens():
    log = Log()
    log.append(
        [
            (b"1|claim", b"claim"),
            (b"1|0|glucose|ann", b"old"),
            (b"1|0|glucose|bob", b"void"),
            (b"1|9|glucose|ann", b"head"),
            (b"1|9|glucose/158|ann", b"chunk"),
            (b"1|9|floor|", b"floor"),
        ]
    )
    assert log.read()[0] == {"ann": {"glucose": b"head", "glucose/158": b"chunk"}}


async def test_a_subjects_parts_share_one_record_batch(embedded):
    class Recorder:
        def __init__(self, producer):
            self.producer, self.counts = producer, []

        def send_batch(self, batch, topic, partition):
            self.counts.append(batch.record_count())
            return self.producer.send_batch(batch, topic, partition=partition)

    outbox = Outbox()
    outbox.add_groups(embedded.place("state", 0), [(b"k", bytes(BATCH_BYTES // 2))] * 9, [0, 5, 6])
    async with open_producer(embedded.settings) as producer:
        await outbox.send(recorder := Recorder(producer))
    assert recorder.counts == [5, 1, 3]
