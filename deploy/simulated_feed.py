"""Puts the demo's simulated ward on the input topic: its history at once, then in real time."""

import asyncio
from datetime import UTC, datetime

from vitalmend.agent.demo.ward import Ward
from vitalmend.agent.kafka.sender import ReadingSender
from vitalmend.agent.kafka.settings import KafkaSettings


async def feed() -> None:
    ward = Ward(datetime.now(UTC))
    async with ReadingSender(KafkaSettings()) as sender:
        history = ward.history()
        for subject in {reading.subject for reading in history}:
            await sender.forget(subject)  # an earlier run's days would contradict these
        await sender.send(history)
        print("Feeding a SIMULATED ward, with no real person's data.", flush=True)
        while True:
            readings = ward.next_minute()
            await asyncio.sleep((ward.time - datetime.now(UTC)).total_seconds())
            await sender.send(readings)


if __name__ == "__main__":
    asyncio.run(feed())
