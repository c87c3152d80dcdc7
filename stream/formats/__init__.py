"""Reads recordings from files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from stream.formats.options import ReadOptions
from stream.recording import SCHEMA, Recording
from stream.signals import SIGNALS

__all__ = ["ReadOptions", "read_files"]


def read_files(paths: Sequence[Path], options: ReadOptions = ReadOptions()) -> Recording:  # noqa: B008
    files = [f for path in paths for f in (sorted(path.rglob("*.*")) if path.is_dir() else [path])]
    readings = pl.concat(_read(file, options) for file in files)
    if not any(file.suffix == ".jsonl" for file in files):
        readings = readings.sort("time", maintain_order=True)
    return Recording(readings)


def _read(path: Path, options: ReadOptions) -> pl.DataFrame:
    if path.suffix == ".jsonl":
        table = pl.read_ndjson(
            path, schema=dict.fromkeys(("subject", "signal", "time", "value", "unit"), pl.String)
        )
        table = table.with_row_index("row", 1)
    else:
        table = (
            pl.read_parquet(path)
            if path.suffix == ".parquet"
            else pl.read_csv(path, infer_schema=False)
        )
        table = (
            table.with_row_index("row", 1)
            .unpivot(
                [name for name in table.columns if name in SIGNALS],
                index=["subject", "time", "row"],
                variable_name="signal",
            )
            .drop_nulls("value")
            .with_columns(unit=pl.lit(None, pl.String))
        )
    if table["time"].dtype == pl.String:
        table = table.with_columns(time=table["time"].str.to_datetime(time_unit="ms"))
    word = pl.col("value").cast(pl.String).str.to_lowercase()
    return (
        table.with_columns(
            utc_offset=0,
            bound=pl.when(word.is_in(["low", "high"])).then(word),
            value=pl.col("value").cast(pl.Float64, strict=False),
            unit=pl.col("unit").fill_null(
                pl.when(pl.col("signal") == "glucose").then(pl.lit(options.unit, pl.String))
            ),
            cadence_s=None,
            origin=pl.lit(path.name),
        )
        .select(SCHEMA.names())
        .cast(SCHEMA)
    )
