"""Calls the models, so that one failure costs one answer and nothing else."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.queries import (
    Embedded,
    Embedder,
    EmbeddingQuery,
    Fill,
    Filler,
    Forecaster,
    ForecastQueries,
    Forecasts,
    GapQuery,
)
from vitalmend.models.runtime import ModelError
from vitalmend.stream.config import Counters

log = logging.getLogger(__name__)

Query = TypeVar("Query")
Result = TypeVar("Result")


class Inference:
    """Each answer comes with its model's name, or is None. Any model may be left out."""

    def __init__(
        self,
        filler: Filler | None,
        embedder: Embedder | None,
        counters: Counters,
        forecaster: Forecaster | None = None,
    ) -> None:
        self._filler = filler
        self._embedder = embedder
        self._counters = counters
        self._forecaster = forecaster
        self.embeds = embedder is not None
        self.forecasts = forecaster is not None

    def companions(self, signal: str) -> Sequence[str]:
        return self._filler.companions(signal) if self._filler else ()

    def fill(self, queries: Sequence[GapQuery]) -> list[tuple[Fill, str] | None]:
        if self._filler is None:
            return [None] * len(queries)
        fills = self._ask(self._filler.fill, queries, lambda fill: np.concatenate(fill))
        self._counters.fills += len(fills) - sum(fill is None for fill in fills)
        return [
            fill and (fill, self._filler.model_name(query.signal))
            for query, fill in zip(queries, fills, strict=True)
        ]

    def embed(self, queries: Sequence[EmbeddingQuery]) -> list[tuple[Embedded, str] | None]:
        assert self._embedder is not None
        results = self._ask(self._embedder.embed, queries, lambda result: result.vector)
        name = self._embedder.model_name
        return [result and (result, name) for result in results]

    def forecast(self, queries: ForecastQueries) -> tuple[Forecasts, str] | None:
        """The queries are arrays, so they are answered together or not at all."""
        forecaster = self._forecaster
        assert forecaster is not None
        (answer,) = self._ask(
            lambda _: [forecaster.forecast(queries)],
            [queries],
            lambda one: np.concatenate(one, None),
        )
        return answer and (answer, forecaster.model_name)

    def _ask(
        self,
        model: Callable[[Sequence[Query]], list[Result]],
        queries: Sequence[Query],
        numbers: Callable[[Result], NDArray[np.float32]],
    ) -> list[Result | None]:
        started = time.perf_counter()
        self._counters.inference_calls += 1
        try:
            results = model(queries)
        except Exception as error:  # whatever it was, alerts on measured readings must go on
            if len(queries) > 1:
                return [self._ask(model, [query], numbers)[0] for query in queries]
            # Other errors' texts may quote readings.
            self._count_failure(
                str(error) if isinstance(error, ModelError) else type(error).__name__
            )
            return [None]
        self._counters.inference_seconds += time.perf_counter() - started
        if np.isfinite(np.concatenate([numbers(result) for result in results])).all():
            return list(results)
        checked = [result if np.isfinite(numbers(result)).all() else None for result in results]
        for result in checked:
            if result is None:
                self._count_failure("an answer that is not finite")
        return checked

    def _count_failure(self, cause: str) -> None:
        self._counters.model_failures += 1
        if self._counters.model_failures.bit_count() == 1:  # the 1st, 2nd, 4th, 8th ...
            log.error("model failure %d: %s", self._counters.model_failures, cause)
