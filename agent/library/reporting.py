"""`vitalmend.report`"""

from datetime import date
from typing import TYPE_CHECKING, Literal, Unpack, get_args, overload

import polars as pl

from vitalmend.agent.library.given import Data, Given, PathsOrPolars, Table
from vitalmend.agent.library.models import kept
from vitalmend.agent.library.options import FillOptions, FillSettings, input_errors, settings_from
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.stream.readings import InputError
from vitalmend.stream.report import export, wording
from vitalmend.stream.report.cohort import build_cohort, units_named
from vitalmend.stream.report.period import Period
from vitalmend.stream.report.reports import Reporter

if TYPE_CHECKING:
    import pandas as pd

Format = Literal["text", "json", "csv", "html"]

_NAMES_SHOWN = 3


class ReportOptions(FillOptions, total=False):
    start: str | date | None  # --from
    end: str | date | None  # --to
    by: Literal["day"] | None
    display_unit: str | None


@overload
def report(data: PathsOrPolars, **options: Unpack[ReportOptions]) -> pl.DataFrame: ...
@overload
def report(data: "pd.DataFrame", **options: Unpack[ReportOptions]) -> "pd.DataFrame": ...
@overload
def report(data: Data, *, form: Format, **options: Unpack[ReportOptions]) -> str: ...
@input_errors()
def report(
    data: Data, *, form: Format | None = None, **options: Unpack[ReportOptions]
) -> "Table | str":
    """Burden for each subject and signal, with those who most need a call first.

    Each has two rows, whose `basis` is `measured` and `with_fills`. With `form`, the result is the
    text that the command prints.
    """
    start, end = options.pop("start", None), options.pop("end", None)
    by, units = options.pop("by", None), units_named(options.pop("display_unit", None))
    if by not in (None, "day"):
        raise InputError("--by takes day")
    if form not in (None, *get_args(Format)):
        raise InputError(f"form is one of {', '.join(get_args(Format))}")
    settings = settings_from(FillSettings, options)
    reporter = Reporter(
        kept(ModelSettings.build_filler, settings),
        settings.max_gap,
        Period.parse(start, end, settings.zone),
        settings.profile,
        settings.thresholds,
        by_day=by == "day",
        with_charts=form == "html",
    )
    given = Given(data, settings, options.get("on_note"))
    cohort = build_cohort(given.groups(), reporter)
    cohort = cohort.in_units(units, as_recorded=form in ("text", "html"))
    if cohort.absent:
        given.note(wording.absent(cohort, _NAMES_SHOWN))

    if form == "html":
        from vitalmend.stream.report.page import as_html

        return as_html(cohort)
    if form == "text":
        from vitalmend.stream.report.terminal import as_text

        return as_text(cohort)
    if form is None:
        return given.table(export.as_table(cohort))
    return (export.as_json if form == "json" else export.as_csv)(cohort, given.zones)
