"""`vitalmend.forecast`"""

from typing import TYPE_CHECKING, Unpack, overload

import polars as pl

from vitalmend.agent.library.given import Data, Given, PathsOrPolars, Table
from vitalmend.agent.library.models import kept
from vitalmend.agent.library.options import FillOptions, FillSettings, input_errors, settings_from
from vitalmend.agent.library.writing import Out
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.stream.offline.forecasts import forecast_table

if TYPE_CHECKING:
    import pandas as pd


@overload
def forecast(data: PathsOrPolars, **options: Unpack[FillOptions]) -> pl.DataFrame: ...
@overload
def forecast(data: "pd.DataFrame", **options: Unpack[FillOptions]) -> "pd.DataFrame": ...
@overload
def forecast(data: Data, *, out: Out, **options: Unpack[FillOptions]) -> None: ...
@input_errors()
def forecast(
    data: Data, *, out: Out | None = None, **options: Unpack[FillOptions]
) -> "Table | None":
    """Glucose 15, 30 and 60 minutes after each reading, from it and those before it alone.

    The columns are subject, time, horizon_minutes, value, lower, upper, unit and p_low. With `out`,
    a path or a binary file, the table is written there as CSV.
    """
    settings = settings_from(FillSettings, options)
    forecaster = kept(ModelSettings.build_forecaster, settings)
    given = Given(data, settings, options.get("on_note"))
    tables = (
        forecast_table(series, forecaster, settings.profile, settings.thresholds)
        for series in given.glucose("forecasts")
    )
    return given.table_or_csv(tables, out)
