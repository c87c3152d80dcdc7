"""One picture of the labelled tasks: by method, by history length and by label budget."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vitalmend.training.ter.evaluate import HAND, Table
from vitalmend.training.ter.probes import METRICS

_METRIC = "ROC-AUC"
_COLUMN = METRICS.index(_METRIC)
_OURS, _OTHERS = "#0072b2", "#767676"


def plot(tables: Sequence[Table], path: Path) -> None:
    """Writes nothing if no table of the labelled tasks is among `tables`."""
    shown = [table for table in tables if table.name in ("tasks", "history", "budget")]
    if not shown:
        return
    figure = Figure(figsize=(4 * len(shown), 3.3), layout="constrained")
    for axes, table in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        (_methods if table.name == "tasks" else _curves)(axes, table)
        axes.set_title(table.title, loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    figure.savefig(path, dpi=110)


def _methods(axes: Axes, table: Table) -> None:
    colours = [_OURS if name.lower().startswith("ter") else _OTHERS for name in table.rows]
    axes.scatter([row[_COLUMN] for row in table.rows.values()], list(table.rows), color=colours)
    axes.invert_yaxis()
    axes.set_xlabel(_METRIC)


def _curves(axes: Axes, table: Table) -> None:
    for name, column, colour in (("TER", _COLUMN, _OURS), (HAND, _COLUMN + len(METRICS), _OTHERS)):
        values = [row[column] for row in table.rows.values()]
        axes.plot(list(table.rows), values, "o-", color=colour, label=name)
    axes.set(xlabel=table.header[0], ylabel=_METRIC)
    axes.legend(frameon=False)
