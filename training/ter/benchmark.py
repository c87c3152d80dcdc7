"""The labelled tasks and the meal responses of a data folder's `benchmark/`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.preprocessing import StandardScaler

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import EmbeddingQuery
from vitalmend.models.ter.features import Floats
from vitalmend.stream.readings import InputError
from vitalmend.training.people import Record
from vitalmend.training.ter.methods import Method, query_at
from vitalmend.training.ter.probes import person_folds, ridge_by_person
from vitalmend.training.ter.selection import CrossValidation, Task

WINDOWS, LABELS = "benchmark/windows.csv", "benchmark/labels.csv"
MEALS = "benchmark/cgmacros_meals.csv"
RESPONSES = ("trajectory, mg/dL", "positive area, mg/dL·h", "peak rise, mg/dL", "time to peak, min")

_MEAL_COHORT = "cgmacros_dexcom"
_NUTRIENTS = ("carbs", "protein", "fat", "fiber", "calories")
_AROUND_MEAL = np.arange(-60, 121, 5)  # minutes
_AFTER = _AROUND_MEAL > 0


def _table(path: Path, columns: Mapping[str, pl.DataType]) -> pl.DataFrame:
    try:
        return pl.read_csv(path, schema_overrides=columns).select(*columns)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} needs the columns {', '.join(columns)}: {cause}") from None


def _to_utc(record: Record, wall_ms: int) -> int:
    """The benchmark's times are on the subject's own clock."""
    series = record.series
    nearest = min(int(series.times.searchsorted(wall_ms)), len(series.times) - 1)
    return wall_ms - int(series.utc_offsets[nearest]) * MINUTE_MS


class Tasks:
    """24-hour windows, each embedded at its end, and their subjects' labels."""

    def __init__(self, data: Path, records: Sequence[Record], repeats: int) -> None:
        text = dict.fromkeys(("cohort", "subject"), pl.String())
        windows = _table(data / WINDOWS, {**text, "file": pl.String(), "start": pl.Datetime("ms")})
        labels = _table(data / LABELS, {**text, "task": pl.String(), "label": pl.Int64()})
        by_name = {(record.cohort, record.series.subject): record for record in records}
        self._ends = []
        for _, subject, file, start in windows.cast({"start": pl.Int64}).iter_rows():
            record = by_name.get((Path(file).stem, subject))
            if record is None or record.split != "benchmark":
                raise InputError(f"{data / WINDOWS}: {subject} of {file} is no `benchmark` subject")
            self._ends.append((record, _to_utc(record, start + DAY_MS)))
        people = np.unique([record.person for record, _ in self._ends], return_inverse=True)[1]
        labelled = windows.with_row_index("row").join(labels, on=list(text)).sort("row")
        if labelled.is_empty():
            raise InputError(f"{data / LABELS} labels none of the subjects of {WINDOWS}")
        by_task = labelled.partition_by("cohort", "task", as_dict=True)
        tasks = {}
        for (cohort, task), table in sorted(by_task.items()):
            rows = table["row"].to_numpy().astype(np.int64)
            classes = np.unique(table["label"].to_numpy(), return_inverse=True)[1]
            tasks[f"{cohort}: {task}".replace("_", " ")] = Task(cohort, rows, people[rows], classes)
        self.validation = CrossValidation(tasks, repeats)

    def vectors(self, method: Method, days: int = 7) -> Floats:
        return method([self._query(record, end, days) for record, end in self._ends])

    @staticmethod
    def _query(record: Record, end: int, days: int) -> EmbeddingQuery:
        if (query := query_at(record, end, days * DAY_MS)) is None:
            raise InputError(
                f"{WINDOWS} lists a window of {record.series.subject} with no readings"
            )
        return query


class Meals:
    """Logged meals that have a day of history, and readings from an hour before to two after."""

    def __init__(self, data: Path, records: Sequence[Record]) -> None:
        nutrients = dict.fromkeys(_NUTRIENTS, pl.Float64())
        meals = _table(
            data / MEALS, {"subject": pl.String(), "time": pl.Datetime("ms"), **nutrients}
        )
        by_name = {r.series.subject: r for r in records if r.cohort == _MEAL_COHORT}
        self.queries: list[EmbeddingQuery] = []
        people, context, rises = [], [], []
        for subject, wall_ms, *eaten in meals.drop_nulls().cast({"time": pl.Int64}).iter_rows():
            if (record := by_name.get(subject)) is None:
                continue
            time, series = _to_utc(record, wall_ms), record.series
            query = query_at(record, time + 1, DAY_MS)
            wanted = time + _AROUND_MEAL * MINUTE_MS
            following = series.times[
                series.times.searchsorted(wanted).clip(max=len(series.times) - 1)
            ]
            measured = np.abs(following - wanted).max() <= 5 * MINUTE_MS
            if query and measured and time - series.times[0] >= DAY_MS:
                # What is known at the meal comes from the query, which holds nothing later.
                before = np.interp(wanted[~_AFTER], query.trace.times, query.trace.values)
                rises.append(np.interp(wanted[_AFTER], series.times, series.levels) - before[-1])
                context.append([*before, *np.log1p(eaten)])
                people.append(record.person)
                self.queries.append(query)
        if len(set(people)) < 3:
            raise InputError(f"{data / MEALS} has usable meals of under 3 people of {_MEAL_COHORT}")
        self._people, self._context = np.array(people), np.array(context, np.float32)
        rise = np.array(rises, np.float32)
        area = rise.clip(min=0).sum(axis=1) * 5 / 60
        self._responses = rise, area, rise.max(axis=1), _AROUND_MEAL[_AFTER][rise.argmax(axis=1)]

    def score(self, method: Method | None, with_context: bool) -> list[float]:
        """The mean absolute error of each of `RESPONSES`, by ridge regression across people.

        The context is the last hour's readings and the meal's nutrients.
        """
        parts = [np.zeros((len(self.queries), 1), np.float32)]
        parts += [method(self.queries)] if method else []
        parts += [self._context] if with_context else []
        inputs = np.concatenate(parts, axis=1)
        return [self._error(inputs, response) for response in self._responses]

    def _error(self, inputs: Floats, response: Floats) -> float:
        fold, errors = person_folds(self._people), []
        for scored in (fold == number for number in np.unique(fold)):
            scaled = StandardScaler().fit(inputs[~scored]).transform(inputs)
            ridge = ridge_by_person(scaled[~scored], response[~scored], self._people[~scored])
            errors.append(np.abs(ridge.predict(scaled[scored]) - response[scored]))
        return float(np.concatenate(errors).mean())
