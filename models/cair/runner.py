"""Fills gaps with the ONNX models."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vitalmend.models.cair.features import Inputs, describe
from vitalmend.models.cair.layout import FORMAT_VERSION, LAYOUTS, TRAITS, WIDEST_LOG, Floats, Ints
from vitalmend.models.queries import Fill, GapQuery
from vitalmend.models.runtime import SHIPPED, Device, ModelError, open_session

_TOKENS_PER_CALL = 3072  # bounds memory, and keeps a call's arrays in the processor's cache


def model_file(folder: Path, signal: str) -> Path:
    return folder / f"cair-{signal}.onnx"


class CairFiller:
    """`model_dir` replaces the shipped model of each signal that it holds a file for."""

    def __init__(self, device: Device = "cpu", model_dir: Path | None = None) -> None:
        self._device = device
        self._models = _open_folder(model_dir, device) if model_dir else {}
        if device == "cuda":  # a GPU that does not start must stop the program now
            self._model("glucose")

    def model_name(self, signal: str) -> str:
        return self._model(signal).name

    def companions(self, signal: str) -> Sequence[str]:
        return TRAITS[signal].companions if signal in TRAITS else ()

    def fill(self, queries: Sequence[GapQuery]) -> list[Fill]:
        groups: dict[tuple[str, int], list[int]] = defaultdict(list)
        for index, query in enumerate(queries):
            knots = self._model(query.signal).layout.knots_for(query.signal, query.count)
            groups[query.signal, knots].append(index)
        fills: dict[int, Fill] = {}
        for (signal, knots), indices in groups.items():
            answers = self._models[signal].fill([queries[index] for index in indices], knots)
            fills.update(zip(indices, answers, strict=True))
        return [fills[index] for index in range(len(queries))]

    def _model(self, signal: str) -> "_Model":
        if signal not in self._models:
            if signal not in TRAITS:
                raise ModelError(f"{signal} is not filled: there are models of {', '.join(TRAITS)}")
            self._models[signal] = _Model(model_file(SHIPPED, signal), signal, self._device)
        return self._models[signal]


class _Model:
    def __init__(self, path: Path, signal: str, device: Device) -> None:
        self._session = open_session(path, device)
        facts = self._session.get_modelmeta().custom_metadata_map
        if facts.get("kind") != "cair":
            raise ModelError(f"{path} is not a model from `vitalmend train cair`")
        if facts.get("format_version") != str(FORMAT_VERSION) or facts.get("layout") not in LAYOUTS:
            raise ModelError(
                f"{path} has model format {facts.get('format_version')}, and this version of "
                f"vitalmend serves format {FORMAT_VERSION}: train it again"
            )
        if facts.get("signal") != signal:
            raise ModelError(f"{path} was trained on {facts.get('signal')}, not on {signal}")
        self.name: str = facts.get("name", path.stem)
        self.layout = LAYOUTS[facts["layout"]]
        self._unseen = facts.get("unseen_companions", "").split()

    def fill(self, queries: Sequence[GapQuery], knots: int) -> list[Fill]:
        if self._unseen:
            queries = [_without(query, self._unseen) for query in queries]
        window = self.layout.windows(knots)[0]
        size = max(_TOKENS_PER_CALL // (window.before + knots + window.after), 1)
        fills = []
        for start in range(0, len(queries), size):
            chunk = queries[start : start + size]
            fills += _at_every_point(chunk, *self._at_knots(chunk, knots))
        return fills

    def _at_knots(self, queries: Sequence[GapQuery], knots: int) -> tuple[Ints, Floats]:
        """The knots' positions, and their value, lower and upper as [gap, 3, knot]."""
        windows = self.layout.windows(knots)
        answers = []
        for window in windows:
            inputs, around = describe(queries, self.layout, window)
            answers.append(
                self._session.run(None, dict(zip(Inputs._fields, inputs, strict=True)))[0]
            )
        answer = answers[0]
        if len(windows) > 1:
            weights = np.stack([window.hann_weights() for window in windows])
            answer = np.einsum("wgkc,wk->gkc", np.stack(answers), weights / weights.sum(0))
        value = around.line + around.scale * answer[..., 0]
        widths = around.scale[..., None] * np.exp(np.minimum(answer[..., 1:], WIDEST_LOG))
        levels = np.stack([value, value - widths[..., 0], value + widths[..., 1]], 1)
        if not np.isfinite(levels).all():
            raise ModelError(f"{self.name} gave a value that is not a finite number")
        return around.positions, levels


def _without(query: GapQuery, names: Sequence[str]) -> GapQuery:
    kept = {name: trace for name, trace in query.companions.items() if name not in names}
    return query._replace(companions=kept)


def _at_every_point(queries: Sequence[GapQuery], positions: Ints, levels: Floats) -> list[Fill]:
    """Interpolate between knots, with the gaps laid end to end so that one call serves all."""
    ends = np.cumsum([query.count for query in queries])
    starts = np.concatenate([[0], ends[:-1]])
    points, places = np.arange(1, ends[-1] + 1), (positions + starts[:, None]).ravel()
    value, lower, upper = (
        np.interp(points, places, levels[:, row].ravel()).astype(np.float32) for row in range(3)
    )
    spans = map(slice, starts.tolist(), ends.tolist())
    return [Fill(value[span], lower[span], upper[span]) for span in spans]


def _open_folder(folder: Path, device: Device) -> dict[str, _Model]:
    if not folder.is_dir():
        raise ModelError(f"no model folder at {folder}")
    signals = {model_file(folder, signal): signal for signal in TRAITS}
    models = {}
    for path in sorted(folder.glob("cair*.onnx")):
        if path not in signals:
            names = ", ".join(known.name for known in signals)
            raise ModelError(f"{path} would not be used: name it one of {names}")
        models[signals[path]] = _Model(path, signals[path], device)
    return models
