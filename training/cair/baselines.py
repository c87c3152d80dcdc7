"""The classical gap fillers, each from its library. They answer the same queries as the model."""

import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import Akima1DInterpolator, PchipInterpolator
from sklearn.neighbors import KNeighborsRegressor
from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, KalmanSmoother
from statsmodels.tsa.statespace.sarimax import SARIMAX

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import GapQuery
from vitalmend.stream.signals import SIGNALS
from vitalmend.training.cair.scores import Guess, Method
from vitalmend.training.cair.tracks import Track
from vitalmend.training.cair.trials import point_times

Vector = NDArray[np.float64]
# From the readings' times and values, the values at the wanted times. Times are in steps.
Curve = Callable[[Vector, Vector, Vector], Vector]

_CONTEXT_READINGS = 144  # on each side of a gap; none of these methods looks further
_NEIGHBOURS = 4
_KALMAN_FIT_STEPS = 6000
_LONGEST_BREAK_STEPS = 48


def from_curve(curve: Curve) -> Method:
    def fill(queries: Sequence[GapQuery]) -> Guess:
        parts = []
        for run in _neighbouring(queries):
            first, (times, values, _) = run[0], run[0].trace
            near = slice(max(first.left - _CONTEXT_READINGS, 0), run[-1].left + _CONTEXT_READINGS)
            origin, step = times[first.left], first.cadence_minutes * MINUTE_MS
            known, wanted = (times[near] - origin) / step, (point_times(run) - origin) / step
            parts.append(curve(known, values[near].astype(np.float64), wanted))
        signal = SIGNALS[queries[0].signal]
        return Guess(np.concatenate(parts).clip(signal.lowest, signal.highest).astype(np.float32))

    return fill


def _nearest_in_time(times: Vector, values: Vector, wanted: Vector) -> Vector:
    model = KNeighborsRegressor(min(_NEIGHBOURS, len(times)), weights="distance")
    return np.asarray(model.fit(times[:, None], values).predict(wanted[:, None]))


CURVES: dict[str, Curve] = {
    "linear": lambda times, values, wanted: np.interp(wanted, times, values),
    "pchip": lambda times, values, wanted: PchipInterpolator(times, values)(wanted),
    "akima": lambda times, values, wanted: Akima1DInterpolator(times, values)(wanted),
    "last_value": lambda times, values, wanted: values[times.searchsorted(wanted) - 1],
    "knn": _nearest_in_time,
}


def kalman_smoother(tracks: Sequence[Track]) -> Curve:
    """An ARIMA(2,1,1) model, fitted by maximum likelihood to the cohort that it will fill.

    That covers a drifting level under noise, and a damped trend. Its four parameters are fitted
    on unmasked readings of the cohort itself, which is more than any other method is shown.
    """
    share = max(_KALMAN_FIT_STEPS // len(tracks), 48)
    pieces = []
    for track in tracks:
        start = max(len(track.trace.times) - share, 0) // 2
        times, values = (part[start : start + share] for part in track.trace[:2])
        slots = slots_of(times / (track.cadence * MINUTE_MS), _LONGEST_BREAK_STEPS)
        pieces += [on_grid(slots, values - values.mean()), np.full(_LONGEST_BREAK_STEPS, np.nan)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of its starting values and of slow convergence
        model = SARIMAX(np.concatenate(pieces), order=(2, 1, 1), concentrate_scale=True)
        model.update(model.fit(start_params=[0.3, 0, -0.1], disp=False, return_params=True))
    matrices = {name: model[name] for name in ("design", "transition", "selection", "state_cov")}

    def smooth(times: Vector, values: Vector, wanted: Vector) -> Vector:
        slots = slots_of(times, 1440)
        smoother = KalmanSmoother(1, model.k_states, 1, smoother_output=SMOOTHER_STATE, **matrices)
        smoother.bind(on_grid(slots, values - values[0]))
        smoother.initialize(model.ssm.initialization)
        curve = (matrices["design"] @ smoother.smooth().smoothed_state)[0] + values[0]
        return np.asarray(np.interp(np.interp(wanted, times, slots), np.arange(len(curve)), curve))

    return smooth


def slots_of(times: Vector, longest: int) -> NDArray[np.int64]:
    """Places on a regular grid. Rounding each interval keeps jitter from adding up."""
    steps = np.minimum(np.rint(np.diff(times, prepend=times[0])), longest)
    return steps.astype(np.int64).cumsum()


def on_grid(slots: NDArray[np.int64], values: Vector) -> Vector:
    grid = np.full(slots[-1] + 1, np.nan)
    grid[slots] = values
    return grid


def _neighbouring(queries: Sequence[GapQuery]) -> Iterator[list[GapQuery]]:
    """Runs of gaps that lie close together in one trace, so that one curve serves them."""
    run: list[GapQuery] = []
    for query in queries:
        if run and (
            query.trace is not run[-1].trace or query.left - run[-1].left > 2 * _CONTEXT_READINGS
        ):
            yield run
            run = []
        run.append(query)
    yield run
