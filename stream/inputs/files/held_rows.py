"""A file's rows while they wait their turn. Those of a large cohort wait compressed."""

import io
from collections import Counter
from collections.abc import Callable

import polars as pl

_ROW_GROUP = 16_384  # the least that is decompressed to get one subject's rows


class HeldRows:
    """Consecutive slices of one table, which has a `subject` column."""

    def __init__(self) -> None:
        self._slices: list[_Slice] = []

    def __len__(self) -> int:
        return sum(one.height for one in self._slices)

    def append(self, rows: pl.DataFrame, compressed: bool) -> None:
        self._slices.append(_Slice(rows, compressed))

    def counts(self) -> Counter[str]:
        """The number of each named subject's rows."""
        return sum((one.counts for one in self._slices), Counter())

    def change(self, changed: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._slices = [_Slice(changed(one.rows()), one.is_compressed) for one in self._slices]

    def rows(self, subjects: list[str] | None = None) -> pl.DataFrame:
        """In the table's order. At least one of the `subjects` must have a row."""
        wanted = (one for one in self._slices if not subjects or one.counts.keys() & subjects)
        return pl.concat(one.rows(subjects) for one in wanted)


class _Slice:
    def __init__(self, rows: pl.DataFrame, compressed: bool) -> None:
        counts = rows["subject"].drop_nulls().value_counts()
        self.counts: Counter[str] = Counter(dict(counts.iter_rows()))
        self.height, self.is_compressed = rows.height, compressed
        self._held = _as_parquet(rows) if compressed else rows

    def rows(self, subjects: list[str] | None = None) -> pl.DataFrame:
        held, subject = self._held, pl.col("subject")
        if isinstance(held, pl.DataFrame):
            return held.filter(subject.is_in(subjects)) if subjects else held
        rows = pl.scan_parquet(held)
        if subjects:
            rows = rows.filter(subject.is_in(subjects))
        return rows.collect().sort("place").drop("place")


def _as_parquet(rows: pl.DataFrame) -> bytes:
    """Sorted by subject, so that a cohort in time order is not read whole for each group."""
    file = io.BytesIO()
    by_subject = rows.with_row_index("place").sort("subject", maintain_order=True)
    by_subject.write_parquet(file, compression_level=1, row_group_size=_ROW_GROUP)
    return file.getvalue()
