"""Refuses a file when most of its rows cannot be used, since the rest are then in doubt too."""

from collections import Counter
from collections.abc import Container

import polars as pl

from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.interpretation import unusual_values, with_answers
from vitalmend.stream.inputs.payloads.entries import WRONG_UNIT
from vitalmend.stream.signals import GLUCOSE

# Rightly read, though of no use. A replay shows the `data_fault` that a worker would raise.
SENDERS_FAULTS = frozenset({"device_error", WRONG_UNIT, "too_large"})
# An unplugged lead or another signal's row says nothing against the rest.
_HARMLESS = frozenset({"no_signal", "no_value", "unknown_signal"})
_COLUMNS = ["row", "subject", "signal", "value", "bound", "unit"]
_UNIT_IN_DOUBT = ["impossible_value", "ambiguous_unit", "unknown_unit"]
_FEWEST_OF_A_SUBJECT = 6


class Usability:
    """Counts one file's readings as they are read, and judges it when all have been."""

    def __init__(self, source: Source, tolerated: Container[str]) -> None:
        self._source = source
        self._tolerated = tolerated
        self._total = 0
        self._glucose: Counter[str] = Counter()  # by subject
        self._refused: list[pl.DataFrame] = []

    def add(self, readings: pl.DataFrame) -> None:
        self._total += readings.height
        glucose = readings["subject"].filter(readings["signal"] == GLUCOSE.name)
        self._glucose.update(dict(glucose.value_counts().iter_rows()))
        unusual = unusual_values(readings)
        if not unusual["reason"].count():
            return
        refused = with_answers(readings[_COLUMNS], unusual).drop_nulls("reason")
        harmful = refused.remove(pl.col("reason").is_in(list(_HARMLESS)))
        self._total -= refused.height - harmful.height
        tolerated = [reason for reason in harmful["reason"].unique() if reason in self._tolerated]
        self._refused.append(harmful.remove(pl.col("reason").is_in(tolerated)))

    def check(self) -> None:
        rejected = [one for one in self._source.rejected if one.reason not in _HARMLESS]
        total = self._total + len(rejected)
        causes = [(one.reason, one.detail, one.offset) for one in rejected]
        if self._refused:
            refused = pl.concat(self._refused)
            self._check_glucose(refused)
            causes += refused.select("reason", "detail", "row").iter_rows()
        counts = Counter(cause[:2] for cause in causes if cause[0] not in self._tolerated)
        if 2 * counts.total() > total:
            (reason, detail), _ = counts.most_common(1)[0]
            first = min(row for cause, _, row in causes if cause == reason)
            raise self._source.error(
                f"most of it cannot be used ({counts.total():,} of {total:,} readings, "
                f"the first in row {first}), {reason}: {detail}"
            )

    def _check_glucose(self, refused: pl.DataFrame) -> None:
        """In the wrong unit, the few values that pass turn lows into highs, or highs into lows."""
        wrong = refused.filter(pl.col("reason").is_in(_UNIT_IN_DOUBT), signal=GLUCOSE.name)
        is_alone = len(self._glucose) == 1
        for (subject,), rows in wrong.group_by("subject", maintain_order=True):
            count, total, first = rows.height, self._glucose[subject], rows.row(0, named=True)
            if 2 * count > total and (is_alone or count >= _FEWEST_OF_A_SUBJECT):
                whose = "the" if is_alone else "one subject's"
                raise self._source.error(
                    f"most of {whose} glucose cannot be used ({count:,} of {total:,} readings, "
                    f"the first in row {first['row']}), {first['reason']}: {first['detail']}"
                    + _advice(rows, self._source)
                )


def _advice(rows: pl.DataFrame, source: Source) -> str:
    if rows["reason"][0] == "unknown_unit":
        return ""
    is_small = (rows["value"] < GLUCOSE.ambiguous_below).mean() > 0.5  # type: ignore[operator]
    likely, given = GLUCOSE.other_unit if is_small else GLUCOSE.unit, rows["unit"][0]
    if given == likely:
        return ""
    if given in (None, source.options.unit):
        return f"; the values look like {likely}: give --unit {likely}"
    return f"; the values look like {likely}, though the file says {given}"
