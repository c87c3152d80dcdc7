"""`vitalmend fill` against pandas with Akima: whole processes, on one CSV."""

import os
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.speed.workload import STEP, Workload

_ROWS = 200_000
_PANDAS = """
import sys
import pandas as pd

table = pd.read_csv(sys.argv[1], parse_dates=["time"])
filled = {
    subject: rows.set_index("time")["glucose"].asfreq("5min").interpolate("akima", limit=12)
    for subject, rows in table.groupby("subject")
}
pd.concat(filled, names=["subject"]).to_csv(sys.stdout)
"""


def write_csv(workload: Workload, path: Path, rows: int = _ROWS) -> None:
    """Two weeks a subject, of the workload's values, with one gap per 100 rows."""
    rng, values = np.random.default_rng(rows), workload.levels.ravel().tolist()
    first = workload.start.replace(tzinfo=None, minute=0) - timedelta(days=30)
    skipped = np.where(rng.random(rows) < 0.01, rng.choice([1, 1, 2, 3, 6, 12], rows), 0).tolist()
    lines, step = ["subject,time,glucose"], 0
    for row in range(rows):
        step = step + 1 + skipped[row] if row % 4000 else 0
        time_text = (first + step * STEP).isoformat()
        lines.append(f"p{row // 4000},{time_text},{values[row % len(values)]:g}")
    path.write_text("\n".join(lines) + "\n")


def seconds_of(folder: Path, *arguments: str | Path, repeats: int = 5) -> float:
    """The least wall time of `python ARGUMENTS`, with its modules compiled as in an install."""
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments], stdout=subprocess.DEVNULL, env=compiled, check=True
        )
        times.append(time.perf_counter() - started)
    return min(times)


def measure(workload: Workload, folder: Path) -> tuple[float, float]:
    """Our seconds, and pandas'."""
    write_csv(workload, path := folder / "recordings.csv")
    ours = seconds_of(folder, "-m", "vitalmend", "fill", path)
    return ours, seconds_of(folder, "-c", _PANDAS, path)
