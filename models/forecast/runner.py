"""Serves the forecaster from its ONNX file."""

import hashlib
from pathlib import Path

import numpy as np

from vitalmend.models.forecast.features import FORMAT_VERSION, Timeline
from vitalmend.models.queries import (
    GAP_MINUTES,
    HORIZONS,
    ONSET_MINUTES,
    ForecastQueries,
    Forecasts,
)
from vitalmend.models.runtime import SHIPPED, Device, ModelError, open_session

MODEL_FILE = "forecast.onnx"
KIND = "forecast"
_CHUNK = 512  # queries per call: more would only push the arrays out of the CPU's cache
_COLUMNS = (*[HORIZONS] * 3, ONSET_MINUTES, GAP_MINUTES)


class GlucoseForecaster:
    """Implements `models.queries.Forecaster`. A folder with no forecaster gives the shipped one."""

    def __init__(self, device: Device = "cpu", model_dir: Path | None = None) -> None:
        if model_dir is not None and not model_dir.is_dir():
            raise ModelError(f"no model folder at {model_dir}")
        own = model_dir is not None and (model_dir / MODEL_FILE).exists()
        self.path = path = (model_dir if model_dir and own else SHIPPED) / MODEL_FILE
        self._session = open_session(path, device)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if self.metadata.get("kind") != KIND:
            raise ModelError(f"{path} is not a forecaster")
        if (version := self.metadata.get("format_version")) != str(FORMAT_VERSION):
            raise ModelError(
                f"{path} has forecaster format {version}, and this vitalmend reads format "
                f"{FORMAT_VERSION}: train it again, or use the version that made it"
            )
        self._name = f"forecast-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"

    @property
    def model_name(self) -> str:
        return self._name

    def forecast(self, queries: ForecastQueries) -> Forecasts:
        count, timeline = len(queries.ends), Timeline(queries)
        answers = Forecasts(*(np.empty((count, len(each)), np.float32) for each in _COLUMNS))
        for start in range(0, count, _CHUNK):
            rows = slice(start, start + _CHUNK)
            outputs = self._session.run(Forecasts._fields, timeline.grid(rows)._asdict())
            for answer, output in zip(answers, outputs, strict=True):
                answer[rows] = output
        # The network learns that a longer wait holds more lows, but nothing in it makes that so.
        np.maximum.accumulate(answers.p_onset, axis=1, out=answers.p_onset)
        return answers
