"""A topic's messages as a table, with one column for each field."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl
from msgspec import inspect

from vitalmend.stream.messages import Message

_COLUMN_TYPES: dict[type[inspect.Type], pl.DataType] = {
    inspect.BoolType: pl.Boolean(),
    inspect.IntType: pl.Int64(),
    inspect.FloatType: pl.Float64(),
    inspect.StrType: pl.String(),
    inspect.LiteralType: pl.String(),
    inspect.DateTimeType: pl.Datetime("us", "UTC"),
}


def message_table(kind: type[Message], messages: Sequence[Message]) -> pl.DataFrame:
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    return pl.DataFrame(
        [_column(field, list(map(attrgetter(field.name), messages))) for field in described.fields]
    )


def _column(field: inspect.Field, values: list[Any]) -> pl.Series:
    column_type = _column_type(field.type)
    if values and column_type == pl.List(pl.Float64):  # vectors: far quicker as one array
        return pl.Series(field.name, np.array(values)).arr.to_list()
    if column_type is not None:
        return pl.Series(field.name, values, column_type)
    # The keys of a dict, such as burden's metrics, differ from signal to signal.
    rows = [{field.name: value} for value in msgspec.to_builtins(values)]
    return pl.from_dicts(rows, [field.name], infer_schema_length=None, strict=False).to_series()


def _column_type(kind: inspect.Type) -> pl.DataType | None:
    if isinstance(kind, inspect.UnionType):  # with None
        return _column_type(next(one for one in kind.types if one != inspect.NoneType()))
    if isinstance(kind, inspect.ListType):
        items = _column_type(kind.item_type)
        return None if items is None else pl.List(items)
    return _COLUMN_TYPES.get(type(kind))
