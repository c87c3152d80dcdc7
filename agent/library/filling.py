"""`vitalmend.read` and `vitalmend.fill`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack, overload

import polars as pl

from vitalmend.agent.library.given import Data, Given, PathsOrPolars, Table
from vitalmend.agent.library.models import kept
from vitalmend.agent.library.options import (
    FillOptions,
    FillSettings,
    ReadOptions,
    input_errors,
    settings_from,
)
from vitalmend.agent.library.writing import Out
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.stream.offline.filling import fill_series
from vitalmend.stream.offline.table import filled_table, readings_table
from vitalmend.stream.offline.unfilled import Unfilled

if TYPE_CHECKING:
    import pandas as pd


@overload
def read(data: PathsOrPolars, **options: Unpack[ReadOptions]) -> pl.DataFrame: ...
@overload
def read(data: "pd.DataFrame", **options: Unpack[ReadOptions]) -> "pd.DataFrame": ...
@input_errors()
def read(data: Data, **options: Unpack[ReadOptions]) -> Table:
    """The usable readings of any supported export, one to a row, without copies.

    The columns are subject, signal, time, value, unit, status and utc_offset_minutes.
    """
    given = Given(data, settings_from(FileSettings, options), options.get("on_note"))
    table = pl.concat([readings_table(series) for series in given.series()])
    return given.table(table.with_columns(pl.when(given.zones.stated).then("utc_offset_minutes")))


@overload
def fill(data: PathsOrPolars, **options: Unpack[FillOptions]) -> pl.DataFrame: ...
@overload
def fill(data: "pd.DataFrame", **options: Unpack[FillOptions]) -> "pd.DataFrame": ...
@overload
def fill(data: Data, *, out: Out, **options: Unpack[FillOptions]) -> None: ...
@input_errors()
def fill(data: Data, *, out: Out | None = None, **options: Unpack[FillOptions]) -> "Table | None":
    """The readings, with a `filled` row for each one that is absent from a gap of up to `max_gap`.

    The columns are subject, signal, time, value, unit, lower, upper, status, p_below and p_above.
    With `out`, a path or a binary file, the table is written there as CSV.
    """
    settings = settings_from(FillSettings, options)
    filler = kept(ModelSettings.build_filler, settings)
    given = Given(data, settings, options.get("on_note"))

    def tables() -> Iterator[pl.DataFrame]:
        unfilled = Unfilled(settings.max_gap)
        for series in given.series():
            filled = fill_series(series, filler, settings.max_gap)
            unfilled.add(series, filled)
            yield filled_table(series, filled, settings.profile, settings.thresholds)
        if note := unfilled.note():
            given.note(note)

    return given.table_or_csv(tables(), out)
