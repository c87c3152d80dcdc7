"""A Faust agent with a Table, and the models called per message."""

import faust
import msgspec

from benchmarks.speed.peers.logic import handle, read_setup, seeded_engine
from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Reading


def main() -> None:
    setup = read_setup()
    engine = seeded_engine(setup)
    decode, encode = msgspec.json.Decoder(Reading).decode, msgspec.json.Encoder().encode
    app = faust.App(
        setup.group,
        broker=f"kafka://{setup.broker}",
        datadir=setup.folder,
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=setup.partitions,
        topic_disable_leader=True,
        web_enabled=False,
    )
    topics = {name: app.topic(setup.prefix + name) for name in TOPIC_TYPES}
    state = app.Table("state", key_type=bytes, value_type=bytes)

    @app.agent(app.topic(setup.prefix + "readings"))
    async def readings(stream):
        async for event in stream.events():
            for topic, message in handle(engine, decode(event.value), event.message.offset):
                await topics[topic].send(key=event.key, value=encode(message))
            for parts in engine.take_changes().values():
                for name, part in parts.items():
                    key = b"%s|%s" % (name.encode(), event.key)
                    if part is None:
                        state.pop(key, None)
                    else:
                        state[key] = part

    faust.Worker(app, loglevel="ERROR", quiet=True).execute_from_commandline()


if __name__ == "__main__":
    main()
