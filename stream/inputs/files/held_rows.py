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
        self._held = _Compressed(rows) if compressed else rows

    def rows(self, subjects: list[str] | None = None) -> pl.DataFrame:
        wanted = None
        if subjects and not self.counts.keys() <= set(subjects):
            wanted = pl.col("subject").is_in(subjects)
        if isinstance(self._held, _Compressed):
            return self._held.rows(wanted)
        return self._held if wanted is None else self._held.filter(wanted)


class _Compressed:
    """Rows as Parquet. A column with one value throughout, as most have, is kept as that value."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._names = rows.columns
        self._constants = {
            one.name: pl.lit(one.first()).cast(one.dtype)
            for one in rows
            if not one.count() or (one.dtype == pl.String and one.eq_missing(one[0]).all())
        }
        rows = rows.with_row_index("place").drop(self._constants)
        if "subject" in rows.columns and not rows["subject"].is_sorted():
            # So that a cohort in time order is not read whole for each group.
            rows = rows.sort("subject", maintain_order=True)
        rows.write_parquet(file := io.BytesIO(), compression_level=1, row_group_size=_ROW_GROUP)
        self._parquet = file.getvalue()

    def rows(self, wanted: pl.Expr | None) -> pl.DataFrame:
        scan = pl.scan_parquet(self._parquet)
        rows = (scan if wanted is None else scan.filter(wanted)).collect()
        rows = rows if rows["place"].is_sorted() else rows.sort("place")
        return rows.with_columns(**self._constants)[self._names]
