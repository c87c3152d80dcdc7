"""One figure per signal: error by mask, error and calibration by gap length, and example fills."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import Filler
from vitalmend.stream.signals import SIGNALS
from vitalmend.training.cair.scores import GAP_BANDS, over_cohorts
from vitalmend.training.cair.tables import Tables
from vitalmend.training.cair.tracks import Track, cut
from vitalmend.training.cair.trials import MASKS, point_times, trials_of

_COLOURS = {
    "cair": "#0b5fa5",
    "cair_alone": "#7fb2dd",
    "akima": "#d9822b",
    "pchip": "#8a6bbe",
    "kalman": "#3d9a63",
    "knn": "#8c8c8c",
    "saits": "#c2403a",
}
_EXAMPLE_MASKS = ("short", "two_hours", "nmar")
_USUAL_CADENCE = 5


def plot(tables: Tables, tracks: Sequence[Track], filler: Filler, path: Path) -> None:
    cadence = min(tables.errors["cadence"], key=lambda minutes: abs(minutes - _USUAL_CADENCE))
    figure = Figure(figsize=(13, 7), layout="constrained")
    figure.suptitle(f"{tables.signal}, {cadence}-minute readings")
    (masks, lengths, calibration), examples = figure.subplots(2, 3)
    _by_mask(masks, over_cohorts(tables.errors.filter(cadence=cadence), ["mask"]))
    if tables.by_gap is not None:
        bands = over_cohorts(tables.by_gap.filter(cadence=cadence), ["band"]).sort("band")
        _by_length(lengths, calibration, bands)
    shown = [track for track in tracks if track.cadence == cadence]
    for index, (axes, mask) in enumerate(zip(examples, _EXAMPLE_MASKS, strict=True)):
        _example(axes, shown[index * len(shown) // len(examples)], mask, filler)
    figure.savefig(path, dpi=80)


def _by_mask(axes: Axes, means: pl.DataFrame) -> None:
    names = [mask for mask in MASKS if mask in means["mask"]]
    for method, colour in _COLOURS.items():
        if len(rows := means.filter(method=method)):
            places = [names.index(mask) for mask in rows["mask"]]
            axes.scatter(rows["ratio"], places, color=colour, label=method, zorder=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="RMSE over linear's", xlim=(None, 1.45), ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
    axes.legend(fontsize=8, loc="upper right")


def _by_length(errors: Axes, calibration: Axes, bands: pl.DataFrame) -> None:
    for method, colour in _COLOURS.items():
        rows = bands.filter(method=method)
        errors.plot(rows["band"], rows["ratio"], "o-", color=colour)
        calibration.plot(rows["band"], rows["coverage"].cast(float), "o-", color=colour)
    errors.axhline(1, color="black", linewidth=0.8)
    errors.set(ylabel="RMSE over linear's", ylim=(None, 1.25))
    calibration.axhspan(0.87, 0.93, color="black", alpha=0.08)
    calibration.set(ylabel="Share inside the 90% interval", ylim=(0.75, 1))
    for axes in (errors, calibration):
        axes.set(xscale="log", xlabel="Random gaps of up to (minutes)")
        axes.set_xticks(GAP_BANDS, map(str, GAP_BANDS))
        axes.minorticks_off()


def _example(axes: Axes, track: Track, mask: str, filler: Filler) -> None:
    """The middle gap of a record, so that it is not chosen for its looks."""
    trial = next(trials_of(track, mask), None)
    if trial is None:
        axes.set_axis_off()
        return
    query = trial.queries[len(trial.queries) // 2]
    (fill,), times = filler.fill([query]), point_times([query])
    margin = 18 * track.cadence * MINUTE_MS
    for trace, face, label in ((track.trace, "white", "hidden"), (query.trace, "black", "given")):
        near = cut(trace, times[0] - margin, times[-1] + margin)
        minutes = (near.times - times[0]) / MINUTE_MS
        axes.scatter(minutes, near.values, 14, face, edgecolors="black", label=label, zorder=3)
    minutes = (times - times[0]) / MINUTE_MS
    axes.fill_between(minutes, fill.lower, fill.upper, color=_COLOURS["cair"], alpha=0.18)
    axes.plot(minutes, fill.value, color=_COLOURS["cair"], label="fill")
    axes.set(title=f"Mask: {mask}", xlabel="Minutes", ylabel=SIGNALS[track.signal].unit)
    axes.legend(fontsize=8)
