"""Between a caller's pandas or Polars frame and the library's own. It needs no pyarrow."""

import sys
from datetime import UTC
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import polars as pl

from vitalmend.stream.inputs.files import ReadOptions
from vitalmend.stream.inputs.files.columns import roles_of
from vitalmend.stream.inputs.files.headers import header_of
from vitalmend.stream.readings import InputError

if TYPE_CHECKING:
    import pandas as pd


def is_pandas(data: object) -> TypeGuard["pd.DataFrame"]:
    pandas = sys.modules.get("pandas")  # a caller who has such a frame has imported it
    return pandas is not None and isinstance(data, pandas.DataFrame)


class Frame:
    """A caller's frame. Results take its kind, and the types of its time and subject."""

    def __init__(self, given: "pl.DataFrame | pd.DataFrame", options: ReadOptions) -> None:
        self._pandas = None if isinstance(given, pl.DataFrame) else _with_index_as_columns(given)
        self.table = given if isinstance(given, pl.DataFrame) else _from_pandas(self._pandas)
        roles = roles_of([header_of(name, name) for name in self.table.columns], options)
        named = {role: headers[0].column for role, headers in roles.items()}
        time = named.get("time", named.get("date", ""))
        self._time = time if self.table.schema.get(time) == pl.Datetime else None
        self._subject = named.get("subject", "")
        self._zone = None
        if self._pandas is not None and self._time and (own := self._pandas[self._time]).dt.tz:
            # Polars knows only named zones, so the local clock goes in a column of its own.
            self._zone = own.dt.tz
            ahead = own.dt.tz_localize(None) - own.dt.tz_convert(None)
            minutes = pl.Series(ahead.to_numpy() / np.timedelta64(1, "m"), nan_to_null=True)
            if "utc_offset" not in roles:
                self.table = self.table.with_columns(utc_offset_minutes=minutes)

    def like_it(self, result: pl.DataFrame) -> "pl.DataFrame | pd.DataFrame":
        """The result, ready to be joined to the frame on `subject` and `time`."""
        subject = self.table.schema.get(self._subject, pl.String())
        if subject.is_integer() or isinstance(subject, pl.Categorical | pl.Enum):
            same = result["subject"].cast(subject, strict=False)
            if same.count() == result["subject"].count():  # `subject=` may have renamed them
                result = result.with_columns(same)
        if self._pandas is not None:
            return _to_pandas(result, self._zone or UTC)
        if self._time is None or not isinstance(own := self.table[self._time].dtype, pl.Datetime):
            return result
        times = pl.selectors.datetime(time_zone="*" if own.time_zone else None)
        return result.with_columns(times.cast(own))


def _with_index_as_columns(frame: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"the frame has two columns called {twice!r}")
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and isinstance(values, pd.DatetimeIndex):
            name = "time"
        if name is not None and str(name) not in frame:
            frame = frame.assign(**{str(name): values})
    return frame


def _from_pandas(frame: Any) -> pl.DataFrame:
    return pl.DataFrame({name: _polars_column(column) for name, column in frame.items()})


def _polars_column(column: "pd.Series[Any]") -> pl.Series:
    if column.dtype.kind == "M":
        zoned = column.dt.tz is not None
        clock = column.dt.tz_convert(None) if zoned else column
        times = pl.Series(clock.to_numpy().astype("datetime64[us]"))
        return times.dt.replace_time_zone("UTC") if zoned else times
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype.kind in "iu":
        return pl.Series(cells, dtype=pl.Int64, strict=False)
    # Anything else is read as a file's cells are, so a column may mix 120 with "Low".
    return pl.Series([cell if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _to_pandas(table: pl.DataFrame, zone: Any) -> "pd.DataFrame":
    import pandas as pd

    def converted(column: pl.Series) -> "pd.Series[Any]":
        if column.dtype.is_nested():
            return pd.Series(column.to_list(), dtype=object)
        values: pd.Series[Any] = pd.Series(column.to_numpy(writable=True))
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            values = values.dt.tz_localize(UTC).dt.tz_convert(zone)
        return values

    return pd.DataFrame({column.name: converted(column) for column in table})
