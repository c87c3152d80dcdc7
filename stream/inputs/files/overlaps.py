"""Two files that cover one person's signal at the same time may be from two sensors."""

from collections import Counter

import polars as pl

from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.payloads.devices import named_source

Placed = list[tuple[Source, pl.DataFrame]]  # each file's rows, with their `time`

_STREAM = ["subject", "signal"]
# A correction with no source is meant for whichever reading stands at its time.
_UNSOURCED = pl.col("source").is_null() & ~pl.col("corrects").fill_null(False)


def with_files_as_sources(parts: Placed) -> Placed:
    """Where such files name no sensor, each file is the source of its readings."""
    if len(parts) < 2:
        return parts
    first, last = pl.col("time").min().alias("first"), pl.col("time").max().alias("last")
    spans = pl.concat(
        rows.lazy().filter(_UNSOURCED).group_by(_STREAM).agg(first, last).with_columns(part=index)
        for index, (_, rows) in enumerate(parts)
    )
    overlaps = pl.col("first") < pl.col("last").cum_max().shift()
    crowded = spans.sort("first").filter(overlaps.any().over(_STREAM)).collect()
    stems = Counter(source.title.stem for source, _ in parts)
    parts = list(parts)
    for (index,), streams in crowded.group_by("part"):
        source, rows = parts[index]
        stem = source.title.stem
        name = named_source(stem if stems[stem] == 1 else "/".join(source.title.parts[-2:]))
        is_crowded = pl.struct(_STREAM).is_in(streams.select(_STREAM).to_struct().implode())
        sensor = pl.when(_UNSOURCED & is_crowded).then(pl.lit(name)).otherwise("source")
        parts[index] = source, rows.with_columns(source=sensor)
    return parts
