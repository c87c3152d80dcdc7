"""Embeds recordings through the engine, so that the vectors are those of the live agent."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

import polars as pl

from vitalmend.models.queries import Embedder
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Embedding, Rejected
from vitalmend.stream.readings import InputError


class RecordingEmbedder:
    def __init__(self, embedder: Embedder, zone: ZoneInfo | None) -> None:
        self.rejected: list[Rejected] = []
        self._embedder = embedder
        self._config = EngineConfig(zone=zone, max_streams=2**31)

    def hourly(self, recording: Recording) -> Iterator[list[Embedding]]:
        return self._play(Engine(self._config, None, self._embedder), recording)

    def last(self, recording: Recording) -> Iterator[list[Embedding]]:
        engine = Engine(self._config, None, None)
        for _ in self._play(engine, recording):
            pass
        yield engine.embed_newest(self._embedder).embeddings

    def _play(self, engine: Engine, recording: Recording) -> Iterator[list[Embedding]]:
        glucose = Recording(recording.readings.filter(pl.col("signal") == "glucose"))
        if glucose.readings.is_empty():
            raise InputError("embeddings are of glucose, and these files hold none")
        for batch in glucose.batches():
            out = engine.process(batch, None)
            self.rejected += out.rejected
            yield out.embeddings
