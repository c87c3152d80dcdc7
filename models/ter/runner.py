"""Serves TER from its ONNX file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vitalmend.models import runtime
from vitalmend.models.queries import Embedded, EmbeddingQuery
from vitalmend.models.runtime import SHIPPED, Device, ModelError, open_session
from vitalmend.models.ter import features
from vitalmend.models.ter.features import DAY_SLOTS, DAYS, SETTLED, Days, Floats

MODEL_FILE = "ter.onnx"
KIND = "ter"
_CHUNK = 64  # queries per call: more would only push the arrays out of the CPU's cache
_SPARING_CHUNK = 16


def model_path(model_dir: Path | None = None) -> Path:
    """The TER file in `model_dir` if there is one, else the shipped one."""
    if model_dir is not None and not model_dir.is_dir():
        raise ModelError(f"no model folder at {model_dir}")
    if model_dir is not None and (model_dir / MODEL_FILE).exists():
        return model_dir / MODEL_FILE
    return SHIPPED / MODEL_FILE


class TerEmbedder:
    """Implements `models.queries.Embedder`.

    A cache is a row of entries: the checksum of a settled day's readings, then the network's record
    of that day. An entry is found by its checksum alone, so a changed day simply misses.
    """

    def __init__(self, device: Device = "cpu", model_dir: Path | None = None) -> None:
        path = model_path(model_dir)
        self._session = open_session(path, device)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if self.metadata.get("kind") != KIND:
            raise ModelError(f"{path} is not a TER model")
        if (version := self.metadata.get("format_version")) != str(features.FORMAT_VERSION):
            raise ModelError(
                f"{path} has TER format {version}, and this vitalmend reads format "
                f"{features.FORMAT_VERSION}: train it again, or use the version that made it"
            )
        digest = hashlib.sha256(path.read_bytes()).digest()
        self._name = f"ter-{digest.hex()[:8]}"
        # Seeded by the file, so that another model's entries never match.
        random = np.random.default_rng(list(digest))
        self._multipliers = random.integers(2**64, size=DAY_SLOTS, dtype=np.uint64) | np.uint64(1)
        record = self._session.get_outputs()[1].shape[1]
        self._entry = np.dtype([("key", np.uint64), ("record", np.float32, record)])
        self.days_encoded = 0

    @property
    def model_name(self) -> str:
        return self._name

    def embed(self, queries: Sequence[EmbeddingQuery]) -> list[Embedded]:
        answers = []
        size = _SPARING_CHUNK if runtime.spares_memory else _CHUNK
        for start in range(0, len(queries), size):
            chunk = queries[start : start + size]
            weeks = [features.last_week(query.trace) for query in chunk]
            vectors = self._vectors(features.to_days(features.to_grids(weeks)), chunk)
            answers += [
                Embedded(vector, *features.extent(week, query.cadence_minutes))
                for vector, week, query in zip(vectors, weeks, chunk, strict=True)
            ]
        return answers

    def inspect(self, days: Days) -> tuple[Floats, Floats]:
        """For evaluation: each day's record, and each history's state before the outlet."""
        levels, clocks = days.levels.reshape(-1, DAY_SLOTS), days.clocks.ravel()
        rows = 1 + np.arange(len(levels)).reshape(-1, DAYS)
        known = np.zeros(1, self._entry)["record"]
        _, records, states = self._run(levels, clocks, known, rows, days)
        return records.reshape(*rows.shape, -1), states

    def _vectors(self, days: Days, queries: Sequence[EmbeddingQuery]) -> Floats:
        count = len(queries)
        # Entry 0 is a day with no readings, whose checksum is 0 too.
        contents = dict.fromkeys(query.cache.content for query in queries if query.cache)
        whole = (content for content in contents if len(content) % self._entry.itemsize == 0)
        known = np.frombuffer(b"".join([bytes(self._entry.itemsize), *whole]), self._entry)
        row_of = dict(zip(known["key"].tolist(), range(len(known)), strict=True))

        # The latest and the oldest day are new every time. So is any day that no cache holds.
        first_day = np.arange(count) * DAYS
        new_days = [*first_day.tolist(), *(first_day + DAYS - 1).tolist()]
        keys = np.einsum("hds,s->hd", days.levels[:, SETTLED].view(np.uint32), self._multipliers)
        settled_rows = []
        for history, week in enumerate(keys.tolist()):
            for day, key in enumerate(week, history * DAYS + SETTLED.start):
                if key not in row_of:
                    row_of[key] = len(known) + len(new_days)
                    new_days.append(day)
                settled_rows.append(row_of[key])
        rows = np.empty((count, DAYS), np.int64)
        rows[:, 0] = len(known) + np.arange(count)
        rows[:, -1] = rows[:, 0] + count
        rows[:, SETTLED] = np.array(settled_rows).reshape(keys.shape)

        levels, clocks = days.levels.reshape(-1, DAY_SLOTS)[new_days], days.clocks.take(new_days)
        vectors, fresh, _ = self._run(levels, clocks, known["record"], rows, days)
        self.days_encoded += len(new_days)

        entries = np.empty(keys.shape, self._entry)
        entries["key"] = keys
        entries["record"] = np.concatenate([known["record"], fresh])[rows[:, SETTLED]]
        for query, week_entries in zip(queries, entries, strict=True):
            if query.cache is not None:
                query.cache.content = week_entries.tobytes()
        return vectors

    def _run(
        self, levels: Floats, clocks: Floats, known: Floats, rows: NDArray[np.int64], days: Days
    ) -> list[Floats]:
        inputs = levels, clocks, known, rows, days.shares, days.ages
        outputs: list[Floats] = self._session.run(
            features.OUTPUTS, dict(zip(features.INPUTS, inputs, strict=True))
        )
        return outputs
