"""Dates as people spell them. Day, month and year are told apart once for the whole file."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache

import polars as pl

from vitalmend.stream.inputs.files.headers import squeezed
from vitalmend.stream.inputs.files.options import DateOrder
from vitalmend.stream.inputs.files.source import Source

Dates = list[date | None]

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_MONTHS = {
    name: month
    for month, names in enumerate(
        (
            *("jan ene", "feb fev", "mar mrz", "apr abr avr", "may mai", "jun juin"),
            *("jul juil", "aug ago aou", "sep", "oct okt", "nov", "dec dez dic"),
        ),
        1,
    )
    for name in names.split()
}
_IN_TEXT = r"\b[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}\b"
_DAY_US = 86_400 * 10**6
_CLOSE_US = 2 * 3600 * 10**6  # hourly charting is the slowest that tells


def dates_of(texts: pl.Series, clock: pl.Series, cells: pl.DataFrame, source: Source) -> pl.Series:
    """`clock` is each row's microseconds since midnight. `cells` is searched for other dates."""
    distinct = texts.drop_nulls().unique(maintain_order=True).to_list()
    given = source.options.date_order
    orders = (given,) if given else _ORDERS
    readings = {order: [_date(text, order, bool(given)) for text in distinct] for order in orders}
    readable = [any(dates) for dates in zip(*readings.values(), strict=True)]
    fitting = {
        order: dates for order, dates in readings.items() if list(map(bool, dates)) == readable
    }

    def where(index: int) -> str:
        return f"{distinct[index]} (row {cells['row'][texts.index_of(distinct[index]) or 0]})"

    def each_row(order: DateOrder) -> pl.Series:
        old, new = pl.Series(distinct, dtype=pl.String), pl.Series(fitting[order], dtype=pl.Date)
        return texts.replace_strict(old, new, default=None).cast(pl.Date)

    if not fitting:
        misfits = {
            next(i for i, day in enumerate(dates) if readable[i] and not day)
            for dates in readings.values()
            if any(dates)
        }
        raise source.error(
            f"the dates {' and '.join(map(where, sorted(misfits)))} are not in one order: "
            "correct them, or give --date-order to skip those that do not fit it"
        )
    if given and distinct and not any(readable):
        raise source.error(f"dates such as {where(0)} do not fit --date-order {given}")

    others = cache(lambda: _other_dates(cells, source.preamble) - set(distinct))
    evidence: tuple[Callable[[DateOrder], int], ...] = (
        lambda order: _midnights_crossed(each_row(order), clock),
        lambda order: _fits_those_spelt_alike(order, distinct[0], others()),
        lambda order: _is_mentioned(fitting[order], others()),
        lambda order: not _is_scattered(order, fitting),
    )
    for support in evidence:
        if _first_difference(fitting) is not None:
            scores = {order: support(order) for order in fitting}
            best = max(scores.values())
            fitting = {order: dates for order, dates in fitting.items() if scores[order] == best}
    if (index := _first_difference(fitting)) is not None:
        days = " or ".join(str(dates[index]) for dates in fitting.values())
        raise source.error(
            f"the date {where(index)} could be {days}, and nothing in the file settles it: "
            f"give --date-order {' or '.join(fitting)}"
        )
    return each_row(next(iter(fitting)))


def _first_difference(fitting: Mapping[DateOrder, Dates]) -> int | None:
    each_date = enumerate(zip(*fitting.values(), strict=True))
    return next((index for index, days in each_date if len(set(days)) > 1), None)


def _midnights_crossed(days: pl.Series, clock: pl.Series) -> int:
    """How often two rows in succession have different dates, and yet are close in time."""
    midnights = days.cast(pl.Int64) * _DAY_US
    return int(((midnights.diff() != 0) & ((midnights + clock).diff().abs() <= _CLOSE_US)).sum())


def _other_dates(cells: pl.DataFrame, preamble: str) -> set[str]:
    found = set(re.findall(_IN_TEXT, preamble))
    for column in cells.select(pl.selectors.string()):
        found.update(column.unique().str.extract(_IN_TEXT, 0).drop_nulls().unique())
    return found


def _fits_those_spelt_alike(order: DateOrder, example: str, others: set[str]) -> bool:
    """A date in another spelling may have been written by another program, in another order."""
    alike = (text for text in others if _spelling(text) == _spelling(example))
    return all(_date(text, order, False) for text in alike if _possible_dates(text))


def _spelling(text: str) -> str:
    return re.sub(r"\b\d\d?\b", "0", re.sub(r"\d{4}", "year", text))


def _is_mentioned(dates: Dates, others: set[str]) -> bool:
    """Whether a title's range, say, has one of these days."""
    days = set(dates)
    return any(not days.isdisjoint(_possible_dates(text)) for text in others)


def _possible_dates(text: str) -> set[date]:
    return {day for order in _ORDERS if (day := _date(text, order, False))}


def _is_scattered(order: DateOrder, fitting: Mapping[DateOrder, Dates]) -> bool:
    """Taking the day for a two-digit year spreads a week's readings over years."""
    spans = {}
    for other, dates in fitting.items():
        days = list(filter(None, dates))
        spans[other] = (max(days) - min(days)).days
    return spans[order] >= 365 and spans[order] > 5 * min(spans.values())


def _date(text: str, order: DateOrder, was_given: bool) -> date | None:
    """`order` counts only where the spelling leaves it open."""
    parts = re.findall(r"\w+", text) if not text.isdigit() else [text[:4], text[4:6], text[6:]]
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha():
        order = "mdy"
    elif parts[1].isalpha():
        order = order if was_given and order == "ymd" and len(parts[2]) == 2 else "dmy"
    elif "." in text and not was_given and order != "dmy" and int(parts[1]) <= 12:
        return None  # wherever dates have dots, the day comes first
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    name = squeezed(month)
    try:
        number = _MONTHS.get(name[:4]) or _MONTHS.get(name[:3]) or int(month)
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return date(int(year) + century, number, int(day)) if len(year) in (2, 4) else None
    except ValueError:
        return None
