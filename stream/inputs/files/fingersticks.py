"""Tells a meter's glucose from a sensor's, where the input's layout does not."""

import re

import polars as pl

from vitalmend.stream.inputs.files.headers import Header
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.signals import GLUCOSE

FINGERSTICKS = "fingersticks and laboratory glucose"
_WORDS = (
    r"(?i)(^|[^a-z])(finger[\W_]?(sticks?|pricks?)?|smbg|bgm|mbg|(gluco)?meters?|capillary|strips?"
    r"|[ck]alibra[a-z]*|blutzucker[a-z]*|bg[\W_]data)([^a-z]|$)"
)
_SAYS_WHAT = re.compile("(type|kind|source|method|device|event|description|category|label)$")
_SLOWEST_SENSOR_MINUTES = 20
_IS_GLUCOSE = pl.col("signal") == GLUCOSE.name


def is_named_so(name: str) -> bool:
    return bool(re.search(_WORDS, name)) and not re.search(
        "(?i)cgm|sensor|libre|dexcom|contin", name
    )


def marked_so(cells: pl.DataFrame, headers: list[Header]) -> pl.Expr | None:
    """The rows that a column such as `type` calls fingersticks. None if there is no such row."""
    marks = []
    for header in headers:
        column = cells[header.column]
        if _SAYS_WHAT.search(header.name) and column.dtype in (pl.String, pl.Categorical, pl.Enum):
            words = column.drop_nulls().unique().cast(pl.String)
            if named := list(filter(is_named_so, words.filter(words.str.contains(_WORDS)))):
                marks.append(pl.col(header.column).cast(pl.String).is_in(named))
    return pl.any_horizontal(marks).fill_null(False) if marks else None


def without_slow_glucose(
    draft: pl.DataFrame, source: Source, by: str, unless: pl.Expr | None = None
) -> pl.DataFrame:
    """Leave out the glucose of each `by` that does not come at a sensor's pace."""
    step = pl.col("local").filter(_IS_GLUCOSE).unique().sort().diff().dt.total_minutes()
    is_slow = (step.median().over(by) > _SLOWEST_SENSOR_MINUTES).fill_null(True)
    if unless is not None:
        is_slow &= ~unless
    return source.leave_out(draft, _IS_GLUCOSE & is_slow, FINGERSTICKS)
