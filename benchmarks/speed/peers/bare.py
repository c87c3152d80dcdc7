"""The transport alone: aiokafka at its fastest, decoding each reading and publishing it again."""

import asyncio

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder

from benchmarks.speed.peers.logic import read_setup
from vitalmend.stream.readings import Reading


async def main() -> None:
    setup = read_setup()
    decode, encode = msgspec.json.Decoder(Reading).decode, msgspec.json.Encoder().encode
    async with (
        AIOKafkaProducer(bootstrap_servers=setup.broker, enable_idempotence=True) as producer,
        AIOKafkaConsumer(
            setup.prefix + "readings",
            bootstrap_servers=setup.broker,
            group_id=setup.group,
            auto_offset_reset="earliest",
            auto_commit_interval_ms=1000,
        ) as consumer,
    ):
        while True:
            sent = []
            for place, records in (await consumer.getmany(timeout_ms=1000)).items():
                batch = BatchBuilder(2**31 - 1, 0)
                for record in records:
                    value = encode(decode(record.value))
                    batch.append(timestamp=record.timestamp, key=record.key, value=value)
                topic = setup.prefix + "traces"
                sent.append(await producer.send_batch(batch, topic, partition=place.partition))
            await asyncio.gather(*sent)


if __name__ == "__main__":
    asyncio.run(main())
