import numpy as np
import polars as pl
import pytest

from vitalmend.stream.report.mage import mage

STEP = 300_000


def swings(*turns, points=48):
    """Straight lines through these levels, four hours apart."""
    return np.interp(np.arange((len(turns) - 1) * points + 1) / points, range(len(turns)), turns)


def on_grid(levels):
    return np.arange(len(levels)) * STEP, levels


def test_even_swings():
    assert mage(*on_grid(swings(*[80, 200] * 6))) == 120


def test_small_reversals_are_absorbed():
    assert mage(*on_grid(swings(*[80, 170, 155, 240, 150, 165] * 4, 80))) == 160


def test_rises_and_falls_are_averaged():
    # Rises of 100 and 140, and falls of 120 and 80.
    assert mage(*on_grid(swings(100, 200, 80, 220, 140))) == 110


def test_fifteen_minute_readings_are_put_on_the_grid():
    times, levels = on_grid(swings(*[80, 200] * 6))
    assert mage(times[::3], levels[::3]) == 120


def test_segments_count_by_their_length():
    short, long = swings(100, 160, 100, 160, 100), swings(*[200, 320] * 6, 200)
    times = np.r_[np.arange(len(short)), 1000 + np.arange(len(long))] * STEP
    assert mage(times, np.r_[short, long]) == pytest.approx((60 * 193 + 120 * 577) / 770)


@pytest.mark.parametrize("levels", [[], [100], [100, 200], [110] * 300])
def test_no_excursion_has_no_amplitude(levels):
    assert mage(*on_grid(np.array(levels, float))) is None


# What iglu-python 0.4.3 gives for each subject's first 14 days.
@pytest.mark.parametrize(
    ("cohort", "subject", "iglu"),
    [
        ("hall2018", "2133-021", (91.32, 24.71, 6.42, 7.92, 83.08, 1, 9)),
        ("brist1d_open", "P02", (71.54, 28.45, 7.09, 25.80, 113.47, 2, 36)),
        ("shanghai_t1dm", "1002_0_20210504", (74.79, 44.04, 6.56, 36.71, 145.32, 8, 11)),
    ],
)
def test_measured_agrees_with_iglu(shared, report, tmp_path, cohort, subject, iglu):
    own = pl.read_parquet(shared / f"data/cgm/{cohort}.parquet").filter(subject=subject)
    fortnight = own.filter(pl.col("time") < pl.col("time").min() + pl.duration(days=14))
    fortnight.write_parquet(tmp_path / "one.parquet")
    measured = report(tmp_path / "one.parquet")["measured"]
    ours = measured | measured["episodes"]
    names = ("in_range", "cv", "gmi", "gri", "mage", "hypo_l1", "hyper_l1")
    tolerances = (0.3, 0.2, 0.02, 0.5, 0.05 * iglu[4], 2, 2)
    for name, theirs, tolerance in zip(names, iglu, tolerances, strict=True):
        assert ours[name] == pytest.approx(theirs, abs=tolerance), name
