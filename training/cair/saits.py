"""SAITS (Du, Côté and Liu 2023) from PyPOTS, as a learnt baseline. Needs the `baselines` extra."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from vitalmend.models.cair.layout import TRAITS
from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.readings import InputError
from vitalmend.training.cair.baselines import Curve, Vector, from_curve, on_grid, slots_of
from vitalmend.training.cair.scores import Method
from vitalmend.training.cair.tracks import Track, tracks_of
from vitalmend.training.people import Record

_STEPS, _STRIDE = 48, 8
_WINDOWS_PER_EPOCH = 8192


def saits_by_cadence(
    records: Sequence[Record], scored: Sequence[Track], epochs: int, seed: int = 0
) -> dict[int, Method]:
    """One model for each cadence among `scored`, trained on `records`."""
    tracks = tracks_of(records, scored[0].signal)
    methods = {}
    for cadence in sorted({track.cadence for track in scored}):
        alike = [track.coarsened(cadence) for track in tracks if cadence % track.cadence == 0]
        methods[cadence] = from_curve(_trained(alike, scored[0].signal, epochs, seed))
    return methods


def _trained(tracks: Sequence[Track], signal: str, epochs: int, seed: int) -> Curve:
    try:
        with redirect_stdout(sys.stderr):  # it prints a banner
            from pypots.imputation import SAITS
            from pypots.optim import Adam
    except ImportError:
        raise InputError("SAITS needs PyPOTS: install the `baselines` extra") from None

    torch.manual_seed(seed)
    np.random.seed(seed)  # PyPOTS hides its readings with NumPy's global generator
    least_spread = TRAITS[signal].spread / 10
    windows = _standardised(_training_windows(tracks, np.random.default_rng(seed)), least_spread)[0]
    model = SAITS(
        n_steps=_STEPS,
        n_features=1,
        n_layers=2,
        d_model=64,
        n_heads=4,
        d_k=16,
        d_v=16,
        d_ffn=128,
        batch_size=32,
        epochs=epochs,
        optimizer=Adam(lr=2e-3),
        device="cpu",
    )
    model.fit({"X": windows[..., None]})

    def impute(times: Vector, values: Vector, wanted: Vector) -> Vector:
        slots = slots_of(times, 1440)
        places = np.interp(wanted, times, slots) + _STEPS
        grid = np.pad(on_grid(slots, values), _STEPS, constant_values=np.nan)
        # Each point is read from the window that has it nearest to its middle.
        starts = np.rint((places - _STEPS / 2) / _STRIDE).astype(int) * _STRIDE
        distinct, which = np.unique(starts, return_inverse=True)
        asked = sliding_window_view(grid, _STEPS)[distinct]
        usable = np.isfinite(asked).any(1)
        answers = np.full(asked.shape, values.mean())
        if usable.any():
            standard, mean, spread = _standardised(asked[usable], least_spread)
            answers[usable] = model.impute({"X": standard[..., None]})[..., 0] * spread + mean
        return np.asarray(answers[which, np.rint(places).astype(int) - starts])

    return impute


def _training_windows(tracks: Sequence[Track], rng: np.random.Generator) -> Vector:
    grids = [
        on_grid(slots_of(t.trace.times / (t.cadence * MINUTE_MS), 8), t.trace.values.astype(float))
        for t in tracks
    ]
    grids = [grid for grid in grids if len(grid) >= _STEPS]
    if not grids:
        raise InputError(f"SAITS needs `train` people with {_STEPS} readings in a row")
    chances = np.sqrt([len(grid) for grid in grids])
    chosen = rng.choice(len(grids), _WINDOWS_PER_EPOCH, p=chances / chances.sum())
    starts = [rng.integers(len(grids[index]) - _STEPS + 1) for index in chosen]
    return np.stack([grids[i][s : s + _STEPS] for i, s in zip(chosen, starts, strict=True)])


def _standardised(windows: Vector, least_spread: float) -> tuple[Vector, Vector, Vector]:
    mean = np.nanmean(windows, 1, keepdims=True)
    spread = np.nanstd(windows, 1, keepdims=True) + least_spread
    return (windows - mean) / spread, mean, spread
