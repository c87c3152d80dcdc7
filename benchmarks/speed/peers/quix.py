"""Quix Streams, with its RocksDB state and changelog, and our ONNX models called per message."""

import msgspec
from quixstreams import Application, State, message_context

from benchmarks.speed.peers.logic import handle, read_setup, seeded_engine
from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Reading


def main() -> None:
    setup = read_setup()
    engine = seeded_engine(setup)
    decode, encode = msgspec.json.Decoder(Reading).decode, msgspec.json.Encoder().encode

    app = Application(
        broker_address=setup.broker,
        consumer_group=setup.group,
        auto_offset_reset="earliest",
        state_dir=setup.folder,
        loglevel="WARNING",
    )
    raw = {"key_serializer": "bytes", "value_serializer": "bytes"}
    topics = {name: app.topic(setup.prefix + name, **raw) for name in TOPIC_TYPES}

    def step(value: bytes, state: State) -> list[tuple[str, bytes]]:
        messages = handle(engine, decode(value), message_context().offset)
        for parts in engine.take_changes().values():
            for name, part in parts.items():
                if part is None:
                    state.delete(name)
                else:
                    state.set_bytes(name, part)
        return [(topic, encode(message)) for topic, message in messages]

    readings = app.dataframe(app.topic(setup.prefix + "readings", value_deserializer="bytes"))
    published = readings.apply(step, stateful=True, expand=True)
    # The topic travels as the record's only header until the sink picks it.
    published = published.set_headers(lambda value, *_: [(value[0], b"")]).apply(lambda v: v[1])
    published.to_topic(lambda _value, _key, _time, headers: topics[headers[0][0]])
    app.run()


if __name__ == "__main__":
    main()
