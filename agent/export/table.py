"""One topic's messages as a flat table, with the highest revision of each thing."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec import inspect

from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.text import spreadsheet_text

# A row is identified by those of these columns that its table has, unless the topic is named below.
_KEY = ("subject", "signal", "time", "horizon_minutes")
_KEYS = {
    "alerts": ("subject", "id"),
    "rejected": ("origin", "offset", "reason", "detail", "payload"),
}
_ORDERS = {"alerts": ("subject", "start", "id")}
_TIME = pl.Datetime("us", "UTC")
_TYPES: dict[type, pl.DataType] = {
    inspect.BoolType: pl.Boolean(),
    inspect.IntType: pl.Int64(),
    inspect.FloatType: pl.Float64(),
    inspect.StrType: pl.String(),
    inspect.LiteralType: pl.String(),
    inspect.DateTimeType: _TIME,
    inspect.ListType: pl.List(pl.Float64),
}

_encode_lines = msgspec.json.Encoder().encode_lines


class Table:
    """The messages wait in the file `spool`, since there may be more than memory holds."""

    def __init__(self, topic: str, spool: Path) -> None:
        self.unreadable = 0
        self._topic, self._spool = topic, spool
        self._decode = msgspec.json.Decoder(TOPIC_TYPES[topic]).decode
        self._schema: dict[str, pl.DataType] = {}
        self._is_flat = self._add_columns(inspect.type_info(TOPIC_TYPES[topic]))
        self._metrics: set[str] = set()
        spool.touch()

    def _add_columns(self, struct: Any) -> bool:
        """Returns whether each of the fields is one column."""
        is_flat = True
        for field in struct.fields:
            kind = field.type
            if isinstance(kind, inspect.UnionType):
                [kind] = (one for one in kind.types if not isinstance(one, inspect.NoneType))
            if isinstance(kind, inspect.DictType):
                is_flat = False
            elif isinstance(getattr(kind, "item_type", None), inspect.StructType):
                self._add_columns(kind.item_type)
                is_flat = False
            else:
                self._schema[field.name] = _TYPES[type(kind)]
        return is_flat

    def add(self, values: Iterable[bytes]) -> None:
        messages: list[object] = []
        for value in values:
            try:
                messages.append(self._decode(value))
            except (msgspec.DecodeError, ValueError, RecursionError):
                self.unreadable += 1
        if not self._is_flat:
            messages = [row for one in msgspec.to_builtins(messages) for row in self._rows(one)]
        with self._spool.open("ab") as file:
            file.write(_encode_lines(messages))

    def _rows(self, message: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """A forecast has a row for each horizon, and a burden a column for each metric."""
        metrics: dict[str, float | None] = {}
        for name, group in message.items():
            for metric, value in group.items() if isinstance(group, dict) else ():
                if isinstance(value, tuple | list):
                    metrics[f"{name}_{metric}_lower"], metrics[f"{name}_{metric}_upper"] = value
                else:
                    metrics[f"{name}_{metric}"] = value
        self._metrics.update(metrics)
        for horizon in message.pop("horizons", [{}]):
            yield message | metrics | horizon

    def _frame(self) -> pl.LazyFrame:
        schema = self._schema | dict.fromkeys(sorted(self._metrics), pl.Float64())
        if not self._spool.stat().st_size:
            return pl.LazyFrame(schema=schema)
        key = _KEYS.get(self._topic) or [name for name in _KEY if name in schema]
        frame = pl.scan_ndjson(self._spool.open("rb"), schema=schema)
        if "revision" in schema:
            frame = frame.sort("revision", maintain_order=True)
        return frame.unique(key, keep="last").sort(_ORDERS.get(self._topic, key))

    def write(self, path: Path) -> int:
        """As CSV or Parquet, by the name's ending. Returns the number of rows."""
        table = self._frame().collect(engine="streaming")
        with path.open("wb") as file:
            if path.suffix == ".csv":
                _as_text(table).write_csv(file)
            else:
                table.write_parquet(file)
        return len(table)


def _as_text(table: pl.DataFrame) -> pl.DataFrame:
    def safe(column: pl.Series) -> pl.Series:
        texts = column.drop_nulls().unique()
        changed = {text: made for text in texts if (made := spreadsheet_text(text)) != text}
        return column.replace(changed) if changed else column

    numbers = pl.col(pl.List(pl.Float64)).cast(pl.List(pl.String))
    return table.with_columns(
        *(safe(column) for column in table if column.dtype == pl.String),
        pl.col(_TIME)
        .dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ")
        .str.replace(".000000", "", literal=True),
        ("[" + numbers.list.join(",") + "]").name.keep(),
    )
