"""A report's figures in the reader's unit."""

from vitalmend.stream.signals import UNITS, in_unit

# These measure a distance between levels, so a unit's zero and its clinical edges do not apply.
_DISTANCES = {"mage", "modd", "conga", "conga_1h", "area_below", "time_weighted_below"}


def converted(metric: str, value: float, unit: str) -> float:
    if metric == "mean":
        return in_unit(value, unit)
    return round(value / UNITS[unit].size, 2) if metric in _DISTANCES else value
